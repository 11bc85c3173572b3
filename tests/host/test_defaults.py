"""What `run` and `tune` choose and say, judged against a known truth."""

import subprocess

import numpy as np
import pytest
import soundfile
from scipy import signal

from adaptfir_host import FilterSpec
from adaptfir_host.analysis.costs import chain_cost
from adaptfir_host.analysis.front_end import FrontEnd
from adaptfir_host.models.signals import (
    coloured_noise,
    decaying_path,
    heartbeat,
    identification,
    through,
)
from adaptfir_host.vectors import decibels
from support import COMMAND, NO_PICO, cli, cli_json

pytestmark = pytest.mark.usefixtures("unix_platform")

AT = np.arange(8000)


def noise(seed, count=8000):
    return np.random.default_rng(seed).normal(size=count)


def cancelled_db(before, after):
    """In any unit, over the second half."""
    return decibels(before[len(before) // 2 :].var() / after[len(after) // 2 :].var())


def table(folder, **columns):
    values = np.column_stack(list(columns.values()))
    np.savetxt(folder / "in.csv", values, "%.12g", ",", header=",".join(columns), comments="")
    return folder / "in.csv"


def run(path, *arguments):
    """The output, the summary, and its notes as one text."""
    out = path.with_name("out.csv")
    summary = cli_json("run", path, *arguments, "--out", out, **NO_PICO)
    return np.loadtxt(out, delimiter=",", skiprows=1), summary, " ".join(summary["notes"])


def hum(rate, hertz, size=100, seconds=12):
    return size * np.sin(2 * np.pi * hertz / rate * np.arange(round(seconds * rate)) + hertz)


def ecg(rate, seconds=12):
    count = round(seconds * rate)
    return 2048 + 400 * heartbeat(count, rate) + noise(5, count)


def test_an_unrelated_x_takes_nothing_and_claims_nothing(tmp_path):
    d = np.sin(AT / 600)
    e, summary, notes = run(table(tmp_path, x=noise(1), d=d))
    assert abs(summary["device_db"]) < 0.1
    assert cancelled_db(d, e - d) > 30
    assert "explains almost nothing" in notes


def test_it_chooses_the_length_delay_and_shift_and_says_so(tmp_path):
    weak = noise(1, 20000)
    x = weak + 12 * np.sin(np.arange(20000) * 3.1)  # most of x's range is nothing to d
    echo = through(
        np.r_[np.zeros(700), np.convolve(decaying_path(np.random.default_rng(2), 40), [1, 2, 1])], x
    )
    path = table(tmp_path, x=x, d=echo)
    e, summary, notes = run(path)
    assert cancelled_db(echo, e) > 15
    options = notes.partition("it chose ")[2].partition(".")[0].split()
    assert "--delay" in options
    assert cli_json("run", path, *options)["sha256"] == summary["sha256"]


def test_a_path_beyond_the_weights_range_gets_its_shift(tmp_path):
    x = noise(1) + 20 * np.sin(AT * np.pi / 2)
    d = through(np.array([1, 0, 1]), x) * (AT > 2)
    e, summary, _ = run(table(tmp_path, x=x, d=d))
    assert "shift=" in summary["filter"]
    options = summary["notes"][0].partition("it chose ")[2].partition(" --set")[0].split()
    assert cancelled_db(d, e) > cancelled_db(d, run(tmp_path / "in.csv", *options)[0]) + 3


def test_the_output_keeps_the_wanted_signals_range_and_precision(tmp_path):
    wanted = 1e6 + 1e-4 * noise(2)
    wanted[5000] = -9999
    x = noise(1)
    e, _, notes = run(table(tmp_path, x=0 * x, d=wanted), "--filter", "nlms")
    assert e == pytest.approx(wanted, abs=1e-5)
    assert "row 5002" in notes
    deep = np.column_stack([0 * x, noise(3) / 8])
    soundfile.write(tmp_path / "in.wav", deep, 8000, "PCM_32")
    cli("run", tmp_path / "in.wav", "--filter", "nlms", "--out", tmp_path / "out.wav")
    before, after = (soundfile.read(tmp_path / name)[0] for name in ("in.wav", "out.wav"))
    assert np.array_equal(after, before[:, 1])


def test_several_references_and_several_signals(tmp_path):
    axes = {f"a{n}": coloured_noise(np.random.default_rng(n), 8000, 0.6) for n in (1, 2)}
    wanted = 0.3 * np.sin(AT / 5), 0.3 * np.sin(AT / 9)
    motion = axes["a1"] - np.roll(axes["a2"], 2), np.roll(axes["a1"], -3) + axes["a2"] / 2
    path = table(tmp_path, **axes, p=100 + wanted[0] + motion[0], **{"=q": wanted[1] + motion[1]})
    outputs = "--record", tmp_path / "a.run", "--report", tmp_path / "a.html"
    e, summary, _ = run(path, "--x", "a1,a2", "--d", "p", "--d", "=q", *outputs)
    assert all(cancelled_db(motion[n], e[:-9, n] - wanted[n][:-9]) > 15 for n in (0, 1))
    assert [each["name"] for each in summary["signals"]] == ["p", "=q"]
    assert (tmp_path / "out.csv").read_text().startswith("e_p,e_=q\n")
    assert "PASSED: all 32,0" in cli("replay", tmp_path / "a.run")
    assert (tmp_path / "a.html").read_text().count("the device agrees") == 2


def test_a_call_gets_its_far_end_figure_and_its_drift(tmp_path):
    at = np.arange(96000)
    x = coloured_noise(np.random.default_rng(1), len(at), 0.7) * (at % 16000 < 11000)
    fine = signal.resample_poly(through(np.array([0] * 50 + [0.5, 0.2]), x), 8, 1)
    echo = np.interp(8 * at * (1 - 40e-6), np.arange(len(fine)), fine)
    near = (3 * noise(2, len(at)) * (at % 32000 > 20000)) + noise(3, len(at)) / 300
    soundfile.write(tmp_path / "in.wav", np.column_stack([x, echo + near]) / 20, 16000)
    e, summary, notes = run(tmp_path / "in.wav", "--filter", "nlms", "--delay", "auto")
    alone = (at % 16000 < 11000) & (at % 32000 <= 20000)
    alone &= np.roll(alone, 320) & np.roll(alone, -320)  # whole frames of it
    true_db = 10 * np.log10((echo + near)[alone].var() / (20 * e[alone]).var())
    assert summary["far_end_db"] == pytest.approx(true_db, abs=1.5)
    assert summary["far_end_db"] > summary["device_db"] + 5
    assert float(notes.partition(" ppm")[0].split()[-1]) == pytest.approx(40, abs=5)


def test_advice_is_given_only_if_it_helps(tmp_path):
    x, d = identification(1, 8000, 200)
    *_, notes = run(table(tmp_path, x=x, d=d), "--filter", "nlms")
    options = notes.partition("longer filter")[2].partition("Try ")[2].partition(",")[0].split()
    assert cli_json("run", tmp_path / "in.csv", "--filter", "nlms", *options)["device_db"] > 15
    x, d = identification(1, 8000, 4)
    for pair in (
        (np.sin(AT * 0.3), np.sin(AT * 0.3 + 1) + noise(1) / 9),
        (x, d + 9e4 * (AT > 5000)),
    ):
        assert "Try" not in run(table(tmp_path, x=pair[0], d=pair[1]), "--filter", "nlms")[2]


@pytest.mark.parametrize("command", ["run", "tune"])
def test_the_same_signal_twice_points_to_notch(tmp_path, command):
    message = cli(command, table(tmp_path, x=noise(1), d=noise(1)), status=2)
    assert "same signal" in message
    assert "--notch" in message


def test_a_buzz_gets_its_harmonics_and_a_true_figure(tmp_path):
    buzz = sum(hum(4000, 50.02 * k, 40) for k in range(1, 30))
    tone = hum(4000, 1900.76, 30)  # wanted, though it is on the 38th
    path = table(tmp_path, adc=ecg(4000) + tone + buzz)
    e, summary, notes = run(path, "--hum", 50, "--rate", 4000)
    assert "harmonics=29" in notes
    assert cancelled_db(buzz, e - ecg(4000) - tone) > 30
    e, summary, notes = run(path, "--hum", 50, "--rate", 4000, "--set", "harmonics=3")
    assert summary["hum_db"] == pytest.approx(cancelled_db(buzz, e - ecg(4000) - tone), abs=0.3)
    assert "hold 10% of the hum" in notes


@pytest.mark.parametrize(
    ("said", "rate", "lines"),
    [(60, 256, [60.02, 180.06]), (60, 100, [60.02]), (60, 500, [61.47]), (16.7, 62.5, [16.7])],
)
def test_hum_where_it_is(tmp_path, said, rate, lines):
    both = sum(hum(rate, hertz) for hertz in lines)
    e, _, notes = run(table(tmp_path, adc=ecg(rate) + both), "--hum", said, "--rate", rate)
    assert cancelled_db(both, e - ecg(rate)) > 22
    assert f"locked to mains at {lines[0]:.1f}"[:-1] in notes
    assert "no steady hum" not in notes


def test_hum_that_is_not_where_the_user_said(tmp_path):
    printed = cli("run", table(tmp_path, adc=ecg(480) + hum(480, 50)), "--hum", 50, "--rate", 500)
    assert "a line at 52.1 Hz" in printed
    assert "rate is about 480" in printed
    assert " down " not in printed


def test_hum_in_a_timed_log_that_lost_rows(tmp_path):
    kept = np.arange(3000) % 500 // 2 != 150
    path = table(tmp_path, time=np.arange(3000)[kept] / 250, adc=(ecg(250) + hum(250, 60))[kept])
    e, _, notes = run(path, "--hum", 60)
    assert cancelled_db(hum(250, 60)[kept], e - ecg(250)[kept]) > 28
    assert "12 rows were lost" in notes


def test_tune_covers_hum_within_a_budget(tmp_path):
    both = sum(hum(2000, 50.3 * k, 100 / k**2) for k in (1, 3, 5, 7, 9, 11))
    path = table(tmp_path, adc=ecg(2000) + both)
    two = FilterSpec.hum(50, 2000, harmonics=2)
    load = 100 * chain_cost(FrontEnd(), [two], 1).load(2000) + 0.01
    best, cheap = (
        cli_json("tune", path, "--hum", 50, "--rate", 2000, *budget, **NO_PICO)
        for budget in ([], ["--max-load", load])
    )
    assert "harmonics=[1, 3, 5, 7" in best["filter"]
    assert "harmonics=[1, 3]" in cheap["filter"]
    assert cheap["score_db"] == pytest.approx(26.5, abs=1)  # the higher harmonics are left
    assert best["score_db"] > 35


@pytest.mark.parametrize("count", [4000, 40000])
def test_notch_and_enhance_need_no_reference(tmp_path, count):
    voice, tone = noise(1, count) + 50, 3 * np.sin(np.arange(count) * 0.7)
    path = table(tmp_path, d=voice + tone)
    e, _, notes = run(path, "--notch", "--rate", 1000)
    assert cancelled_db(voice, e - voice) > 12
    assert float(notes.partition("tones at ")[2].split()[0]) == pytest.approx(111.4, abs=0.5)
    kept = run(path, "--enhance")[0]
    assert np.mean((kept - tone)[count // 2 :] ** 2) < tone.var() / 50


def test_escape_codes_are_shown_as_text(tmp_path):
    path = table(tmp_path, **{"a\x1b[2J": noise(1), "b\x1b]0;c\x07": noise(2)})
    for printed in (cli("run", path, "--taps", 2), cli("run", path, "--x", "z", status=2)):
        assert "a\\x1b[2J" in printed
        assert "\x1b" not in printed


@pytest.mark.parametrize(
    ("limit", "most", "words"),
    [("RLIMIT_FSIZE", 2**20, "cannot write"), ("RLIMIT_DATA", 2**30, "too little memory")],
)
def test_a_full_disk_or_memory_is_one_message_and_status_2(tmp_path, limit, most, words):
    resource = pytest.importorskip("resource")
    count = 600_000 if limit == "RLIMIT_FSIZE" else 190_000_000
    np.lib.format.open_memmap(tmp_path / "in.npy", "w+", np.int8, (count,))[::9999] = 1
    arguments = [
        "run",
        "in.npy",
        "--notch",
        "--set",
        "tones=1",
        "--rate",
        "8000",
        "--out",
        "out.wav",
    ]
    done = subprocess.run(
        [*COMMAND, *arguments],
        cwd=tmp_path,
        capture_output=True,
        text=True,
        preexec_fn=lambda: resource.setrlimit(getattr(resource, limit), (most, most)),
    )
    assert (done.returncode, done.stderr.count("\n")) == (2, 1), done.stderr
    assert words in done.stderr
    assert [path.name for path in tmp_path.iterdir()] == ["in.npy"]
