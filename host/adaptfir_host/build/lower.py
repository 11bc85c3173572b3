"""The native back end: lowers a program to LLVM IR. An int is 32 bits and wraps."""

import ast

from llvmlite import ir

from .program import Program, local_types, type_of
from .runtime import ADDRESS, ENTRY_TYPE, WORD, Runtime, word
from .source import POINTER_BYTES, SubsetError, parameter_types, return_type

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
def long_division(numerator: int, denominator: int) -> int:
    bit = 1
    half = numerator >> 1
    while denominator <= half:
        denominator <<= 1
        bit <<= 1
    quotient = 0
    while bit:
        if numerator >= denominator:
            numerator -= denominator
            quotient |= bit
        denominator >>= 1
        bit >>= 1
    return quotient
"""


class _CallAttributes(ir.instructions.CallInstrAttributes):  # type: ignore[misc]
    _known = frozenset(["inaccessiblememonly"])


_KEEPS_MEMORY = _CallAttributes(["inaccessiblememonly"])


def _ir_type(kind: str) -> ir.Type:
    return ADDRESS if kind in POINTER_BYTES else WORD


def _needs_runtime(function: ast.FunctionDef) -> bool:
    return "object" in parameter_types(function)


class _Body:
    """Lowers one function."""

    def __init__(self, unit: "Unit", function: ast.FunctionDef) -> None:
        self._unit = unit
        self._function = function
        self._loop_ends: list[ir.Block] = []
        self._types = local_types(function)
        target = unit.module.get_global(function.name)
        self._b = b = ir.IRBuilder(target.append_basic_block())
        stored = [
            n.id
            for n in ast.walk(function)
            if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store)
        ]
        parameters = [parameter.arg for parameter in function.args.args]
        self._locals = {
            name: b.alloca(_ir_type(self._types.get(name, "int")))
            for name in dict.fromkeys(parameters + stored)
        }
        for name, argument in zip(parameters, target.args, strict=False):
            b.store(argument, self._locals[name])
        self._runtime = Runtime(b, target.args[-1], unit.names)  # used only if it is the context
        start = b.append_basic_block()
        b.branch(start)
        b.position_at_end(start)

    def lower(self) -> None:
        self._block(self._function.body)
        if not self._b.block.is_terminated:
            self._b.ret(word(0))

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
            case ast.AugAssign(target, operator, value):
                self._store(target, self._value(ast.BinOp(target, operator, value)))
            case ast.Return(ast.expr() as value):
                b.ret(self._value(value))
            case ast.Expr(ast.Call(ast.Name("fence"), sums)):
                values = [self._value(total) for total in sums]
                signature = ir.FunctionType(ir.VoidType(), [WORD] * len(values))
                fence = b.asm(signature, "", ",".join("r" * len(values)), values, side_effect=True)
                fence.attributes = _KEEPS_MEMORY
            case ast.Expr(value):
                self._value(value)
            case ast.If(test, body, orelse):
                yes, no, after = (b.append_basic_block() for _ in range(3))
                self._branch(test, yes, no)
                for block, statements in ((yes, body), (no, orelse)):
                    b.position_at_end(block)
                    self._block(statements, after)
                b.position_at_end(after)
            case ast.While(test, body):
                top, inside, after = (b.append_basic_block() for _ in range(3))
                b.branch(top)
                b.position_at_end(top)
                self._branch(test, inside, after)
                b.position_at_end(inside)
                self._loop_ends.append(after)
                self._block(body, top)
                self._loop_ends.pop()
                b.position_at_end(after)
            case ast.Break():
                b.branch(self._loop_ends[-1])
            case ast.Pass():
                pass
            case _:
                raise self._refusal(node)

    def _branch(self, test: ast.expr, yes: ir.Block, no: ir.Block) -> None:
        b = self._b
        match test:
            case ast.UnaryOp(ast.Not(), operand):
                self._branch(operand, no, yes)
            case ast.BoolOp(operator, [*earlier, last]):
                for operand in earlier:
                    go_on = b.append_basic_block()
                    self._branch(
                        operand, *((go_on, no) if isinstance(operator, ast.And) else (yes, go_on))
                    )
                    b.position_at_end(go_on)
                self._branch(last, yes, no)
            case ast.Compare(left, [operator], [right]):
                symbol = _COMPARISONS[type(operator)]
                b.cbranch(b.icmp_signed(symbol, self._value(left), self._value(right)), yes, no)
            case _:
                b.cbranch(b.icmp_signed("!=", self._value(test), word(0)), yes, no)

    def _item(self, pointer: ast.expr, index: ast.expr) -> tuple[ir.Value, ir.Type]:
        item = ir.IntType(8 * POINTER_BYTES[type_of(pointer, self._types)])
        address = self._b.gep(self._value(pointer), [self._value(index)], True, source_etype=item)
        return address, item

    def _store(self, target: ast.expr, value: ir.Value) -> None:
        if isinstance(target, ast.Subscript):
            address, item = self._item(target.value, target.slice)
            self._b.store(self._b.trunc(value, item), address)
        else:
            self._b.store(value, self._locals[ast.unparse(target)])

    def _value(self, node: ast.expr) -> ir.Value:
        b = self._b
        match node:
            case ast.Constant(int(value)):
                return word(value)
            case ast.Name(name) if name in self._locals:
                return b.load(self._locals[name])
            case ast.Subscript(pointer, index):
                address, item = self._item(pointer, index)
                return b.zext(b.load(address, typ=item), WORD)
            case ast.BinOp(left, ast.FloorDiv(), right) if not self._unit.divides:
                division = self._unit.module.get_global("long_division")
                return b.call(division, [self._value(left), self._value(right)])
            case ast.BinOp(left, operator, right):
                return getattr(b, _OPERATORS[type(operator)])(self._value(left), self._value(right))
            case ast.Attribute(owner, name):
                values = [self._value(owner), self._runtime.name(name), self._runtime.context]
                return b.call(self._unit.module.get_global("attribute"), values)
            case ast.Call(ast.Attribute() as method, arguments):
                objects = [self._object(argument) for argument in arguments]
                return self._runtime.call(self._value(method), objects)
            case ast.Call(ast.Name("offset"), [pointer, index]):
                return self._item(pointer, index)[0]
            case ast.Call(ast.Name("item_count"), [buffer, ast.Constant(int(typecode))]):
                return self._runtime.item_count(self._value(buffer), typecode)
            case ast.Call(ast.Name("int"), [ast.Call(ast.Name()) as call]):
                return self._value(call)  # kernels call each other unboxed
            case ast.Call(ast.Name(cast), [ast.Attribute() as own]) if cast in POINTER_BYTES:
                return self._runtime.array_items(self._value(own))
            case ast.Call(ast.Name(cast), [buffer]) if cast in POINTER_BYTES:
                return self._runtime.to_address(self._value(buffer))
            case ast.Call(ast.Name(name), arguments) if name in self._unit.functions:
                values = [self._value(argument) for argument in arguments]
                if _needs_runtime(self._unit.functions[name]):
                    values.append(self._runtime.context)
                return b.call(self._unit.module.get_global(name), values)
        raise self._refusal(node)

    def _object(self, node: ast.expr) -> ir.Value:
        value = self._value(node)
        return value if type_of(node, self._types) == "object" else self._runtime.to_object(value)

    def _refusal(self, node: ast.AST) -> SubsetError:
        where = f"{self._unit.module.name}:{getattr(node, 'lineno', self._function.lineno)}"
        return SubsetError(f"{where}: `{ast.unparse(node)}` is outside the kernel subset")


class Unit:
    """A program as an LLVM module, whose first function defines the exports when imported."""

    def __init__(self, program: Program, file_name: str, divides: bool) -> None:
        self.module = ir.Module(file_name)
        self.names = [file_name]  # the .mpy file's table of names
        self.divides = divides
        self.functions = dict(program.functions)
        if not divides:
            division = ast.parse(_LONG_DIVISION).body[0]
            assert isinstance(division, ast.FunctionDef)
            self.functions[division.name] = division

        start, runtime = self._begin_entry("start")
        start.function.linkage = ""
        for name, function in self.functions.items():
            parameters = [_ir_type(kind) for kind in parameter_types(function)]
            self._declare(
                name, ir.FunctionType(WORD, parameters + [ADDRESS] * _needs_runtime(function))
            )
        attribute = self._declare("attribute", ir.FunctionType(WORD, [WORD, WORD, ADDRESS]))
        owner, number, context = attribute.args
        b = ir.IRBuilder(attribute.append_basic_block())
        b.ret(Runtime(b, context, self.names).attribute(owner, number))
        for function in self.functions.values():
            _Body(self, function).lower()
        for name in program.exports:
            runtime.define(name, self._entry(self.functions[name]))
        start.ret(runtime.none())

    def _declare(self, name: str, signature: ir.FunctionType) -> ir.Function:
        function = ir.Function(self.module, signature, name)
        function.linkage = "internal"
        function.attributes.add("nounwind")
        return function

    def _begin_entry(self, name: str) -> tuple[ir.IRBuilder, Runtime]:
        function = self._declare(name, ENTRY_TYPE)
        b = ir.IRBuilder(function.append_basic_block())
        start = b.append_basic_block()
        b.branch(start)
        b.position_at_end(start)
        context = b.load(b.gep(function.args[0], [word(1)], source_etype=WORD), typ=ADDRESS)
        return b, Runtime(b, context, self.names)

    def _entry(self, function: ast.FunctionDef) -> ir.Function:
        """The function as MicroPython calls it: objects in, an object out."""
        b, runtime = self._begin_entry(function.name + ".entry")
        _, given, keywords, objects = b.function.args
        kinds = parameter_types(function)
        runtime.check_arguments(given, keywords, len(kinds))
        arguments = [runtime.field(objects, index) for index in range(len(kinds))]
        arguments = [
            runtime.to_int(a) if k == "int" else a for a, k in zip(arguments, kinds, strict=True)
        ]
        result = b.call(self.module.get_global(function.name), [*arguments, runtime.context])
        b.ret(runtime.to_object(result) if return_type(function) == "int" else runtime.none())
        return b.function
