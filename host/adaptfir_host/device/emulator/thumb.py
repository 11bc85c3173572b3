"""The Cortex-M0+'s ordinary instructions, compiled by numba, on rp2040py's registers and memory.

Results, flags and cycles are rp2040py's, even where those are not Arm's, and a test compares the
two on every opcode. Each instruction returns its cycles, or `DECLINED`: peripherals, exceptions,
unaligned addresses and rare instructions are left to rp2040py. `r` is the words of `state`.
"""

from . import sio
from .state import (
    APSR,
    FLASH_BYTES,
    INTERRUPT_WAITS,
    PRIMASK,
    RAM_BYTES,
    ROM_BYTES,
)
from .words import DECLINED, Words, get, inlined, signed

Memory = tuple[Words, Words, Words]  # ROM, flash and RAM

_UNMAPPED = -1
_FLASH, _RAM = 0x10000000, 0x20000000
_SP, _LR, _PC = 13, 14, 15
_N, _Z, _C, _V = 1 << 31, 1 << 30, 1 << 29, 1 << 28
_WORD = 0xFFFFFFFF
_EXCEPTION_RETURN = 0xF0000000  # and above
_BARRIERS = (0xF3BF8F4, 0xF3BF8F5, 0xF3BF8F6)  # DSB, DMB and ISB, less their option
_NOP, _CPSIE, _CPSID = 0xBF00, 0xB662, 0xB672
_MRS, _MSR = 0xF3EF, 0xF380
_FROM_PRIMASK, _TO_PRIMASK = 0x8010, 0x8810  # their second half-words


@inlined
def _in_ram(address: int, size: int) -> bool:
    return _RAM <= address <= _RAM + RAM_BYTES - size


@inlined
def _read(memory: Memory, address: int, size: int) -> int:
    rom, flash, ram = memory
    if address & (size - 1):
        return _UNMAPPED
    if _FLASH <= address < _FLASH + FLASH_BYTES:
        word = get(flash, (address - _FLASH) >> 2)
    elif _in_ram(address, size):
        word = get(ram, (address - _RAM) >> 2)
    elif 0 <= address < ROM_BYTES:
        word = get(rom, address >> 2)
    else:
        return _UNMAPPED
    return word >> 8 * (address & 3) & (1 << 8 * size) - 1


@inlined
def _load(r: Words, memory: Memory, register: int, address: int, size: int, extend: bool) -> int:
    value = _read(memory, address & _WORD, size)
    if value == _UNMAPPED:
        return sio.load(r, register, address & _WORD) if size == 4 and not address & 3 else DECLINED
    r[register] = signed(value, 8 * size) if extend else value
    return 2


@inlined
def _store(r: Words, memory: Memory, register: int, address: int, size: int) -> int:
    address &= _WORD
    if address & (size - 1):
        return DECLINED
    if not _in_ram(address, size):
        return sio.store(r, register, address) if size == 4 else DECLINED
    ram, index, shift = memory[2], (address - _RAM) >> 2, 8 * (address & 3)
    mask = (1 << 8 * size) - 1 << shift
    ram[index] = get(ram, index) & ~mask | get(r, register) << shift & mask
    return 2


@inlined
def _transfer(r: Words, memory: Memory, op: int, register: int, address: int, size: int) -> int:
    """A load or a store with an immediate offset."""
    if op & 0x800:
        return _load(r, memory, register, address, size, False)
    return _store(r, memory, register, address, size)


@inlined
def _transfer_indexed(r: Words, memory: Memory, op: int) -> int:
    kind, address = op >> 9 & 7, get(r, op >> 3 & 7) + get(r, op >> 6 & 7)
    size = (4, 2, 1, 1, 4, 2, 1, 2)[kind]  # STR, STRH, STRB, LDRSB, LDR, LDRH, LDRB, LDRSH
    if kind < 3:
        return _store(r, memory, op & 7, address, size)
    return _load(r, memory, op & 7, address, size, kind & 3 == 3)


@inlined
def _listed(op: int) -> int:
    """How many low registers an instruction lists."""
    count = 0
    for register in range(8):
        count += op >> register & 1
    return count


@inlined
def _move_listed(r: Words, words: Words, op: int, offset: int) -> None:
    index = offset >> 2
    for register in range(8):
        if op >> register & 1:
            if op & 0x800:
                r[register] = words[index]
            else:
                words[index] = r[register]
            index += 1


@inlined
def _transfer_listed(r: Words, memory: Memory, op: int) -> int:
    """LDM and STM."""
    base, count = op >> 8 & 7, _listed(op)
    address = get(r, base)
    if address & 3:
        return DECLINED
    if _in_ram(address, 4 * count):
        _move_listed(r, memory[2], op, address - _RAM)
    elif op & 0x800 and _FLASH <= address <= _FLASH + FLASH_BYTES - 4 * count:
        _move_listed(r, memory[1], op, address - _FLASH)
    else:
        return DECLINED
    if not op >> base & 1:
        r[base] = address + 4 * count
    return 1 + count


@inlined
def _push_or_pop(r: Words, memory: Memory, op: int) -> int:
    ram, count, linked, pops = memory[2], _listed(op), op >> 8 & 1, op & 0x800
    size = 4 * (count + linked)
    address = get(r, _SP) - (0 if pops else size)
    if address & 3 or not _in_ram(address, size):
        return DECLINED
    link = (address - _RAM) // 4 + count
    if linked and pops:
        if ram[link] >= _EXCEPTION_RETURN:
            return DECLINED
        r[_PC] = get(ram, link) & ~1
    elif linked:
        ram[link] = r[_LR]
    _move_listed(r, ram, op, address - _RAM)
    r[_SP] = address + size if pops else address
    return 1 + count + (2 * linked if pops else 0)


@inlined
def _tested(r: Words, value: int) -> int:
    """Sets N and Z."""
    r[APSR] = get(r, APSR) & (_C | _V) | value & _N | (0 if value & _WORD else _Z)
    return value


@inlined
def _add(r: Words, a: int, b: int) -> int:
    total = a + b
    r[APSR] = (_C if total > _WORD else 0) | (_V if ~(a ^ b) & (a ^ total) & _N else 0)
    return _tested(r, total)


@inlined
def _subtract(r: Words, a: int, b: int) -> int:
    difference = a - b
    r[APSR] = (_C if a >= b else 0) | (_V if (a ^ b) & (a ^ difference) & _N else 0)
    return _tested(r, difference)


@inlined
def _shifted(r: Words, value: int, carry: int) -> int:
    r[APSR] = get(r, APSR) & _V | (carry & 1) * _C
    return _tested(r, value)


@inlined
def _shift_left(r: Words, value: int, count: int) -> int:
    if count == 0:
        return _tested(r, value)
    return _shifted(r, value << min(count, 32), value >> (-count & 31))


@inlined
def _shift_right(r: Words, value: int, count: int) -> int:
    return _shifted(r, value >> min(count, 32), value >> (count - 1 & 31) if count <= 32 else 0)


@inlined
def _calculate(r: Words, op: int) -> int:
    """The sixteen operations on two low registers."""
    kind, rd = op >> 6 & 15, op & 7
    a, b, carry = get(r, rd), get(r, op >> 3 & 7), get(r, APSR) // _C & 1
    if kind == 0:
        r[rd] = _tested(r, a & b)
    elif kind == 1:
        r[rd] = _tested(r, a ^ b)
    elif kind == 2:
        r[rd] = _shift_left(r, a, b & 255)
    elif kind == 3:
        r[rd] = _shift_right(r, a, b & 255)
    elif kind == 4:
        r[rd] = _shift_right(r, signed(a, 32), min(b & 255, 32))
    elif kind == 5:
        r[rd] = _add(r, b, a + carry)
    elif kind == 6:
        r[rd] = _subtract(r, a, b + 1 - carry)
    elif kind == 7:
        rotated = a >> (b & 31) | a << 32 - (b & 31)
        r[rd] = _shifted(r, rotated, rotated >> 31)
    elif kind == 8:
        _tested(r, a & b)
    elif kind == 9:
        r[rd] = _subtract(r, 0, b)
    elif kind == 10:
        _subtract(r, a, b)
    elif kind == 11:
        _add(r, a, b)
    elif kind == 12:
        r[rd] = _tested(r, a | b)
    elif kind == 13:
        r[rd] = _tested(r, signed(a, 32) * signed(b, 32))
    elif kind == 14:
        r[rd] = _tested(r, a & ~b)
    else:
        r[rd] = _tested(r, ~b)
    return 1


@inlined
def _on_any_register(r: Words, op: int) -> int:
    """ADD, CMP, MOV, BX and BLX."""
    kind, rd, rm = op >> 8 & 3, op >> 4 & 8 | op & 7, op >> 3 & 15
    value = get(r, rm)
    if rm == _PC:
        return DECLINED
    if kind == 1:
        _subtract(r, get(r, rd), value)
        return 1
    if kind == 3:
        if op & 7 or value >= _EXCEPTION_RETURN or (op & 0x80 and rm == _LR):
            return DECLINED
        if op & 0x80:
            r[_LR] = get(r, _PC) | 1
        r[_PC] = value & ~1
        return 2
    if kind == 0:
        value += get(r, rd) + (2 if rd == _PC else 0)
    r[rd] = value & (~1 if rd == _PC else ~3 if rd == _SP else ~0)
    return 2 if rd == _PC else 1


@inlined
def _miscellaneous(r: Words, memory: Memory, op: int) -> int:
    kind = op >> 8 & 15
    if kind & 6 == 4:
        return _push_or_pop(r, memory, op)
    if kind == 0:
        step = 4 * (op & 127)
        r[_SP] = get(r, _SP) + (-step if op & 128 else step) & ~3
    elif kind == 2:  # SXTH, SXTB, UXTH and UXTB
        value, bits = get(r, op >> 3 & 7), 8 if op & 64 else 16
        r[op & 7] = value & (1 << bits) - 1 if op & 128 else signed(value, bits)
    elif op >> 6 == 0b1011101000:  # REV
        value = get(r, op >> 3 & 7)
        r[op & 7] = value << 24 | (value & 0xFF00) << 8 | value >> 8 & 0xFF00 | value >> 24
    elif op == _CPSID or (op == _CPSIE and not r[INTERRUPT_WAITS]):
        r[PRIMASK] = op == _CPSID
    elif op != _NOP:
        return DECLINED
    return 1


@inlined
def _branch_if(r: Words, op: int) -> int:
    pair, flags = op >> 9 & 7, get(r, APSR)
    if pair == 7:  # UDF and SVC
        return DECLINED
    n, z, c, v = flags & _N != 0, flags & _Z != 0, flags & _C != 0, flags & _V != 0
    holds = (z, c, n, v, c and not z, n == v, n == v and not z)[pair]
    if holds == bool(op & 0x100):  # the second of each pair is the opposite of the first
        return 1
    r[_PC] = get(r, _PC) + 2 + 2 * signed(op, 8)
    return 2


@inlined
def _wide(r: Words, memory: Memory, op: int) -> int:
    """BL, the barriers, and moves from and to PRIMASK."""
    second, after = _read(memory, get(r, _PC) & ~1, 2), get(r, _PC) + 2
    if second == _UNMAPPED:
        return DECLINED
    if second & 0xD000 == 0xD000:
        flipped = 0 if op & 0x400 else 3
        high = (second >> 12 & 2 | second >> 11 & 1) ^ flipped
        offset = (op & 0x400) << 14 | high << 22 | (op & 0x3FF) << 12 | (second & 0x7FF) << 1
        r[_LR] = after | 1
        after += signed(offset, 25)
    elif op == _MRS and second & 0xF8FF == _FROM_PRIMASK:
        r[second >> 8 & 7] = r[PRIMASK]
    elif op & 0xFFF8 == _MSR and second == _TO_PRIMASK and not r[INTERRUPT_WAITS]:
        r[PRIMASK] = get(r, op & 7) & 1
    elif (op << 12 | second >> 4) not in _BARRIERS:
        return DECLINED
    r[_PC] = after
    return 3


@inlined
def _execute(r: Words, memory: Memory, op: int) -> int:
    """With the program counter already past the first half-word."""
    group, low, high, byte, five = op >> 11, op & 7, op >> 8 & 7, op & 255, op >> 6 & 31
    source = get(r, op >> 3 & 7)
    if group == 0:
        r[low] = _shift_left(r, source, five)
    elif group == 1:
        r[low] = _shift_right(r, source, five or 32)
    elif group == 2:
        r[low] = _shift_right(r, signed(source, 32), five or 32)
    elif group == 3:
        other = five & 7 if op & 0x400 else get(r, five & 7)
        r[low] = _subtract(r, source, other) if op & 0x200 else _add(r, source, other)
    elif group == 4:
        r[high] = _tested(r, byte)
    elif group == 5:
        _subtract(r, get(r, high), byte)
    elif group == 6:
        r[high] = _add(r, get(r, high), byte)
    elif group == 7:
        r[high] = _subtract(r, get(r, high), byte)
    elif group == 8:
        return _on_any_register(r, op) if op & 0x400 else _calculate(r, op)
    elif group == 9:
        return _load(r, memory, high, (get(r, _PC) + 2 & ~3) + 4 * byte, 4, False)
    elif group in (10, 11):
        return _transfer_indexed(r, memory, op)
    elif group in (12, 13):
        return _transfer(r, memory, op, low, source + 4 * five, 4)
    elif group in (14, 15):
        return _transfer(r, memory, op, low, source + five, 1)
    elif group in (16, 17):
        return _transfer(r, memory, op, low, source + 2 * five, 2)
    elif group in (18, 19):
        return _transfer(r, memory, op, high, get(r, _SP) + 4 * byte, 4)
    elif group == 20:
        r[high] = (get(r, _PC) + 2 & ~3) + 4 * byte
    elif group == 21:
        r[high] = get(r, _SP) + 4 * byte
    elif group in (22, 23):
        return _miscellaneous(r, memory, op)
    elif group in (24, 25):
        return _transfer_listed(r, memory, op)
    elif group in (26, 27):
        return _branch_if(r, op)
    elif group == 28:
        r[_PC] = get(r, _PC) + 2 + 2 * signed(op, 11)
        return 2
    else:
        return _wide(r, memory, op) if group == 30 else DECLINED
    return 1


def run(r: Words, rom: Words, flash: Words, ram: Words, cycles: float) -> int:
    """Runs until so many cycles have passed or an instruction is declined; returns those spent."""
    memory, spent = (rom, flash, ram), 0
    while spent < cycles:
        pc = get(r, _PC)
        op = _read(memory, pc & ~1, 2)  # rp2040py leaves it odd in a handler
        r[_PC] = pc + 2
        cost = DECLINED if op == _UNMAPPED else _execute(r, memory, op)
        if cost == DECLINED:
            r[_PC] = pc
            break
        spent += cost
    return spent
