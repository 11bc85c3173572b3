"""Whatever the compiler accepts means the same in every build, and the rest is refused."""

import itertools
import random
import sys
import types
from array import array
from pathlib import Path

import pytest

import bare_metal
import kernel_writer
from adaptfir_host import InputError, OwnBlock, open_target
from adaptfir_host.compiler.llvm import Unit
from adaptfir_host.compiler.program import gather, optimised
from adaptfir_host.compiler.single_file import build_file
from adaptfir_host.compiler.source import parse_module
from adaptfir_host.device.targets.pico import PICO

LARGEST_SEEN = random.Random(1469).random() + 1  # over 20 kB of viper in one function


@pytest.fixture
def builds(device, qemu_image):
    """Each device and build. Machine code is never freed, so each test has a new QEMU."""
    with open_target("qemu") as board:
        on_unix = [(device, b) for b in ("plain", "viper") if b in device.platform.builds()]
        yield [*on_unix, (board, "viper"), (board, "native")]


def on_device(device, build, text, inputs):
    device.create(OwnBlock("generated.py", "Block()", source=text), build)
    assert device.identity()["build"] == build
    return [device.process_at_once(None, d).tolist() for d in inputs]


def on_core(core, text, inputs):
    """The file's Python runs here, and its kernels as machine code."""
    module = parse_module("generated", Path("generated.py"), text)
    names = kernel_writer.namespace(text)
    kernels = bare_metal.NativeModule(core, gather(module, module.kernels, globals_at_home=names))
    home = types.ModuleType("generated")
    home.__getattr__ = names.__getitem__
    kernels.globals["_home"] = home
    names["Block"].work = kernels.globals["Block_work"]
    return kernel_writer.outputs(names["Block"](), inputs)


@pytest.mark.parametrize("seed", [*range(35), LARGEST_SEEN])
def test_generated_kernels_mean_the_same_in_every_build(builds, seed):
    rng = random.Random(seed)
    text = kernel_writer.write_file(rng)
    samples = [0, 1, -1, 32767, -32768, *(rng.randint(-32768, 32767) for _ in range(10))]
    inputs = [rng.choices(samples, k=5) for _ in range(3)]
    expected = kernel_writer.outputs(kernel_writer.namespace(text)["Block"](), inputs)
    for device, build in builds:
        assert on_device(device, build, text, inputs) == expected, f"{device.name} {build}\n{text}"
    core = rng.choice(["cortex-m0", "rv32imc", "cortex-m33"])
    assert on_core(core, text, inputs) == expected, f"{core}\n{text}"


TEMPLATE = """from array import array

@micropython.viper
def bump(s: ptr32) -> int:
    s[0] += 1
    return 10

@micropython.viper
def kernel(p: ptr32, n: int, m: int) -> int:
    {body}

class Block:
    def process(self, d, e):
        result = kernel(array("i", [7, -8, 9, 0]), d[0], d[1])
        e[0], e[1] = result >> 16, (result & 65535 ^ 32768) - 32768
"""
KNOWN_TRAPS = [
    ("s = p\nreturn s[0] + s[1]", (0, 0), -1),
    ("i = -1\nfor i in range(n):\n    pass\nreturn i", (3, 0), 2),
    ("i = -1\nfor i in range(n):  # unroll 2\n    p[i] = i\nreturn i", (3, 0), 2),
    ("t = 0\nfor i in range(n):\n    t += 1\n    i += 5\nreturn t", (4, 0), 4),
    ("t = 0\nfor i in range(n):  # unroll 2\n    t += p[i]\nreturn t", (-3, 0), 0),
    ("while n:\n    n -= 1\nelse:\n    return 5\nreturn 6", (2, 0), 5),
    ("return p[0] + int(bump(p)) + p[0]", (0, 0), 25),
    ("p[p[3]] += int(bump(p))\nreturn p[0]", (0, 0), 17),
    ("return n // m * 10 + n % m", (-7, 2), -39),
    ("return (n << 31) // m", (1, -1), -(2**31)),
    ("return (n >> m) + (n << m)", (-5, 40), -1),
    ("return n * 65536 * 65536 + m >> 1", (3, -4), -2),
    ("u = uint(n)\nu >>= m\nreturn int(u) + int(u > uint(n))", (-1, 28), 15),
    ("return n << 30", (1, 0), 2**30),
    (
        "t = 0\nfor j in range(m):  # unroll 2\n    t += p[j]\n    for i in range(n):  # unroll 1\n"
        "        p[i + m] += p[i] - p[n + i]\nreturn t + p[2]",
        (1, 2),
        38,
    ),
]


def with_body(body):
    return TEMPLATE.format(body=body.replace("\n", "\n    "))


@pytest.mark.parametrize(("body", "arguments", "expected"), KNOWN_TRAPS)
def test_known_traps(builds, body, arguments, expected):
    for device, build in builds:
        ((high, low),) = on_device(device, build, with_body(body), [arguments])
        assert (high << 16) + (low & 65535) == expected, build


@pytest.mark.parametrize("turns", [8, 16])
def test_a_widened_loop_takes_each_turn_once(turns):
    loop = f"for i in range(n):  # unroll {turns}\n    p[2 * i + 1] += i + 1\n    m += p[2 * i]"
    module = parse_module("mine", Path("mine.py"), with_body(f"{loop}\nreturn m"))
    kernel = bare_metal.NativeModule("rv32imc", gather(module, ["kernel"])).globals["kernel"]
    for count in range(-1, 9 * turns + 2):
        p = array("i", [3, 0] * 160)
        assert kernel(p, count, 0) == 3 * max(count, 0)
        assert p[1::2].tolist() == [(i + 1) * (i < count) for i in range(160)]


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("n = -n", 10, "write 0 - n"),
        ("n = ~n", 10, "write n \\^ -1"),
        ("n /= 2", 10, "the operators are"),
        ("n = [1]", 10, "no such value"),
        ("n = 1.5", 10, "no such value"),
        ("n = 0x40000000", 10, "only inside int"),
        ("n = p", 10, "holds int, not ptr32"),
        ("return bump(p) + 1", 10, "convert it with int"),
        ("return int(bump(p, 1))", 10, "takes 1 positional"),
        ("return int(bump(n))", 10, "ptr32\\(\\) does not take"),
        ("return int(divmod(n, m))", 10, "not a local, a constant"),
        ("return int(uint(n) // m)", 10, "does not divide a uint"),
        ("return int(uint(n) < m)", 10, "an int with a uint"),
        ("if n:\n    t = 1\nreturn t", 12, "may not have been assigned"),
        ("for i in range(n):\n    pass\nreturn i", 12, "may not have been assigned"),
        ("for i in range(0, 9, n):\n    pass", 10, "step is a constant"),
        ("for i in range(n):  # unroll 3\n    p[i] = 0", 10, "power of two"),
        ("return p[-1]", 10, "from the end"),
        ("try:\n    pass\nfinally:\n    pass", 10, "no such statement"),
        ("global TOTAL", 10, "no such statement"),
        ("return int(kernel(p, n, m))", 9, "calls itself"),
        ("return n and m", 10, "no such value"),
    ],
)
@pytest.mark.parametrize("build", ["plain", "viper", "native"])
def test_the_rest_is_refused_with_its_file_and_line(build, body, line, words):
    with pytest.raises(InputError, match=rf"^mine\.py:{line}: .*{words}"):
        build_file(Path("mine.py"), with_body(body), build, PICO)


BURSTS = """# kernels stay in range

@micropython.viper
def kernel(s: ptr32, count: int, gain: int) -> int:
    total = 0
    for i in range(count):  # unroll {times} # apart
        s[i] += {change}
        total += {term}
    return total
"""
# Words read in each turn: one, of which the next turn has it again; one; and two.
READS = [("s[count + i]", "s[count + i + 1]"), ("s[count + i]",) * 2]
READS.append(("s[count + 2 * i]", "s[count + 2 * i + 1]"))
CHANGES = ["{} * gain", "({} * gain + 512) >> 10", "({} * gain + 500) >> 10", "({} + 4) >> 3"]
CHANGES += ["{} >> 2", "gain", "{} - gain", "s[i] >> 9"]
TERMS = ["(s[i] >> 16) * {}  # 16-bit factors", "(s[i] >> 18) * {}", "s[i] >> 9", "{} * 3", "i"]


@pytest.mark.parametrize("core", ["cortex-m0", "cortex-m3", "cortex-m4"])
def test_loops_that_are_apart_mean_the_same(core):
    rng, in_bursts = random.Random(core), 0
    for (old, new), change, term in itertools.product(READS, CHANGES, TERMS):
        parts = {"change": change.format(old), "term": term.format(new)}
        text = BURSTS.format(times=rng.choice([4, 8]), **parts)
        module = parse_module("generated", Path("generated.py"), text)
        program = gather(module, ["kernel"])
        if not Unit(optimised(program), "", True, bare_metal.CORES[core][0]).stand_ins.loops:
            continue  # it is left to LLVM, like any other loop
        in_bursts += 1
        kernel = bare_metal.NativeModule(core, program).globals["kernel"]
        for count in (0, 3, 8, 21):
            words = [rng.randint(-(2**27), 2**27) for _ in range(count)]
            words += [rng.randint(-32768, 32767) for _ in range(2 * count + 1)]
            found, expected, gain = array("i", words), array("i", words), rng.randint(-999, 999)
            total = kernel_writer.namespace(text)["kernel"](expected, count, gain)
            assert (kernel(found, count, gain), found) == (total, expected), text
    assert in_bursts > 25


def test_a_kernel_whose_name_is_rebound_is_refused():
    with pytest.raises(InputError, match=r"mine\.py:4: .*bump is bound somewhere else"):
        build_file(Path("mine.py"), with_body("return 0") + "bump = abs\n", "native", PICO)


@pytest.mark.skipif(sys.platform == "win32", reason="needs the unix port")
def test_helpers_that_call_helpers_do_not_blow_up(builds):
    chain = "@micropython.viper\ndef h0(v: int) -> int:\n    return v + 1\n" + "".join(
        f"@micropython.viper\ndef h{i + 1}(v: int) -> int:\n"
        f"    return int(h{i}(v)) if v else int(h{i}(int(h{i}(1))))\n"
        for i in range(25)
    )
    for device, build in builds:
        assert on_device(device, build, chain + with_body("return int(h25(n))"), [(4, 0)]) == [
            [0, 5]
        ]
