"""Lowers the body of one function to LLVM IR. An int is 32 bits and wraps."""

import ast
from functools import partial
from typing import TYPE_CHECKING

from llvmlite import ir

from . import thumb
from .bursts import Plan, UnsuitedError
from .runtime import ADDRESS, WORD, Runtime, begin, word
from .tree import (
    ABREAST,
    APART,
    BOX,
    CALL,
    FENCE,
    GLOBAL,
    HIDE,
    OFFSET,
    POINTER_BYTES,
    RARELY,
    assignments,
    called_name,
    has_mark,
    is_fence,
    local_types,
    parameter_names,
    pointer_move,
    pointer_moves,
    return_type,
    type_of,
    walk,
    wrapped,
)

if TYPE_CHECKING:
    from .llvm import Unit

LONG_DIVISION = "_afir_long_division"  # a function of the unit, if the processor has no divider
_OPERATORS = {
    ast.Add: "add",
    ast.Sub: "sub",
    ast.Mult: "mul",
    ast.FloorDiv: "udiv",
    ast.LShift: "shl",
    ast.RShift: "ashr",
    ast.BitAnd: "and_",
    ast.BitOr: "or_",
    ast.BitXor: "xor",
}
_COMPARISONS = {
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
}


class _CallAttributes(ir.instructions.CallInstrAttributes):  # type: ignore[misc]
    _known = frozenset(["inaccessiblememonly"])


_ODDS = 200  # against a rare branch: long enough that LLVM leaves it a branch
_KEEPS_MEMORY = _CallAttributes(["inaccessiblememonly"])


def ir_type(kind: str) -> ir.Type:
    return ADDRESS if kind in POINTER_BYTES else WORD


def _sign_extended(node: ast.BinOp) -> ast.expr | None:
    """The v in `signed16`'s ((v + 32768) & 65535) - 32768, which LLVM sees only after a load."""
    match node:
        case ast.BinOp(
            ast.BinOp(
                ast.BinOp(v, ast.Add(), ast.Constant(32768)), ast.BitAnd(), ast.Constant(65535)
            ),
            ast.Sub(),
            ast.Constant(32768),
        ):
            return v
    return None


def _made_positive(node: ast.BinOp) -> ast.Name | None:
    """The v in `magnitude`'s (v ^ (v >> 31)) - (v >> 31), which LLVM shortens only on Arm."""
    match node:
        case ast.BinOp(ast.BinOp(ast.Name(name) as v), ast.Sub()):
            return v if ast.unparse(node) == f"({name} ^ {name} >> 31) - ({name} >> 31)" else None
    return None


def _summands(index: ast.expr) -> tuple[list[ast.expr], int]:
    """A sum's terms in their order, less its constants, and the sum of those."""
    match index:
        case ast.Constant(int(value)):
            return [], value
        case ast.BinOp(left, ast.Sub(), ast.Constant(int(value))):
            terms, constant = _summands(left)
            return terms, wrapped(constant - value)
        case ast.BinOp(left, ast.Add(), right):
            (first, one), (second, other) = _summands(left), _summands(right)
            return first + second, wrapped(one + other)
    return [index], 0


class Body:
    def __init__(self, unit: "Unit", function: ast.FunctionDef) -> None:
        self._unit = unit
        self._function = function
        self._loops: list[tuple[ir.Block, ir.Block]] = []  # where `continue` and `break` go
        self._pinned: dict[ast.expr, ir.Value] = {}
        self._rare: set[ir.Block] = set()
        self._by_offset: dict[str, tuple[ir.Value, ir.Value]] = {}  # a pointer's end and offset
        self._types = local_types(function)
        target = unit.kernel(function.name)
        self._b = b = begin(target)
        parameters = parameter_names(function)
        with b.goto_entry_block():
            self._locals = {
                name: b.alloca(ir_type(self._types.get(name, "int")))
                for name in dict.fromkeys([*parameters, *assignments(function.body)])
            }
        for name, argument in zip(parameters, target.args, strict=False):
            b.store(argument, self._locals[name])
        context = target.args[-1] if unit.needs_runtime(function.name) else None
        self._runtime = Runtime(b, context, unit.names)

    def lower(self) -> None:
        self._block(self._function.body)
        if not self._b.block.is_terminated:
            self._b.unreachable()

    def _block(self, body: list[ast.stmt], then: ir.Block | None = None) -> None:
        for statement in body:
            if not self._b.block.is_terminated:
                self._statement(statement)
        if then is not None and not self._b.block.is_terminated:
            self._b.branch(then)

    def _statement(self, node: ast.stmt) -> None:
        b = self._b
        match node:
            case ast.Assign([target], value):
                self._store(target, self._value(value))
            case ast.Return(ast.Constant(None)) if not self._unit.gives_object(self._function):
                b.ret(word(0))
            case ast.Return(ast.expr() as value):
                b.ret(self._value(value))
            case ast.Raise(
                ast.Call(
                    _,
                    [ast.Call(ast.Name(name), [ast.Constant(str(kind))]), ast.Constant(str(text))],
                )
            ) if name == GLOBAL:
                self._runtime.raise_new(kind, text)
            case ast.Raise(ast.expr() as error):
                self._runtime.raise_(self._value(error))
                b.unreachable()
            case ast.Expr(ast.Call(ast.Name(name), sums)) if name == FENCE:
                self._fence([self._value(total) for total in sums])
            case ast.Expr(ast.Call(ast.Name(name), [local])) if name == HIDE:
                self._store(local, self._hidden(self._value(local)))
            case ast.Expr(ast.Call(ast.Name(name), arguments)) if name in self._unit.functions:
                self._call_kernel(name, arguments)
            case ast.Expr(value):
                self._value(value)
            case ast.If():
                self._if(node)
            case ast.While() if self._in_bursts(node):
                pass
            case ast.While() if abreast := self._abreast(node):
                self._loop_by_offset(node, *abreast)
            case ast.While():
                self._while(node)
            case ast.Continue() | ast.Break():
                b.branch(self._loops[-1][isinstance(node, ast.Break)])
            case _:
                raise AssertionError(f"the subset let {ast.dump(node)} through")

    def _if(self, node: ast.If) -> None:
        b, core = self._b, self._unit.core
        yes, no, after = (b.append_basic_block() for _ in range(3))
        if has_mark(node, RARELY):
            self._rare.add(yes)
        self._branch(node.test, yes, no)
        b.position_at_end(yes)
        # LLVM would work out a short body every time and select, for which Thumb-1 branches anyway.
        if yes in self._rare or (core and not core.thumb_2):
            self._fence([])
        self._block(node.body, after)
        b.position_at_end(no)
        self._block(node.orelse, after)
        b.position_at_end(after)

    def _while(self, loop: ast.While) -> None:
        b = self._b
        self._pin_constants(loop.body)
        top, inside, ended, after = (b.append_basic_block() for _ in range(4))
        b.branch(top)
        b.position_at_end(top)
        self._branch(loop.test, inside, ended)
        b.position_at_end(inside)
        self._loops.append((top, after))
        self._block(loop.body, top)
        self._loops.pop()
        b.position_at_end(ended)
        self._block(loop.orelse, after)
        b.position_at_end(after)

    def _fence(self, values: list[ir.Value]) -> None:
        signature = ir.FunctionType(ir.VoidType(), [WORD] * len(values))
        fence = self._b.asm(signature, "", ",".join("r" * len(values)), values, side_effect=True)
        fence.attributes = _KEEPS_MEMORY

    def _hidden(self, value: ir.Value) -> ir.Value:
        """The same value in a register, of which LLVM knows nothing."""
        signature = ir.FunctionType(value.type, [value.type])
        hidden = self._b.asm(signature, "", "=r,0", [value], side_effect=True)
        hidden.attributes = _KEEPS_MEMORY
        return hidden

    def _in_bursts(self, loop: ast.While) -> bool:
        """Lowers a loop without LLVM, if it suits."""
        pointers = {self._types.get(name, "ptr32") for name in assignments(loop.body)}
        if not (self._unit.core and has_mark(loop, APART) and pointers == {"ptr32"}):
            return False
        try:
            plan = Plan(loop, self._unit.core)
            code = thumb.loop_code(plan)
        except UnsuitedError:
            return False
        inputs = {register: self._value(node) for register, node in plan.inputs.items()}
        outputs = self._unit.stand_ins.emit(self._b, plan, code, inputs)
        for name, value in zip(plan.outputs.values(), outputs, strict=True):
            self._b.store(value, self._locals[name])
        return True

    def _loop_by_offset(self, loop: ast.While, pointers: list[str], items: int) -> None:
        """One offset rises to zero and the pointers stay, which spares registers and stores."""
        b, before = self._b, self._b.block
        assert isinstance(loop.test, ast.Compare)
        end = b.ptrtoint(self._value(loop.test.comparators[0]), WORD)
        starts = [b.ptrtoint(b.load(self._locals[name]), WORD) for name in pointers]
        first = b.sub(starts[0], end)
        ends = [b.inttoptr(b.sub(start, first), ADDRESS) for start in starts]
        inside, after = b.append_basic_block(), b.append_basic_block()
        b.cbranch(b.icmp_signed("!=", first, word(0)), inside, after)
        b.position_at_end(inside)
        offset = b.phi(WORD)
        offset.add_incoming(first, before)
        self._by_offset |= {name: (at, offset) for name, at in zip(pointers, ends, strict=True)}
        needless = [(name, items) for name in pointers]
        self._block([s for s in loop.body if pointer_move(s) not in needless])
        if not b.block.is_terminated:
            following = b.add(offset, word(items * POINTER_BYTES[self._types[pointers[0]]]))
            offset.add_incoming(following, b.block)
            b.cbranch(b.icmp_signed("!=", following, word(0)), inside, after)
        for name in pointers:
            del self._by_offset[name]
        b.position_at_end(after)

    def _abreast(self, loop: ast.While) -> tuple[list[str], int] | None:
        """Three or more pointers that move like the loop's first, and by how many items.

        Only Arm adds an offset within a load or a store.
        """
        moves = pointer_moves(loop)
        if not (self._unit.core and has_mark(loop, ABREAST) and moves):
            return None
        gaits = {name: (self._types[name], items) for name, items in moves.items()}
        lead = next(iter(moves))
        alike = [name for name in moves if gaits[name] == gaits[lead]]
        return (alike, moves[lead]) if len(alike) > 2 else None

    def _pin_constants(self, body: list[ast.stmt]) -> None:
        """Loads an unrolled loop's large addends just before it, or they may land on the stack.

        RV32 and Xtensa have room for them in the instruction.
        """
        if not (self._unit.core and any(map(is_fence, body))):
            return
        registers: dict[int, ir.Value] = {}
        for node in walk(body):
            match node:
                case ast.BinOp(_, ast.Add(), ast.Constant(int(value))) if value > 255:
                    if value not in registers:
                        registers[value] = self._hidden(word(value))
                    self._pinned[node.right] = registers[value]

    def _branch(self, test: ast.expr, yes: ir.Block, no: ir.Block) -> None:
        b = self._b
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                self._branch(operand, no, yes)
            case ast.BoolOp(operator, [*earlier, last]):
                for operand in earlier:
                    go_on = b.append_basic_block()
                    if isinstance(operator, ast.And) and yes in self._rare:
                        self._rare.add(go_on)
                    ways = (go_on, no) if isinstance(operator, ast.And) else (yes, go_on)
                    self._branch(operand, *ways)
                    b.position_at_end(go_on)
                self._branch(last, yes, no)
            case ast.Compare():
                self._fork(self._comparison(test), yes, no)
            case _:
                value = self._value(test)
                if type_of(test, self._types) == "object":
                    value = self._runtime.is_true(value)
                self._fork(b.icmp_signed("!=", value, word(0)), yes, no)

    def _fork(self, condition: ir.Value, yes: ir.Block, no: ir.Block) -> None:
        branch = self._b.cbranch(condition, yes, no)
        if (yes in self._rare) != (no in self._rare):
            branch.set_weights([1 if way in self._rare else _ODDS for way in (yes, no)])

    def _comparison(self, node: ast.Compare) -> ir.Value:
        left, right = self._value(node.left), self._value(node.comparators[0])
        return self._b.icmp_signed(_COMPARISONS[type(node.ops[0])], left, right)

    def _choice(self, node: ast.IfExp) -> ir.Value:
        b = self._b
        yes, no, after = (b.append_basic_block() for _ in range(3))
        self._branch(node.test, yes, no)
        b.position_at_end(after)
        result = b.phi(WORD)
        for block, value in ((yes, node.body), (no, node.orelse)):
            b.position_at_end(block)
            result.add_incoming(self._value(value), b.block)
            b.branch(after)
        b.position_at_end(after)
        return result

    def _item(self, pointer: ast.expr, index: ast.expr) -> tuple[ir.Value, ir.Type]:
        item = ir.IntType(8 * POINTER_BYTES[type_of(pointer, self._types)])
        address = self._value(pointer)
        # Term by term and the constant last, so that neighbouring items share their address.
        terms, constant = _summands(index)
        for items in [*map(self._value, terms), word(constant)]:
            address = self._b.gep(address, [items], source_etype=item)
        return address, item

    def _store(self, target: ast.expr, value: ir.Value) -> None:
        match target:
            case ast.Subscript(pointer, index):
                address, item = self._item(pointer, index)
                self._b.store(self._b.trunc(value, item), address)
            case ast.Attribute(owner, name):
                self._runtime.store_attribute(self._value(owner), name, value)
            case ast.Name(name):
                self._b.store(value, self._locals[name])

    def _value(self, node: ast.expr) -> ir.Value:
        b = self._b
        match node:
            case ast.Constant(int(value)):
                return self._pinned.get(node) or word(value)
            case ast.Constant(str(text)):
                return self._runtime.text(text)
            case ast.Constant(None):
                return self._runtime.none()
            case ast.Name(name) if name in self._by_offset:
                end, offset = self._by_offset[name]
                return b.gep(end, [offset], source_etype=ir.IntType(8))
            case ast.Name(name):
                return b.load(self._locals[name])
            case ast.Subscript(pointer, index):
                address, item = self._item(pointer, index)
                return b.zext(b.load(address, typ=item), WORD)
            case ast.BinOp() if low_half := _sign_extended(node):
                return b.sext(b.trunc(self._value(low_half), ir.IntType(16)), WORD)
            case ast.BinOp() if not self._unit.core and (signed := _made_positive(node)):
                value = self._value(signed)
                fill = b.ashr(value, word(31))
                return b.sub(b.xor(value, fill), fill)
            case ast.BinOp(left, ast.FloorDiv(), right) if not self._unit.divides:
                return self._call_kernel(LONG_DIVISION, [left, right])
            case ast.BinOp(left, operator, right):
                return getattr(b, _OPERATORS[type(operator)])(self._value(left), self._value(right))
            case ast.IfExp():
                return self._choice(node)
            case ast.Attribute(owner, name):
                return self._runtime.attribute(self._value(owner), name)
            case ast.Call(ast.Name(cast), [argument]) if cast == "int" or cast in POINTER_BYTES:
                return self._cast(cast, argument)
            case ast.Call(ast.Name(name), arguments):
                return self._call(name, arguments)
        raise AssertionError(f"the subset let {ast.dump(node)} through")

    def _cast(self, cast: str, argument: ast.expr) -> ir.Value:
        if isinstance(argument, ast.Compare):
            return self._b.zext(self._comparison(argument), WORD)
        value, callee = self._value(argument), self._unit.callee(argument)
        if callee and return_type(callee) == cast:  # kernels call each other unboxed
            return value
        if cast == "int":
            return self._runtime.to_int(value)
        if self._unit.program.in_range and (callee or isinstance(argument, ast.Attribute)):
            return self._runtime.array_items(value)
        return self._runtime.to_address(value)

    def _call(self, name: str, arguments: list[ast.expr]) -> ir.Value:
        runtime = self._runtime
        match arguments:
            case [pointer, index] if name == OFFSET:
                return self._item(pointer, index)[0]
            case [value] if name == BOX:
                return self._unit.boxed(runtime, self._value(value))
            case [ast.Constant(str(variable))] if name == GLOBAL:
                return runtime.load_global(variable)
            case [ast.Attribute(owner, method), *given] if name == CALL:
                later = [partial(self._value, argument) for argument in given]
                return runtime.call_method(self._value(owner), method, list(later))
            case [ast.Call(_, [ast.Constant("len")]) as function, value] if (
                name == CALL and called_name(function) == GLOBAL
            ):
                return runtime.length(self._value(value))
            case [function, *given] if name == CALL:
                return runtime.call(self._value(function), list(map(self._value, given)))
        if name in self._unit.program.intrinsics:
            return getattr(runtime, name)(*map(self._value, arguments))
        result, callee = self._call_kernel(name, arguments), self._unit.functions[name]
        gives_none = return_type(callee) == "object" and not self._unit.gives_object(callee)
        return runtime.none() if gives_none else result

    def _call_kernel(self, name: str, arguments: list[ast.expr]) -> ir.Value:
        values = [self._value(argument) for argument in arguments]
        if self._unit.needs_runtime(name):
            values.append(self._runtime.context)
        return self._b.call(self._unit.kernel(name), values)
