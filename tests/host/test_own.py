"""Users' own firmware goes through the same harness."""

import re
import shlex
import shutil
from contextlib import ExitStack

import numpy as np
import pytest
import soundfile
from scipy import signal

from adaptfir_host import (
    DeviceError,
    FilterSpec,
    InputError,
    LinkError,
    OwnBlock,
    RecordedRun,
    compare,
    open_target,
    time_block,
)
from adaptfir_host.device.targets import pico
from adaptfir_host.models.signals import identification
from relay import Relay
from support import ROOT, cli, cli_json, mpremote, save_table

pytestmark = pytest.mark.usefixtures("unix_platform")

EXAMPLE = ROOT / "firmware" / "examples" / "own"
GUIDE = (ROOT / "docs" / "guides" / "own.md").read_text()
OPTIONS = ["--own", "low_pass.py", "--make", "LowPass(3)", "--reference", "design.py:low_pass"]
X, D = identification(1, 700, 4, noise_db=-25)

PLAIN_LMS = """
class Lms:
    def __init__(self, sign=1):
        self.w, self.line, self.sign = [0] * 4, [0] * 4, sign

    def process(self, x, d, e):
        for i in range(len(d)):
            self.line = [x[i]] + self.line[:-1]
            error = d[i] - (sum(w * v for w, v in zip(self.w, self.line)) + (1 << 19) >> 20)
            self.w = [w + (error * v + 128 >> 8) for w, v in zip(self.w, self.line)]
            e[i] = error * self.sign
"""


def lms(x, d):
    w, e = np.zeros(4), np.empty(len(d))
    for i, line in enumerate(np.lib.stride_tricks.sliding_window_view(np.pad(x, (3, 0)), 4)):
        e[i] = d[i] - w @ line
        w += e[i] * line * 2.0**-28
    return e


def low_pass(d):
    return signal.lfilter(*signal.butter(2, 1 / 8, fs=1), d)


def biquad(file=EXAMPLE / "low_pass.py"):
    return OwnBlock(file, "LowPass(3)", reference=low_pass, tolerance_lsb=3)


def own(source, expression="Block()", reference=lambda d: d, **options):
    return OwnBlock("mine.py", expression, reference, source=source, **options)


def block_that(line):
    return own(f"class Block:\n    def process(self, d, e):\n        {line}\n", tolerance_lsb=0)


@pytest.fixture
def folder(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path, dirs_exist_ok=True)
    soundfile.write(tmp_path / "voice.wav", D, 8000)
    return tmp_path


def test_the_guide_from_a_file_to_pytest(pico_image, same_cache, pytester):
    shutil.copytree(EXAMPLE, pytester.path, dirs_exist_ok=True)
    soundfile.write(pytester.path / "voice.wav", D, 8000)
    shown = re.findall(r"```python\n# (\w+\.py)\n(.*?)```", GUIDE, re.S)
    assert len(shown) == 3
    for name, text in shown:
        (pytester.path / name).write_text(text)
    commands = re.findall(r"^(adaptfir|pytest) ?([^#\n]*)", GUIDE.replace("\\\n", ""), re.M)
    assert len(commands) >= 5
    for program, arguments in commands:
        if program == "pytest":
            pytester.runpytest_subprocess(*shlex.split(arguments)).assert_outcomes(passed=1)
        else:
            assert "LowPass(3)" in cli(*shlex.split(arguments), cwd=pytester.path)

    wrong = (pytester.path / "low_pass.py").read_text().replace("-15447", "-15474")
    (pytester.path / "low_pass.py").write_text(wrong)
    result = pytester.runpytest_subprocess()
    result.assert_outcomes(failed=1)
    assert re.search(r"sample \d+ \(from 0\) is the first", result.stdout.str())


def test_native_gives_vipers_bits_in_under_half_its_cycles(pico_image):
    """The emulator counts cycles, so this does not depend on the host's speed."""
    hashes, cycles = set(), {}
    for build in ("native", "viper", "source"):
        with open_target("pico-sim", build) as device:
            verdict = compare(device, biquad(), None, D[:400])
            assert (verdict.passed, device.identity()["build"]) == (True, build)
            hashes.add(verdict.sha256)
            cycles[build] = time_block(device, biquad(), None, D)["cycles"]
    assert len(hashes) == 1
    assert 2 * cycles["native"] <= min(cycles["viper"], cycles["source"])


@pytest.mark.parametrize("target", ["unix", "qemu"])
@pytest.mark.parametrize("build", [None, "viper", "source", "plain"])
def test_every_build_gives_the_same_bits(device, qemu_image, target, build):
    with open_target(target, build) as other:
        assert np.array_equal(other.run(biquad(), None, D), device.run(biquad(), None, D))


def test_the_first_bad_sample_is_named(device):
    verdict = compare(device, block_that("e[:] = d; e[-1] += d[-1] == 77"), None, [77] * 20 + [0])
    assert "sample 0 (from 0) is the first" in verdict.faults["samples"][0]
    late = block_that("for i in range(len(d)): e[i] = d[i] + (d[i] == 500)")
    fault = compare(device, late, None, np.arange(900)).faults["samples"][0]
    assert re.search("sample 500 .* gave 501, and the reference 500.00; 1 of 900", fault)


def test_without_a_tolerance_the_learning_curves_are_compared(device):
    assert compare(device, own(PLAIN_LMS, "Lms()", lms), X, D)
    slow = own(PLAIN_LMS.replace("128 >> 8", "1024 >> 11"), "Lms()", lms)
    assert "dB from the reference's" in repr(compare(device, slow, X, D))
    assert "not its shape" in repr(compare(device, own(PLAIN_LMS, "Lms(-1)", lms), X, D))
    with pytest.raises(InputError, match="needs 256 samples"):
        compare(device, own(PLAIN_LMS, "Lms()", lms), X[:100], D[:100])


def test_a_block_that_is_wrong_only_when_long_fails(device):
    verdict = compare(device, block_that("for i in range(min(len(d), 28)): e[i] = d[i]"), None, D)
    assert not verdict.faults["samples"]
    assert "sample 28 " in verdict.faults["same bits"][0]


def test_each_run_starts_from_fresh_globals_and_may_print(device):
    counting = """total = 0
print("ZZZ loading")
class Block:
    def process(self, d, e):
        global total
        for i in range(len(d)):
            e[i] = total = total + d[i]
        print("Z", total)
if __name__ == "__main__":
    raise SystemExit
"""
    assert compare(device, own(counting, reference=np.cumsum, tolerance_lsb=0), None, [1] * 400)


def test_it_may_use_adaptfirs_filters(device):
    spec = FilterSpec("nlms", 4)
    block = own(
        "from adaptfir import NLMS", "NLMS(4)", lambda x, d: spec.model.reference().process(x, d)
    )
    assert compare(device, block, X, D).e.tolist() == device.run(spec, X, D).tolist()


def test_viper_outside_the_subset_runs_as_it_stands_unless_a_build_is_asked_for(qemu_image):
    source = """class Block:
    @micropython.viper
    def process(self, d, e):
        for i in range(int(len(d))):
            e[i] = d[i]
"""
    with open_target("qemu") as device:
        verdict = compare(device, own(source, tolerance_lsb=0), None, D)
        assert (verdict.passed, device.identity()["build"]) == (True, "source")
        assert "mine.py:5: `d[i]`" in verdict.notes[0]
    with open_target("qemu", "native") as device, pytest.raises(InputError, match=r"mine\.py:5"):
        device.create(own(source))


@pytest.mark.parametrize(
    ("block", "kind", "words"),
    [
        (lambda: own("def f(:"), InputError, r"mine\.py:1: "),
        (lambda: own("", "Block("), InputError, "not an expression"),
        (lambda: own("", "Block()", tolerance_lsb=0), InputError, "NameError"),
        (lambda: own("\nimport numpy", tolerance_lsb=0), InputError, r"mine\.py:2: .*ImportError"),
        (lambda: own("raise SystemExit", tolerance_lsb=0), InputError, "SystemExit"),
        (lambda: own("class B: pass", "B", tolerance_lsb=0), InputError, "add its brackets"),
        (lambda: own("", "5", tolerance_lsb=0), DeviceError, "no attribute 'process'"),
        (
            lambda: block_that("e[99] = 1"),
            DeviceError,
            r"mine\.py:3: process\(d, e\) raised IndexError",
        ),
        (lambda: own("", tolerance_lsb=-1), InputError, "negative"),
        (lambda: own("", reference=None), InputError, "no reference"),
        (lambda: own("", reference=lambda d: d[1:]), InputError, r"3 real numbers, not .*\(2,\)"),
        (lambda: own("", reference=lambda d: None), InputError, "not NoneType"),
        (lambda: own("", reference=lambda d: d * np.nan), InputError, "nan at sample 0"),
        (lambda: own("", reference=lambda x, d: d), InputError, "the reference raised TypeError"),
        (lambda: OwnBlock("absent.py", "A()"), InputError, "cannot read absent.py"),
    ],
)
def test_mistakes_are_named_and_the_device_stays_usable(device, block, kind, words):
    with pytest.raises(kind, match=words):
        compare(device, block(), None, [1, 2, 3])
    assert device.run(FilterSpec("lms", 1), [0], [4]).tolist() == [4]


@pytest.mark.parametrize("line", ["while True: pass", "while True: print(1)"])
def test_a_block_that_never_returns_is_named(monkeypatch, line):
    monkeypatch.setenv("ADAPTFIR_TIMEOUT", "2")
    with open_target("unix") as device, pytest.raises(LinkError) as caught:
        device.run(block_that(f"import time\n        {line}; time.sleep_ms(5)"), None, D)
    assert str(caught.value).startswith("mine.py: process(d, e) has not returned")
    assert "power" not in str(caught.value)


def test_an_index_outside_its_buffer_is_named_before_it_can_do_harm(device):
    source = (EXAMPLE / "low_pass.py").read_text().replace("k[4]", "k[5]")
    line = 1 + source[: source.index("k[5]")].count("\n")
    with pytest.raises(DeviceError, match=rf"mine\.py:{line}: .*index 5 is outside"):
        compare(device, own(source, "LowPass(3)"), None, D)


def test_a_block_that_needs_e_to_be_zero_fails(device):
    verdict = compare(device, block_that("for i in range(len(d)): e[i] += d[i]"), None, D)
    assert "old values in e" in verdict.faults["same bits"][0]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_a_file_saved_on_windows(device, tmp_path, encoding):
    text = "# 50 µs\n\x0c\n" + (EXAMPLE / "low_pass.py").read_text().replace("    ", "\t")
    (tmp_path / "low pass.py").write_text(text, encoding, newline="\r\n")
    assert compare(device, biquad(tmp_path / "low pass.py"), None, D)


def test_run_reports_records_and_replays(folder, qemu_image):
    outputs = ["--out", "e.wav", "--report", "page.html", "--record", "first.run"]
    result = cli_json("run", "voice.wav", *OPTIONS, "--tolerance", 3, *outputs, cwd=folder)
    assert result["microseconds"] > 0
    e = soundfile.read(folder / "e.wav", dtype="int16")[0]
    assert np.abs(e - low_pass(D)).max() <= 3  # its samples were neither centred nor scaled
    assert "LowPass(3)" in (folder / "page.html").read_text()
    assert RecordedRun.load(folder / "first.run").x is None
    changed = (folder / "low_pass.py").read_text().replace("8192", "0")
    (folder / "low_pass.py").write_text(changed)
    assert "recorded copy" in cli("replay", "first.run", "--target", "qemu", cwd=folder)
    assert "first to differ" in cli(
        "replay", "first.run", "--own", "low_pass.py", status=1, cwd=folder
    )


def test_run_with_two_inputs_in_other_units(tmp_path):
    (tmp_path / "less.py").write_text(
        "class Less:\n def process(self, x, d, e):\n"
        "  for i in range(len(d)): e[i] = (d[i] - x[i]) // 2"
    )
    (tmp_path / "floats.py").write_text("def less(x, d, gain=0.5): return (d - x) * gain")
    options = ["--own", "less.py", "--make", "Less()", "--reference", "floats.py:less"]
    result = cli_json("run", save_table(tmp_path / "in.csv", X / 7, D), *options, cwd=tmp_path)
    assert [note.split(" was multiplied")[0] for note in result["notes"]] == ["x"]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (OPTIONS[:4], "needs all of"),
        (["--tolerance", 2], "needs all of"),
        ([*OPTIONS, "--taps", 8], "takes no --filter"),
        ([*OPTIONS[:5], "design.py"], "takes FILE.py:NAME"),
        ([*OPTIONS[:5], "design.py:absent"], "no function called absent"),
        ([*OPTIONS[:5], "low_pass.py:LowPass"], "ModuleNotFoundError"),
        ([*OPTIONS, "--record", "low_pass.py"], "never overwritten"),
        (
            [*OPTIONS[:3], "LowPass(9)", *OPTIONS[4:]],
            "low_pass.py:21: LowPass(9) raised KeyError",
        ),
    ],
)
def test_bad_options_are_status_2_and_one_line(folder, arguments, words):
    message = cli("run", "voice.wav", *arguments, status=2, cwd=folder)
    assert words in message
    assert message.count("\n") == 1


def test_a_board_with_no_adaptfir_is_left_without_a_file(folder, tmp_path_factory):
    board = tmp_path_factory.mktemp("board")
    with Relay(board) as relay:
        cli("run", "voice.wav", *OPTIONS, "--target", relay.port, cwd=folder)
        assert list(board.iterdir()) == []
        with open_target(relay.port) as device:
            assert compare(device, biquad(), None, D)
            assert list(board.iterdir()) == []
            assert compare(device, FilterSpec("nlms", 4), X, D)  # only now is adaptfir needed
            assert compare(device, biquad(), None, D)
    assert [path.name for path in board.glob("*/*")] == ["adaptfir"]


def test_an_emulated_pico_with_stale_firmware_is_left_as_it_was(pico_image, folder):
    listing = "import os;print([os.listdir(p) for p in ('/','/lib','/lib/adaptfir')])"
    with ExitStack() as stack:
        port = pico.boot(stack, {"lib/adaptfir/__init__.py": b"old = 1\n"}, pty=True)
        result = cli_json(
            "run", "voice.wav", *OPTIONS, "--target", port, cwd=folder, ADAPTFIR_TIMEOUT="20"
        )
        assert result["device"]["build"] == "native"
        found = mpremote(port, "resume", "exec", listing)
    assert found.strip() == "[['lib'], ['adaptfir'], ['__init__.py']]"
