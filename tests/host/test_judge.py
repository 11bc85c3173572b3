"""The harness can fail: faults planted in a copy of the firmware are caught without known bits."""

import ast
import shutil

import numpy as np
import pytest

from adaptfir_host import FilterSpec, InputError, compare, open_target
from adaptfir_host.compiler.source import FIRMWARE
from adaptfir_host.models.model import all_models
from adaptfir_host.models.signals import identification
from support import ROOT

NLMS, LMS, SIGN_SIGN, AMFA = (FilterSpec(name, 8) for name in ("nlms", "lms", "sign-sign", "amfa"))
CANCELLER = FilterSpec("nlms", 8, canceller=True)
STEP, CURVE, BITS = "lock step", "learning curve", "same bits"
GRADIENT = "kernels/gradient.py"

FAULTS = {
    "a wrong shift": (GRADIENT, "down -= 20", "down -= 19", NLMS, STEP),
    "a far too small step": (GRADIENT, "down -= 20", "down -= 14", NLMS, CURVE),
    "flooring the output": (
        GRADIENT,
        "s[OUTPUT_SHIFT]) + 1) >> 1",
        "s[OUTPUT_SHIFT]) + 0) >> 1",
        SIGN_SIGN,
        STEP,
    ),
    "flooring the update": (GRADIENT, "half = 1 << fraction >> 1", "half = 0", LMS, STEP),
    "a dead tap": (GRADIENT, "range(s[TAPS]):  # unroll 8", "range(s[TAPS] - 1):", SIGN_SIGN, STEP),
    "a dead tap in AMFA": (
        "kernels/amfa.py",
        "    if change == 0:",
        "    if change == 0 or tap == 1:",
        AMFA,
        CURVE,
    ),
    "a stuck counter": (GRADIENT, "    s[STEP] = step\n", "", SIGN_SIGN, STEP),
    "a wrong table entry": ("exp_table.py", " 6027,", " 6927,", AMFA, "settings"),
    "a wrong temperature": ("kernels/boltzmann.py", "(21 - up)", "(22 - up)", AMFA, STEP),
    "a wrong cost": (
        "kernels/amfa.py",
        "(scaled * error >> down)",
        "(scaled * error >> down >> 1)",
        AMFA,
        STEP,
    ),
    "a wrong step control": (
        "kernels/control.py",
        "uncertainty, 18)",
        "uncertainty, 19)",
        CANCELLER,
        STEP,
    ),
    "a wrong sine": ("kernels/angles.py", "42155", "41155", FilterSpec.hum(50, 1000), STEP),
    "state lost between blocks": (
        GRADIENT,
        "    s[LIMIT] = limit\n",
        "    s[LIMIT] = limit\n    s[GAIN] = 0\n",
        NLMS,
        BITS,
    ),
}


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_is_caught(device, tmp_path, fault):
    file, right, wrong, spec, check = FAULTS[fault]
    copy = shutil.copytree(FIRMWARE, tmp_path / "adaptfir")
    source = (copy / file).read_text()
    assert source.count(right) == 1
    (copy / file).write_text(source.replace(right, wrong))
    x, d = identification(
        1, 4000, 8, -50 if "update" in fault else -20, noise_db=-15 if "cost" in fault else -30
    )
    if spec.name == "hum":
        d += (9000 * np.sin(np.arange(4000) * np.pi / 10)).astype(np.int16)
    assert compare(device, spec, x, d)
    with open_target("unix", "plain", firmware=copy) as faulty:
        verdict = compare(faulty, spec, x, d)
    assert verdict.faults[check]
    assert not verdict
    assert "FAILED" in repr(verdict)


@pytest.mark.parametrize(
    ("x", "d", "words"),
    [
        ([0.5], [1], "whole numbers"),
        ([40000], [1], "whole numbers"),
        ([1, 2], [1], "one length"),
        ([], [], "not empty"),
        ([[1]], [[1]], "one-dimensional"),
        ([np.nan], [1], "whole numbers"),
    ],
)
def test_vectors_are_never_silently_changed(device, x, d, words):
    with pytest.raises(InputError, match=words):
        compare(device, NLMS, x, d)


@pytest.mark.parametrize("count", [1, 2, 33])
def test_the_shortest_runs_are_judged_too(device, count):
    verdict = compare(device, CANCELLER, *(v[:count] for v in identification(1, 50, 8)))
    assert verdict
    assert verdict.lock_steps


@pytest.mark.parametrize("settings", [{}, {"step": 0}, {"step": 2}])
@pytest.mark.parametrize("canceller", [False, True])
def test_a_correct_device_passes_on_clicks_and_odd_steps(device, settings, canceller):
    x = np.where(np.arange(8000) % 500, -58, 28900)
    d = np.rint(np.convolve(x, [0, 0.97, 0.39])[:8000] + 0.4)
    assert compare(device, FilterSpec("nlms", 16, settings, canceller), x, d)


def test_settings_reach_the_device_as_given(device):
    given = {"step": 0.03, "step_min": 0.001, "step_max": 2.5, "rho": 5e-5, "leak": 10, "shift": 2}
    spec = FilterSpec("sign-error", 4, given)
    r = spec.model.reference()
    assert (r.step, r.low, r.high, r.rho, r.leak, r.gain) == pytest.approx(
        (0.03, 0.001, 2.5, 5e-5, 2**-10, 4), rel=1e-4
    )
    assert (r.sign_error, r.sign_data, r.normalised) == (True, False, False)
    assert compare(device, spec, *identification(1, 300, 4))


def test_only_the_models_know_a_filter_by_name():
    names = [name for model in all_models() for name in (model.name, model.class_name) if name]
    folders = [ROOT / "host" / "adaptfir_host" / name for name in ("compiler", "judge", "device")]
    for folder in [*folders, FIRMWARE / "agent"]:
        for path in folder.rglob("*.py"):
            texts = {getattr(node, "value", None) for node in ast.walk(ast.parse(path.read_text()))}
            assert texts.isdisjoint(names), path
