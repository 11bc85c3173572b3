"""Prints trees as source that MicroPython reads."""

import ast
from typing import Any

from .program import Program
from .tree import BOX, CALL, GLOBAL, Transformer, called_name, load, walk


class AsPython(Transformer):
    """Spells the compiler's own forms as Python does."""

    def visit_Call(self, node: ast.Call) -> Any:
        self.generic_visit(node)
        match called_name(node), node.args:
            case name, [value] if name == BOX:
                return value
            case name, [ast.Constant(str(variable))] if name == GLOBAL:
                return load(variable)
            case name, [function, *arguments] if name == CALL:
                return ast.Call(function, arguments, [])
        return node


def intrinsic_imports(program: Program, functions: list[ast.FunctionDef]) -> list[ast.stmt]:
    called = set(map(called_name, walk(functions)))
    return [
        ast.ImportFrom(home.name, [ast.alias(name)], 1)
        for name, home in program.intrinsics.items()
        if name in called
    ]


def _statements(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in walk([tree]) if isinstance(node, ast.stmt)]


def printed(statements: list[ast.stmt], keep_lines: bool = False) -> str:
    """With `keep_lines`, a device's traceback points into the source wherever that is possible.

    The statements are altered.
    """
    tree = ast.Module(statements, [])
    for node in _statements(tree):
        node.lineno = getattr(node, "lineno", 0)
        if isinstance(node, ast.For):
            node.type_comment = None
        if getattr(node, "body", None) == []:
            node.body = [ast.Pass(lineno=0)]  # type: ignore[attr-defined]
        match node:  # in brackets, as unparse has it, MicroPython would allocate the tuple
            case ast.Assign([ast.Tuple()], ast.Tuple([_, _, *_] as values)):
                node.value = load(", ".join(map(ast.unparse, values)))
    text = ast.unparse(tree)
    if not keep_lines:
        return text + "\n"
    pairs = zip(_statements(ast.parse(text)), _statements(tree), strict=True)
    origins = {statement.lineno: original for statement, original in pairs}
    lines: list[str] = []
    earlier = None
    for number, line in enumerate(text.splitlines(), 1):
        original = origins.get(number)
        if _share_a_line(earlier, original) and _indent(line) == _indent(lines[-1]):
            lines[-1] += "; " + line.strip()
        elif line:
            lines += [""] * ((original.lineno if original else 0) - 1 - len(lines)) + [line]
        earlier = original
    return "\n".join(lines) + "\n"


def _share_a_line(first: ast.stmt | None, second: ast.stmt | None) -> bool:
    if first is None or second is None or hasattr(first, "body") or hasattr(second, "body"):
        return False
    return first.lineno == second.lineno != 0


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())
