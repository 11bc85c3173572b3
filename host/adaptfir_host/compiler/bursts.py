"""Plans a loop marked `# apart` as steps on registers, which move several words at a time.

That puts loads early and stores late, which only the loop's promise makes harmless. It suits a
loop that reads every word of one walk, rewrites every word of another, and keeps sums. Such a loop
needs every register, and LLVM's allocator spills in it.
"""

import ast
import math
from dataclasses import dataclass, field
from typing import NamedTuple

from .tree import HALVES, assignments, has_mark, is_fence, load, pointer_move, pointer_moves, walk

_ANY = -1  # as a register: it is yet to be chosen


class UnsuitedError(Exception):
    """The loop is left to LLVM."""


class Lane(NamedTuple):
    """The registers of a moving pointer, and of the words that one instruction moves for it."""

    pointer: int
    words: tuple[int, ...]


class Core(NamedTuple):
    reading: Lane
    writing: Lane
    spare: tuple[int, ...]  # for sums, and for what the loop leaves alone
    end: int
    thumb_2: bool  # with which a product or a shift comes with its addition
    multiplies_halves: bool = False


@dataclass(eq=False)
class Value:
    made: int  # by the step of this number; -1 is before the loop
    register: int
    last_used: float = -1

    def overlaps(self, other: "Value") -> bool:
        return self.made < other.last_used and other.made < self.last_used


class Step(NamedTuple):
    kind: str
    results: list[Value]
    operands: list[Value]
    number: int  # a shift's count, or a word's place after its pointer


@dataclass
class _Walk:
    lane: Lane
    stride: int
    at: int  # the word that the register points at
    known: dict[int, Value] = field(default_factory=dict)
    stored: list[Value] = field(default_factory=list)


def _need(condition: object) -> None:
    if not condition:
        raise UnsuitedError


class Plan:
    """`inputs` are the registers' values before the loop, and `outputs` the locals that it sets.

    If it `carries`, a round's last word read is the next one's first: the reading pointer starts a
    word on, and the word before it waits in its lane's last register.
    """

    def __init__(self, loop: ast.While, core: Core) -> None:
        self.core = core
        self.steps: list[Step] = []
        self.inputs: dict[int, ast.expr] = {}
        self.outputs: dict[int, str] = {}
        self.carries = False
        self._values: list[Value] = []
        self._named: dict[str, Value] = {}
        self._walks: dict[str, _Walk] = {}
        self._spare = list(core.spare)

        body = [statement for statement in loop.body if not pointer_move(statement)]
        for name, stride in pointer_moves(loop).items():
            self._begin_walk(name, stride, body)
        assert isinstance(loop.test, ast.Compare)
        lanes = {name: found.lane for name, found in self._walks.items()}
        _need(sorted(lanes.values()) == sorted([core.reading, core.writing]))
        _need(lanes.get(ast.unparse(loop.test.left)) == core.writing)
        self.inputs[core.end] = loop.test.comparators[0]
        for name in assignments(body):
            self._input(load(name)).last_used = -1
            self.outputs[self._named[name].register] = name
        for statement in body:
            self._statement(statement)
        self._close()
        self._allocate()

    def _begin_walk(self, name: str, stride: int, body: list[ast.stmt]) -> None:
        items = (node for node in walk(body) if isinstance(node, ast.Subscript))
        uses = [item for item in items if ast.unparse(item.value) == name]
        writes = any(isinstance(use.ctx, ast.Store) for use in uses)
        lane = self.core.writing if writes else self.core.reading
        places = {ast.literal_eval(use.slice) for use in uses}
        carries = not writes and stride in places
        _need(places == set(range(stride + carries)) and stride % len(lane.words) == 0)
        self._walks[name] = found = _Walk(lane, stride, at=int(carries))
        self.inputs[lane.pointer] = load(name)
        if carries:
            self.carries = True
            found.known[0] = self._new(-1, lane.words[-1])

    def _new(self, made: int, register: int) -> Value:
        self._values.append(Value(made, register))
        return self._values[-1]

    def _input(self, node: ast.expr) -> Value:
        text = ast.unparse(node)
        if text not in self._named:
            _need(self._spare)
            register = self._spare.pop(0)
            self.inputs[register] = node
            self._named[text] = self._new(-1, register)
            self._named[text].last_used = math.inf
        return self._named[text]

    def _step(
        self,
        kind: str,
        operands: list[Value],
        number: int = 0,
        registers: tuple[int, ...] = (_ANY,),
    ) -> list[Value]:
        now = len(self.steps)
        for operand in operands:
            operand.last_used = max(operand.last_used, now)
        results = [self._new(now, register) for register in registers]
        self.steps.append(Step(kind, results, operands, number))
        return results

    def _statement(self, node: ast.stmt) -> None:
        match node:
            case ast.Assign([ast.Name(name)], value):
                self._named[name] = self._into(self._named[name].register, value)
            case ast.Assign([ast.Subscript(ast.Name(name), ast.Constant(int(at)))], value) if (
                name in self._walks
            ):
                found = self._walks[name]
                _need(at == found.at + len(found.stored))
                found.known[at] = self._into(found.lane.words[len(found.stored)], value)
                found.stored.append(found.known[at])
                if len(found.stored) == len(found.lane.words):
                    self._step("store", found.stored, registers=())
                    found.at, found.stored = at + 1, []
            case _:
                _need(is_fence(node))

    def _into(self, register: int, node: ast.expr) -> Value:
        _need(isinstance(node, ast.BinOp))
        value = self._value(node)
        value.register = register
        return value

    def _word(self, found: _Walk, at: int) -> Value:
        words, place = found.lane.words, at - found.at
        if at not in found.known:
            _need(0 <= place < len(words))
            if found.lane == self.core.writing and not self.core.thumb_2:
                (found.known[at],) = self._step("peek one", [], place, (words[place],))
            else:
                moves_on = found.lane == self.core.reading
                loaded = self._step("load" if moves_on else "peek", [], registers=words)
                found.known = dict(enumerate(loaded, found.at)) | found.known
                found.at += len(words) * moves_on
        return found.known[at]

    def _value(self, node: ast.expr) -> Value:
        match node:
            case ast.Name() | ast.Constant(int()):
                return self._input(node)
            case ast.Subscript(ast.Name(name), ast.Constant(int(at))) if name in self._walks:
                return self._word(self._walks[name], at)
        kind, operands, number = self._operation(node)
        return self._step(kind, list(map(self._value, operands)), number)[0]

    def _operation(self, node: ast.expr) -> tuple[str, list[ast.expr], int]:
        fuses = self.core.thumb_2
        match node:
            case ast.BinOp(
                total, ast.Add(), ast.BinOp(value, ast.RShift(), ast.Constant(int(n)))
            ) if 0 < n < 32:
                if fuses:
                    return "add shifted", [total, value], n
                match value:
                    case ast.BinOp(exact, ast.Add(), ast.Constant(half)) if half == 1 << (n - 1):
                        return "add rounded", [total, exact], n
            case ast.BinOp(
                total, ast.Add(), ast.BinOp(first, ast.Mult() as op, second)
            ) | ast.BinOp(ast.BinOp(first, ast.Mult() as op, second), ast.Add(), total) if fuses:
                match first:
                    case ast.BinOp(whole, ast.RShift(), ast.Constant(16)) if (
                        self.core.multiplies_halves and has_mark(op, HALVES)
                    ):
                        return "add top times bottom", [total, whole, second], 0
                return "add product", [total, first, second], 0
        match node:
            case ast.BinOp(left, ast.Add(), right):
                return "add", [left, right], 0
            case ast.BinOp(left, ast.Mult(), right):
                return "multiply", [left, right], 0
            case ast.BinOp(value, ast.RShift(), ast.Constant(int(n))) if 0 < n < 32:
                return "shift", [value], n
        raise UnsuitedError

    def _close(self) -> None:
        """What the next round starts from must last until then."""
        for name in self.outputs.values():
            self._named[name].last_used = math.inf
        for found in self._walks.values():
            carries = self.carries and found.lane == self.core.reading
            _need(found.at == found.stride + carries)
            if carries:
                found.known[found.stride].last_used = math.inf

    def _allocate(self) -> None:
        """Each value that has no register yet takes a free one, and an operand's if it can."""

        def is_free(register: int, value: Value) -> bool:
            others = (v for v in self._values if v.register == register and v is not value)
            return not any(map(value.overlaps, others))

        for value in self._values:
            _need(value.last_used >= 0)
            wanted = [value.register]
            if value.register == _ANY:
                wanted = [operand.register for operand in self.steps[value.made].operands]
                wanted += [*self.core.writing.words, *self.core.reading.words, *self._spare]
            free = [register for register in wanted if is_free(register, value)]
            _need(free)
            value.register = free[0]
        for now, step in enumerate(self.steps):
            _need(step.kind != "add rounded" or step.operands[1].last_used == now)  # it is spoilt

    @property
    def changed(self) -> set[int]:
        made = {value.register for step in self.steps for value in step.results}
        return made | {self.core.reading.pointer, self.core.writing.pointer}
