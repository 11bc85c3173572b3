"""`capture`, from a unix port with stand-ins for its hardware, behind a cable."""

import re
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import soundfile

import fake_machine
from adaptfir_host.compiler.package import unpacked
from adaptfir_host.device.targets import unix
from adaptfir_host.recordings import read_recording
from relay import Relay
from support import cli


@pytest.fixture
def board(unix_platform, tmp_path):
    @contextmanager
    def start(**faults):
        library = tmp_path / "board" / "lib"
        shutil.copytree(unpacked(unix_platform.choose(None), unix_platform), library)
        fake_machine.install(library, **faults)
        with Relay(tmp_path / "board", [unix.interpreter(), "-X", "heapsize=300k"]) as cable:
            cable.patient = True
            yield cable

    return start


def capture(cable, out, options, status=0):
    printed = cli("capture", *options.split(), "--out", out, "--target", cable.port, status=status)
    assert out.exists() == (status == 0)
    return printed


def counts(pin, count):
    return (1000 * pin + np.arange(count)) % 65536


@pytest.mark.parametrize(("rate", "seconds"), [(3, 5), (360, 2.5), (4000, 40)])
def test_run_reads_what_was_captured_with_no_options(board, tmp_path, rate, seconds):
    """The last is too long for the board's memory, and is streamed."""
    with board() as cable:
        capture(cable, tmp_path / "a.csv", f"--adc 7,GP2,5 --rate {rate} --seconds {seconds}")
    recording = read_recording(tmp_path / "a.csv")
    assert (recording.rate, recording.lost) == (rate, None)
    for pin, channel in zip((7, 2, 5), recording.xs + recording.ds, strict=True):
        assert np.array_equal(channel.values, counts(pin, round(rate * seconds)))


def test_counts_and_microphones_as_sound(board, tmp_path):
    with board() as cable:
        capture(cable, tmp_path / "a.wav", "--adc 1,40 --rate 8000 --seconds 0.1")
        capture(cable, tmp_path / "b.wav", "--i2s 16,17,18 --rate 16000 --seconds 0.1 --gain 4")
        capture(cable, tmp_path / "c.wav", "--i2s 16,17,18 --rate 16000 --seconds 0.1 --mono")
    adc, stereo, mono = (soundfile.read(tmp_path / f"{n}.wav", dtype="int16") for n in "abc")
    assert (adc[1], stereo[1]) == (8000, 16000)
    assert np.array_equal(adc[0].T, [counts(1, 800) - 32768, counts(40, 800) - 32768])
    assert np.array_equal(stereo[0], np.outer(np.arange(1600), [4, -4]))
    assert np.array_equal(mono[0], np.arange(1600))


def test_a_slow_link_says_how_many_seconds_fit_and_they_do(board, tmp_path):
    with board() as cable:
        cable.baud = 115200
        message = capture(cable, tmp_path / "a.csv", "--adc 1,2 --rate 8000 --seconds 60", status=2)
        cable.baud = 0
        seconds = re.search(r"only ([\d.]+) seconds", message)[1]
        assert 3 < float(seconds) < 300_000 / 32000
        capture(cable, tmp_path / "a.csv", f"--adc 1,2 --rate 8000 --seconds {seconds}")


def test_a_bad_line_costs_nothing_from_memory_and_fails_a_stream(board, tmp_path):
    with board() as cable:
        cable.damage = 2e-4
        capture(cable, tmp_path / "a.csv", "--adc 1 --rate 1000 --seconds 30")
        assert cable.damaged
        message = capture(cable, tmp_path / "b.csv", "--adc 1 --rate 1000 --seconds 300", status=3)
    assert np.array_equal(
        np.loadtxt(tmp_path / "a.csv", delimiter=",", skiprows=1)[:, 1], counts(1, 30000)
    )
    assert "samples were lost" in message


@pytest.mark.parametrize("seconds", [2, 300])
def test_one_missed_sample_is_an_error(board, tmp_path, seconds):
    with board(stall_at=1500) as cable:
        message = capture(cable, tmp_path / "a.csv", f"--adc 1 --rate 1000 --seconds {seconds}", 3)
    assert "samples were lost after 1.4" in message


def test_what_the_board_refuses_is_named(board, tmp_path):
    with board() as cable:
        message = capture(cable, tmp_path / "a.csv", "--adc 99 --rate 100 --seconds 1", status=2)
    assert message == "adaptfir: the device cannot sample the ADC pins 99: invalid pin\n"
    options = "--adc", 1, "--rate", 9, "--seconds", 1, "--out", tmp_path / "a.csv"
    assert "ADC" in cli("capture", *options, "--target", "unix", status=3)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("", "either --adc"),
        ("--adc 1 --i2s 1,2,3", "either --adc"),
        ("--adc 1);print(2", "numbers or names"),
        ("--adc 1,GP1", "twice"),
        ("--i2s 1,2", "three pins"),
        ("--adc 1 --gain 2", "go with --i2s"),
        ("--adc 1 --seconds nan", "--seconds"),
        ("--adc 1 --seconds 1e9", "--seconds"),
        ("--adc 1 --rate 0", "--rate"),
        ("--adc 1 --out a.txt", ".csv or .wav"),
        ("--adc 1,2,3 --out a.wav", "only a .csv"),
    ],
)
def test_bad_options(tmp_path, options, words):
    usual = "--rate", 100, "--seconds", 1, "--out", "a.csv", "--target", "unix"
    assert words in cli("capture", *usual, *options.split(), status=2, cwd=tmp_path)
