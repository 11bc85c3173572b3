"""Between samples and what ADCs and I2S use. Gains are Q8: 256 is 1, and 65536 the most."""

from .kernels.convert import LEFT, MONO, RIGHT, adc, pack, unpack

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array

_I2S_USAGE = "needs a bytearray of whole 16- or 32-bit frames, and an array('h') for each channel"


def from_adc(
    counts: "array[int]", samples: "array[int]", *, gain_q8: int = 256, zero: int = 32768
) -> None:
    """From an array('H') of ADC.read_u16() values, of which `zero` becomes 0."""
    if adc(counts, samples, gain_q8, zero):
        raise ValueError(
            "needs an array('H') and an array('h') of one length, gain_q8 from 1 to 65536"
            " and zero from 0 to 65535"
        )


def from_i2s(
    frames: "bytes | bytearray",
    left: "array[int]",
    right: "array[int] | None" = None,
    *,
    bits: int = 16,
    gain_q8: int = 256,
) -> None:
    """From mono frames, or stereo ones if `right` is given. Gain keeps 24 bits."""
    if unpack(frames, left, bits, MONO if right is None else LEFT, gain_q8) or (
        right is not None and unpack(frames, right, bits, RIGHT, gain_q8)
    ):
        raise ValueError(_I2S_USAGE + ", and gain_q8 from 1 to 65536")


def to_i2s(
    frames: bytearray, left: "array[int]", right: "array[int] | None" = None, *, bits: int = 16
) -> None:
    """Into mono frames, or stereo ones if `right` is given."""
    if frames:
        frames[0] = frames[0]  # raises if it is read-only
    if pack(frames, left, bits, MONO if right is None else LEFT) or (
        right is not None and pack(frames, right, bits, RIGHT)
    ):
        raise ValueError(_I2S_USAGE)
