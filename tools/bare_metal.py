"""Runs native kernels under unicorn, for processors that no emulated board here has.

The firmware's classes run in this Python. Their kernels are the real machine code, entered as
MicroPython enters it, with stand-ins for the few runtime functions that it calls.
"""

import builtins
import functools
import io
import struct
from array import array
from types import ModuleType
from typing import Any

import unicorn
from unicorn import arm_const, riscv_const

import hosted
from adaptfir_host.compiler.native import to_native
from adaptfir_host.compiler.package import build_package, split
from adaptfir_host.compiler.platforms import Platform
from adaptfir_host.compiler.program import Program, optimised
from adaptfir_host.compiler.runtime import (
    INSTANCE_TYPE_FLAG,
    NATIVE_NAME,
    RUNTIME_TABLE,
    STATE_ATTRIBUTE,
)

# A core, and the build that MicroPython asks for on it
CORES = {
    "cortex-m0": ("armv6m", arm_const.UC_CPU_ARM_CORTEX_M0),
    "cortex-m3": ("armv7m", arm_const.UC_CPU_ARM_CORTEX_M3),
    "cortex-m4": ("armv7emsp", arm_const.UC_CPU_ARM_CORTEX_M4),
    "cortex-m7": ("armv7emdp", arm_const.UC_CPU_ARM_CORTEX_M7),
    "cortex-m33": ("armv7emsp", arm_const.UC_CPU_ARM_CORTEX_M33),
    "rv32imc": ("rv32imc", riscv_const.UC_CPU_RISCV32_SIFIVE_E31),
}
CODE, DATA = 0x10000, 0x100000
_STUBS, _RETURN, _TABLES, _OBJECTS, _STACK = 0x1000, 0x1800, 0x40000, 0x50000, 0xFFF00
_OBJECT_BYTES = 32


class Processor:
    """One emulated core with some code in it, called by the C convention."""

    def __init__(self, core: str, code: bytes) -> None:
        self._thumb = core != "rv32imc"
        if self._thumb:
            self.cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)
            self.arguments = [arm_const.UC_ARM_REG_R0 + i for i in range(4)]
            self._sp, self._ra = arm_const.UC_ARM_REG_SP, arm_const.UC_ARM_REG_LR
        else:
            self.cpu = unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
            self.arguments = [riscv_const.UC_RISCV_REG_A0 + i for i in range(4)]
            self._sp, self._ra = riscv_const.UC_RISCV_REG_SP, riscv_const.UC_RISCV_REG_RA
        self.cpu.ctl_set_cpu_model(CORES[core][1])
        self.cpu.mem_map(0, 0x200000)
        self.cpu.mem_write(CODE, code)
        self.cpu.mem_write(_STUBS, (b"\x70\x47" if self._thumb else b"\x82\x80") * 0x600)  # returns
        self._size = len(code)
        self._counting, self.instructions = False, 0

    def count_instructions(self) -> None:
        """From zero."""

        def count(*_: object) -> None:
            self.instructions += 1

        if not self._counting:
            self.cpu.hook_add(unicorn.UC_HOOK_CODE, count, begin=CODE, end=CODE + self._size)
            self.cpu.ctl_flush_tb()
        self._counting, self.instructions = True, 0

    def address_of(self, code: int) -> int:
        return code | self._thumb

    def write(self, address: int, *words: int) -> None:
        self.cpu.mem_write(
            address, struct.pack(f"<{len(words)}I", *(w & 0xFFFFFFFF for w in words))
        )

    def read(self, address: int, count: int) -> tuple[int, ...]:
        return struct.unpack(f"<{count}I", self.cpu.mem_read(address, 4 * count))

    def call(self, address: int, *arguments: int) -> int:
        for register, value in zip(self.arguments, arguments, strict=False):
            self.cpu.reg_write(register, value)
        self.write(_STACK, *arguments[4:])
        self.cpu.reg_write(self._sp, _STACK)
        self.cpu.reg_write(self._ra, self.address_of(_RETURN))
        self.cpu.emu_start(self.address_of(address), _RETURN)
        return int(self.cpu.reg_read(self.arguments[0]))


def _signed(word: int) -> int:
    return word - (word >> 31 << 32)


def _unpacked(mpy: bytes) -> tuple[bytes, list[str]]:
    """The code and the names that `native.packed` put together."""
    file = io.BytesIO(mpy[4:])

    def number() -> int:
        value = 0
        while (byte := file.read(1)[0]) & 0x80:
            value = (value | byte & 0x7F) << 7
        return value | byte

    name_count, _constant_count = number(), number()
    names = [file.read((number() >> 1) + 1)[:-1].decode() for _ in range(name_count)]
    file.read(1)  # the runtime's table
    return file.read(number() >> 3), names


class NativeModule(Processor):
    """A method named for each entry of the runtime's table stands in for that function."""

    def __init__(self, core: str, module: Program | bytes) -> None:
        """Of a program, or of the .mpy file that was built from one."""
        if isinstance(module, Program):
            module = to_native(optimised(module), "module", CORES[core][0])
        code, self._names = _unpacked(module)
        super().__init__(core, code)
        self.globals: dict[str, Any] = {}
        self._objects: list[Any] = [None]
        self._buffers: dict[int, tuple[memoryview, int]] = {}
        context, names, constants, table, self._instance_type = (
            _TABLES + 0x200 * i for i in range(1, 6)
        )
        self.write(_TABLES, 0, context, 0, CODE)  # the function object of the module's body
        self.write(context, 0, 0, names, constants)
        self.cpu.mem_write(names, struct.pack(f"<{len(self._names)}H", *range(len(self._names))))
        self.write(constants, table)
        self.write(table, _OBJECTS, *(self.address_of(_STUBS + 4 * i) for i in range(1, 100)))
        self.write(self._instance_type, 0, INSTANCE_TYPE_FLAG)
        self.cpu.hook_add(unicorn.UC_HOOK_CODE, self._runtime, begin=_STUBS, end=_STUBS + 400)
        self._enter(CODE)

    def _runtime(self, cpu: Any, address: int, *_: object) -> None:
        name = next(name for name, index in RUNTIME_TABLE.items() if _STUBS + 4 * index == address)
        result = getattr(self, "_" + name)(*map(cpu.reg_read, self.arguments))
        cpu.reg_write(self.arguments[0], (result or 0) & 0xFFFFFFFF)

    def _enter(self, address: int, *arguments: Any) -> Any:
        self._objects, self._buffers = [None], {}
        self.write(_TABLES + 0x10, *map(self._box, arguments))
        try:
            return self._unbox(self.call(address, _TABLES, len(arguments), 0, _TABLES + 0x10))
        finally:
            self._copy_out()

    def _box(self, value: Any) -> int:
        """Arrays, short tuples and a filter's state attribute are laid out as on a board."""
        if isinstance(value, int) and -(2**30) <= value < 2**30:
            return value << 1 | 1
        word = _OBJECTS + _OBJECT_BYTES * len(self._objects)
        self._objects.append(value)
        self.write(word, 0, 0, 0, self._address(value) if isinstance(value, array) else 0)
        if isinstance(value, tuple) and len(value) <= _OBJECT_BYTES // 4 - 2:
            self.write(word, 0, len(value), *map(self._box, value))
        if STATE_ATTRIBUTE in self._names and hasattr(value, STATE_ATTRIBUTE):
            key = self._to_object(self._names.index(STATE_ATTRIBUTE), NATIVE_NAME)
            member = key, self._box(getattr(value, STATE_ATTRIBUTE))
            self.write(word, self._instance_type, 0, 1, word + 16, *member)
        return word

    def _unbox(self, word: int) -> Any:
        if word & 3 == 2:
            return self._names[word >> 3]
        return _signed(word) >> 1 if word & 1 else self._objects[(word - _OBJECTS) // _OBJECT_BYTES]

    def _address(self, buffer: Any) -> int:
        if id(buffer) not in self._buffers:
            view, address = self._buffers[id(buffer)] = (
                memoryview(buffer).cast("B"),
                DATA + 0x10000 * len(self._buffers),
            )
            self.cpu.mem_write(address, bytes(view))
        return self._buffers[id(buffer)][1]

    def _copy_out(self) -> None:
        for view, address in self._buffers.values():
            if not view.readonly:
                view[:] = self.cpu.mem_read(address, len(view))

    def _from_object(self, word: int, *_: int) -> int:
        value = self._unbox(word)
        return value if isinstance(value, int) else self._address(value)

    def _to_object(self, value: int, kind: int, *_: int) -> int:
        return value << 3 | 2 if kind == NATIVE_NAME else self._box(_signed(value))

    def _is_true(self, word: int, *_: int) -> int:
        return bool(self._unbox(word))

    def _swap_globals(self, *_: int) -> None:
        pass

    def _load_global(self, name: int, *_: int) -> int:
        return self._box((vars(builtins) | self.globals)[self._names[name]])

    def _store_global(self, name: int, value: int, *_: int) -> None:
        self.globals[self._names[name]] = self._unbox(value)

    def _load_attribute(self, owner: int, name: int, *_: int) -> int:
        return self._box(getattr(self._unbox(owner), self._names[name]))

    def _store_attribute(self, owner: int, name: int, value: int, _: int) -> None:
        setattr(self._unbox(owner), self._names[name], self._unbox(value))

    def _load_method(self, owner: int, name: int, frame: int, _: int) -> None:
        self.write(frame, self._load_attribute(owner, name), 0)

    def _make_function(self, prototype: int, *_: int) -> int:
        address = self.read(prototype, 2)[1]
        return self._box(lambda *arguments: self._enter(address, *arguments))

    def _call(self, function: int, count: int, arguments: int, _: int) -> int:
        self._copy_out()
        result = self._unbox(function)(*map(self._unbox, self.read(arguments, count)))
        for view, address in self._buffers.values():
            self.cpu.mem_write(address, bytes(view))
        return self._box(result)

    def _call_method(self, count: int, _keywords: int, frame: int, _: int) -> int:
        return self._call(self.read(frame, 1)[0], count, frame + 8, 0)

    def _raise(self, error: int, *_: int) -> None:
        raise self._unbox(error)

    def _check_arguments(self, given: int, _keywords: int, signature: int, _: int) -> None:
        if given != signature >> 17:
            raise TypeError("wrong number of arguments")

    def _get_buffer(self, word: int, info: int, *_: int) -> None:
        view = memoryview(buffer := self._unbox(word))
        self.write(info, self._address(buffer), view.nbytes, ord(view.format))


@functools.cache
def native_parts() -> tuple[dict[str, str], dict[str, Program]]:
    return split("native")


@functools.cache
def native_firmware(core: str) -> ModuleType:
    """The `adaptfir` package, with its kernels on this core. Each has its core as `processor`."""
    texts, programs = native_parts()
    files = build_package("native", Platform.of("bare metal", CORES[core][0]))

    def load(name: str, source: str, module: ModuleType) -> None:
        if name in programs:
            processor = NativeModule(core, files[f"{name}.mpy"])
            vars(module).update(processor.globals, processor=processor)
        else:
            hosted.execute(name, source, module)

    sources = texts | dict.fromkeys(programs, "")
    return hosted.import_firmware("_adaptfir_" + core.replace("-", "_"), sources, load)
