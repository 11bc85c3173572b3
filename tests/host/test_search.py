"""How `run` and `tune` search, advise and refuse."""

import numpy as np
import pytest

from adaptfir_host.analysis.search import Search
from adaptfir_host.analysis.stage import Stage
from adaptfir_host.analysis.trial import Trials
from adaptfir_host.app.job import Job
from adaptfir_host.app.tuning import Budget, Workbench, cancelling_candidates
from adaptfir_host.models.signals import identification
from adaptfir_host.recordings import read_recording
from support import NO_PICO, cli, cli_json, save_table


def test_a_second_search_repeats_no_trial(tmp_path):
    recording = read_recording(save_table(tmp_path / "in.csv", *identification(1, 600, 4)))
    tried = []
    job, workbench = Job(recording, recording.ds[0]), Workbench(lambda: tried.append(1))
    cancelling_candidates(job, Budget(100_000, 1, None), workbench)
    assert tried
    tried.clear()
    cancelling_candidates(job, Budget(99_000, 1, None), workbench)
    assert not tried


@pytest.mark.parametrize("name", ["amfa", "lms", "sign-sign"])
def test_the_trials_that_it_spares_would_not_have_won(name):
    x, d = identification(1, 4000, 12)
    trials = Trials(x, np.roll(d, 200), None, len(x), lambda: None)
    best = Search(trials).best_of(name, thorough=True)
    usual = best.stage.with_settings({})
    rivals = [usual.varied(**settings) for settings in usual.spec.model.inner.variations()]
    rivals.append(Stage.of(usual.spec, 0))
    assert max(trials.of(stage).score for stage in rivals) <= best.score + 0.2


def test_advice_drops_a_setting_that_suits_only_a_short_filter(tmp_path, unix_platform):
    path = save_table(tmp_path / "in.csv", *identification(1, 3000, 24))
    notes = cli_json("run", path, "--taps", 4, "--set", "memory=4")["notes"]
    assert "without --set memory" in notes[-1]


def test_tune_tells_what_it_cancels_of_each_signal(tmp_path, unix_platform):
    x, d = identification(1, 600, 4)
    np.savetxt(path := tmp_path / "in.csv", np.column_stack([x, d, d[::-1]]), "%d", ",")
    printed = cli("tune", path, "--x", 1, "--d", "2,3", **NO_PICO)
    assert "dB of 2, and " in printed.partition("The first cancels")[2]


def test_options_that_would_do_nothing_or_cannot_hold_are_refused(tmp_path):
    np.savetxt(path := tmp_path / "in.csv", np.sin(np.arange(300)))
    assert "no --delay" in cli("run", path, "--filter", "notch", "--delay", 5, status=2)
    assert "--taps" in cli("run", path, "--filter", "notch", "--taps", 5, status=2)
    assert "is a PNG" in cli("demo", "--out", tmp_path / "plot.svg", status=2)
    assert "--rate must be" in cli("bench", "--hum", 50, "--rate", "inf", status=2)
