"""Keeps the slots of a loop marked `# keeps slots` in locals, for a processor with the registers.

A slot is a word at a constant index of a ptr32 that the loop leaves alone. Those that the loop
usually stores become locals. A value is *steady* if it follows from constants, and from slots and
locals that the loop never sets; it is worked out before the loop.

Around a call the locals go back to memory, and all is fetched again. So a callee may read and
change any slot, and few registers have to outlast it.
"""

import ast
from collections.abc import Iterator
from dataclasses import replace

from .inline import Inliner, can_inline
from .program import Program
from .tree import (
    CASTS,
    FENCE,
    HIDE,
    KEEPS_SLOTS,
    OFFSET,
    RARELY,
    Names,
    Substitute,
    Transformer,
    assign,
    assignments,
    call,
    called_name,
    clone,
    has_mark,
    load,
    local_types,
    statements_in,
    walk,
)

_MOST_NODES = 40  # in what stands for a local, or a chain of locals could grow without limit

_Slot = tuple[str, int]  # a pointer and an index
_Known = dict[str, ast.expr]  # the locals that hold a steady value at some point, and that value


def _item(slot: _Slot, context: ast.expr_context) -> ast.Subscript:
    pointer, index = slot
    return ast.Subscript(load(pointer), ast.Constant(index), context)


def _usual_targets(body: list[ast.stmt]) -> Iterator[ast.expr]:
    """What is assigned outside the rare branches."""
    for statement in body:
        if isinstance(statement, ast.Assign):
            yield from statement.targets
        elif isinstance(statement, ast.If | ast.While):
            if not has_mark(statement, RARELY):
                yield from _usual_targets(statement.body)
            yield from _usual_targets(statement.orelse)


class _Keeper:
    """Rewrites one loop. A rare branch gets no steady value of its own, which takes a register."""

    def __init__(self, loop: ast.While, types: dict[str, str], names: Names) -> None:
        self._loop = loop
        self._types = types
        self._names = names
        self._changing = assignments(loop.body)
        stores = (node for node in statements_in(loop.body) if isinstance(node, ast.Assign))
        self._stored = {self._slot(store.targets[0]) for store in stores}
        usual = filter(None, map(self._slot, _usual_targets(loop.body)))
        self._kept = {slot: names.fresh("slot") for slot in usual}
        self._steady: dict[str, tuple[str, ast.expr]] = {}  # a local and its value, by its dump
        self._fetches: list[list[ast.stmt]] = []

    def rewritten(self) -> list[ast.stmt]:
        self._loop.body = self._block(self._loop.body, {}, rare=False)
        code = [self._fetch(), self._loop, *self._write_back()]
        kept = [(name, _item(slot, ast.Load())) for slot, name in self._kept.items()]
        for fetch in self._fetches:
            fetch += [assign(name, clone(value)) for name, value in [*kept, *self._steady.values()]]
        return code

    def _fetch(self) -> ast.stmt:
        """A block that is filled once all the steady values are known."""
        self._fetches.append([])
        return ast.If(ast.Constant(1), self._fetches[-1], [])

    def _write_back(self) -> list[ast.stmt]:
        code: list[ast.stmt] = []
        for slot, name in self._kept.items():
            # LLVM's NewGVN can abort among stores of what it knows a word to hold already.
            code.append(ast.Expr(call(HIDE, load(name))))
            code.append(ast.Assign([_item(slot, ast.Store())], load(name), lineno=0))
        return code

    def _slot(self, node: ast.expr) -> _Slot | None:
        match node:
            case ast.Subscript(ast.Name(pointer), ast.Constant(int(index))) if (
                self._types[pointer] == "ptr32" and pointer not in self._changing
            ):
                return pointer, index
        return None

    def _is_steady(self, node: ast.expr) -> bool:
        match node:
            case ast.Constant(int()):
                return True
            case ast.Name(name):
                return name not in self._changing
            case ast.BinOp(_, ast.FloorDiv()):  # a test in the loop may guard it
                return False
            case ast.BinOp(left, _, right):
                return self._is_steady(left) and self._is_steady(right)
            case ast.Call(_, arguments) if called_name(node) == OFFSET:
                return all(map(self._is_steady, arguments))
        slot = self._slot(node)
        return slot is not None and slot not in self._stored

    def _may_leave(self, node: ast.AST) -> bool:
        """Whether other code may run, or the function end. Any use of an object may do either."""
        return any(
            isinstance(part, ast.Return | ast.Raise)
            or called_name(part) not in ("", FENCE, HIDE, OFFSET, *CASTS)
            or (isinstance(part, ast.Name) and self._reads_object(part))
            for part in walk([node])
        )

    def _reads_object(self, name: ast.Name) -> bool:
        return isinstance(name.ctx, ast.Load) and self._types.get(name.id) == "object"

    def _block(self, body: list[ast.stmt], known: _Known, rare: bool) -> list[ast.stmt]:
        """Brings `known` up to the end of the block."""
        if rare and any(map(self._may_leave, body)):
            return self._in_memory(body, known)
        return [new for statement in body for new in self._statement(statement, known, rare)]

    def _in_memory(self, body: list[ast.stmt], known: _Known) -> list[ast.stmt]:
        # The known locals are set again here, so that the usual way need not keep them.
        set_again = [assign(name, clone(value)) for name, value in known.items()]
        known.clear()
        return [*set_again, *self._write_back(), *body, self._fetch()]

    def _statement(self, node: ast.stmt, known: _Known, rare: bool) -> list[ast.stmt]:
        match node:
            case ast.If(test) if not self._may_leave(test):
                node.test = self._value(test, known, rare)
                if_so = dict(known)
                node.body = self._block(node.body, if_so, rare or has_mark(node, RARELY))
                node.orelse = self._block(node.orelse, known, rare)
                for name in [name for name in known if if_so.get(name) is not known[name]]:
                    del known[name]
            case _ if self._may_leave(node):
                return self._in_memory([node], known)
            case ast.While(test):
                for name in assignments([node]):
                    known.pop(name, None)
                node.test = self._value(test, known, rare)
                node.body = self._block(node.body, dict(known), rare)
                node.orelse = self._block(node.orelse, dict(known), rare)
            case ast.Assign([ast.Name(name)], value):
                in_full = Substitute(known).visit(clone(value))
                node.value = self._value(value, known, rare)
                known.pop(name, None)
                if self._is_steady(in_full) and len(list(walk([in_full]))) <= _MOST_NODES:
                    known[name] = in_full
            case ast.Assign([target], value):
                node.value = self._value(value, known, rare)
                place = self._value(target, known, rare)
                if isinstance(place, ast.Name):
                    return [assign(place.id, node.value)]
                node.targets = [place]
        return [node]

    def _value(self, node: ast.expr, known: _Known, rare: bool) -> ast.expr:
        return self._with_locals(Substitute(known).visit(node), rare)

    def _with_locals(self, node: ast.expr, rare: bool) -> ast.expr:
        """Puts locals in the place of kept slots, and of the largest steady parts."""
        if isinstance(node, ast.Name | ast.Constant):
            return node
        if (slot := self._slot(node)) and slot in self._kept:
            return load(self._kept[slot])
        if not rare and self._is_steady(node):
            name, _ = self._steady.setdefault(ast.dump(node), (self._names.fresh("steady"), node))
            return load(name)
        match node:
            case ast.Subscript(pointer, ast.BinOp(moving, ast.Add(), ast.Subscript() as step)) if (
                self._is_steady(further := call(OFFSET, pointer, step))
            ):
                node.value, node.slice = further, moving  # so the step is scaled only once
        for field, part in ast.iter_fields(node):
            if isinstance(part, ast.expr):
                setattr(node, field, self._with_locals(part, rare))
            elif isinstance(part, list) and field != "ops":
                part[:] = [self._with_locals(item, rare) for item in part]
        return node


class _KeepSlots(Transformer):
    def __init__(self, function: ast.FunctionDef, program: Program) -> None:
        self._function = function
        self._program = program

    def visit_While(self, loop: ast.While) -> ast.AST | list[ast.stmt]:
        if not has_mark(loop, KEEPS_SLOTS):
            return self.generic_visit(loop)
        functions = self._program.functions
        names = Names([self._function, *functions.values()])
        # A call here is not cheap, even if it is rare: what it writes back must be kept until then.
        one_copy = self._program.one_copy & functions.keys()
        inlined = {name for name in one_copy if can_inline(functions[name])}
        loop.body = Inliner(functions, inlined, names).block(loop.body)
        return _Keeper(loop, local_types(self._function), names).rewritten()


def with_slots_kept(program: Program) -> Program:
    """Of one that is already `optimised`."""
    copies = {name: clone(function) for name, function in program.functions.items()}
    functions = {name: _KeepSlots(copy, program).visit(copy) for name, copy in copies.items()}
    return replace(program, functions=functions)
