"""LLVM IR for talking to MicroPython, through the table that it offers to native modules.

The layouts and table positions are those of .mpy version 6.3 (MicroPython 1.23 and later):
py/nativeglue.h, py/obj.h, py/objfun.h, py/objtype.h, py/objarray.h, py/objtuple.h,
py/bc.h and py/emitglue.h.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from llvmlite import ir

WORD = ir.IntType(32)
ADDRESS = ir.PointerType()
ENTRY_TYPE = ir.FunctionType(WORD, [ADDRESS, WORD, WORD, ADDRESS])  # self, n_args, n_kw, args
BODY = "start"  # the function that runs when the module is imported

RUNTIME_TABLE = {
    "none": 0,
    "from_object": 3,
    "to_object": 4,
    "swap_globals": 5,
    "load_global": 7,
    "load_attribute": 9,
    "load_method": 10,
    "store_global": 13,
    "store_attribute": 14,
    "is_true": 16,
    "make_function": 26,
    "call": 27,
    "call_method": 28,
    "raise": 34,
    "check_arguments": 44,
    "get_buffer": 65,
}
NATIVE_INT, NATIVE_POINTER, NATIVE_NAME = 2, 4, 8
INSTANCE_TYPE_FLAG = 0x200
_READ, _READ_WRITE = 1, 3
_BYTEARRAY_TYPECODE = 1
_FUNCTION_CONTEXT, _FUNCTION_CODE = 1, 3  # words of a function object
_VIPER_PROTOTYPE = 4 << 16  # two zero bytes, then the kind of code

# What the intrinsic `state_of` reads and raises
STATE_ATTRIBUTE, _NO_STATE = "_afir_state", "self is no such filter"


def word(value: int) -> ir.Constant:
    return ir.Constant(WORD, value)


def declare(
    module: ir.Module, name: str, signature: ir.FunctionType, hot: bool = False
) -> ir.Function:
    """Code takes heap, so all but the hot functions are made small."""
    function = ir.Function(module, signature, name)
    function.linkage = "internal"
    function.attributes.add("nounwind")
    if not hot:
        function.attributes.add("optsize")
        function.attributes.add("minsize")
    return function


def begin(function: ir.Function) -> ir.IRBuilder:
    """A builder past an entry block that is kept for stack slots."""
    builder = ir.IRBuilder(function.append_basic_block())
    start = builder.append_basic_block()
    builder.branch(start)
    builder.position_at_end(start)
    return builder


class Runtime:
    """Emits runtime calls in one function. Objects are words, and `context` is the module's."""

    def __init__(self, builder: ir.IRBuilder, context: ir.Value, names: list[str]) -> None:
        self._builder = builder
        self._names = names
        self.context = context

    # Conversions

    def none(self) -> ir.Value:
        return self._entry("none")

    def to_int(self, value: ir.Value) -> ir.Value:
        return self._shared(Runtime._int, value)

    def to_address(self, value: ir.Value) -> ir.Value:
        return self._builder.inttoptr(self._shared(Runtime._address, value), ADDRESS)

    def array_items(self, array: ir.Value) -> ir.Value:
        """For an object that is known to be an array."""
        return self.field(self._builder.inttoptr(array, ADDRESS), 3, ADDRESS)

    def small_object(self, value: ir.Value) -> ir.Value:
        return self._builder.or_(self._builder.shl(value, word(1)), word(1))

    def to_object(self, value: ir.Value) -> ir.Value:
        b, small = self._builder, self.small_object(value)
        return self._either(
            b.icmp_signed("==", b.ashr(small, word(1)), value),
            lambda: small,
            lambda: self._invoke("to_object", value, word(NATIVE_INT)),
        )

    def text(self, text: str) -> ir.Value:
        return self._invoke("to_object", self.name(text), word(NATIVE_NAME))

    def length(self, value: ir.Value) -> ir.Value:
        return self._shared(Runtime._length, value)

    def is_true(self, value: ir.Value) -> ir.Value:
        return self._builder.and_(self._invoke("is_true", value), word(1))  # a C bool

    # Names, attributes and calls

    def name(self, name: str) -> ir.Value:
        """The number under which the runtime knows a name."""
        return self._name_at(word(self._index(name)))

    def _index(self, name: str) -> int:
        if name not in self._names:
            self._names.append(name)
        return self._names.index(name)

    def _name_at(self, index: ir.Value) -> ir.Value:
        b, half = self._builder, ir.IntType(16)
        slot = b.gep(self.field(self.context, 2, ADDRESS), [index], source_etype=half)
        return b.zext(b.load(slot, typ=half), WORD)

    def load_global(self, name: str) -> ir.Value:
        return self._shared(Runtime._global, self.name(name))

    def attribute(self, owner: ir.Value, name: str) -> ir.Value:
        return self._shared(Runtime._attribute, owner, self.name(name))

    def store_attribute(self, owner: ir.Value, name: str, value: ir.Value) -> None:
        self._invoke("store_attribute", owner, self.name(name), value)

    def call(self, function: ir.Value, arguments: list[ir.Value]) -> ir.Value:
        return self._invoke("call", function, word(len(arguments)), self._record(arguments))

    def call_method(
        self, owner: ir.Value, name: str, arguments: list[Callable[[], ir.Value]]
    ) -> ir.Value:
        """Binds nothing, so allocates nothing. The arguments are worked out after the look-up."""
        b, number = self._builder, self.name(name)
        member = self._shared(Runtime._member, owner, self._key(number))
        frame = self._record([member, word(0)], spare=len(arguments))  # the function, and self
        with b.if_then(b.icmp_signed("==", member, word(0))):
            self._invoke("load_method", owner, number, frame)
        for index, argument in enumerate(arguments, 2):
            b.store(argument(), b.gep(frame, [word(index)], source_etype=WORD))
        return self._invoke("call_method", word(len(arguments)), word(0), frame)

    def raise_(self, error: ir.Value) -> None:
        self._invoke("raise", error)

    def raise_new(self, kind: str, message: str) -> None:
        """Of a built-in exception."""
        self._shared(Runtime._raise_new, self.name(kind), self.name(message))
        self._builder.unreachable()

    def check_arguments(self, given: ir.Value, keywords: ir.Value, wanted: int) -> ir.Value:
        return self._shared(Runtime._check, given, keywords, word(wanted))

    def define(self, name: str, entry: ir.Function) -> None:
        """From the module's body. Its function object goes in the context's place, to save code."""
        b = self._builder
        in_body = Runtime(b, b.function.args[0], self._names)
        in_body._shared(Runtime._define, word(self._index(name)), b.ptrtoint(entry, WORD))

    # The intrinsics, under their names in the firmware

    def item_count(self, buffer: ir.Value, typecode: ir.Value) -> ir.Value:
        return self._shared(Runtime._count, buffer, typecode)

    def is_small(self, value: ir.Value) -> ir.Value:
        return self._builder.and_(value, word(1))

    def state_of(self, owner: ir.Value) -> ir.Value:
        return self._shared(Runtime._state, owner)

    def part(self, parts: ir.Value, index: ir.Value) -> ir.Value:
        b = self._builder
        return self.field(b.gep(b.inttoptr(parts, ADDRESS), [index], source_etype=WORD), 2)

    # Routines of which a module has one copy

    def _shared(self, routine: Callable[..., ir.Value], *arguments: ir.Value) -> ir.Value:
        module, name = self._builder.module, f"runtime.{routine.__name__}"
        if name not in module.globals:
            signature = ir.FunctionType(WORD, [WORD] * len(arguments) + [ADDRESS])
            function = declare(module, name, signature)
            builder = begin(function)
            *parameters, context = function.args
            builder.ret(routine(Runtime(builder, context, self._names), *parameters))
        return self._builder.call(module.get_global(name), [*arguments, self.context])

    def _int(self, value: ir.Value) -> ir.Value:
        b = self._builder
        return self._either(
            b.trunc(value, ir.IntType(1)),
            lambda: b.ashr(value, word(1)),
            lambda: self._invoke("from_object", value, word(NATIVE_INT)),
        )

    @contextmanager
    def _if_array(self, value: ir.Value) -> Iterator[ir.Value]:
        """An array is told by its type's name. Reading it saves the runtime's 150 cycles."""
        b, array = self._builder, self._builder.inttoptr(value, ADDRESS)
        with b.if_then(b.icmp_signed("==", b.and_(value, word(3)), word(0))):
            name_and_flags = self.field(self.field(array, 0, ADDRESS), 1)
            wanted = b.shl(self.name("array"), word(16))
            found = b.and_(name_and_flags, word(-(1 << 16) | INSTANCE_TYPE_FLAG))
            with b.if_then(b.icmp_signed("==", found, wanted)):
                yield array

    def _address(self, value: ir.Value) -> ir.Value:
        with self._if_array(value) as array:
            self._builder.ret(self.field(array, 3))
        return self._invoke("from_object", value, word(NATIVE_POINTER))

    def _length(self, value: ir.Value) -> ir.Value:
        with self._if_array(value) as array:
            self._builder.ret(self.small_object(self.field(array, 2)))
        return self.call(self.load_global("len"), [value])

    def _global(self, number: ir.Value) -> ir.Value:
        """The runtime would look in the caller's globals."""
        callers = self._invoke("swap_globals", self.field(self.context, 1))
        value = self._invoke("load_global", number)
        self._invoke("swap_globals", callers)
        return value

    def _key(self, number: ir.Value) -> ir.Value:
        """A name as an object, in the usual object model. In another it matches no member."""
        return self._builder.or_(self._builder.shl(number, word(3)), word(2))

    def _member(self, owner: ir.Value, key: ir.Value) -> ir.Value:
        """One of an instance's few members, or 0: the runtime's look-up takes 1,000 cycles."""
        b = self._builder
        instance = b.inttoptr(owner, ADDRESS)
        with b.if_then(b.icmp_signed("!=", b.and_(owner, word(3)), word(0))):  # no pointer
            b.ret(word(0))
        flags = self.field(self.field(instance, 0, ADDRESS), 1)
        with b.if_then(b.icmp_signed("==", b.and_(flags, word(INSTANCE_TYPE_FLAG)), word(0))):
            b.ret(word(0))
        members, entry = self.field(instance, 3, ADDRESS), b.block
        size = b.shl(self.field(instance, 2), word(3))  # a key and a value for each slot
        scan, found = b.append_basic_block(), b.append_basic_block()
        b.branch(scan)
        b.position_at_end(scan)
        left = b.phi(WORD)
        left.add_incoming(size, entry)
        offset = b.sub(left, word(8))
        with b.if_then(b.icmp_signed("<", offset, word(0))):
            b.ret(word(0))
        left.add_incoming(offset, b.block)
        member = b.gep(members, [offset], source_etype=ir.IntType(8))
        b.cbranch(b.icmp_signed("==", self.field(member, 0), key), found, scan)
        b.position_at_end(found)
        return self.field(member, 1)

    def _attribute(self, owner: ir.Value, number: ir.Value) -> ir.Value:
        member = self._shared(Runtime._member, owner, self._key(number))
        return self._either(
            self._builder.icmp_signed("!=", member, word(0)),
            lambda: member,
            lambda: self._invoke("load_attribute", owner, number),
        )

    def _state(self, owner: ir.Value) -> ir.Value:
        b = self._builder
        member = self._shared(Runtime._member, owner, self.text(STATE_ATTRIBUTE))
        with b.if_then(b.icmp_signed("==", member, word(0))):
            self.raise_new("TypeError", _NO_STATE)
        return member

    def _raise_new(self, kind: ir.Value, message: ir.Value) -> ir.Value:
        text = self._invoke("to_object", message, word(NATIVE_NAME))
        return self._invoke("raise", self.call(self._shared(Runtime._global, kind), [text]))

    def _check(self, given: ir.Value, keywords: ir.Value, wanted: ir.Value) -> ir.Value:
        """Returns None, which an entry then has at hand."""
        b = self._builder
        with b.if_then(b.icmp_signed("!=", b.or_(b.xor(given, wanted), keywords), word(0))):
            least_and_most = b.or_(b.shl(wanted, word(17)), b.shl(wanted, word(1)))
            self._invoke("check_arguments", given, keywords, least_and_most)
        return self.none()

    def _define(self, index: ir.Value, entry: ir.Value) -> ir.Value:
        """The body's function object says where the code was loaded.

        The program counter may not: an nRF52 runs code at another address than it stores it at,
        and converts the one to the other at each call.
        """
        b, body = self._builder, self.context
        offset = b.sub(entry, b.ptrtoint(b.module.get_global(BODY), WORD))
        address = b.add(self.field(body, _FUNCTION_CODE), offset)
        context = self.field(body, _FUNCTION_CONTEXT, ADDRESS)
        runtime = Runtime(b, context, self._names)
        prototype = self._record([word(_VIPER_PROTOTYPE), address, word(0)])
        function = runtime._invoke("make_function", prototype, context, word(0))
        return runtime._invoke("store_global", runtime._name_at(index), function)

    def _count(self, buffer: ir.Value, typecode: ir.Value) -> ir.Value:
        b = self._builder
        with self._if_array(buffer) as array:
            found = b.and_(self.field(array, 1), word(255))
            with b.if_then(b.icmp_signed("==", found, typecode)):
                b.ret(self.field(array, 2))
        is_bytes = b.icmp_signed("==", typecode, word(ord("B")))
        info = self._record([word(0)] * 3)  # address, bytes, type code; untouched on failure
        self._invoke("get_buffer", buffer, info, b.select(is_bytes, word(_READ), word(_READ_WRITE)))
        found = self.field(info, 2)
        is_bytearray = b.icmp_signed("==", found, word(_BYTEARRAY_TYPECODE))
        right = b.or_(b.icmp_signed("==", found, typecode), b.and_(is_bytes, is_bytearray))
        item_bits = b.add(b.and_(typecode, word(1)), word(1))  # of h, H and i, only i is odd
        count = b.lshr(self.field(info, 1), b.select(is_bytes, word(0), item_bits))
        return b.select(right, count, word(-1))

    # Plumbing

    def field(self, address: ir.Value, index: int, kind: ir.Type = WORD) -> ir.Value:
        slot = self._builder.gep(address, [word(index)], source_etype=kind)
        return self._builder.load(slot, typ=kind)

    def _either(
        self, condition: ir.Value, yes: Callable[[], ir.Value], no: Callable[[], ir.Value]
    ) -> ir.Value:
        b, results = self._builder, []
        with b.if_else(condition) as branches:
            for branch, value in zip(branches, (yes, no), strict=True):
                with branch:
                    results.append((value(), b.block))
        merged = b.phi(WORD)
        for result, block in results:
            merged.add_incoming(result, block)
        return merged

    def _entry(self, name: str) -> ir.Value:
        constants = self.field(self.context, 3, ADDRESS)
        return self.field(self.field(constants, 0, ADDRESS), RUNTIME_TABLE[name])

    def _invoke(self, name: str, *arguments: ir.Value) -> ir.Value:
        signature = ir.FunctionType(WORD, [argument.type for argument in arguments])
        function = self._builder.inttoptr(self._entry(name), signature.as_pointer())
        return self._builder.call(function, arguments)

    def _record(self, values: list[ir.Value], spare: int = 0) -> ir.Value:
        """Words side by side on the stack."""
        b = self._builder
        with b.goto_entry_block():
            record = b.alloca(ir.ArrayType(WORD, max(len(values) + spare, 1)))
        record.type = ADDRESS  # llvmlite would keep a typed pointer
        for index, value in enumerate(values):
            b.store(value, b.gep(record, [word(index)], source_etype=WORD))
        return record
