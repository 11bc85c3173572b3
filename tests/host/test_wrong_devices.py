"""Devices that run something other than what was asked fail, in `compare` and in `check`.

The float references must see it by themselves, so the known bits are left out of account.
"""

import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest

import mutate
import soak
from adaptfir_host import FilterSpec, compare, open_target
from adaptfir_host.compiler.source import FIRMWARE
from adaptfir_host.files import cache_dir
from adaptfir_host.judge import selfcheck
from adaptfir_host.models.model import all_models
from adaptfir_host.models.signals import identification
from support import FILTERS, GRADIENT_FILTERS

pytestmark = pytest.mark.usefixtures("unix_platform")

HUM = FilterSpec.hum(50, 1000)
BY_KERNEL = {
    "gradient": [FilterSpec(name, 8) for name in GRADIENT_FILTERS],
    "amfa": [FilterSpec("amfa", 8)],
    "canceller": [FilterSpec(name, 8, canceller=True) for name in FILTERS],
    "hum": [HUM],
    "notch": [FilterSpec("notch", settings={"frame": 32})],
}


@contextmanager
def planted(folder, file, pattern, replacement):
    copy = shutil.copytree(FIRMWARE, folder / "adaptfir")
    text, count = re.subn(pattern, replacement, (copy / file).read_text())
    assert count == 1
    (copy / file).write_text(text)
    with open_target("unix", "source", firmware=copy) as device:
        yield device


def vectors(silence=0):
    x, d = identification(1, 600, 8)
    d += (3000 * np.sin(np.arange(600) * np.pi / 10)).astype(np.int16)
    return np.pad(x, (silence, 0)), np.pad(d, (silence, 0))


def fails_both(device, spec):
    assert not compare(device, spec, *vectors()), spec
    family = type(spec.model)
    checks = selfcheck.all_checks()
    names = [case.name for case in family.cases()]
    # It takes as long as a case, and sees most faults of a constructor.
    names.insert(1, f"{family.class_name} at the limits of its settings")
    results = (selfcheck.run_check(name, checks[name], device) for name in names)
    faults = (fault for result in results for fault in result.faults)
    assert any(not fault.startswith("known bits") for fault in faults), spec


@pytest.mark.parametrize("name", GRADIENT_FILTERS)
@pytest.mark.parametrize("kind", [1, 5])
def test_a_class_runs_another_filters_rule(tmp_path, name, kind):
    module = name.replace("-", "_") + ".py"
    other = rf"_afir_kind = {kind} if (\1) != {kind} else {(kind + 1) % 7}  #"
    with planted(tmp_path, module, r"_afir_kind = (.*)  #", other) as device:
        fails_both(device, FilterSpec(name, 8))


def test_a_kernel_runs_another_rule_than_it_reports(tmp_path):
    right = r"    if s\[KIND\] & SIGN_ERROR:\n        error"
    with planted(
        tmp_path, "kernels/gradient.py", right, "    if s[KIND] & 3:\n        error"
    ) as device:
        fails_both(device, FilterSpec("sign-data", 8))
        fails_both(device, FilterSpec("sign-data-nlms", 8))


@pytest.mark.parametrize(
    "wrong", ["step_q24 // 16, beta_q20", "0, beta_q20", "step_q24 + 1, beta_q20 * 2"]
)
def test_a_default_is_wrong(tmp_path, wrong):
    right = "return step_q24, beta_q20"
    with planted(tmp_path, "gradient_settings.py", right, f"return {wrong}") as device:
        for name in GRADIENT_FILTERS:
            fails_both(device, FilterSpec(name, 8))


@pytest.mark.parametrize(
    ("file", "right", "wrong", "spec"),
    [
        ("amfa_state.py", "bits: int = 7", "bits: int = 8", FilterSpec("amfa", 8)),
        ("amfa_state.py", "updates: int = 3", "updates: int = 2", FilterSpec("amfa", 8)),
        ("amfa_state.py", "memory: int = 7", "memory: int = 8", FilterSpec("amfa", 8)),
        ("amfa_state.py", "bool = False", "bool = True", FilterSpec("amfa", 8)),
        ("canceller.py", "delay: int = 0", "delay: int = 1", FilterSpec("nlms", 8, {}, True)),
        ("hum_canceller.py", '" = 3', '" = 1', HUM),
        ("hum_canceller.py", "int = 250", "int = 500", HUM),
    ],
)
def test_another_familys_default_is_wrong(tmp_path, file, right, wrong, spec):
    with planted(tmp_path, file, right, wrong) as device:
        fails_both(device, spec)


STEPPED = [name for name in GRADIENT_FILTERS if "nlms" not in name]
NORMALISED = [name for name in GRADIENT_FILTERS if "nlms" in name]
GRADIENT = "gradient_settings.py", r"(    taps = checked\()"
AMFA = "amfa_state.py", r"(    taps = checked\()"
HUM_CONSTRUCTOR = "hum_state.py", r'(    checked\("mains_hz")'
IGNORED = {
    "step_q24 = None": (GRADIENT, GRADIENT_FILTERS, {"step": 0.002}),
    "step_q24 = step_q24 or None": (GRADIENT, GRADIENT_FILTERS, {"step": 0}),
    "beta_q20 = None": (GRADIENT, NORMALISED, {"beta": 0.5}),
    "adaptive = None": (
        GRADIENT,
        [n for n in GRADIENT_FILTERS if n != "sign-sign"],
        {"adaptive": True},
    ),
    "adaptive = adaptive or None": (GRADIENT, ["sign-sign"], {"adaptive": False}),
    "rho = None": (GRADIENT, GRADIENT_FILTERS, {"rho": 2**-18}),
    "step_min_q24 = None": (GRADIENT, STEPPED, {"step_min": 0}),
    "step_max_q24 = None": (GRADIENT, STEPPED, {"step_max": 1 / 1024, "step": 1 / 2048}),
    "beta_min_q20 = None": (GRADIENT, NORMALISED, {"beta_min": 1e-6}),
    "beta_max_q20 = None": (GRADIENT, NORMALISED, {"beta_max": 300}),
    "leak = 0": (GRADIENT, GRADIENT_FILTERS, {"leak": 20}),
    "shift = 0": (GRADIENT, GRADIENT_FILTERS, {"shift": 1}),
    "taps -= taps > 2": (GRADIENT, GRADIENT_FILTERS, {}),
    "bits = 7": (AMFA, ["amfa"], {"bits": 8}),
    "levels = 0": (AMFA, ["amfa"], {"levels": "powers-of-two"}),
    "schedule = 0": (AMFA, ["amfa"], {"schedule": "full", "bits": 2}),
    "updates = 3": (AMFA, ["amfa"], {"updates": 4}),
    "memory = 7": (AMFA, ["amfa"], {"memory": 8}),
    "auto_reset = False": (AMFA, ["amfa"], {"auto_reset": True}),
    "shift = 0  # of AMFA": (AMFA, ["amfa"], {"shift": 1}),
}


@pytest.mark.parametrize("line", IGNORED)
def test_a_filters_setting_is_ignored(tmp_path, line):
    (file, place), names, settings = IGNORED[line]
    with planted(tmp_path, file, place, rf"    {line}\n\1") as device:
        for name in names:
            assert not compare(device, FilterSpec(name, 8, settings, True), *vectors())
            fails_both(device, FilterSpec(name, 8, settings))


@pytest.mark.parametrize(
    "line", ["harmonics = 3", "settle_ms = 250", "mains_hz = 50", "rate_hz = 1000"]
)
def test_a_hum_setting_is_ignored(tmp_path, line):
    file, place = HUM_CONSTRUCTOR
    with planted(tmp_path, file, place, rf"    {line}\n\1") as device:
        fails_both(device, FilterSpec.hum(60, 2000, harmonics=2, settle_ms=100))


@pytest.mark.parametrize("delay", [3, -3])
@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        ("canceller_state.py", r"(    s = new_state)", r"    delay = 0\n\1"),
        ("kernels/canceller.py", r"delay = s\[_DELAY\]", "delay = 0"),
    ],
)
def test_the_delay_is_ignored(tmp_path, file, right, wrong, delay):
    with planted(tmp_path, file, right, wrong) as device:
        for name in FILTERS:
            fails_both(device, FilterSpec(name, 8, {}, True, delay))


@pytest.mark.parametrize(
    ("file", "right", "wrong", "settings", "name"),
    [
        ("gradient", r"s\[TAPS\] if s\[PACE\] else 0", "0", {"leak": 12}, "lms"),
        ("gradient", r">> s\[OUTPUT_SHIFT\]", ">> 12", {"shift": 1}, "sign-sign"),
        ("gradient", r"            _adapt\(s, drive\)", "            pass", {"rho": 0.9}, "lms"),
        ("amfa", r"if s\[RESETS_ON\] and", "if 0 and", {"auto_reset": True}, "amfa"),
        ("amfa", r"range\(s\[UPDATES\]\)", "range(3)", {"updates": 1}, "amfa"),
        ("amfa", r"elif s\[UPDATES\]:", "elif 1:", {"schedule": "full", "bits": 2}, "amfa"),
    ],
)
def test_a_kernel_ignores_a_setting_that_it_holds(tmp_path, file, right, wrong, settings, name):
    with planted(tmp_path, f"kernels/{file}.py", right, wrong) as device:
        fails_both(device, FilterSpec(name, 8, settings))


@pytest.mark.parametrize("kernel", BY_KERNEL)
@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        (r"(def step\(.*\n)", r"\1    return int(d)\n"),
        (r"(    count = int\(block_length.*\n)", r"\1    count = int(min(count, 14))\n"),
        (r"(    count = int\(block_length.*\n)", r"\1    count &= 255\n"),
    ],
    ids=["step returns d", "process stops after 14", "process counts in a byte"],
)
def test_step_or_a_long_block_is_wrong(tmp_path, kernel, right, wrong):
    with planted(tmp_path, f"kernels/{kernel}.py", right, wrong) as device:
        for spec in BY_KERNEL[kernel]:
            fails_both(device, spec)
        assert not compare(device, spec, *vectors(silence=5000))
        assert selfcheck.self_test(device) or "255" in wrong


def test_a_rare_glitch_is_not_taken_for_chaos(tmp_path):
    """No lock step is likely to fall on it, so the learning curve must, and must stand."""
    glitch = r"\1        if x[i] == 12345:\n            s[WEIGHTS + 7] = 1 << 29\n"
    x, d = identification(1, 4000, 8)
    x[2777] = 12345
    with planted(tmp_path, "kernels/gradient.py", r"(        _learn\(s, .*\n)", glitch) as device:
        faults = compare(device, FilterSpec("sign-sign", 8), x, d).faults
    assert not faults["lock step"]
    assert "they part at sample 2777" in faults["learning curve"][0]


@pytest.mark.parametrize(
    ("file", "right", "wrong"),
    [
        ("echo_filter", r"_SIX = const\(169408\)", "_SIX = const(103872)"),
        ("echo_filter", r"\+ 15 \* _OCTAVE", "+ 16 * _OCTAVE"),
        ("echo_suppressor", r"20 \* \(16384", "12 * (16384"),
        ("echo_watch", r"\+ 4\) >> 3", "+ 8) >> 4"),
        ("echo", r"if share > _LEAST_SHARE:", "if share < _LEAST_SHARE:"),
        ("echo", r"if s\[SUPPRESSES\]:", "if 1:"),
    ],
)
def test_an_echo_canceller_with_another_rule_fails(tmp_path, file, right, wrong):
    x, d = identification(1, 3000, 8, noise_db=-10)
    with planted(tmp_path, f"kernels/{file}.py", right, wrong) as device:
        specs = FilterSpec("echo", 200), FilterSpec("echo", 200, {"suppress": False})
        assert not all(compare(device, spec, x, d) for spec in specs)


def test_a_state_that_no_filter_can_be_in_is_a_fault_and_no_crash(tmp_path):
    right, wrong = r'\("exponent", EXPONENT\)', '("exponent", COST)'
    with planted(tmp_path, "amfa_state.py", right, wrong) as device:
        assert "impossible" in str(compare(device, FilterSpec("amfa", 4), *vectors()).faults)


def test_every_family_has_known_bits_and_gives_every_setting_in_some_case():
    known = selfcheck.KNOWN_BITS_FILE.read_text()
    for model in all_models():
        given = {keyword for case in model.cases() for keyword in case.spec.model.given}
        assert given == {setting.keyword for setting in model.settings}, model
        assert all(case.name in known for case in model.cases())


def test_check_catches_a_few_seeded_one_token_faults():
    """tools/mutate.py plants hundreds."""
    assert mutate.MISSED not in dict(mutate.fates(4, seed=0, cache=cache_dir())).values()


# Free runs that part at a reset, in a pause, or on signals of a few LSB
PARTING = [41, 127, 279, 484, 697, 846, 1010, 1048, 1909, 2037, 2690, 2977, 3036, 3442]


@pytest.mark.parametrize("seeds", [PARTING, range(60), range(60, 120)])
def test_a_correct_device_passes_generated_runs(seeds):
    """tools/soak.py runs thousands."""
    assert soak.failures(seeds) == []
