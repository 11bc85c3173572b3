"""Turns `for` into `while`, and loops marked `# unroll N` into walks of moving pointers."""

import ast
from dataclasses import dataclass, field

from .tree import (
    ABREAST,
    APART,
    FENCE,
    KEEPS_SLOTS,
    LONG_ROUNDS,
    ODD_TURNS,
    OFFSET,
    RARELY,
    Names,
    Substitute,
    Transformer,
    assign,
    assignments,
    call,
    clone,
    has_mark,
    load,
    marked,
    reads,
    statements_in,
    walk,
    wrapped,
)


def _plus(value: ast.expr, amount: int) -> ast.expr:
    return ast.BinOp(value, ast.Add(), ast.Constant(amount))


def _times(value: ast.expr, factor: int) -> ast.expr:
    return ast.BinOp(value, ast.Mult(), ast.Constant(factor))


def _terms(index: ast.expr, factor: int = 1) -> list[tuple[int, str | None]]:
    """An index as a sum of multiples of names. "" stands for 1, and None for anything else."""
    match index:
        case ast.Constant(int(value)):
            return [(wrapped(factor * value), "")]
        case ast.Name(name):
            return [(wrapped(factor), name)]
        case ast.BinOp(left, ast.Add(), right):
            return _terms(left, factor) + _terms(right, factor)
        case ast.BinOp(left, ast.Sub(), right):
            return _terms(left, factor) + _terms(right, -factor)
        case ast.BinOp(ast.Constant(int(value)), ast.Mult(), other) | ast.BinOp(
            other, ast.Mult(), ast.Constant(int(value))
        ):
            return _terms(other, factor * value)
    return [(factor, None)]


@dataclass
class _Walk:
    """The subscripts that share one moving pointer."""

    base: str
    stride: int
    start: tuple[tuple[int, str], ...]  # multiples of locals that the loop leaves alone
    uses: list[tuple[ast.Subscript, int]] = field(default_factory=list)
    pointer: str = ""

    @property
    def first(self) -> int:
        return min(constant for _, constant in self.uses)

    def begin(self) -> ast.stmt:
        items: ast.expr = ast.Constant(0)
        for factor, name in self.start:
            items = ast.BinOp(items, ast.Add(), _times(load(name), factor))
        return assign(self.pointer, call(OFFSET, load(self.base), _plus(items, self.first)))

    def after(self, turns: ast.expr) -> ast.expr:
        return call(OFFSET, load(self.pointer), _times(turns, self.stride))

    def advance(self, turns: int) -> ast.stmt:
        return assign(self.pointer, self.after(ast.Constant(turns)))


_LONG_ROUND = 8  # turns
_LARGEST_TERM = 2**16  # beyond it an index works only by wrapping, which a pointer may not do alike


def _find_walks(body: list[ast.stmt], counter: str) -> list[_Walk]:
    changing = assignments(body)
    walks: dict[object, _Walk] = {}
    for node in walk(body):
        if isinstance(node, ast.Subscript) and isinstance(node.value, ast.Name):
            base, terms = node.value.id, _terms(node.slice)
            stride = sum(factor for factor, name in terms if name == counter)
            start = tuple((factor, name) for factor, name in terms if name and name != counter)
            regular = all(
                name is not None and name not in changing and abs(factor) < _LARGEST_TERM
                for factor, name in terms
            )
            if stride > 0 and regular and base not in changing:
                constant = sum(factor for factor, name in terms if name == "")
                found = walks.setdefault((base, stride, start), _Walk(base, stride, start))
                found.uses.append((node, constant))
    return list(walks.values())


def _before_each_continue(body: list[ast.stmt], step: ast.stmt) -> list[ast.stmt]:
    result = []
    for statement in body:
        if isinstance(statement, ast.If):
            statement.body = _before_each_continue(statement.body, step)
        if isinstance(statement, ast.If | ast.While):
            statement.orelse = _before_each_continue(statement.orelse, step)
        if isinstance(statement, ast.Continue):
            result.append(clone(step))
        result.append(statement)
    return result


def _sums(body: list[ast.stmt]) -> list[str]:
    """The locals to which each turn only adds."""
    counts = assignments(body)
    found = []
    for statement in body:
        match statement:
            case ast.Assign([ast.Name(name)], ast.BinOp(ast.Name(earlier))) if name == earlier:
                found += [name] * (counts[name] == 1)
    return found


def _only_counting(function: ast.FunctionDef) -> set[str]:
    """The loops' variables that are read only inside their loops, which do not assign them."""
    bodies: dict[str, list[ast.stmt]] = {}
    for loop in statements_in(function.body):
        if isinstance(loop, ast.For):
            bodies.setdefault(ast.unparse(loop.target), []).extend(loop.body)
    everywhere = reads(function.body if bodies else [])
    return {
        counter
        for counter, body in bodies.items()
        if counter not in assignments(body) and reads(body)[counter] == everywhere[counter]
    }


class Loops(Transformer):
    """Rewrites one function. With `in_range`, no unrolled loop's count is negative."""

    def __init__(self, function: ast.FunctionDef, names: Names, in_range: bool) -> None:
        self._names = names
        self._in_range = in_range
        self.hot_pointers: dict[str, int] = {}  # those that deserve a register, and their rank
        self._only_counting = _only_counting(function)

    def visit_For(self, loop: ast.For) -> list[ast.stmt]:
        self.generic_visit(loop)
        assert isinstance(loop.iter, ast.Call)
        start, stop, step = loop.iter.args
        assert isinstance(step, ast.Constant) and isinstance(step.value, int)
        counter, count = ast.unparse(loop.target), self._names.fresh("count")
        if counter not in self._only_counting:  # it keeps its last value, and may be assigned
            variable, counter = counter, self._names.fresh(counter)
            loop.body.insert(0, assign(variable, load(counter)))
        if loop.type_comment and (walks := _find_walks(loop.body, counter)):
            return [assign(count, stop), *self._unroll(loop, walks, counter, count)]
        test = ast.Compare(load(counter), [ast.Lt() if step.value > 0 else ast.Gt()], [load(count)])
        advance = assign(counter, _plus(load(counter), step.value))
        body = [*_before_each_continue(loop.body, advance), advance]
        return [assign(count, stop), assign(counter, start), ast.While(test, body, loop.orelse)]

    def _unroll(
        self, loop: ast.For, walks: list[_Walk], counter: str, count: str
    ) -> list[ast.stmt]:
        times = int(loop.type_comment or 1)
        innermost = not any(isinstance(node, ast.While) for node in statements_in(loop.body))
        code: list[ast.stmt] = []
        if not self._in_range:
            negative = ast.Compare(load(count), [ast.Lt()], [ast.Constant(0)])
            code.append(ast.If(negative, [assign(count, ast.Constant(0))], []))
        for rank, found in enumerate(walks):
            found.pointer = self._names.fresh("walk")
            if times > 1 and innermost:
                self.hot_pointers[found.pointer] = rank
            code.append(found.begin())

        def body_at(turn: int) -> list[ast.stmt]:
            for found in walks:
                for node, constant in found.uses:
                    node.value = load(found.pointer)
                    node.slice = ast.Constant(constant - found.first + turn * found.stride)
            moved = Substitute({counter: _plus(load(counter), turn)})
            return [moved.visit(statement) for statement in clone(loop.body)]

        uses_counter = counter in reads(body_at(0))
        if uses_counter:
            code.append(assign(counter, ast.Constant(0)))
        # Left free, LLVM does all the stores first and keeps the sum's terms on the stack.
        fence = [ast.Expr(call(FENCE, *map(load, _sums(loop.body))))] * (times > 1)
        lead, end = walks[0], self._names.fresh("end")

        def in_a_row(turns: int) -> list[ast.stmt]:
            return [s for turn in range(turns) for s in (*body_at(turn), *clone(fence))]

        assert isinstance(loop.iter, ast.Call)
        if ast.unparse(loop.iter.args[1]) == str(times):
            return [*code, *in_a_row(times)]

        def rounds(turns: int, stop: str) -> ast.While:
            body = in_a_row(turns)
            body += [found.advance(turns) for found in walks]
            if uses_counter:
                body.append(assign(counter, _plus(load(counter), turns)))
            return ast.While(ast.Compare(load(lead.pointer), [ast.NotEq()], [load(stop)]), body, [])

        code.append(assign(end, lead.after(load(count))))
        if times == 1:
            turns = marked(rounds(1, end), ABREAST)
            return [*code, marked(turns, KEEPS_SLOTS, has_mark(loop, KEEPS_SLOTS))]
        # The odd turns go first, so that the count need not outlast the main loop.
        odd = ast.BinOp(load(count), ast.BitAnd(), ast.Constant(times - 1))
        stop, apart = self._names.fresh("stop"), has_mark(loop, APART)
        odd_turns = ast.If(odd, [assign(stop, lead.after(clone(odd))), rounds(1, stop)], [])
        # The main loop has first call on the registers, unless bursts.py is to allocate its own.
        marked(odd_turns, RARELY, not apart)
        main = marked(rounds(times, end), APART, apart)
        marked(main, LONG_ROUNDS, times >= _LONG_ROUND and innermost)
        return [*code, marked(odd_turns, ODD_TURNS), main]
