"""The plain build, raising wherever a 32-bit machine would give another result.

Sums and products may wrap, since they wrap back. What must fit is each value that is shifted
right, compared, divided, used as an index or stored; CPython's arrays check the stores.
"""

import ast
import functools

import hosted


def _within(low, high, what):
    def check(value):
        if isinstance(value, int) and not low <= value < high:
            raise OverflowError(f"{value} as {what}")
        return value

    return check


CHECKS = {
    "word": _within(-(2**31), 2**31, "a 32-bit word"),
    "natural": _within(0, 2**31, "an index or a term of a division"),
    "distance": _within(0, 32, "a shift"),
}


def _checked(name, node):
    return ast.Call(ast.Name(f"_check_{name}", ast.Load()), [node], [])


class _Instrument(ast.NodeTransformer):
    def _operands(self, operator, left, right):
        if isinstance(operator, ast.FloorDiv):
            return _checked("natural", left), _checked("natural", right)
        if isinstance(operator, ast.RShift):
            match left, right:
                case ast.BinOp(value, ast.Add(), ast.Name("half")), _:  # `# apart` may leave it out
                    left.left = _checked("word", value)
            return _checked("word", left), _checked("distance", right)
        return left, _checked("distance", right) if isinstance(operator, ast.LShift) else right

    def visit_BinOp(self, node):
        self.generic_visit(node)
        node.left, node.right = self._operands(node.op, node.left, node.right)
        return node

    def visit_Compare(self, node):
        self.generic_visit(node)
        node.left, node.comparators = (
            _checked("word", node.left),
            [_checked("word", *node.comparators)],
        )
        return node

    def visit_Subscript(self, node):
        self.generic_visit(node)
        node.slice = _checked("natural", node.slice)
        return node


def _load(name, source, module):
    if name.startswith("_") and name != "__init__":
        vars(module).update({f"_check_{key}": check for key, check in CHECKS.items()})
        source = ast.unparse(ast.fix_missing_locations(_Instrument().visit(ast.parse(source))))
    hosted.execute(name, source, module)


@functools.cache
def checked_firmware():
    return hosted.import_firmware("_adaptfir_checked", hosted.plain_sources(), _load)
