"""The native back end: lowers a program to LLVM IR. An int is 32 bits and wraps."""

import ast
from functools import partial

from llvmlite import ir

from . import thumb
from .bursts import Plan, UnsuitedError
from .program import Program
from .runtime import ADDRESS, BODY, ENTRY_TYPE, WORD, Runtime, begin, declare, word
from .tree import (
    ABREAST,
    APART,
    BOX,
    CALL,
    FENCE,
    GLOBAL,
    OFFSET,
    POINTER_BYTES,
    RARELY,
    assignments,
    called_name,
    has_mark,
    local_types,
    parameter_names,
    parameter_types,
    pointer_move,
    return_type,
    type_of,
    walk,
    wrapped,
)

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

# For processors with no divider. Kernels' quotients are mostly small, and this is quick for those.
_LONG_DIVISION = """
def _afir_long_division(numerator: int, denominator: int) -> int:
    bit = 1
    while denominator <= numerator >> 4:
        denominator = denominator << 4
        bit = bit << 4
    half = numerator >> 1
    while denominator <= half:
        denominator = denominator << 1
        bit = bit << 1
    quotient = 0
    while 1:
        if numerator >= denominator:
            numerator = numerator - denominator
            quotient = quotient | bit
        denominator = denominator >> 1
        bit = bit >> 1
        if not bit:
            return quotient
"""


class _CallAttributes(ir.instructions.CallInstrAttributes):  # type: ignore[misc]
    _known = frozenset(["inaccessiblememonly"])


_ODDS = 200  # against a rare branch: long enough that LLVM leaves it a branch
_KEEPS_MEMORY = _CallAttributes(["inaccessiblememonly"])


def _ir_type(kind: str) -> ir.Type:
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


class _Body:
    """Lowers one function."""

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
                name: b.alloca(_ir_type(self._types.get(name, "int")))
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
        self._block([s for s in loop.body if pointer_move(s)[0] not in pointers])
        if not b.block.is_terminated:
            following = b.add(offset, word(items * POINTER_BYTES[self._types[pointers[0]]]))
            offset.add_incoming(following, b.block)
            b.cbranch(b.icmp_signed("!=", following, word(0)), inside, after)
        for name in pointers:
            del self._by_offset[name]
        b.position_at_end(after)

    def _abreast(self, loop: ast.While) -> tuple[list[str], int] | None:
        """Three or more pointers that move like the loop's first, and by how many items."""
        moves = dict(move for move in map(pointer_move, loop.body) if move[0])
        if not (has_mark(loop, ABREAST) and moves):
            return None
        gaits = {name: (self._types[name], items) for name, items in moves.items()}
        lead = next(iter(moves))
        alike = [name for name in moves if gaits[name] == gaits[lead]]
        return (alike, moves[lead]) if len(alike) > 2 else None

    def _pin_constants(self, body: list[ast.stmt]) -> None:
        """Loads an unrolled loop's large addends just before it, or they may land on the stack."""
        if not any(isinstance(s, ast.Expr) and called_name(s.value) == FENCE for s in body):
            return
        registers: dict[int, ir.Value] = {}
        for node in walk(body):
            match node:
                case ast.BinOp(_, ast.Add(), ast.Constant(int(value))) if value > 255:
                    if value not in registers:
                        signature = ir.FunctionType(WORD, [WORD])
                        registers[value] = self._b.asm(signature, "", "=r,0", [word(value)], True)
                        registers[value].attributes = _KEEPS_MEMORY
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
            case ast.BinOp(left, ast.FloorDiv(), right) if not self._unit.divides:
                return self._call_kernel("_afir_long_division", [left, right])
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


class Unit:
    """A program as an LLVM module, whose first function defines the exports when imported."""

    def __init__(
        self, program: Program, file_name: str, divides: bool, architecture: str = ""
    ) -> None:
        self.module = ir.Module(file_name)
        self.names = [file_name]  # the .mpy file's table of names
        self.program = program
        self.divides = divides
        self.core = thumb.CORES.get(architecture)  # None leaves every loop to LLVM
        self.stand_ins = thumb.StandIns()
        self._needs: dict[str, bool] = {}
        self.functions = dict(program.functions)
        if not divides:
            division = ast.parse(_LONG_DIVISION).body[0]
            assert isinstance(division, ast.FunctionDef)
            self.functions[division.name] = division

        start, runtime = self._begin_entry(BODY)
        start.function.linkage = ""
        called = set(map(called_name, walk(self.functions.values())))
        for name, function in self.functions.items():
            parameters = [_ir_type(kind) for kind in parameter_types(function)]
            parameters += [ADDRESS] * self.needs_runtime(name)
            result = _ir_type(return_type(function))
            loops = any(isinstance(node, ast.While) for node in ast.walk(function))
            signature = ir.FunctionType(result, parameters)
            hot = loops or not self.needs_runtime(name)
            declared = declare(self.module, f"kernel.{name}", signature, hot)
            if not hot and name not in called:  # so it has only its entry for a caller
                declared.attributes.add("alwaysinline")
        for function in self.functions.values():
            _Body(self, function).lower()
        for name in program.exports:
            runtime.define(name, self._entry(self.functions[name]))
        start.ret(runtime.none())

    def kernel(self, name: str) -> ir.Function:
        return self.module.get_global(f"kernel.{name}")

    def callee(self, node: ast.expr) -> ast.FunctionDef | None:
        name = called_name(node)
        home = self.program.intrinsics.get(name)
        return home.kernels[name].node if home else self.functions.get(name)

    def boxed(self, runtime: Runtime, value: ir.Value) -> ir.Value:
        return runtime.small_object(value) if self.program.in_range else runtime.to_object(value)

    @staticmethod
    def gives_object(function: ast.FunctionDef) -> bool:
        """False for one that returns only None, which need not ask the runtime for that."""
        results = (node.value for node in ast.walk(function) if isinstance(node, ast.Return))
        return any(not (isinstance(r, ast.Constant) and r.value is None) for r in results)

    def needs_runtime(self, name: str) -> bool:
        """Whether a function takes the module's context, as it must to handle any object."""
        if name not in self._needs:
            self._needs[name] = self._handles_objects(name)
        return self._needs[name]

    def _handles_objects(self, name: str) -> bool:
        function = self.functions[name]
        if "object" in local_types(function).values():
            return True
        if return_type(function) == "object" and self.gives_object(function):
            return True
        discarded = [node.value for node in ast.walk(function) if isinstance(node, ast.Expr)]
        for node in ast.walk(function):
            called = called_name(node)
            if called in (BOX, CALL, GLOBAL) or isinstance(node, ast.Raise | ast.Attribute):
                return True
            if called in self.functions:
                used = return_type(self.functions[called]) == "object" and node not in discarded
                if used or self.needs_runtime(called):
                    return True
        return False

    def _begin_entry(self, name: str) -> tuple[ir.IRBuilder, Runtime]:
        b = begin(declare(self.module, name, ENTRY_TYPE))
        context = b.load(b.gep(b.function.args[0], [word(1)], source_etype=WORD), typ=ADDRESS)
        return b, Runtime(b, context, self.names)

    def _entry(self, function: ast.FunctionDef) -> ir.Function:
        """The function as MicroPython calls it: objects in, an object out."""
        b, runtime = self._begin_entry(f"entry.{function.name}")
        _, given, keywords, objects = b.function.args
        kinds = parameter_types(function)
        none = runtime.check_arguments(given, keywords, len(kinds))
        converted = {
            index: (runtime.to_int if kind == "int" else runtime.to_address)(
                runtime.field(objects, index)
            )
            for index, kind in enumerate(kinds)
            if kind != "object"
        }
        # Objects are read last, so that they need not wait on the stack.
        arguments = [converted.get(i) or runtime.field(objects, i) for i in range(len(kinds))]
        arguments += [runtime.context] * self.needs_runtime(function.name)
        result = b.call(self.kernel(function.name), arguments)
        if return_type(function) == "int":
            b.ret(self.boxed(runtime, result))
        else:
            b.ret(result if self.gives_object(function) else none)
        return b.function
