"""Folds constants, so that one kernel source yields a loop for each case and word size."""

import ast

from .inline import Substitute, assignments
from .source import evaluate

_IDENTITY = {ast.Add: 0, ast.Sub: 0, ast.LShift: 0, ast.RShift: 0, ast.BitOr: 0, ast.Mult: 1}


class KnownSlots(ast.NodeTransformer):
    """Replaces reads of state slots whose values the build knows."""

    def __init__(self, values: dict[int, int]) -> None:
        self._values = values

    def visit_Subscript(self, node: ast.Subscript) -> ast.AST:
        match node:
            case ast.Subscript(ast.Name("s"), ast.Constant(int(slot)), ast.Load()) if (
                slot in self._values
            ):
                return ast.Constant(self._values[slot])
        return self.generic_visit(node)


class _Fold(ast.NodeTransformer):
    def __init__(self, dead: set[str]) -> None:
        self._dead = dead

    def visit_Assign(self, node: ast.Assign) -> ast.AST | None:
        target = node.targets[0]
        dead = isinstance(target, ast.Name) and target.id in self._dead
        return None if dead else self.generic_visit(node)

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        identity = _IDENTITY.get(type(node.op))
        match node:
            case ast.BinOp(ast.Constant(), _, ast.Constant()):
                return ast.Constant(evaluate(node))
            case ast.BinOp(left, _, ast.Constant(value)) if value == identity:
                return left
            case ast.BinOp(ast.Constant(value), ast.Add() | ast.Mult(), right) if value == identity:
                return right
        return node

    def visit_Compare(self, node: ast.Compare) -> ast.expr:
        self.generic_visit(node)
        known = isinstance(node.left, ast.Constant) and isinstance(
            node.comparators[0], ast.Constant
        )
        return ast.Constant(evaluate(node)) if known else node

    def visit_UnaryOp(self, node: ast.UnaryOp) -> ast.expr:
        self.generic_visit(node)
        return ast.Constant(evaluate(node)) if isinstance(node.operand, ast.Constant) else node

    def visit_If(self, node: ast.If) -> ast.stmt | list[ast.stmt]:
        self.generic_visit(node)
        if isinstance(node.test, ast.Constant):
            return node.body if node.test.value else node.orelse
        node.body = node.body or [ast.Pass()]
        return node


class _ReplaceReads(Substitute):
    def visit_Name(self, node: ast.Name) -> ast.expr:
        if isinstance(node.ctx, ast.Load) and node.id in self.values:
            replaced: ast.expr = self.visit(super().visit_Name(node))  # copies of copies
            return replaced
        return node


def fold(function: ast.FunctionDef) -> None:
    """Repeats until no local is just another name for a literal or an unchanging local."""
    aliases: dict[str, ast.expr] = {}
    while True:
        _Fold(set(aliases)).visit(_ReplaceReads(aliases).visit(function))
        counts = assignments(function.body)
        counts.update(parameter.arg for parameter in function.args.args)
        aliases = {}
        for node in ast.walk(function):
            match node:
                case ast.Assign([ast.Name(name)], ast.Constant() as value) if counts[name] == 1:
                    aliases[name] = value
                case ast.Assign([ast.Name(name)], ast.Name(other) as value) if (
                    counts[name] == counts[other] == 1
                ):
                    aliases[name] = value
        if not aliases:
            return
