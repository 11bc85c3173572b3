"""Tells one kind of buffer from another, without allocating."""

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def item_count(buffer: "Any", typecode: int) -> int:
    """The length of a writable buffer whose type code is ord('h'), ord('H') or ord('B'), or -1.

    Bytes need not be writable. The native build asks the runtime for the type code instead.
    """
    if typecode == 66 and isinstance(buffer, bytes):
        return len(buffer)
    # MicroPython's arrays hide their type code, but each reads this number back differently.
    try:
        count = len(buffer)
        if count:
            first = buffer[0]
            buffer[0] = 0x18080
            probe = buffer[0]
            buffer[0] = first
            if probe != (-0x7F80 if typecode == 104 else 0x8080 if typecode == 72 else 0x80):
                return -1
        return count
    except (TypeError, ValueError, OverflowError, KeyError):
        return -1
