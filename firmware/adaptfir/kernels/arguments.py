"""The checks that stand between a caller and the kernels, which test no bounds."""

import micropython
from micropython import const

from ..buffers import item_count

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object

_SIGNED = const(104)  # array('h')


@micropython.viper
def block_length(owner: object, x: object, d: object, e: object) -> int:
    count = int(item_count(e, _SIGNED))
    if count < 0 or int(item_count(x, _SIGNED)) != count or int(item_count(d, _SIGNED)) != count:
        owner._refuse_block()
    return count


@micropython.viper
def check_samples(owner: object, x: int, d: int) -> object:
    if ((x + 32768) | (d + 32768)) >> 16:
        owner._refuse_sample()
