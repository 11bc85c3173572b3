"""The viper back end: prints a program as source that suits viper's simple code generator."""

import ast
from typing import Any

from .arithmetic import Narrow, overflows
from .inline import Inliner
from .printing import AsPython, intrinsic_imports, printed
from .program import Program
from .tree import (
    BOX,
    CALL,
    FENCE,
    OFFSET,
    POINTER_BYTES,
    SMALL_LIMIT,
    Names,
    assign,
    call,
    called_name,
    calls_out,
    clone,
    load,
    local_types,
    parameter_names,
    parameter_types,
    return_type,
    type_of,
)

# mpy-cross keeps a function's first two locals in registers.
_REGISTERS = ("_afir_register0", "_afir_register1")
_NEAR_ITEMS = 256
_COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)
_BOXER = "def _afir_box(value):\n    return value\n"  # viper boxes only what it passes


def _registers(function: ast.FunctionDef, program: Program) -> dict[str, str]:
    """The register for each pointer that walks the words of an unrolled loop."""
    ranks = program.hot_pointers
    return {
        name: _REGISTERS[ranks[name]]
        for name, kind in local_types(function).items()
        if kind == "ptr32" and name in ranks and ranks[name] < len(_REGISTERS)
    }


def _to_32_bits(value: ast.expr) -> ast.expr:
    spare_bits = ast.Constant(32)
    return ast.BinOp(ast.BinOp(value, ast.LShift(), spare_bits), ast.RShift(), spare_bits)


def _narrow(function: ast.FunctionDef, program: Program) -> None:
    """For a 64-bit machine, where a ptr32 also reads a negative word as a positive one."""

    def spills(node: ast.expr, types: dict[str, str]) -> bool:
        if isinstance(node, ast.Subscript):
            return type_of(node.value, types) == "ptr32"
        return not program.in_range and overflows(node, types)

    Narrow(function, _to_32_bits, spills).visit(function)
    if function.name in program.exports and not program.in_range:
        for name, kind in zip(parameter_names(function), parameter_types(function), strict=True):
            if kind == "int":
                function.body.insert(0, assign(name, _to_32_bits(load(name))))


class _Rewrite(AsPython):
    def __init__(self, function: ast.FunctionDef, program: Program) -> None:
        self._program = program
        self._types = local_types(function)
        self._registers = _registers(function, program)

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(self._registers.get(node.id, node.id), node.ctx)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        if not isinstance(node.value, int) or -SMALL_LIMIT <= node.value < SMALL_LIMIT:
            return node
        top = ast.BinOp(call("int", ast.Constant(node.value >> 16)), ast.LShift(), ast.Constant(16))
        return ast.BinOp(top, ast.BitOr(), ast.Constant(node.value & 65535))

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if called_name(node.value) == FENCE else self.generic_visit(node)

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        if isinstance(node.targets[0], ast.Attribute):
            node.value = _unboxed(node.value)
        elif isinstance(node.value, ast.Constant) and node.value.value is None:
            node.value = call(BOX, node.value)  # None has a type of its own
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> Any:
        name = called_name(node)
        if name == OFFSET:
            kind = type_of(node, self._types)
            pointer, items = map(self.visit, node.args)
            size = ast.BinOp(items, ast.Mult(), ast.Constant(POINTER_BYTES[kind]))
            return call(kind, ast.BinOp(call("int", pointer), ast.Add(), size))
        if name == BOX:
            return call("_afir_box", self.visit(node.args[0]))
        callee = self._program.functions.get(name)
        if callee or name == CALL:
            node.args = list(map(_unboxed, node.args))
        if callee and _registers(callee, self._program):
            node.func = load(f"_afir_{name}")
            node.args[:0] = [ast.Constant(0) for _ in _REGISTERS]
        return super().visit_Call(node)

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        """For Xtensa, mpy-cross 1.29 adds a far constant index in a register that is in use."""
        match node.slice:
            case ast.Constant(int(index)) if not 0 <= index < _NEAR_ITEMS:
                node.slice = ast.BinOp(node.slice, ast.BitOr(), ast.Constant(0))
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if type_of(node.left, self._types) in POINTER_BYTES:
            node.left, node.comparators = call("int", node.left), [call("int", *node.comparators)]
        return self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        may_swap = isinstance(node.op, _COMMUTATIVE) and not calls_out(node)
        self.generic_visit(node)
        if isinstance(node.left, ast.Constant) and isinstance(node.right, ast.Constant):
            node.left = call("int", node.left)  # or the parser would fold it, to an object
        # Viper parks a left operand on the stack while it works out a compound right one.
        compound = [isinstance(side, ast.BinOp) for side in (node.left, node.right)]
        if may_swap and compound == [False, True]:
            node.left, node.right = node.right, node.left
        # Two loads in a row park the first as well, unless an operation moves it out of the way.
        if isinstance(node.left, ast.Subscript) and isinstance(node.right, ast.Name):
            node.left = ast.BinOp(node.left, ast.BitOr(), ast.Constant(0))
        return node


def _unboxed(node: ast.expr) -> ast.expr:
    return node.args[0] if isinstance(node, ast.Call) and called_name(node) == BOX else node


def _entry(function: ast.FunctionDef) -> ast.FunctionDef:
    """What Python calls in place of a function that has its registers for parameters."""
    entry, kind = clone(function), return_type(function)
    result = call(function.name, *map(load, parameter_names(function)))
    entry.body = [ast.Return(result if kind == "object" else call(kind, result))]
    return entry


def to_viper(program: Program, word_bits: int) -> str:
    intrinsics = {name: home.kernels[name] for name, home in program.intrinsics.items()}
    bodies = {name: clone(kernel.node) for name, kernel in intrinsics.items()}
    for body in bodies.values():
        del body.body[: bool(ast.get_docstring(body))]
    inlined = {name for name, kernel in intrinsics.items() if not kernel.out_of_line}
    inliner = Inliner(bodies, inlined, Names([*program.functions.values(), *bodies.values()]))
    functions = []
    for name, original in program.functions.items():
        function = clone(original)
        if word_bits > 32:
            _narrow(function, program)
        _Rewrite(function, program).visit(function)
        function.body = inliner.block(function.body)
        parts = [function]
        if _registers(original, program):
            function.name = f"_afir_{name}"
            function.args.args[:0] = [ast.arg(register, load("ptr32")) for register in _REGISTERS]
            if name in program.exports:
                entry = _entry(original)
                parts.append(_Rewrite(entry, program).visit(entry))
        for part in parts:
            part.decorator_list = [ast.Attribute(load("micropython"), "viper", ast.Load())]
        functions += parts
    text = printed([*intrinsic_imports(program, functions), *functions])
    return text + _BOXER * ("_afir_box(" in text)
