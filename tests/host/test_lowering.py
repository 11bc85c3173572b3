"""What `native` does for speed alone changes no result, and what it relies on holds."""

import random
from array import array
from pathlib import Path

import pytest

import bare_metal
import hosted
import kernel_writer
from adaptfir_host import FilterSpec
from adaptfir_host.compiler import precompiled
from adaptfir_host.compiler.program import gather
from adaptfir_host.compiler.source import parse_module
from checked import checked_firmware
from instructions import COUNTED, UnderUnicorn

ABORTED_LLVM = 43  # a seed, when slots were written back with values that it could trace

KEEPING = """# kernels stay in range

@micropython.viper
def meddle(s: ptr32, v: int) -> int:  # out of line
    s[0] += s[4] + v
    s[3] = s[1] & 3
    s[4] ^= s[2]
    return s[1]

@micropython.viper
def nudge(s: ptr32, v: int) -> int:  # one copy
    if v & 1:
        return s[0]
    s[2] += s[4]
    return v

@micropython.viper
def kernel(s: ptr32, x: ptr32, count: int, n: int) -> int:
    a = 1
    b = n
    for i in range(count):  # unroll 1{mark}
        v = x[i]
        {body}
    return (a + b) & 65535
"""
# Slots 0 to 2 are stored in the loop, 3 and 4 only by a call, and 5 never. The rest are a table.
VALUES = ["s[0]", "s[1]", "s[2]", "s[3]", "s[4]", "s[5]", "s[4]", "a", "b", "n", "v", "i", "7"]
VALUES += ["s[8 + (v & 7)]", "s[(v & 7) + 8 + s[3]]"]
PLACES = ["s[0]", "s[1]", "s[2]", "a", "b", "a", "b", "x[i]", "s[(i & 7) + 8 + s[3]]"]


def compiled(text):
    module = parse_module("mine", Path("mine.py"), text)
    return bare_metal.NativeModule("rv32imc", gather(module, ["kernel"]))


def keeping(lines, mark=" # keeps slots"):
    return KEEPING.format(body="\n        ".join(lines), mark=mark)


def value(rng, depth=2):
    if not depth or rng.random() < 0.3:
        return rng.choice(VALUES)
    return f"({value(rng, depth - 1)} {rng.choice('+-*^|')} {value(rng, depth - 1)})"


def statements(rng, count, depth=2):
    def indented():
        return [f"    {line}" for line in statements(rng, rng.randint(1, 3), depth - 1)]

    lines = []
    for _ in range(count):
        call = f"int({rng.choice(['meddle', 'nudge'])}(s, {value(rng)}))"
        match rng.choice(["store", "store", "store", "call", *["if", "if", "for"] * bool(depth)]):
            case "store":
                lines.append(f"{rng.choice(PLACES)} {rng.choice(['=', '=', '+='])} {value(rng)}")
            case "call":
                lines.append(f"{rng.choice(PLACES)} = {value(rng, 1)} + {call}")
            case "if":
                test = rng.choice(
                    [f"{value(rng)} & 4", f"{value(rng)} < v", f"v & 1 and {call} & 2"]
                )
                lines += [f"if {test}:{rng.choice(['', '  # rarely'])}", *indented()]
                if rng.random() < 0.4:
                    lines += ["else:", *indented()]
            case "for":
                j, unroll = f"j{depth}", rng.choice(["", "  # unroll 2"])
                lines += [f"for {j} in range(s[3] + 1):{unroll}", f"    s[8 + {j}] += a"]
                lines += indented()
    return lines


def assert_same_as_python(text, rng):
    kernels = compiled(text).globals["kernel"], kernel_writer.namespace(text)["kernel"]
    for count in (0, 1, 12):
        state = [rng.randint(-999, 999) for _ in range(20)]
        state[3] &= 3
        samples = [rng.randint(-999, 999) for _ in range(13)]
        results = []
        for kernel in kernels:
            s, x = array("i", state), array("i", samples)
            try:
                result = kernel(s, x, count, 5)
            except ValueError as error:
                result = str(error)
            results.append((result, s, x))
        assert results[0] == results[1], text


@pytest.mark.parametrize("seed", [*range(25), ABORTED_LLVM])
def test_generated_loops_that_keep_slots_mean_the_same(seed):
    rng = random.Random(seed)
    assert_same_as_python(keeping(statements(rng, 6)), rng)


@pytest.mark.parametrize(
    "body",
    [
        "a = s[4] + 1; meddle(s, v); b += a + s[4]",
        "a = s[4] + 1; if v & 1:  # rarely;     meddle(s, v); b += a * s[4]",
        "a = s[5]; if v & 1:;     a = s[4]; b += a",
        "a = s[5]; while a & 3:;     a += 1; b += a",
        "if v & 1:  # rarely;     s[5] += 1; b += s[5] * 3",
        "s[0] += v; if i == 5:;     return s[0] & 255",
        "s[0] += v; if i == 5:;     raise ValueError('stop')",
        "if n - 5:;     a += 100 // (n - 5)",
        "a = s[5]" + "; a = a * a + 1" * 40,
    ],
    ids=[
        "a local outlasts a call",
        "or a rare one",
        "branches disagree",
        "an inner loop sets it",
        "a slot is stored rarely",
        "return",
        "raise",
        "a guarded division",
        "a long chain",
    ],
)
def test_traps_for_a_loop_that_keeps_slots(body):
    assert_same_as_python(keeping(body.split("; ")), random.Random(0))


def test_keeping_slots_saves_instructions_only_where_it_is_promised():
    def instructions(text):
        module = compiled(text)
        module.count_instructions()
        module.globals["kernel"](array("i", range(20)), array("i", range(100)), 100, 0)
        return module.instructions

    body = ["s[0] += v * (s[4] + s[5])", "x[i] = s[0]"]
    unmarked = instructions(keeping(body, mark=""))
    assert instructions(keeping(body)) < unmarked - 400
    not_in_range = keeping(body).replace("# kernels stay in range", "")
    assert instructions(not_in_range) >= unmarked


@pytest.mark.parametrize("name", ["lms", "sign-error", "sign-data", "sign-sign"])
def test_rv32_is_half_as_fast_again_as_cmsis_dsp(name):
    arm_lms_q15 = 573  # instructions a sample at 32 taps; see docs/speed.md
    ours = UnderUnicorn("rv32imc").ours(FilterSpec(name, 32)) / COUNTED
    assert 1.5 * ours <= arm_lms_q15


WIDE = """
@micropython.viper
def kernel(s: ptr32, x: ptr32, count: int, n: int) -> int:
    {loop}
    return n & 65535
"""


@pytest.mark.parametrize(
    "loop",
    [
        "for i in range(75):  # unroll 8;     s[i] += x[2 * i + 1] * i;     n += x[2 * i + 3]",
        "for i in range(64):  # unroll 8;     n += s[i + 2] - x[i]",
        "for i in range(count):  # unroll 8;     s[i] = n;     if i == 40:;         return 1",
        "while n < 99:;     for i in range(8):  # unroll 8;         n += s[i] & 7",
    ],
    ids=["a known count", "no odd turns", "a return", "a loop around one round"],
)
def test_widened_loops_mean_the_same(loop):
    text = WIDE.format(loop=loop.replace("; ", "\n    "))
    results = []
    for kernel in (compiled(text).globals["kernel"], kernel_writer.namespace(text)["kernel"]):
        s, x = array("i", range(80)), array("i", range(500, 700))
        results.append((kernel(s, x, 77, 3), s))
    assert results[0] == results[1]


@pytest.mark.parametrize("mark", ["# rarely", "# apart", "# 16-bit factors", "# keeps slots"])
def test_carried_code_is_refused_after_an_edit_to_a_mark(tmp_path, monkeypatch, mark):
    def program(text):
        return gather(parse_module("mine", Path("mine.py"), text), ["kernel"])

    text = keeping(["if v:  # rarely", "    a = v * v  # 16-bit factors"], " # apart # keeps slots")
    monkeypatch.setattr(precompiled, "FILE", tmp_path / "carried.json")
    precompiled.FILE.write_text(precompiled.file_text({"_mine": (program(text), b"code")}))
    assert precompiled.native_module("_mine", program(f"{text}# a remark\n")) == b"code"
    with pytest.raises(precompiled.StaleCodeError):
        precompiled.native_module("_mine", program(text.replace(mark, "#")))


def test_a_new_budget_does_not_inherit_the_slack_of_a_louder_time():
    """A budget that was made in silence is vast, and must end as soon as x is back."""
    f = hosted.make(FilterSpec("lms", 32, {"step_q24": 1 << 29}), checked_firmware())

    def feed(x, d):
        e = array("h", x)
        f.process(array("h", x), array("h", [d] * len(x)), e)

    feed([20000] * 40 + [0] * 40, d=0)
    assert not any(f.weights)  # reading them asks for a new budget
    feed([0] + [2000] * 40, d=32767)  # the weights must be clamped, or they overflow
    assert max(map(abs, f.weights)) > 16384
