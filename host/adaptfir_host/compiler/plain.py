"""The plain back end: kernels as ordinary Python."""

import ast
from typing import Any

from .arithmetic import Narrow, overflows
from .printing import AsPython, intrinsic_imports, printed
from .program import Program
from .tree import (
    CASTS,
    POINTER_BYTES,
    assign,
    call,
    called_name,
    clone,
    load,
    parameter_names,
    parameter_types,
)

# What viper does by itself, for kernels that do not promise to stay in range. A pointer sees
# bytes, whatever its buffer's type.
_SUPPORT = """
import struct as _afir_struct

def _afir_wrap(value):
    if value >> 30 in (0, -1):
        return value >> 0
    return ((value >> 16 & 65535 ^ 32768) - 32768) << 16 | value & 65535

class _afir_Pointer:
    def __init__(self, buffer, size):
        self.buffer = buffer.buffer if isinstance(buffer, _afir_Pointer) else buffer
        self.size = size
        self.code = {1: "<B", 2: "<H", 4: "<i"}[size]
        memoryview(self.buffer)

    def __getitem__(self, index):
        return _afir_struct.unpack_from(self.code, self.buffer, self._afir_place(index))[0]

    def __setitem__(self, index, value):
        value = _afir_wrap(value) if self.size == 4 else value & (1 << 8 * self.size) - 1
        _afir_struct.pack_into(self.code, self.buffer, self._afir_place(index), value)

    def _afir_place(self, index):
        try:
            if index >= 0:
                _afir_struct.unpack_from(self.code, self.buffer, index * self.size)
                return index * self.size
        except Exception:
            pass
        raise IndexError("index %d is outside the buffer" % index)

def _afir_range(value, stop, step):
    while value < stop if step > 0 else value > stop:
        yield value
        value = _afir_wrap(value + step)
"""


class _Plain(AsPython):
    """In range, a pointer is just its buffer."""

    def __init__(self, in_range: bool) -> None:
        self._in_range = in_range

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.decorator_list, node.returns = [], None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_Call(self, node: ast.Call) -> Any:
        name = called_name(node)
        if name not in (*CASTS, "range"):
            return super().visit_Call(node)
        self.generic_visit(node)
        match name, node.args:
            case "range", [_, _, ast.Constant(step)]:
                may_wrap = step not in (1, -1) and not self._in_range
                return call("_afir_range", *node.args) if may_wrap else node
            case "int", [ast.Compare() as comparison]:
                return ast.IfExp(comparison, ast.Constant(1), ast.Constant(0))
            case _, [buffer] if name in POINTER_BYTES and not self._in_range:
                return call("_afir_Pointer", buffer, ast.Constant(POINTER_BYTES[name]))
        return node.args[0]


def without_viper(function: ast.FunctionDef) -> ast.FunctionDef:
    """For an intrinsic, which is Python already."""
    stripped: ast.FunctionDef = _Plain(in_range=True).visit(clone(function))
    return stripped


def _wrap(value: ast.expr) -> ast.expr:
    return call("_afir_wrap", value)


def to_plain(program: Program) -> str:
    functions = []
    for name, original in program.functions.items():
        function = clone(original)
        if not program.in_range:
            Narrow(function, _wrap, overflows, eagerly=True).visit(function)
            if name in program.exports:
                function.body[:0] = _argument_conversions(function)
        functions.append(_Plain(program.in_range).visit(function))
    functions.sort(key=lambda function: (function.name.startswith("_afir_"), function.lineno))
    text = printed([*intrinsic_imports(program, functions), *functions], not program.in_range)
    return text if program.in_range else text + _SUPPORT


def _argument_conversions(function: ast.FunctionDef) -> list[ast.stmt]:
    """What viper does to the arguments that Python hands to a kernel."""
    conversions = []
    for name, kind in zip(parameter_names(function), parameter_types(function), strict=True):
        if kind != "object":
            value = _wrap(load(name)) if kind == "int" else call(kind, load(name))
            conversions.append(ast.copy_location(assign(name, value), function.body[0]))
    return conversions
