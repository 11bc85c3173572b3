"""Compiles lowered kernels with LLVM, links them, and packs them as a native .mpy file."""

import functools
import io
import struct
from collections.abc import Iterable

from elftools.elf.elffile import ELFFile
from elftools.elf.relocation import RelocationSection
from elftools.elf.sections import SymbolTableSection
from llvmlite import binding as llvm

from .llvm import Unit
from .platforms import ARCHITECTURES, MPY_SUB_VERSION, MPY_VERSION, PROCESSORS
from .program import Program
from .runtime import BODY
from .slots import with_slots_kept
from .source import SubsetError
from .widen import widened

_R_ARM_THM_CALL, _R_ARM_THM_JUMP24 = 10, 30
CODE_OPTIONS = (
    # The unrolled loops are already in the order that needs fewest registers,
    *("-pre-RA-sched=source", "-enable-misched=false", "-disable-post-ra", "-disable-lsr"),
    "-disable-constant-hoisting",  # and a constant that is kept for later ends up on the stack.
)


@functools.cache
def _start_llvm() -> None:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    for option in CODE_OPTIONS:
        llvm.set_option("adaptfir", option)


def optimise(unit: Unit, architecture: str) -> tuple[llvm.ModuleRef, llvm.TargetMachine]:
    _start_llvm()
    processor = PROCESSORS[architecture]
    machine = llvm.Target.from_triple(processor.triple).create_target_machine(
        cpu=processor.cpu, features=processor.features, opt=2, reloc="pic", codemodel="default"
    )
    unit.module.triple = processor.triple
    unit.module.data_layout = str(machine.target_data)
    # A jump table would be data outside the code.
    text = str(unit.module).replace(" nounwind", ' nounwind "no-jump-tables"="true"')
    module = llvm.parse_assembly(text)
    module.verify()
    # A short list: the standard pipeline reassociates the sums and then spills them.
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_sroa_pass()
    passes.add_ipsccp_pass()
    passes.add_dead_arg_elimination_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_new_gvn_pass()
    passes.add_jump_threading_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    # It was public so as to be kept. A public function's address would need a linker's table.
    module.get_function(BODY).linkage = "internal"
    return module, machine


def _compile(unit: Unit, architecture: str) -> bytes | None:
    """None if LLVM has left the stand-in for a loop in bursts unfit to be replaced."""
    module, machine = optimise(unit, architecture)
    if not unit.stand_ins.loops:
        return _link(machine.emit_object(module))
    listing = machine.emit_assembly(module.clone())
    return unit.stand_ins.replaced(_link(machine.emit_object(module)), listing)


def _link(object_file: bytes) -> bytes:
    """The code, with calls between kernels filled in. There is no library to call."""
    elf = ELFFile(io.BytesIO(object_file))
    text = elf.get_section_by_name(".text")
    symbols = elf.get_section_by_name(".symtab")
    assert text is not None and isinstance(symbols, SymbolTableSection)
    code = bytearray(text.data())
    for section in elf.iter_sections():
        if isinstance(section, RelocationSection) and section.name in (".rel.text", ".rela.text"):
            for relocation in section.iter_relocations():
                symbol = symbols.get_symbol(relocation["r_info_sym"])
                kind, at = relocation["r_info_type"], relocation["r_offset"]
                inside = symbol["st_shndx"] == elf.get_section_index(".text")
                if not inside or kind not in (_R_ARM_THM_CALL, _R_ARM_THM_JUMP24):
                    raise SubsetError(f"the machine code would need a library, for {symbol.name}")
                distance = (symbol["st_value"] & ~1) - at - 4
                form = struct.unpack_from("<H", code, at + 2)[0] & 0xD000 | 0x2800
                struct.pack_into(
                    "<HH", code, at, 0xF000 | distance >> 12 & 0x7FF, form | distance >> 1 & 0x7FF
                )
    return bytes(code)


def _varint(value: int) -> bytes:
    groups = [value & 0x7F]
    while value := value >> 7:
        groups.insert(0, 0x80 | value & 0x7F)
    return bytes(groups)


def machine_code(program: Program, file_name: str, architecture: str) -> tuple[bytes, list[str]]:
    """Position-independent code that starts with the module's body, and the names that it uses."""
    if PROCESSORS[architecture].roomy:
        program = with_slots_kept(widened(program))
    for tuned_for in (architecture, ""):  # the second leaves every loop to LLVM
        unit = Unit(program, file_name, PROCESSORS[architecture].divides, tuned_for)
        if code := _compile(unit, architecture):
            return code, unit.names
    raise AssertionError("plain LLVM needs nothing put in")


def to_native(program: Program, file_name: str, architecture: str) -> bytes:
    return packed(*machine_code(program, file_name, architecture), architecture)


def packed(
    code: bytes, names: list[str], architecture: str, addresses: Iterable[int] = ()
) -> bytes:
    """The format is that of MicroPython's py/persistentcode.c.

    The loader adds the code's own address to the word at each offset in `addresses`.
    """
    features = ARCHITECTURES.index(architecture) << 2 | MPY_SUB_VERSION
    viper_code, runtime_table, relocatable, end = 2, b"\x00", b"\x10", b"\xff"
    add_address_at = b"\x01"
    return b"".join(
        [
            bytes([ord("M"), MPY_VERSION, features, 31]),
            _varint(len(names)) + _varint(1),
            *(_varint(len(name) << 1) + name + b"\0" for name in map(str.encode, names)),
            runtime_table,
            _varint(len(code) << 3 | viper_code) + code,
            relocatable,  # which also makes the garbage collector keep the code
            *(add_address_at + _varint(offset // 4 << 1) for offset in addresses),
            end,
        ]
    )
