"""The checks that stand between a caller and the kernels, which test no bounds."""

# kernels stay in range

import micropython
from micropython import const

from ..shared.buffers import is_small, item_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object, ptr16, ptr32

# Viper sees only its own module's constants, so these repeat fixed.py.
_FAMILY = const(0)
_BUSY = const(1 << 16)

_SIGNED = const(104)  # array('h')
_FAR_TOO_LARGE = const(1 << 29)


@micropython.viper
def check_family(s: ptr32, family: int) -> object:
    if s[_FAMILY] & (_BUSY - 1) != family:
        raise TypeError("self is no such filter")


@micropython.viper
def block_length(x: object, d: object, e: object) -> int:
    count = int(item_count(e, _SIGNED))
    if count < 0 or int(item_count(x, _SIGNED)) != count or int(item_count(d, _SIGNED)) != count:
        raise ValueError("buffers must be writable array('h') of one length")
    return count


@micropython.viper
def _cut_to_size(number: object) -> int:  # out of line
    """int() alone would keep a big integer's low bits, and so take 2^32 + 5 for 5."""
    return int(max(min(number, _FAR_TOO_LARGE), 0 - _FAR_TOO_LARGE))


@micropython.viper
def whole(given: object) -> int:
    return int(given) if int(is_small(given)) else int(_cut_to_size(given))


@micropython.viper
def sample(given: object) -> int:  # one copy
    value = int(whole(given))
    if (value + 32768) >> 16:
        raise ValueError("samples must be from -32768 to 32767")
    return value


@micropython.viper
def pass_through(d: ptr16, e: ptr16, count: int) -> object:  # out of line
    for at in range(count):
        e[at] = d[at]
