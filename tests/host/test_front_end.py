"""BandPass and Decimator against scipy's filters, and `--band` and `--decimate`."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import signal

from adaptfir_host import FilterSpec, compare
from adaptfir_host.models.signals import heartbeat, journey
from adaptfir_host.vectors import quantise
from pulse import heart_rate_error
from support import NO_PICO, cli, cli_json, level


def band_pass(low, high, rate):
    corners = {"low_millihertz": low, "high_millihertz": high, "rate_hz": rate}
    return FilterSpec("band-pass", settings=corners)


def decimator(factor):
    return FilterSpec("decimator", settings={"factor": factor})


def mixture(count, corner):
    """Noise and a tone at the corner, on an offset."""
    tone = 5000 * np.sin(2 * np.pi * corner * np.arange(count))
    return quantise(9000 + tone + np.random.default_rng(1).normal(0, 2500, count))


@pytest.mark.parametrize(
    ("low", "high"), [(0.5, 40), (0.5, 0), (0, 0.5), (0.02, 0.5), (100, 300), (400, 499)]
)
def test_band_pass_is_butterworths_within_an_lsb_or_two(device, low, high):
    d = mixture(60000, (low or high) / 1000)
    expected = d - float(d[0])
    for corner, kind in ((low, "high"), (high, "low")):
        if corner:
            expected = signal.sosfilt(
                signal.butter(2, corner, kind, fs=1000, output="sos"), expected
            )
    e = device.run(band_pass(round(1000 * low), round(1000 * high), 1000), None, d)
    assert np.abs(e - expected - (0 if low else d[0])).max() < 2


@pytest.mark.parametrize("size", [1, 3, 20000])
def test_a_low_corner_leaves_no_offset_and_no_dead_band(device, size):
    d = np.append(0, np.full(40000, size))
    assert not device.run(band_pass(500, 0, 1000), None, d)[-1000:].any()
    assert (device.run(band_pass(0, 500, 1000), None, d)[-1000:] == size).all()


@pytest.mark.parametrize("factor", [2, 5, 64, 1024])
def test_decimator_is_scipys_run_forwards(device, factor):
    d = mixture(60 * factor + 1, 0.3 / factor)
    chebyshev = signal.cheby1(8, 0.05, 0.8 / factor, output="sos")
    expected = signal.sosfilt(chebyshev, d - float(d[0])) * 10 ** (0.05 / 20) + d[0]
    e = device.run(decimator(factor), None, d)
    assert np.abs(e - expected[factor - 1 :: factor]).max() < 3


CORNERS = st.floats(np.log(16), np.log(499_984)).map(lambda v: round(np.exp(v)))
REQUESTS = st.one_of(
    st.lists(CORNERS, min_size=2, max_size=2, unique=True).map(
        lambda c: band_pass(*sorted(c), 1000)
    ),
    CORNERS.map(lambda corner: band_pass(500_000 - corner, 0, 1000)),
    CORNERS.map(lambda corner: band_pass(0, 500_000 - corner, 1000)),
    st.integers(2, 200).map(decimator),
)


@settings(max_examples=60)
@given(REQUESTS, st.integers(0, 999))
def test_a_correct_device_passes(device, spec, seed):
    verdict = compare(device, spec, None, journey(1, 1500, seed)()[1])
    assert verdict


def test_a_decimator_needs_room_for_each_output(micropython):
    script = """
from array import array
from adaptfir import Decimator
f, d, e = Decimator(5), array("h", [7] * 12), array("h", [0, 0])
print(f.process(d, e), f.process(d, e), list(e), end=" ")
try:
    f.process(d, e)
except ValueError:
    print(f.step(7), f.step(7))
"""
    assert micropython(script) == "2 2 [7, 7] 7 None"


def test_band_alone_takes_the_wander_from_an_ecg(tmp_path):
    at = np.arange(30000)
    beat = 400 * heartbeat(len(at), 1000)
    for name, wander in (("clean", 0), ("drifting", 2048 + 900 * np.sin(at / 3000))):
        np.savetxt(tmp_path / f"{name}.csv", beat + wander, "%d")
        options = "--band", "0.5,40", "--decimate", 4, "--rate", 1000, "--out", f"{name}.out.csv"
        printed = cli("run", f"{name}.csv", *options, "--record", "a.run", cwd=tmp_path)
    assert "cancelled" not in printed
    clean, e = (np.loadtxt(tmp_path / f"{n}.out.csv", skiprows=1) for n in ("clean", "drifting"))
    assert len(e) == len(at) // 4
    assert clean.max() > 300
    assert level((e - clean)[1000:]) < level(900 * np.sin(at / 3000)) - 35
    assert "PASSED" in cli("replay", tmp_path / "a.run")


def test_decimating_keeps_the_offset_and_lets_nothing_alias(tmp_path):
    at = np.arange(4003)
    np.savetxt(tmp_path / "in.csv", 1.5 + 0.2 * np.sin(2 * np.pi * 0.17 * at))
    cli(
        "run",
        "in.csv",
        "--decimate",
        5,
        "--out",
        "out.csv",
        "--report",
        "a.html",
        cwd=tmp_path,
        **NO_PICO,
    )
    e = np.loadtxt(tmp_path / "out.csv", skiprows=1)
    assert len(e) == 800
    assert e[100:] == pytest.approx(1.5, abs=2e-4)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--band 4,0.5 --rate 100", "LOW,HIGH"),
        ("--band 0.5 --rate 100", "LOW,HIGH"),
        ("--band nan,4 --rate 100", "LOW,HIGH"),
        ("--band 0.5,4", "--rate"),
        ("--band 0.5,60 --rate 100", "under 50"),
        ("--band 20,40 --rate 100 --decimate 5", "nothing above 10 Hz"),
        ("--decimate 0", "from 1 to"),
        ("--decimate 200", "fewer than two"),
    ],
)
def test_bad_front_ends(tmp_path, options, words):
    np.savetxt(tmp_path / "in.csv", np.sin(np.arange(300)))
    assert words in cli("run", tmp_path / "in.csv", *options.split(), status=2)


@pytest.mark.parametrize(("runner", "most_bpm"), [("01", 9), ("05", 1.5)])
def test_a_runners_heart_rate(data, tmp_path, runner, most_bpm):
    options = ["--x", "ax,ay,az", "--d", "ppg1", "--rate", 125, "--band", "0.5,4", "--decimate", 5]
    assert cli_json("run", data / f"ppg_troika_{runner}.csv", *options, "--out", tmp_path / "e.csv")
    true = np.loadtxt(data / f"ppg_troika_{runner}_bpm.csv", skiprows=1)
    assert heart_rate_error(np.loadtxt(tmp_path / "e.csv", skiprows=1), 25, true) <= most_bpm


def test_hum_behind_a_decimator_has_no_harmonic_that_is_gone(tmp_path):
    """The third would alias onto the wanted tone."""
    seconds = np.arange(14000) / 1000
    wanted, *hum = 300 * np.sin(2 * np.pi * np.outer([7.4, 50.1, 150.3], seconds))
    np.savetxt(tmp_path / "in.csv", wanted + sum(hum) + np.random.default_rng(1).normal(size=14000))
    options = "run", tmp_path / "in.csv", "--rate", 1000, "--hum", 50, "--decimate"
    cli(*options, 7, "--out", tmp_path / "e.csv")
    e = np.loadtxt(tmp_path / "e.csv", skiprows=1)
    assert e[1000:].std() == pytest.approx(wanted.std(), rel=0.02)
    assert "already removes" in cli(*options, 16, status=2)
