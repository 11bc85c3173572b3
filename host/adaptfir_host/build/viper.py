"""The viper back end: prints a program as source that suits viper's simple code generator."""

import ast
import copy
import re

from .inline import load
from .loops import HOT_POINTER
from .program import Program, local_types
from .source import POINTER_BYTES, SubsetError, called_name

_REGISTERS = (
    "register0",
    "register1",
)  # mpy-cross keeps a function's first two locals in registers
_COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)


def _registers(function: ast.FunctionDef) -> dict[str, str]:
    """The register for each pointer that walks the words of an unrolled loop."""
    return {
        name: _REGISTERS[int(hot[1])]
        for name, kind in local_types(function).items()
        if kind == "ptr32" and (hot := re.fullmatch(rf"{HOT_POINTER}\d+_([01])", name))
    }


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(load(name), list(arguments), [])


class _Rewrite(ast.NodeTransformer):
    def __init__(self, function: ast.FunctionDef, with_registers: set[str]) -> None:
        self._types = local_types(function)
        self._registers = _registers(function)
        self._with_registers = with_registers

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(self._registers.get(node.id, node.id), node.ctx)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if called_name(node.value) == "fence" else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = called_name(node)
        if name == "offset":
            kind = self._types[ast.unparse(node.args[0])]
            pointer, items = map(self.visit, node.args)
            size = ast.BinOp(items, ast.Mult(), ast.Constant(POINTER_BYTES[kind]))
            return _call(kind, ast.BinOp(_call("int", pointer), ast.Add(), size))
        if name in self._with_registers:
            node.args[:0] = [ast.Constant(0) for _ in _REGISTERS]
        return self.generic_visit(node)

    def visit_Compare(self, node: ast.Compare) -> ast.AST:
        if self._types.get(ast.unparse(node.left)) in POINTER_BYTES:
            node.left, node.comparators = _call("int", node.left), [_call("int", *node.comparators)]
        return self.generic_visit(node)

    def visit_AugAssign(self, node: ast.AugAssign) -> ast.AST:
        current = ast.parse(ast.unparse(node.target), mode="eval").body
        value = ast.BinOp(current, node.op, node.value)
        return self.generic_visit(ast.Assign([node.target], value, lineno=0))

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        # Viper parks a left operand on the stack while it works out a compound right one.
        compound = [isinstance(side, ast.BinOp) for side in (node.left, node.right)]
        if isinstance(node.op, _COMMUTATIVE) and compound == [False, True]:
            node.left, node.right = node.right, node.left
        # Two loads in a row park the first as well, unless an operation moves it out of the way.
        if isinstance(node.left, ast.Subscript) and isinstance(node.right, ast.Name):
            node.left = ast.BinOp(node.left, ast.BitOr(), ast.Constant(0))
        return node


def to_viper(program: Program) -> str:
    with_registers = {name for name, function in program.functions.items() if _registers(function)}
    if entries := with_registers & set(program.exports):
        raise SubsetError(f"{entries.pop()}: an unrolled loop belongs in an out-of-line helper")
    parts = ["from .buffers import item_count"]
    for name, original in program.functions.items():
        function = copy.deepcopy(original)
        _Rewrite(function, with_registers).visit(function)
        if name in with_registers:
            function.args.args[:0] = [ast.arg(register, load("ptr32")) for register in _REGISTERS]
        parts.append(ast.unparse(function))
    return "\n\n".join(parts) + "\n"
