"""`run` and `tune` with EchoCanceller, on made-up calls and on real ones."""

import numpy as np
import pytest
import soundfile

import echo_quality
from adaptfir_host import DeviceError, FilterSpec, InputError, RecordedRun, open_target
from made_up_calls import RATE, echo_of, hiss, over_db, talk
from support import NO_PICO, cli, cli_json

FAR = talk(1, 6)
ECHO = echo_of(FAR, 1500, lag=900)
VOICE = talk(3, 6, ECHO.std()) * (np.arange(len(FAR)) > 4 * RATE)


def saved(folder, d, x=FAR):
    soundfile.write(folder / "call.wav", np.column_stack([x, d]) / 32768, RATE, "PCM_16")
    return folder / "call.wav"


def run(path, *options):
    summary = cli_json("run", path, *options, "--out", path.with_name("e.wav"), **NO_PICO)
    return summary, soundfile.read(path.with_name("e.wav"))[0] * 32768


def test_it_finds_the_delay_and_aligns_its_output(tmp_path, unix_platform):
    path = saved(tmp_path, ECHO + VOICE + hiss(len(FAR)))
    files = ["--code", tmp_path / "m.py", "--record", tmp_path / "a.run"]
    summary, e = run(path, "--filter", "echo", *files, "--report", tmp_path / "r.html")
    assert summary["filter"] == f"EchoCanceller(2048, delay={summary['delay']})"
    assert 750 < summary["delay"] <= 900
    assert abs(summary["device_db"] - summary["reference_db"]) < 1
    assert len(e) == len(FAR)
    assert over_db(ECHO, e, 2, 4) > 35
    assert over_db(VOICE, e - VOICE, 4) > 10
    assert "256 outputs late" in " ".join((tmp_path / "m.py").read_text().replace("#", "").split())
    assert RecordedRun.load(tmp_path / "a.run").spec.code() == summary["filter"]


def test_two_loudspeakers_make_a_chain_that_stays_aligned(tmp_path, unix_platform):
    x = [hiss(3 * RATE, 3000, seed) for seed in (4, 5)]
    wanted = 300 * np.sin(np.arange(3 * RATE) / 7)
    d = echo_of(x[0], 200) + echo_of(x[1], 200, gain=0.1, seed=2) + wanted
    soundfile.write(tmp_path / "two.wav", np.column_stack([*x, d]) / 32768, RATE, "PCM_16")
    options = "--x", "1,2", "--d", 3, "--filter", "echo", "--taps", 256, "--set", "suppress=false"
    assert over_db(wanted, run(tmp_path / "two.wav", *options)[1] - wanted, 2) > 10


def test_a_delay_among_the_settings_is_reported_and_gets_advice(tmp_path, unix_platform):
    x = hiss(RATE // 2, 3000)
    path = saved(tmp_path, echo_of(x, 40, lag=300), x)
    summary, _ = run(path, "--filter", "echo", "--taps", 128, "--set", "delay=5")
    assert (summary["filter"], summary["delay"]) == ("EchoCanceller(128, delay=5)", 5)
    assert "Try --delay" in summary["notes"][-1]


def test_run_chooses_it_for_a_room(tmp_path, unix_platform):
    summary, e = run(saved(tmp_path, ECHO + VOICE + hiss(len(FAR))))
    assert summary["filter"].startswith("EchoCanceller")
    assert over_db(ECHO, e, 2, 4) > 35


def test_run_does_not_choose_to_suppress_a_steady_wanted_sound(tmp_path, unix_platform):
    wanted = hiss(len(FAR), ECHO.std() / 10)
    summary, e = run(saved(tmp_path, echo_of(FAR, 200) + wanted))
    late = slice(3 * RATE, None)
    kept = e[late] @ wanted[late] / (wanted[late] @ wanted[late])  # a suppressor keeps about half
    assert kept > 0.9, summary["filter"]
    assert over_db(wanted, e - wanted, 3) > 5


def test_tune_chooses_it_only_within_the_budget(tmp_path, unix_platform):
    path = saved(tmp_path, (ECHO + hiss(len(FAR)))[: 3 * RATE], FAR[: 3 * RATE])
    roomy, tight = (cli_json("tune", path, "--max-load", n, **NO_PICO) for n in (80, 30))
    assert roomy["filter"].startswith("EchoCanceller") and roomy["load"] <= 0.8
    assert roomy["score_db"] > tight["score_db"] + 10
    assert all("Echo" not in row["filter"] for row in tight["ranking"])


def test_requests_that_cannot_be_met_are_named(tmp_path):
    path = saved(tmp_path, ECHO)
    assert "1 to 4096" in cli("run", path, "--filter", "echo", "--taps", 5000, status=2)
    assert "never has" in cli("run", path, "--filter", "echo", "--bare", status=2)
    assert "twice" in cli(
        "run", path, "--filter", "echo", "--delay", 1, "--set", "delay=2", status=2
    )
    with pytest.raises(InputError, match="cannot go inside"):
        FilterSpec("echo", 256, canceller=True)
    with pytest.raises(InputError, match="twice"):
        FilterSpec("echo", 256, {"delay": 1}, delay=2)


def test_real_calls(device, data):
    """SpeexDSP removes 13.3 dB and loses 0.5; tools/echo_quality.py measures both."""
    cancel = echo_quality.ours(device.run)
    figures = {scale: echo_quality.on_calls(data, cancel, scale).mean(axis=0) for scale in (1, 0.1)}
    removed, lost = figures[1]
    assert removed > 30 and lost < 0.8
    assert figures[0.1][0] > removed - 3


@pytest.mark.parametrize(
    ("name", "their_drop", "their_voice"),
    [("hall", 9.0, 6.8), ("seminar_room", 13.0, 10.1), ("small_room", 17.8, 15.7)],
)
def test_measured_rooms(device, data, name, their_drop, their_voice):
    removed, voice = echo_quality.room(data, name, echo_quality.ours(device.run))
    assert removed > their_drop + 3
    assert voice > their_voice - 1


def test_a_board_whose_heap_has_filled_up_makes_room(pico_image):
    with open_target("pico-sim") as device:
        device.create(FilterSpec("nlms", 8))
        with device.prompt() as repl:
            repl.evaluate("0", "import gc; gc.collect(); rest = [bytes(1000) for _ in range(150)]")
        device.create(FilterSpec("echo", 4096))
        assert device.restarts == 1
        assert device.get("taps") == 4096
        with pytest.raises(DeviceError, match="too little free RAM for a copy"):
            device.saved()
