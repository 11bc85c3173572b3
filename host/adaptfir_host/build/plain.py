"""The plain back end: the source as ordinary Python, where a pointer is just its buffer."""

import ast
import copy

from .fold import KnownSlots, fold
from .source import POINTER_BYTES, called_name


class _Strip(ast.NodeTransformer):
    def __init__(self) -> None:
        self._in_kernel = False

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self._in_kernel = any(ast.unparse(d) == "micropython.viper" for d in node.decorator_list)
        if self._in_kernel:
            node.decorator_list = []
            fold(KnownSlots({0: 0}).visit(node))  # Python's own loads need no padding
        node.returns = None
        return self.generic_visit(node)

    def visit_arg(self, node: ast.arg) -> ast.arg:
        return ast.arg(node.arg)

    def visit_For(self, node: ast.For) -> ast.AST:
        node.type_comment = None
        return self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        self.generic_visit(node)
        is_cast = self._in_kernel and called_name(node) in ("int", *POINTER_BYTES)
        return node.args[0] if is_cast else node


def _statements(tree: ast.AST) -> list[ast.stmt]:
    return [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]


def to_plain(tree: ast.Module) -> str:
    """Statements stay on their lines, so that a device's traceback points into the source."""
    stripped = _Strip().visit(copy.deepcopy(tree))
    text = ast.unparse(stripped)
    wanted = {
        printed.lineno: original.lineno
        for printed, original in zip(
            _statements(ast.parse(text)), _statements(stripped), strict=True
        )
    }
    lines: list[str] = []
    for number, line in enumerate(text.splitlines(), 1):
        if line:
            lines += [""] * (wanted.get(number, 0) - 1 - len(lines)) + [line]
    return "\n".join(lines) + "\n"
