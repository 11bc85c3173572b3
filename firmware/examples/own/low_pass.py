"""A second-order Butterworth low-pass, as a user might write it for a board."""

from array import array

import micropython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# b0, b1, b2, a1 and a2 in Q14, for a corner at 1/2^shift of the sample rate
COEFFICIENTS = {
    2: (4799, 9598, 4799, 0, 2811),
    3: (1600, 3199, 1600, -15447, 5461),
    4: (491, 982, 491, -23826, 9405),
}


class LowPass:
    def __init__(self, shift: int) -> None:
        self.coefficients = array("i", COEFFICIENTS[shift])
        self.past = array("i", [0, 0, 0, 0])

    @micropython.viper
    def process(self: object, d: object, e: object) -> object:
        k = ptr32(self.coefficients)
        past = ptr32(self.past)
        source = ptr16(d)
        output = ptr16(e)
        x1, x2 = past[0], past[1]
        y1, y2 = past[2], past[3]
        for i in range(int(len(d))):  # noqa: RUF046
            x = (source[i] ^ 32768) - 32768  # a ptr16 reads 0 to 65535
            y = (k[0] * x + k[1] * x1 + k[2] * x2 - k[3] * y1 - k[4] * y2 + 8192) >> 14
            x2, x1 = x1, x
            y2, y1 = y1, y
            output[i] = 32767 if y > 32767 else -32768 if y < -32768 else y
        past[0], past[1] = x1, x2
        past[2], past[3] = y1, y2
