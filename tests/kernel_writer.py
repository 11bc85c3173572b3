"""Writes random files of kernels from the whole subset, and works out what they must give.

The meaning comes from CPython, with each operator kept to 32 bits: the compiler has no part in it.
"""

import ast
import copy
import operator
import struct
from array import array

EDGES = [
    0,
    1,
    -1,
    2,
    3,
    7,
    16,
    31,
    32,
    33,
    255,
    256,
    -256,
    32767,
    -32768,
    65535,
    2**30 - 1,
    -(2**30),
]
OPERATORS = ["+", "-", "*", "//", "%", "<<", ">>", "&", "|", "^"]
COMPARISONS = ["==", "!=", "<", "<=", ">", ">="]
POINTERS = {"ptr8": "B", "ptr16": "H", "ptr32": "i"}
BUFFERS = ["owner.words", "owner.halves", "owner.octets", "TABLE"]

# Names that a careless compiler would confuse with its own, or with each other's copies
LOCALS = ["s", "a", "a_0", "a_1", "result_1", "count0", "value_0", "offset", "fence", "u", "len_"]

FRAME = """from array import array
from micropython import const

WIDE = const(-(1 << 30))
_SMALL = const(2 * 3 - 1)
TABLE = array("h", range(-9000, 9000, 100))
LEVEL = 3


def mix(owner, value):
    global LEVEL
    LEVEL += 1
    owner.octets[value & 7] = LEVEL & 255
    return value * 1000003 + LEVEL

{functions}

class Block:
    def __init__(self):
        self.words = array("i", [(-1) ** i * 33554393 * i for i in range(64)])
        self.halves = array("h", range(-32768, 32767, 511))
        self.octets = bytearray(range(256))
        self.count = 0

    def noted(self, value):
        self.count += 1
        return value

{method}

    def process(self, d, e):
        try:
            result = self.work(self.words, d[0] * 65537, d[1] << 20, d[2] & 7)
        except (ZeroDivisionError, ValueError) as error:
            result = len(str(error)) if isinstance(error, ValueError) else 77
        parts = self.words, self.halves, self.octets, TABLE, (result, self.count, LEVEL)
        for i, part in enumerate(parts):
            e[i] = sum(value * (at + 1) for at, value in enumerate(part)) % 32749
"""


class Function:
    def __init__(self, rng, name, helpers, parameters, result):
        self.rng, self.name, self.helpers, self.result = rng, name, helpers, result
        self.parameters = parameters
        self.ints = [name for name, kind in parameters.items() if kind == "int"]
        self.pointers = {name: kind for name, kind in parameters.items() if kind in POINTERS}
        self.flags = []
        self.fixed = set()  # what a loop needs to be left alone
        self.walked = []  # indexes that an unrolled loop moves along
        self.serial = 0

    def pick(self, *options):
        return self.rng.choice(options)

    def fresh(self, stem):
        self.serial += 1
        return f"{stem}{self.serial}"

    def literal(self):
        large = f"int({self.pick(2**31, 2**31 - 1, 0xEDB88320, -(2**31), 2**40 + 5)})"
        return self.pick(*[f"({self.pick(*EDGES)})"] * 4, "WIDE", "_SMALL", large)

    def item(self, depth):
        index = self.pick(self.rng.randrange(8), f"({self.value(depth - 1)}) & 7", *self.walked * 3)
        return f"{self.pick(*self.pointers)}[{index}]"

    def call(self, helper, depth):
        def argument(kind):
            if kind == "int":
                return self.value(depth - 1)
            if kind == "object":
                return "owner"
            same = [name for name, its in self.pointers.items() if its == kind]
            return self.pick(*same, self.pick(*BUFFERS))

        return f"{helper.name}({', '.join(map(argument, helper.parameters.values()))})"

    def value(self, depth=3):
        if depth <= 0:
            return self.pick(self.literal(), *self.rng.choices(self.ints, k=3))

        def inner():
            return self.value(depth - 1)

        def arithmetic():
            symbol = self.pick(*OPERATORS)
            right = inner()
            if symbol in ("//", "%") and self.rng.random() < 0.97:
                right = f"({self.pick(*self.ints)} * {right} | {self.pick(1, 2, 64, -8)})"
            elif symbol in ("<<", ">>") and self.rng.random() < 0.6:
                right = f"({right} & 63)"
            left = inner()  # two literals would be folded as Python's own integers
            if not any(name in left for name in ("int(", "[", " if ", *self.ints)):
                left = f"int({left})"
            return f"({left} {symbol} {right})"

        def unsigned():
            first, second = f"uint({inner()})", f"uint({inner()})"
            shifted = f"({first} {self.pick('+', '*', '^', '<<')} {second}) >> {self.value(0)}"
            return f"int({self.pick(shifted, f'{first} {self.pick(*COMPARISONS)} {second}')})"

        def by_constant():
            divisor = self.pick(1, 8, 10, -3, -1, "WIDE")
            return f"({self.pick(*self.ints)} {self.pick('//', '%')} {divisor})"

        def call():
            counting = [helper for helper in self.helpers if helper.result == "int"]
            return f"int({self.call(self.pick(*counting), depth)})" if counting else inner()

        forms = [
            *[arithmetic] * 6,
            *[lambda: self.item(depth), call, lambda: self.value(0)] * 3,
            by_constant,
            unsigned,
            lambda: f"({self.pick('-', '~')}{self.item(depth)})",
            lambda: f"({inner()} if {self.condition(depth - 1)} else {inner()})",
            lambda: f"int({inner()} {self.pick(*COMPARISONS)} {inner()})",
            lambda: self.pick("int(owner.count)", "int(LEVEL)", "int(len(owner.halves))"),
            lambda: f"int({self.pick('mix(owner, ', 'owner.noted(', 'abs(', 'max(5, ')}{inner()}))",
        ]
        return self.pick(*forms)()

    def condition(self, depth=2):
        def inner():
            return self.condition(depth - 1)

        def compared():
            return f"{self.value(depth)} {self.pick(*COMPARISONS)} {self.value(depth - 1)}"

        forms = [
            compared,
            compared,
            lambda: self.value(depth),
            lambda: self.pick("LEVEL", "True", *self.flags),
        ]
        if depth > 0:
            forms += [
                lambda: f"not ({inner()})",
                lambda: f"({inner()} {self.pick('and', 'or')} {inner()})",
                lambda: f"{self.literal()} <= {self.pick(*self.ints)} < {self.value(0)}",
            ]
        return self.pick(*forms)()

    def target(self):
        free = [name for name in self.ints if name not in self.fixed]
        return self.pick(self.item(2), *self.rng.choices(free, k=bool(free)))

    def new_local(self):
        name = self.pick(*(name for name in LOCALS if name not in {*self.pointers, *self.fixed}))
        line = f"{name}{self.pick('', '', ': int')} = {self.pick(self.value(), self.value(0))}"
        self.ints.append(name)
        return line

    def new_pointer(self):
        name = self.pick(self.fresh("p"), *self.pointers)
        kind = self.pointers.get(name) or self.pick(*POINTERS)
        same = [other for other, its in self.pointers.items() if its == kind]
        self.pointers[name] = kind
        return f"{name} = {self.pick(f'{kind}({self.pick(*BUFFERS)})', *same)}"

    def new_flag(self):
        line = f"{(name := self.fresh('flag'))} = {self.value(1)} < {self.value(1)}"
        self.flags.append(name)
        return line

    def returning(self):
        return f"return {self.value(2)}" if self.result == "int" else "return"

    def simple(self):
        forms = [
            *[self.new_local, lambda: f"{self.target()} = {self.value()}"] * 3,
            *[
                lambda: (
                    f"{self.target()} {self.pick('+', '-', '*', '^', '>>', '<<')}= {self.value(2)}"
                )
            ]
            * 2,
            self.new_pointer,
            self.new_flag,
            lambda: f"{self.target()}, {self.target()} = {self.value(1)}, {self.value(1)}",
            lambda: f"{self.target()} = {self.target()} = {self.value(2)}",
            lambda: f"owner.count = {self.value(2)}",
            lambda: self.call(self.pick(*self.helpers), 2) if self.helpers else "pass",
        ]
        return [self.pick(*forms)()]

    def block(self, depth, jumps, most=3):
        """What it defines is forgotten after it, as it may not have run."""
        known = copy.copy(self.ints), copy.copy(self.pointers), copy.copy(self.flags)
        lines = self.statements(depth, jumps, self.rng.randint(1, most))
        self.ints, self.pointers, self.flags = known
        return ["    " + line for line in lines]

    def branch(self, depth, jumps):
        condition = self.condition()
        hint = "  # rarely" * (len(condition) % 2)  # which must change nothing, true or not
        lines = [f"if {condition}:{hint}", *self.block(depth - 1, jumps)]
        if self.rng.random() < 0.3:
            lines += [f"elif {self.condition()}:", *self.block(depth - 1, jumps)]
        return lines + self.otherwise(depth, jumps)

    def otherwise(self, depth, jumps):
        return ["else:", *self.block(depth - 1, jumps, 2)] if self.rng.random() < 0.4 else []

    def leaving(self, jumps):
        way = self.pick(self.returning(), *jumps * 3)
        if self.rng.random() < 0.05:
            way = f"raise ValueError({'x' * self.rng.randrange(9)!r})"
        return [f"if {self.condition()}:", f"    {way}"]

    def while_loop(self, depth, jumps):
        fuel = self.fresh("fuel")
        head = self.pick(f"{fuel} > 0", f"{fuel} and ({self.condition()})", "True")
        lines = [
            f"{fuel} = 3",
            f"while {head}:",
            f"    {fuel} -= 1",
            f"    if {fuel} < 0:",
            "        break",
        ]
        return lines + self.block(depth - 1, ["break", "continue"]) + self.otherwise(depth, jumps)

    def for_loop(self, depth, jumps):
        free = [name for name in self.ints if name not in self.fixed]
        counter = self.pick(self.fresh("i"), self.pick(*free or [self.fresh("i")]))
        stop, start = f"({self.value(2)} & 7) - 2", f"{self.pick(*self.ints)} & 3"
        bounds = self.pick(stop, f"{start}, {stop}", f"5, {stop}, -2", f"{start}, {stop}, 3")
        self.ints.append(counter)
        lines = [
            f"for {counter} in range({bounds}):",
            *self.block(depth - 1, ["break", "continue"]),
        ]
        self.ints.pop()
        return lines + self.otherwise(depth, jumps)

    def unrolled_loop(self, depth, jumps):
        counter, base = self.fresh("k"), self.fresh("base")
        lines = [f"{base} = {self.value(1)} & 7", f"{counter} = -1"]
        times = self.pick(1, 2, 2, 4)
        lines.append(f"for {counter} in range(({self.value(1)} & 15) - 4):  # unroll {times}")
        self.ints.append(counter)
        self.fixed.add(counter)
        walked, self.walked = (
            self.walked,
            [counter, f"2 * {counter} + {base}", f"{base} + {counter} * 3 + 1"],
        )
        lines += self.block(depth - 2, [], 2)
        self.walked = walked
        if self.rng.random() < 0.8:  # reading it afterwards takes another way through the compiler
            self.ints.remove(counter)
        return lines

    def statements(self, depth, jumps, count):
        lines = []
        for _ in range(count):
            roll = self.rng.random()
            if depth > 0 and roll < 0.45:
                forms = self.branch, self.while_loop, self.for_loop, self.unrolled_loop
                lines += self.pick(*forms)(depth, jumps)
            else:
                lines += self.leaving(jumps) if roll > 0.9 else self.simple()
        return lines

    def text(self, count):
        declared = ", ".join(f"{name}: {kind}" for name, kind in self.parameters.items())
        pragma = self.pick("", "", "", "  # out of line")
        body = self.statements(2, [], count)
        if self.result == "int" and self.rng.random() < 0.9:
            body.append(f"return {' ^ '.join(self.ints)}")
        lines = [
            f"def {self.name}({declared}) -> {self.result}:{pragma}",
            *("    " + line for line in body),
        ]
        return "\n".join(["@micropython.viper", *lines])


def write_file(rng):
    helpers, texts = [], []
    for number in range(rng.randint(1, 3)):
        pointer, *ints = rng.sample(LOCALS, 3)
        parameters = {
            pointer: rng.choice([*POINTERS]),
            "owner": "object",
            **dict.fromkeys(ints, "int"),
        }
        result = rng.choice(["int", "int", "object"])
        helper = Function(rng, f"helper_{number}", list(helpers), parameters, result)
        texts.append(helper.text(rng.randint(1, 3)))
        helpers.append(helper)
    parameters = {"owner": "object", "s": "ptr32", "a": "int", "a_0": "int", "u": "int"}
    method = Function(rng, "work", helpers, parameters, "int").text(5)
    return FRAME.format(
        functions="\n\n".join(texts), method="    " + method.replace("\n", "\n    ")
    )


def word(value):
    return (int(value) + 2**31) % 2**32 - 2**31


def _shift(function):
    return lambda value, count: function(value, count if 0 <= count < 32 else 32)


class Pointer:
    def __init__(self, kind, buffer):
        self.buffer = buffer.buffer if isinstance(buffer, Pointer) else buffer
        self.form = struct.Struct("<" + POINTERS[kind])

    def __getitem__(self, index):
        return Word(self.form.unpack_from(self.buffer, index * self.form.size)[0])

    def __setitem__(self, index, value):
        size = self.form.size
        memoryview(self.buffer).cast("B")[index * size : (index + 1) * size] = struct.pack(
            "<i", value
        )[:size]


class Word(int):
    """An int whose operators wrap."""

    def __new__(cls, value):
        return super().__new__(cls, word(value))


class Unsigned(int):
    def __new__(cls, value):
        return super().__new__(cls, int(value) % 2**32)


def _operand(value):
    return value if isinstance(value, Unsigned) else Word(value)


for _name in ("add", "sub", "mul", "floordiv", "mod", "and", "or", "xor", "lshift", "rshift"):
    _function = getattr(operator, f"__{_name}__")
    _function = _shift(_function) if "shift" in _name else _function
    setattr(Word, f"__{_name}__", lambda a, b, f=_function: Word(f(int(a), int(b))))
    setattr(Unsigned, f"__{_name}__", lambda a, b, f=_function: Unsigned(f(int(a), word(b))))
Word.__neg__ = lambda a: Word(-int(a))


class _AsWords(ast.NodeTransformer):
    """In a kernel, every number is a Word; and none leaves it."""

    def visit_FunctionDef(self, node):
        self.generic_visit(node)
        kinds = {a.arg: a.annotation.id for a in node.args.args if a.annotation.id != "object"}
        casts = "\n".join(
            f"{name} = {'Word' if kind == 'int' else kind}({name})" for name, kind in kinds.items()
        )
        ending = "return 0" if node.returns.id == "int" else "pass"
        node.body = [*ast.parse(casts).body, *node.body, *ast.parse(ending).body]
        node.decorator_list = [ast.Name("unwrapping", ast.Load())]
        return node

    def visit_BinOp(self, node):
        self.generic_visit(node)
        node.left = ast.Call(ast.Name("operand", ast.Load()), [node.left], [])
        return node

    def visit_Call(self, node):
        self.generic_visit(node)
        if ast.unparse(node.func) == "int":
            node.func.id = "Word"
        elif ast.unparse(node.func) == "range":
            node.func.id = "word_range"
        else:
            node.func = ast.Call(ast.Name("unwrapping", ast.Load()), [node.func], [])
        return node

    def visit_Assign(self, node):
        self.generic_visit(node)
        if isinstance(node.targets[0], ast.Attribute):
            node.value = ast.Call(ast.Name("int", ast.Load()), [node.value], [])
        return node

    def visit_AugAssign(self, node):
        self.generic_visit(node)
        if not isinstance(node.target, ast.Name):
            return node
        current = ast.Call(ast.Name("Word", ast.Load()), [ast.Name(node.target.id, ast.Load())], [])
        return ast.Assign([node.target], ast.BinOp(current, node.op, node.value))

    def visit_For(self, node):
        self.generic_visit(node)
        arguments = node.iter.args
        arguments[:2] = arguments[:2][::-1]  # viper works out the end first
        return node


def _unwrapping(function):
    def plain(value):
        return int(value) if isinstance(value, Word) else value

    return lambda *arguments: plain(function(*map(plain, arguments)))


def namespace(text):
    """A file's globals, with ordinary Python for all but the kernels' operators."""
    names = {kind: lambda buffer, kind=kind: Pointer(kind, buffer) for kind in POINTERS}
    names |= {
        "Word": Word,
        "uint": Unsigned,
        "operand": _operand,
        "unwrapping": _unwrapping,
        "const": int,
    }
    names["word_range"] = lambda stop, start=0, step=1: range(start, stop, step)
    tree = ast.parse(text.replace("from micropython import const", ""))
    for kernel in [node for node in ast.walk(tree) if getattr(node, "decorator_list", None)]:
        _AsWords().visit(kernel)
    exec(ast.unparse(ast.fix_missing_locations(tree)), names)
    return names


def outputs(block, inputs):
    results = []
    for d in inputs:
        e = array("h", bytes(2 * len(d)))
        block.process(array("h", d), e)
        results.append(list(e))
    return results
