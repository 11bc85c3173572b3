"""Gives every operator one meaning for all operands: that of Python, kept to 32 bits.

The back ends divide only what is not negative, and shift only by 0 to 31. `Guard` puts the other
cases in terms of those, and `Narrow` cuts results down where the machine's word is wider.
"""

import ast
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .source import parse_module
from .tree import (
    BOX,
    CALL,
    CASTS,
    FENCE,
    GLOBAL,
    Transformer,
    call,
    called_name,
    local_types,
    type_of,
)

_GUARDS = """
# kernels stay in range

@micropython.viper
def _afir_divide(a: int, b: int) -> int:
    if b > 0:
        return ((a ^ (a >> 31)) // b) ^ (a >> 31)
    return int(_afir_divide_by_negative(a, b))

@micropython.viper
def _afir_divide_by_negative(a: int, b: int) -> int:  # out of line
    if b == 0:
        raise ZeroDivisionError("divide by zero")
    if a <= 0 and a > b:
        return 0
    if b == 0 - b:  # the lowest int, which has no opposite
        return 1 if a == b else -1
    if a > 0:
        return ((a - 1) // (0 - b)) ^ -1
    return (b - a) // (0 - b) + 1

@micropython.viper
def _afir_modulo(a: int, b: int) -> int:
    return a - int(_afir_divide(a, b)) * b

@micropython.viper
def _afir_shift_left(a: int, count: int) -> int:
    return 0 if count >> 5 else a << (count & 31)

@micropython.viper
def _afir_shift_right(a: int, count: int) -> int:
    return a >> (31 if count >> 5 else count & 31)

@micropython.viper
def _afir_shift_right_unsigned(a: int, count: int) -> int:
    return 0 if count >> 5 else (a >> (count & 31)) & ((2 << ((31 - count) & 31)) - 1)
"""
GUARDS = parse_module("arithmetic", Path(__file__), _GUARDS)
_GUARD_NAMES = {
    ast.FloorDiv: "_afir_divide",
    ast.Mod: "_afir_modulo",
    ast.LShift: "_afir_shift_left",
    ast.RShift: "_afir_shift_right",
}


class Guard(Transformer):
    def __init__(self, in_range: bool) -> None:
        self._in_range = in_range

    def visit_BinOp(self, node: ast.BinOp) -> ast.expr:
        self.generic_visit(node)
        match node:
            case ast.BinOp(_, ast.LShift() | ast.RShift(), ast.Constant(int(n))) if 0 <= n < 32:
                return node
            case ast.BinOp(left, ast.FloorDiv(), ast.Constant(int(n))) if _is_power_of_two(n):
                return ast.BinOp(left, ast.RShift(), ast.Constant(n.bit_length() - 1))
            case ast.BinOp(left, ast.Mod(), ast.Constant(int(n))) if _is_power_of_two(n):
                return ast.BinOp(left, ast.BitAnd(), ast.Constant(n - 1))
        guard = _GUARD_NAMES.get(type(node.op))
        if guard is None or (self._in_range and not isinstance(node.op, ast.Mod)):
            return node
        return call("int", call(guard, node.left, node.right))


def _is_power_of_two(value: int) -> bool:
    return value > 0 and value.bit_count() == 1


class Narrow(Transformer):
    """Wraps each value that may have spare high bits, at the point where they would show.

    Sums, products and masks can wait, since their low bits do not depend on the high ones; but
    Python's integers would grow meanwhile, so the plain build wraps `eagerly`.
    """

    def __init__(
        self,
        function: ast.FunctionDef,
        wrap: Callable[[ast.expr], ast.expr],
        spills: Callable[[ast.expr, dict[str, str]], bool],
        eagerly: bool = False,
    ) -> None:
        self._eagerly = eagerly
        self._types = local_types(function)
        self._wrap = wrap
        self._spills = spills

    def _value(self, node: ast.expr) -> tuple[ast.expr, bool]:
        """The expression, and whether it may have spare high bits."""
        spills = self._spills(node, self._types)
        if not isinstance(node, ast.BinOp):
            self.generic_visit(node)
            return node, spills
        whole_left = self._eagerly or isinstance(node.op, ast.RShift | ast.FloorDiv)
        whole_right = whole_left or isinstance(node.op, ast.LShift)
        node.left, left_spills = self._operand(node.left, whole_left)
        node.right, right_spills = self._operand(node.right, whole_right)
        return node, spills or left_spills or right_spills

    def _operand(self, node: ast.expr, must_be_whole: bool) -> tuple[ast.expr, bool]:
        return (self.visit(node), False) if must_be_whole else self._value(node)

    def visit(self, node: ast.AST) -> Any:
        match node:
            case ast.Assign([ast.Subscript() as place], value):  # a store drops the high bits
                self.generic_visit(place)
                node.value, _ = self._value(value)
                return node
            case ast.expr() if called_name(node) != FENCE:
                value, spills = self._value(node)
                return self._wrap(value) if spills else value
        return self.generic_visit(node)


def overflows(node: ast.expr, types: dict[str, str]) -> bool:
    """Whether this one operation can give more than 32 bits from operands that fit."""
    match node:
        case ast.BinOp(_, ast.Add() | ast.Sub() | ast.Mult() | ast.LShift()):
            return True
        case ast.Call(ast.Name("int"), [argument]):
            from_kernel = called_name(argument) not in ("", BOX, CALL, GLOBAL, *CASTS)
            return type_of(argument, types) == "object" and not from_kernel
    return False
