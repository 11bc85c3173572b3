"""Turns `for` into `while`, and loops marked `# unroll N` into walks of moving pointers.

The result uses two forms that the source has not: `offset(pointer, items)`, and `fence(sums...)`,
which keeps each turn's work before the next turn's.
"""

import ast
import copy
import itertools
from dataclasses import dataclass, field

from .inline import Substitute, assign, assignments, load
from .source import SubsetError

HOT_POINTER = "hot"  # the prefix of pointers that deserve a register


def _statements(text: str, **values: ast.expr) -> list[ast.stmt]:
    return [Substitute(values).visit(statement) for statement in ast.parse(text).body]


def _terms(index: ast.expr, factor: int = 1) -> list[tuple[int, str]]:
    """An index as a sum of multiples of names; the name "" stands for 1."""
    match index:
        case ast.Constant(int(value)):
            return [(factor * value, "")]
        case ast.BinOp(left, ast.Add(), right):
            return _terms(left, factor) + _terms(right, factor)
        case ast.BinOp(left, ast.Sub(), right):
            return _terms(left, factor) + _terms(right, -factor)
        case ast.BinOp(ast.Constant(int(value)), ast.Mult(), right):
            return _terms(right, factor * value)
    return [(factor, ast.unparse(index))]


@dataclass
class _Walk:
    """The subscripts that share one moving pointer."""

    base: str
    stride: int
    start: str
    uses: list[tuple[ast.Subscript, int]] = field(default_factory=list)
    pointer: str = ""

    @property
    def first(self) -> int:
        return min(constant for _, constant in self.uses)


def _find_walks(body: list[ast.stmt], counter: str) -> list[_Walk]:
    changing = assignments(body)
    walks: dict[tuple[str, int, str], _Walk] = {}
    for node in itertools.chain.from_iterable(map(ast.walk, body)):
        if isinstance(node, ast.Subscript):
            terms = _terms(node.slice)
            stride = sum(factor for factor, name in terms if name == counter)
            others = [(factor, name) for factor, name in terms if name not in (counter, "")]
            if stride > 0 and all(n.isidentifier() and n not in changing for _, n in others):
                start = "".join(f"{factor} * {name} + " for factor, name in others)
                key = (ast.unparse(node.value), stride, start)
                constant = sum(factor for factor, name in terms if not name)
                walks.setdefault(key, _Walk(*key)).uses.append((node, constant))
    return list(walks.values())


class Loops(ast.NodeTransformer):
    def __init__(self) -> None:
        self._serial = itertools.count()

    def visit_For(self, loop: ast.For) -> list[ast.stmt]:
        self.generic_visit(loop)
        assert isinstance(loop.iter, ast.Call)
        counter = ast.unparse(loop.target)
        start, stop = [ast.Constant(0), *loop.iter.args][-2:]
        serial = next(self._serial)
        count = f"count{serial}"
        if loop.type_comment:
            return [assign(count, stop), *self._unroll(loop, counter, count, serial)]
        test = ast.Compare(load(counter), [ast.Lt()], [load(count)])
        body = loop.body + _statements(f"{counter} += 1")
        return [assign(count, stop), assign(counter, start), ast.While(test, body, [])]

    def _unroll(self, loop: ast.For, counter: str, count: str, serial: int) -> list[ast.stmt]:
        times = int(loop.type_comment or 1)
        walks = _find_walks(loop.body, counter)
        from_zero = isinstance(loop.iter, ast.Call) and len(loop.iter.args) == 1
        breaks = any(isinstance(node, ast.Break) for node in ast.walk(loop))
        if not walks or times & (times - 1) or not from_zero or breaks:
            raise SubsetError(
                f"line {loop.lineno}: `# unroll` takes a power of two, and a loop over all of"
                " an array"
            )
        code = []
        for number, walk in enumerate(walks):
            walk.pointer = f"{HOT_POINTER if times > 1 else 'walk'}{serial}_{number}"
            code += _statements(f"{walk.pointer} = offset({walk.base}, {walk.start}{walk.first})")

        def body_at(turn: int) -> list[ast.stmt]:
            for walk in walks:
                for node, constant in walk.uses:
                    node.value = load(walk.pointer)
                    node.slice = ast.Constant(constant - walk.first + turn * walk.stride)
            moved: dict[str, ast.expr] = {
                counter: ast.BinOp(load(counter), ast.Add(), ast.Constant(turn))
            }
            return [Substitute(moved).visit(statement) for statement in copy.deepcopy(loop.body)]

        counts = any(
            isinstance(node, ast.Name) and node.id == counter
            for statement in body_at(0)
            for node in ast.walk(statement)
        )
        if counts:
            code += _statements(f"{counter} = 0")
        # Left free, LLVM does all the stores first and keeps the sum's terms on the stack.
        sums = [s.target for s in loop.body if isinstance(s, ast.AugAssign)]
        totals = [
            t.id for t in sums if isinstance(t, ast.Name) and assignments(loop.body)[t.id] == 2
        ]
        fence = _statements(f"fence({', '.join(totals)})") if times > 1 else []
        lead, stop = walks[0], f"stop{serial}"
        for turns, mask in [(times, -times), (1, times - 1)][: 1 + (times > 1)]:
            body = [
                statement
                for turn in range(turns)
                for statement in body_at(turn) + copy.deepcopy(fence)
            ]
            for walk in walks:
                body += _statements(
                    f"{walk.pointer} = offset({walk.pointer}, {turns * walk.stride})"
                )
            if counts:
                body += _statements(f"{counter} += {turns}")
            code += _statements(
                f"{stop} = offset({lead.pointer}, ({count} & mask) * {lead.stride})",
                mask=ast.Constant(mask),
            )
            test = ast.Compare(load(lead.pointer), [ast.NotEq()], [load(stop)])
            code.append(ast.While(test, body, []))
        return code
