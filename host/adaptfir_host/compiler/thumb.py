"""Thumb code for the loops that bursts.py plans, and its way into LLVM's output.

llvmlite has no assembler for Arm, so inline assembly must be empty. A loop is therefore a run of
`udf` at first, between two empty statements that hold its operands in their registers.
"""

from array import array

from llvmlite import ir

from .bursts import Core, Lane, Plan, Step, UnsuitedError
from .runtime import WORD, word

_THUMB_1 = Core(Lane(1, (4, 5)), Lane(0, (6, 7)), spare=(2, 3), end=12, thumb_2=False)
_THUMB_2 = Core(Lane(1, (8, 9)), Lane(0, (4, 5, 6, 7)), (2, 3, 14, 10), end=12, thumb_2=True)
# Multiplying a word's top half where it lies spares a register, so more words are read at once.
_WITH_DSP = _THUMB_2._replace(
    reading=Lane(1, (8, 9, 10, 11)), spare=(2, 3, 14), multiplies_halves=True
)
CORES = {
    "armv6m": _THUMB_1,
    "armv7m": _THUMB_2,
    "armv7em": _THUMB_2,
    "armv7emsp": _WITH_DSP,
    "armv7emdp": _WITH_DSP,
}
_UDF = 0xDE00
_LONGEST_LOOP = 120  # halfwords, for a conditional branch
_NO_ADDEND = 15


def _asrs(result: int, value: int, count: int) -> int:
    return 0x1000 | count << 6 | value << 3 | result


def _mask(registers: list[int]) -> int:
    return sum(1 << register for register in registers)


def _thumb_1(step: Step, registers: list[int], core: Core) -> list[int]:
    """`registers` are the results' and then the operands'."""
    match step.kind, registers:
        case "load", _:  # ldm
            return [0xC800 | core.reading.pointer << 8 | _mask(registers)]
        case "peek one", [result]:  # ldr
            return [0x6800 | step.number << 6 | core.writing.pointer << 3 | result]
        case "shift", [result, value]:
            return [_asrs(result, value, step.number)]
        case "add", [result, first, second]:  # adds
            return [0x1800 | second << 6 | first << 3 | result]
        case "multiply", [result, first, second] if result in (first, second):  # muls
            return [0x4340 | (first + second - result) << 3 | result]
        case "add rounded", [result, total, value] if result == total != value:
            adcs = 0x4140 | value << 3 | total  # the last bit shifted out is the one that rounds
            return [_asrs(value, value, step.number), adcs]
    raise UnsuitedError


def _thumb_2(step: Step, registers: list[int], core: Core) -> list[int]:
    asr = step.number >> 2 << 12 | (step.number & 3) << 6 | 0x20
    match step.kind, registers:
        case "load", _:  # ldm
            return [0xE8B0 | core.reading.pointer, _mask(registers)]
        case "peek", _:  # ldm, which leaves its pointer
            return [0xE890 | core.writing.pointer, _mask(registers)]
        case "shift", [result, value]:  # asr
            return [0xEA4F, asr | result << 8 | value]
        case "add", [result, first, second]:
            return [0xEB00 | first, result << 8 | second]
        case "add shifted", [result, total, value]:  # add
            return [0xEB00 | total, asr | result << 8 | value]
        case "multiply", [result, first, second]:  # mul
            return [0xFB00 | first, _NO_ADDEND << 12 | result << 8 | second]
        case "add product", [result, total, first, second]:  # mla
            return [0xFB00 | first, total << 12 | result << 8 | second]
        case "add top times bottom", [result, total, first, second]:  # smlatb
            return [0xFB10 | first, total << 12 | result << 8 | 0x20 | second]
    raise UnsuitedError


def _encoded(step: Step, core: Core) -> list[int]:
    registers = [value.register for value in (*step.results, *step.operands)]
    if step.kind == "store":  # stm
        return [0xC000 | core.writing.pointer << 8 | _mask(registers)]
    return (_thumb_2 if core.thumb_2 else _thumb_1)(step, registers, core)


def loop_code(plan: Plan) -> list[int]:
    """Halfwords that make rounds until the writing pointer is at the end, and so perhaps none."""
    core = plan.core
    compare = 0x4500 | core.end << 3 | core.writing.pointer
    body = [*(half for step in plan.steps for half in _encoded(step, core)), compare]
    if len(body) > _LONGEST_LOOP:
        raise UnsuitedError
    body.append(0xD100 | -(len(body) + 2) & 255)  # bne
    if plan.carries:
        pointer, last = core.reading.pointer, core.reading.words[-1]
        wide = [0xF850 | pointer, last << 12 | 0xB04]  # ldr.w, moving on
        body[:0] = wide if core.thumb_2 else [0xC800 | pointer << 8 | 1 << last]
    return [compare, 0xD000 | len(body) - 1, *body]  # beq


def _name(register: int) -> str:
    return "{lr}" if register == 14 else f"{{r{register}}}"


class StandIns:
    """The loops of one module."""

    def __init__(self) -> None:
        self.loops: list[list[int]] = []  # by the number of the `udf` that stands in for each

    def emit(
        self, b: ir.IRBuilder, plan: Plan, code: list[int], inputs: dict[int, ir.Value]
    ) -> list[ir.Value]:
        """Returns the plan's outputs."""
        changed = [f"~{_name(register)}" for register in sorted(plan.changed)] + ["~{cpsr}"]
        if code not in self.loops:
            self.loops.append(code)
        before = ir.FunctionType(ir.VoidType(), [value.type for value in inputs.values()])
        b.asm(before, "", ",".join([*map(_name, inputs), *changed]), list(inputs.values()), True)
        signature = ir.FunctionType(ir.VoidType(), [WORD])
        udf = b.module.declare_intrinsic("llvm.arm.undefined", fnty=signature)
        for _ in code:
            b.call(udf, [word(self.loops.index(code))])
        pointers = plan.core.writing.pointer, plan.core.reading.pointer  # a structure needs two
        outputs = [f"={_name(register)}" for register in (*plan.outputs, *pointers)]
        after = ir.FunctionType(ir.LiteralStructType([WORD] * len(outputs)), [])
        results = b.asm(after, "", ",".join([*outputs, *changed]), [], True)
        return [b.extract_value(results, index) for index in range(len(plan.outputs))]

    def replaced(self, code: bytes, listing: str) -> bytes | None:
        """None if LLVM has put anything between a stand-in and what holds its registers."""
        for number, loop in enumerate(self.loops):
            line = f"\tudf\t#{number}\n"
            held = listing.count(f"@NO_APP\n{line * len(loop)}\t@APP")
            stand_in = array("H", [_UDF + number] * len(loop)).tobytes()
            if held * len(loop) != listing.count(line) or code.count(stand_in) != held:
                return None
            code = code.replace(stand_in, array("H", loop).tobytes())
        return code
