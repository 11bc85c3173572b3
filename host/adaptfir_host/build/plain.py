"""The plain back end: the source as ordinary Python, where a pointer is just its buffer."""

import ast
import copy

from .source import POINTER_BYTES, called_name


class _Strip(ast.NodeTransformer):
    def __init__(self) -> None:
        self._in_kernel = False

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        self._in_kernel = any(ast.unparse(d) == "micropython.viper" for d in node.decorator_list)
        if self._in_kernel:
            node.decorator_list = []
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


def to_plain(tree: ast.Module) -> str:
    return ast.unparse(_Strip().visit(copy.deepcopy(tree))) + "\n"
