"""The plain build, raising wherever a 32-bit machine would give another result.

Sums and products may wrap, since they wrap back. What must fit is each value that is shifted
right, compared, divided, used as an index or stored; CPython's arrays check the stores.
"""

import ast
import functools

import hosted

RANGES = {
    "a 32-bit word": (-(2**31), 2**31),
    "an index or a term of a division": (0, 2**31),
    "a shift": (0, 32),
}
WORD, NATURAL, DISTANCE = RANGES


def _out_of_range(value, what):
    raise OverflowError(f"{value} as {what}")


def _checked(what, node):
    """In line, since a call would take most of the time."""
    low, high = RANGES[what]
    if isinstance(node, ast.Constant) and low <= node.value < high:
        return node
    text = f"_seen if {low} <= (_seen := 0) < {high} else _out_of_range(_seen, {what!r})"
    choice = ast.parse(text, mode="eval").body
    choice.test.comparators[0].value = node
    return choice


class _Instrument(ast.NodeTransformer):
    def _operands(self, operator, left, right):
        if isinstance(operator, ast.FloorDiv):
            return _checked(NATURAL, left), _checked(NATURAL, right)
        if isinstance(operator, ast.RShift):
            match left, right:
                case ast.BinOp(value, ast.Add(), ast.Name("half")), _:  # `# apart` may leave it out
                    left.left = _checked(WORD, value)
            return _checked(WORD, left), _checked(DISTANCE, right)
        return left, _checked(DISTANCE, right) if isinstance(operator, ast.LShift) else right

    def visit_BinOp(self, node):
        self.generic_visit(node)
        node.left, node.right = self._operands(node.op, node.left, node.right)
        return node

    def visit_Compare(self, node):
        self.generic_visit(node)
        node.left, node.comparators = (
            _checked(WORD, node.left),
            [_checked(WORD, *node.comparators)],
        )
        return node

    def visit_Subscript(self, node):
        self.generic_visit(node)
        node.slice = _checked(NATURAL, node.slice)
        return node


def _load(name, source, module):
    if name.startswith("_") and name != "__init__":
        vars(module)["_out_of_range"] = _out_of_range
        source = ast.unparse(ast.fix_missing_locations(_Instrument().visit(ast.parse(source))))
    hosted.execute(name, source, module)


@functools.cache
def checked_firmware():
    return hosted.import_firmware("_adaptfir_checked", hosted.plain_sources(), _load)
