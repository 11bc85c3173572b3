"""The viper back end: prints a program as source that suits viper's simple code generator."""

import ast
import copy
import re

from .inline import load
from .loops import HOT_POINTER
from .program import Program, local_types
from .source import POINTER_BYTES, called_name, return_type

_REGISTERS = ("register0", "register1")  # mpy-cross keeps a function's first two locals in registers
_COMMUTATIVE = (ast.Add, ast.Mult, ast.BitAnd, ast.BitOr, ast.BitXor)


def _register_of(name: str) -> str | None:
    hot = re.fullmatch(rf"{HOT_POINTER}\d+_([01])", name)
    return _REGISTERS[int(hot[1])] if hot else None


def _call(name: str, *arguments: ast.expr) -> ast.Call:
    return ast.Call(load(name), list(arguments), [])


class _Rewrite(ast.NodeTransformer):
    def __init__(self, types: dict[str, str], with_registers: set[str]) -> None:
        self._types = types
        self._with_registers = with_registers

    def visit_Name(self, node: ast.Name) -> ast.expr:
        return ast.Name(_register_of(node.id) or node.id, node.ctx)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        return None if called_name(node.value) == "fence" else self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        name = called_name(node)
        if name == "offset":
            kind = self._types[ast.unparse(node.args[0])]
            pointer, items = map(self.visit, node.args)
            size = ast.BinOp(items, ast.Mult(), ast.Constant(POINTER_BYTES[kind]))
            return _call(kind, ast.BinOp(size, ast.Add(), _call("int", pointer)))
        if name in self._with_registers:
            node.args[:0] = [ast.Constant(0) for _ in _REGISTERS]
            node.func = load(f"_{name}_in_registers")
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
        if isinstance(node.op, _COMMUTATIVE) and isinstance(node.right, ast.BinOp):
            if not isinstance(node.left, ast.BinOp):
                node.left, node.right = node.right, node.left
        return node


def to_viper(program: Program) -> str:
    with_registers = {
        name
        for name, function in program.functions.items()
        if any(isinstance(node, ast.Name) and _register_of(node.id) for node in ast.walk(function))
    }
    parts = ["from ..buffers import item_count"]
    for name, original in program.functions.items():
        function = copy.deepcopy(original)
        if name in with_registers and name in program.exports:
            names = ", ".join(parameter.arg for parameter in function.args.args)
            call = f"_{name}_in_registers(0, 0, {names})"
            result = f"int({call})" if return_type(function) == "int" else call
            entry = copy.deepcopy(function)
            entry.body = ast.parse(f"return {result}").body
            parts.append(ast.unparse(entry))
        _Rewrite(local_types(function), with_registers).visit(function)
        if name in with_registers:
            function.name = f"_{name}_in_registers"
            function.args.args[:0] = [ast.arg(register, load("ptr32")) for register in _REGISTERS]
        parts.append(ast.unparse(function))
    return "\n\n".join(parts) + "\n"
