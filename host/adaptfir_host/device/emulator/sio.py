"""The divider and the spin locks, which MicroPython uses too often for rp2040py to serve them.

Each function is a word's load or store, and returns its cycles or `DECLINED`.
"""

from .state import DIVIDEND, DIVIDER_STATUS, DIVISOR, QUOTIENT, REMAINDER, SPIN_LOCKS
from .words import DECLINED, Words, get, inlined, signed

_SIO = 0xD0000000
_UDIVIDEND, _UDIVISOR, _SDIVIDEND, _SDIVISOR, _QUOTIENT, _REMAINDER, _CSR = range(0x60, 0x7C, 4)
_FIRST_LOCK, _LAST_LOCK = 0x100, 0x17C
_READY, _DIRTY = 1, 2


@inlined
def _lock_bit(offset: int) -> int:
    return 1 << (offset - _FIRST_LOCK >> 2) if _FIRST_LOCK <= offset <= _LAST_LOCK else 0


@inlined
def load(r: Words, register: int, address: int) -> int:
    offset = address - _SIO
    lock = _lock_bit(offset)
    if lock:
        r[register] = lock & ~get(r, SPIN_LOCKS)
        r[SPIN_LOCKS] = lock | get(r, SPIN_LOCKS)
    elif offset == 0:  # the core's number
        r[register] = 0
    elif offset == _QUOTIENT:
        r[register] = r[QUOTIENT]
        r[DIVIDER_STATUS] = get(r, DIVIDER_STATUS) & ~_DIRTY
    elif offset == _REMAINDER:
        r[register] = r[REMAINDER]
    elif offset == _CSR:
        r[register] = r[DIVIDER_STATUS]
    else:
        return DECLINED
    return 1


@inlined
def _divide(r: Words, with_sign: bool) -> None:
    dividend, divisor = get(r, DIVIDEND), get(r, DIVISOR)
    quotient = -1 if dividend else 1
    if divisor:
        if with_sign:
            dividend, divisor = signed(dividend, 32), signed(divisor, 32)
        quotient = int(dividend / divisor)  # exact, for 32-bit numbers
    r[QUOTIENT], r[REMAINDER] = quotient, dividend - quotient * divisor
    r[DIVIDER_STATUS] = _READY | _DIRTY


@inlined
def store(r: Words, register: int, address: int) -> int:
    offset = address - _SIO
    lock = _lock_bit(offset)
    if lock:
        r[SPIN_LOCKS] = get(r, SPIN_LOCKS) & ~lock
    elif offset in (_UDIVIDEND, _SDIVIDEND):
        r[DIVIDEND] = r[register]
        _divide(r, offset == _SDIVIDEND)
    elif offset in (_UDIVISOR, _SDIVISOR):
        r[DIVISOR] = r[register]
        _divide(r, offset == _SDIVISOR)
    else:
        return DECLINED
    return 1
