"""The intrinsics: questions about objects that the kernel subset cannot ask. None allocates.

The native build has its own version of each, which asks the runtime.
"""

import micropython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object

_len = len  # viper finds a global in half the time that a builtin takes


@micropython.viper
def item_count(buffer: object, typecode: int) -> int:  # intrinsic # out of line
    """The length of a writable buffer whose type code is that of h, H, i or B; or -1.

    Bytes need not be writable.
    """
    # MicroPython's arrays hide their type code, but each reads 0x18080 back differently.
    expected = 0x8080
    if typecode == 104:
        expected = -0x7F80
    elif typecode == 105:
        expected = 0x18080
    elif typecode == 66:
        expected = 0x80
        if isinstance(buffer, bytes):
            return int(_len(buffer))
    try:
        count = int(_len(buffer))
        if count:
            first = buffer[0]
            buffer[0] = 0x18080
            probe = buffer[0]
            buffer[0] = first
            if int(probe) != expected:
                count = -1
    except (TypeError, ValueError, OverflowError, KeyError):
        count = -1
    return count


@micropython.viper
def is_small(number: object) -> int:  # intrinsic
    """Whether an integer is held in a word. Arithmetic on any other makes a new object."""
    return 1 if (number | number) is number else 0


@micropython.viper
def state_of(owner: object) -> object:  # intrinsic
    try:
        state = owner._afir_state
    except AttributeError:
        raise TypeError("self is no such filter")
    return state


@micropython.viper
def part(parts: object, index: int) -> object:  # intrinsic
    """An item of a tuple that is known to have it. It is found much sooner than an attribute."""
    return parts[int(index)]
