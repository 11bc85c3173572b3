"""Folds constants, so that one kernel source yields a loop for each case."""

import ast
import operator
from collections.abc import Callable

from .source import OPERATIONS
from .tree import (
    COMPOUND,
    Transformer,
    assignments,
    clone,
    falls_through,
    parameter_names,
    statements_in,
    wrapped,
)

_IDENTITY = {ast.Add: 0, ast.Sub: 0, ast.LShift: 0, ast.RShift: 0, ast.BitOr: 0, ast.Mult: 1}
_COMPARISONS: dict[type[ast.AST], Callable[[int, int], bool]] = {
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class KnownSlots(Transformer):
    """Replaces each read whose index is spelled as one of these constants."""

    def __init__(self, values: dict[str, int]) -> None:
        self._values = values

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        spelling = getattr(node.slice, "spelling", None)
        if spelling in self._values and isinstance(node.ctx, ast.Load):
            return ast.Constant(self._values[spelling])
        return self.generic_visit(node)


def _defined(operation: ast.operator, right: int) -> bool:
    """A branch that is never taken may hold anything."""
    if isinstance(operation, ast.LShift | ast.RShift):
        return 0 <= right < 32
    return right > 0 or not isinstance(operation, ast.FloorDiv)


class _Fold(Transformer):
    """The locals that are `aliases` give way to their values."""

    def __init__(self, aliases: dict[str, ast.expr]) -> None:
        self._aliases = aliases

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value: ast.expr = node
        while isinstance(value, ast.Name) and value.id in self._aliases:  # copies of copies
            value = self._aliases[value.id]
        return node if value is node else clone(value)

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return node

    def generic_visit(self, node: ast.AST) -> ast.AST:
        """Drops what can no longer be reached."""
        super().generic_visit(node)
        if isinstance(node, COMPOUND):
            for body in (node.body, getattr(node, "orelse", [])):
                last = next((i for i, s in enumerate(body) if not falls_through([s])), len(body))
                del body[last + 1 :]
        return node

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        target = node.targets[0]
        dead = isinstance(target, ast.Name) and target.id in self._aliases
        return None if dead else self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        identity = _IDENTITY.get(type(node.op))
        match node:
            case ast.BinOp(ast.Constant(int(a)), op, ast.Constant(int(b))) if _defined(op, b):
                return ast.Constant(wrapped(OPERATIONS[type(op)](a, b)))
            case ast.BinOp(left, _, ast.Constant(value)) if value == identity:
                return left
            case ast.BinOp(ast.Constant(value), ast.Add() | ast.Mult(), right) if value == identity:
                return right
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        match self.generic_visit(node):
            case ast.Compare(ast.Constant(int(a)), [comparison], [ast.Constant(int(b))]):
                return ast.Constant(int(_COMPARISONS[type(comparison)](a, b)))
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        match self.generic_visit(node):
            case ast.Call(ast.Name("int"), [ast.Constant(int()) as literal]):
                return literal
        return node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        match self.generic_visit(node):
            case ast.UnaryOp(ast.Not(), ast.Constant(value)):
                return ast.Constant(int(not value))
        return node

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        """It is a condition, so only its truth matters."""
        self.generic_visit(node)
        while len(node.values) > 1 and isinstance(first := node.values[0], ast.Constant):
            if bool(first.value) == isinstance(node.op, ast.Or):
                return first
            del node.values[0]
        return node if len(node.values) > 1 else node.values[0]

    def visit_IfExp(self, node: ast.IfExp) -> ast.expr:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return node

    def visit_If(self, node: ast.If) -> ast.stmt | list[ast.stmt]:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        return node

    def visit_While(self, node: ast.While) -> ast.stmt | list[ast.stmt]:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            if not node.test.value:
                return node.orelse
            node.orelse = []
        return node


def fold(function: ast.FunctionDef) -> None:
    """Repeats until no local is just another name for a literal or an unchanging local.

    Every way to a read passes an assignment, so a local that is assigned in one place is never
    read with an older value than that of the local that it copies.
    """
    aliases: dict[str, ast.expr] = {}
    while True:
        _Fold(aliases).visit(function)
        counts = assignments(function.body)
        counts.update(parameter_names(function))
        aliases = {}
        for node in statements_in(function.body):
            match node:
                case ast.Assign([ast.Name(name)], ast.Constant(int() | None) as value) if (
                    counts[name] == 1
                ):
                    aliases[name] = value
                case ast.Assign([ast.Name(name)], ast.Name(other) as value) if (
                    counts[name] == counts[other] == 1
                ):
                    aliases[name] = value
        if not aliases:
            return
