"""Inlines kernels into their callers: in viper a call costs as much as 18 taps."""

import ast
from collections.abc import Iterable

from .tree import (
    BOX,
    CALL,
    CASTS,
    Names,
    Substitute,
    assign,
    assignments,
    called_name,
    clone,
    falls_through,
    load,
    parameter_names,
    return_type,
    statements_in,
    walk,
)

_MOST_FORKS = 3  # each doubles the code that follows it


def _returns(statement: ast.stmt) -> bool:
    return any(isinstance(node, ast.Return) for node in statements_in([statement]))


def can_inline(function: ast.FunctionDef) -> bool:
    """Whether each `return` can become the last assignment of a branch."""
    returning = list(filter(_returns, statements_in(function.body)))
    forks = sum(
        isinstance(node, ast.If) and falls_through(node.body) and falls_through(node.orelse)
        for node in returning
    )
    in_loops = any(not isinstance(node, ast.If | ast.Return) for node in returning)
    return bool(returning) and not in_loops and forks <= _MOST_FORKS


def _returns_to_assignments(body: list[ast.stmt], result: str) -> list[ast.stmt]:
    for position, statement in enumerate(body):
        if isinstance(statement, ast.Return):
            return [*body[:position], assign(result, statement.value or ast.Constant(None))]
        if isinstance(statement, ast.If) and _returns(statement):
            rest = body[position + 1 :]
            statement.body = _returns_to_assignments(statement.body + clone(rest), result)
            statement.orelse = _returns_to_assignments(statement.orelse + rest, result)
            return body[: position + 1]
    return body


def _touches_memory(node: ast.expr) -> bool:
    return any(isinstance(n, ast.Subscript | ast.Attribute | ast.Call) for n in walk([node]))


class Inliner:
    """Hoists each call's body to just before the statement that makes the call.

    A call that might not run, or might run many times, stays a call.
    """

    def __init__(
        self, functions: dict[str, ast.FunctionDef], inlined: set[str], names: Names
    ) -> None:
        self._functions = functions
        self._inlined = inlined
        self._names = names
        self._effects: dict[str, bool] = {}
        self._hoisted: list[ast.stmt] = []

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        outer, self._hoisted = self._hoisted, []
        for statement in body:
            self._statement(statement)
            if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Name)):
                self._hoisted.append(statement)
        inlined, self._hoisted = self._hoisted, outer
        return inlined

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Subscript() as place]):
                parts = self._in_order([node.value, place.value, place.slice])
                node.value, place.value, place.slice = parts
            case ast.Assign([ast.Attribute() as place]):
                node.value, place.value = self._in_order([node.value, place.value])
            case ast.Expr(value) if called_name(value) == BOX:  # nobody looks at the object
                assert isinstance(value, ast.Call)
                node.value = self._expression(value.args[0])
            case ast.Assign(value=value) | ast.Expr(value) | ast.Return(ast.expr() as value):
                node.value = self._expression(value)
            case ast.If():
                node.test = self._expression(node.test)
            case ast.For():
                node.iter = self._expression(node.iter)
        if isinstance(node, ast.If | ast.For | ast.While):
            node.body, node.orelse = self.block(node.body), self.block(node.orelse)

    def _expression(self, node: ast.expr) -> ast.expr:
        match node:
            case ast.Call(ast.Name(cast), [ast.Call(ast.Name(name)) as inner]) if (
                cast in CASTS
                and name in self._inlined
                and return_type(self._functions[name]) == cast
            ):
                return self._expression(inner)  # the cast only unboxed the result
            case ast.Call(ast.Name(name)):
                node.args = self._in_order(node.args)
                return self._expand(self._functions[name], node) if name in self._inlined else node
            case ast.BinOp():
                node.left, node.right = self._in_order([node.left, node.right])
            case ast.Compare():
                node.left, *node.comparators = self._in_order([node.left, *node.comparators])
            case ast.Subscript():
                node.value, node.slice = self._in_order([node.value, node.slice])
            case ast.Attribute():
                node.value = self._expression(node.value)
            case ast.UnaryOp():
                node.operand = self._expression(node.operand)
            case ast.BoolOp():
                node.values[0] = self._expression(node.values[0])
            case ast.IfExp():
                node.test = self._expression(node.test)
        return node

    def _in_order(self, operands: list[ast.expr]) -> list[ast.expr]:
        """An operand that a later one's hoisted body must not overtake is parked in a local."""
        results = []
        for position, operand in enumerate(operands):
            value, later = self._expression(operand), operands[position + 1 :]
            overtaken = any(called_name(node) in self._inlined for node in walk(later))
            if overtaken and _touches_memory(value) and self._has_effects([value, *later]):
                name = self._names.fresh("operand")
                self._hoisted.append(assign(name, value))
                value = load(name)
            results.append(value)
        return results

    def _has_effects(self, nodes: Iterable[ast.AST]) -> bool:
        for node in walk(nodes):
            name = called_name(node)
            stores = isinstance(node, ast.Subscript) and isinstance(node.ctx, ast.Store)
            if stores or name == CALL or isinstance(node, ast.Attribute):
                return True
            if name in self._functions and name not in self._effects:
                self._effects[name] = self._has_effects(self._functions[name].body)
            if self._effects.get(name):
                return True
        return False

    def _expand(self, callee: ast.FunctionDef, node: ast.Call) -> ast.expr:
        body = clone(callee.body)
        assigned = assignments(body)
        values: dict[str, ast.expr] = {name: load(self._names.fresh(name)) for name in assigned}
        for parameter, argument in zip(parameter_names(callee), node.args, strict=True):
            if isinstance(argument, ast.Name | ast.Constant) and parameter not in assigned:
                values[parameter] = argument
            else:
                name = self._names.fresh(parameter)
                values[parameter] = load(name)
                self._hoisted.append(assign(name, argument))
        result = self._names.fresh("result")
        body = [Substitute(values).visit(statement) for statement in body]
        inlined = self.block(_returns_to_assignments(body, result))
        self._hoisted += inlined
        return load(result)
