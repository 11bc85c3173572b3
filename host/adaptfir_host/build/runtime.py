"""LLVM IR for talking to MicroPython, through the table that it offers to native modules.

The layouts and table positions are those of .mpy version 6.3 (MicroPython 1.23 and later):
py/nativeglue.h, py/objfun.h, py/objtype.h, py/objarray.h,
py/bc.h and py/emitglue.h.
"""

from llvmlite import ir

WORD = ir.IntType(32)
ADDRESS = ir.PointerType()
ENTRY_TYPE = ir.FunctionType(WORD, [ADDRESS, WORD, WORD, ADDRESS])  # self, n_args, n_kw, args

RUNTIME_TABLE = {
    "none": 0,
    "from_object": 3,
    "load_attribute": 9,
    "store_global": 13,
    "make_function": 26,
    "call": 27,
    "check_arguments": 44,
    "get_buffer": 65,
}
_INT, _POINTER = 2, 4  # native types
_READ, _READ_WRITE = 1, 3
_BYTEARRAY_TYPECODE = 1
_VIPER_PROTOTYPE = 4 << 16  # two zero bytes, then the kind of code


def word(value: int) -> ir.Constant:
    return ir.Constant(WORD, value)


class Runtime:
    """Emits runtime calls in one function. Objects are words."""

    def __init__(self, builder: ir.IRBuilder, context: ir.Value, names: list[str]) -> None:
        self._builder = builder
        self._names = names
        self.context = context

    def field(self, address: ir.Value, index: int, kind: ir.Type = WORD) -> ir.Value:
        slot = self._builder.gep(address, [word(index)], source_etype=kind)
        return self._builder.load(slot, typ=kind)

    def none(self) -> ir.Value:
        return self._entry("none")

    def to_int(self, value: ir.Value) -> ir.Value:
        return self._invoke("from_object", value, word(_INT))

    def to_address(self, value: ir.Value) -> ir.Value:
        return self._builder.inttoptr(self._invoke("from_object", value, word(_POINTER)), ADDRESS)

    def array_items(self, array: ir.Value) -> ir.Value:
        """For the arrays that a filter made itself, which need no look at their type."""
        return self.field(self._builder.inttoptr(array, ADDRESS), 3, ADDRESS)

    def to_object(self, value: ir.Value) -> ir.Value:
        """Kernels hand over only small integers."""
        return self._builder.or_(self._builder.shl(value, word(1)), word(1))

    def attribute(self, owner: ir.Value, number: ir.Value) -> ir.Value:
        """Scans the instance's few members first: the runtime's look-up takes 1,000 cycles."""
        b = self._builder
        instance = b.inttoptr(owner, ADDRESS)
        members, slots, entry = self.field(instance, 3, ADDRESS), self.field(instance, 2), b.block
        key = b.or_(b.shl(number, word(3)), word(2))  # other object models never match it
        scan, compare, found, missing, done = (b.append_basic_block() for _ in range(5))
        b.branch(scan)
        b.position_at_end(scan)
        left = b.phi(WORD)
        b.cbranch(b.icmp_signed("==", left, word(0)), missing, compare)
        b.position_at_end(compare)
        index = b.sub(left, word(1))
        left.add_incoming(slots, entry)
        left.add_incoming(index, compare)
        member = b.gep(members, [b.shl(index, word(1))], source_etype=WORD)
        b.cbranch(b.icmp_signed("==", self.field(member, 0), key), found, scan)
        b.position_at_end(found)
        value = self.field(member, 1)
        b.branch(done)
        b.position_at_end(missing)
        looked_up = self._invoke("load_attribute", owner, number)
        b.branch(done)
        b.position_at_end(done)
        result = b.phi(WORD)
        result.add_incoming(value, found)
        result.add_incoming(looked_up, missing)
        return result

    def call(self, function: ir.Value, arguments: list[ir.Value]) -> ir.Value:
        return self._invoke("call", function, word(len(arguments)), self._record(arguments))

    def check_arguments(self, given: ir.Value, keywords: ir.Value, wanted: int) -> None:
        self._invoke("check_arguments", given, keywords, word(wanted << 17 | wanted << 1))

    def define(self, name: str, entry: ir.Function) -> None:
        prototype = self._record(
            [word(_VIPER_PROTOTYPE), self._builder.ptrtoint(entry, WORD), word(0)]
        )
        function = self._invoke("make_function", prototype, self.context, word(0))
        self._invoke("store_global", self.name(name), function)

    def item_count(self, buffer: ir.Value, typecode: int) -> ir.Value:
        """What `adaptfir.buffers.item_count` returns."""
        b = self._builder
        is_bytes = typecode == ord("B")
        info = self._record([word(0)] * 3)  # address, bytes, type code; untouched on failure
        self._invoke("get_buffer", buffer, info, word(_READ if is_bytes else _READ_WRITE))
        found = self.field(info, 2)
        right = b.icmp_signed("==", found, word(typecode))
        if is_bytes:
            right = b.or_(right, b.icmp_signed("==", found, word(_BYTEARRAY_TYPECODE)))
        return b.select(right, b.lshr(self.field(info, 1), word(0 if is_bytes else 1)), word(-1))

    def _entry(self, name: str) -> ir.Value:
        constants = self.field(self.context, 3, ADDRESS)
        return self.field(self.field(constants, 0, ADDRESS), RUNTIME_TABLE[name])

    def _invoke(self, name: str, *arguments: ir.Value) -> ir.Value:
        signature = ir.FunctionType(WORD, [argument.type for argument in arguments])
        function = self._builder.inttoptr(self._entry(name), signature.as_pointer())
        return self._builder.call(function, arguments)

    def name(self, name: str) -> ir.Value:
        """The number under which the runtime knows a name."""
        if name not in self._names:
            self._names.append(name)
        names = self.field(self.context, 2, ADDRESS)
        return self._builder.zext(self.field(names, self._names.index(name), ir.IntType(16)), WORD)

    def _record(self, values: list[ir.Value]) -> ir.Value:
        """Words side by side on the stack."""
        b = self._builder
        with b.goto_entry_block():
            record = b.alloca(ir.ArrayType(WORD, max(len(values), 1)))
        record.type = ADDRESS  # llvmlite would keep a typed pointer
        for index, value in enumerate(values):
            b.store(value, b.gep(record, [word(index)], source_etype=WORD))
        return record
