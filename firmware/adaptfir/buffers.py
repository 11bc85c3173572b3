"""Tells one kind of buffer from another, without allocating."""

import micropython

TYPE_CHECKING = False
if TYPE_CHECKING:
    from viper import object


@micropython.viper
def item_count(buffer: object, typecode: int) -> int:
    """The length of a writable buffer whose type code is ord('h'), ord('H') or ord('B'), or -1.

    Bytes need not be writable. The native build asks the runtime for the type code instead.
    """
    # MicroPython's arrays hide their type code, but each reads 0x18080 back differently.
    expected = 0x8080
    if typecode == 104:
        expected = -0x7F80
    elif typecode == 66:
        expected = 0x80
        if isinstance(buffer, bytes):
            return int(len(buffer))  # noqa: RUF046
    try:
        count = int(len(buffer))  # noqa: RUF046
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
