"""What a release has stored opens in every later one. The files in tests/stored never change."""

import ast
import base64
import json
import shutil

import numpy as np
import pytest

from adaptfir_host import FilterSpec, RecordedRun
from adaptfir_host.judge.replay import load_runs
from prelude import PRELUDE
from support import ROOT, cli, level

STORED = ROOT / "tests" / "stored"
BUILDS = ["viper", "source", "plain"]


def entries(name, folder):
    stored = json.loads((STORED / name).read_text())
    for number, entry in enumerate(stored.values()):
        (folder / f"{number}.state").write_bytes(base64.b64decode(entry["base64"]))
    return stored


def test_states_of_version_1_still_load(micropython, tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)
    script = """
outputs = {}
saved = Canceller(NLMS(4), delay=2), AMFA(3), SignSign(3), HumCanceller(50, 1000)
for name, f in zip(("canceller", "amfa", "sign-sign", "hum"), saved):
    f.load(name + "-v1.state")
    outputs[name] = [f.step(*inputs(f, x[i], d[i])) for i in range(40)][-8:]
print(outputs)
"""
    found = ast.literal_eval(micropython(PRELUDE + script))
    expected = ast.literal_eval((STORED / "outputs-v1.txt").read_text())
    assert all(found[name] == expected[name] for name in ("amfa", "sign-sign"))
    for name in ("canceller", "hum"):  # these have since changed on purpose
        assert level(np.subtract(found[name], expected[name])) < level(expected[name]) - 12


@pytest.mark.parametrize("version", [1, 2])
@pytest.mark.parametrize("build", BUILDS)
def test_every_familys_stored_states_carry_on_bit_for_bit(micropython, tmp_path, build, version):
    """Each was saved after 777 samples. The next test has the cancellers of version 1."""
    stored = entries(f"states-v{version}.json", tmp_path)
    script = f"""
from adaptfir import *
for number, code in enumerate({list(stored)}):
    f, e = eval(code), array("h", d)
    f.process(*inputs(f, x, e) + (e,))  # so that nothing is as a constructor leaves it
    f.load("%d.state" % number)
    e = array("h", d)
    f.process(*inputs(f, x, e) + (e,))
    print(sum(v * (i + 1) for i, v in enumerate(e)))
    assert "another kind" in raised(SignSign(1).load, "%d.state" % number)
"""
    sums = micropython(PRELUDE + script, build).split()
    for (code, entry), found in zip(stored.items(), sums, strict=True):
        assert int(found) == entry["next_output_sum"] or (version == 1 and "Canceller" in code)


@pytest.mark.parametrize("build", BUILDS)
def test_a_canceller_of_version_1_carries_on_converged_and_keeps_the_offset(
    micropython, tmp_path, build
):
    """Each had learned `x` and `d` until mid-tick, and `e` is what 1.0.0 gave next."""
    stored = entries("cancellers-v1.json", tmp_path)
    for number, (code, entry) in enumerate(stored.items()):
        script = f"""
from adaptfir import *
f = {code}
f.load("{number}.state")
print([list(f.weights), [f.step(*inputs(f, *pair)) for pair in zip({entry["x"]}, {entry["d"]})]])
"""
        weights, e = json.loads(micropython(PRELUDE + script, build))
        assert weights == entry["weights"]
        assert np.abs(np.subtract(e, 9000)).max() < np.std(entry["d"]) / 8, code
        assert np.std(e) < 1.5 * np.std(entry["e"]) + 20, code


def test_a_run_of_version_1_still_opens_and_replays(device):
    run = RecordedRun.load(STORED / "bare-nlms-v1.run")
    assert run.spec == FilterSpec("nlms", 4, {"step": 0.25})
    assert run.replay(device) is None
    run = RecordedRun.load(STORED / "nlms-v1.run")
    assert run.spec == FilterSpec("nlms", 4, {"step": 0.25}, True, 1)


def test_runs_of_version_2_still_open_and_replay(device):
    runs = load_runs(STORED / "several-v2.run")
    codes = ["Halve()", "Decimator(4)", "EchoCanceller(100, delay=2)"]
    assert [run.spec.code() for run in runs] == codes
    assert [run.replay(device) for run in runs] == [None] * 3


@pytest.mark.parametrize(("name", "changed"), [("nlms", "Canceller"), ("hum", "HumCanceller")])
def test_replay_says_which_outputs_changed_on_purpose(unix_platform, name, changed):
    run = RecordedRun.load(STORED / f"{name}-v1.run")
    assert len(run.x) == len(run.d) == len(run.e) > 0
    printed = cli("replay", STORED / f"{name}-v1.run", status=1)
    assert f"changed the output of {changed} on purpose" in printed
    assert "FAILED" not in printed
