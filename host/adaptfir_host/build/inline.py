"""Inlines kernels into their callers: in viper a call costs as much as 18 taps."""

import ast
import copy
import itertools
from collections import Counter

from .source import Kernel, SubsetError, called_name


def assignments(statements: list[ast.stmt]) -> Counter[str]:
    """How often each name is assigned. `x += 1` counts twice, as it implies an earlier one."""
    counts: Counter[str] = Counter()
    for node in itertools.chain.from_iterable(map(ast.walk, statements)):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            counts[node.id] += 1
        elif isinstance(node, ast.AugAssign | ast.For) and isinstance(node.target, ast.Name):
            counts[node.target.id] += 1
    return counts


def assign(name: str, value: ast.expr) -> ast.stmt:
    return ast.Assign([ast.Name(name, ast.Store())], value, lineno=0)


def load(name: str) -> ast.Name:
    return ast.Name(name, ast.Load())


class Substitute(ast.NodeTransformer):
    def __init__(self, values: dict[str, ast.expr]) -> None:
        self.values = values

    def visit_Name(self, node: ast.Name) -> ast.expr:
        value = self.values.get(node.id, node)
        return ast.Name(value.id, node.ctx) if isinstance(value, ast.Name) else copy.deepcopy(value)


def _returns_to_assignments(body: list[ast.stmt], result: str) -> list[ast.stmt]:
    for position, statement in enumerate(body):
        if isinstance(statement, ast.Return):
            return [*body[:position], assign(result, statement.value or ast.Constant(0))]
        if any(isinstance(node, ast.Return) for node in ast.walk(statement)):
            if not isinstance(statement, ast.If):
                raise SubsetError(f"line {statement.lineno}: an inlined kernel returns from a loop")
            rest = body[position + 1 :]
            statement.body = _returns_to_assignments(statement.body + copy.deepcopy(rest), result)
            statement.orelse = _returns_to_assignments(statement.orelse + rest, result)
            return body[: position + 1]
    return body


class Inliner(ast.NodeTransformer):
    """Hoists each call's body to just before the statement that makes the call."""

    def __init__(self, kernels: dict[str, Kernel]) -> None:
        self._kernels = kernels
        self._serial = itertools.count()
        self._hoisted: list[ast.stmt] = []

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        outer = self._hoisted
        self._hoisted = []
        for statement in body:
            match statement:
                case ast.If():
                    statement.test = self.visit(statement.test)
                    statement.body = self.block(statement.body)
                    statement.orelse = self.block(statement.orelse)
                case ast.For():
                    statement.iter = self.visit(statement.iter)
                    statement.body = self.block(statement.body)
                case ast.While():  # its test runs many times, so calls there stay calls
                    statement.body = self.block(statement.body)
                case _:
                    self.generic_visit(statement)
            if not (isinstance(statement, ast.Expr) and isinstance(statement.value, ast.Name)):
                self._hoisted.append(statement)
        inlined, self._hoisted = self._hoisted, outer
        return inlined

    def visit_BoolOp(self, node: ast.BoolOp) -> ast.expr:
        node.values[0] = self.visit(node.values[0])  # the others may not run at all
        return node

    def visit_Call(self, node: ast.Call) -> ast.expr:
        if called_name(node) in ("int", "ptr32") and self._inlines(node.args[0]):
            inlined: ast.expr = self.visit(node.args[0])  # the cast only unboxed the result
            return inlined
        self.generic_visit(node)
        if not self._inlines(node):
            return node
        function = copy.deepcopy(self._kernels[called_name(node)].node)
        suffix = f"_{next(self._serial)}"
        assigned = assignments(function.body)
        values: dict[str, ast.expr] = {name: load(name + suffix) for name in assigned}
        for parameter, argument in zip(function.args.args, node.args, strict=True):
            if isinstance(argument, ast.Name | ast.Constant) and parameter.arg not in assigned:
                values[parameter.arg] = argument
            else:
                values[parameter.arg] = load(parameter.arg + suffix)
                self._hoisted.append(assign(parameter.arg + suffix, argument))
        body = [Substitute(values).visit(statement) for statement in function.body]
        inlined_body = self.block(_returns_to_assignments(body, "result" + suffix))
        self._hoisted += inlined_body
        return load("result" + suffix)

    def _inlines(self, node: ast.expr) -> bool:
        kernel = self._kernels.get(called_name(node))
        return kernel is not None and not kernel.out_of_line
