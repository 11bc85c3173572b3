"""Real signals, with default settings."""

import json
from itertools import product

import numpy as np
import pytest
import soundfile
from scipy import signal

from adaptfir_host import FilterSpec, compare
from adaptfir_host.analysis.path import PathEstimate
from adaptfir_host.models.signals import coloured_noise, decaying_path, through
from adaptfir_host.recordings import read_recording
from adaptfir_host.recordings.scaling import Channel
from adaptfir_host.vectors import decibels, quantise, window_powers
from calls import far_end_drops
from support import FILTERS, cli_json, level


@pytest.fixture
def speech(data):
    sound = soundfile.read(data / "speech_arctic_aew_a0001.wav")[0]
    return 2500 * sound / sound.std()


@pytest.mark.parametrize(
    ("name", "least_db", "board"), [("amfa", 13.1, "pico-sim"), ("sign-sign", 9.3, "qemu")]
)
def test_foetal_ecg_on_unix_and_a_board(data, pico_image, qemu_image, name, least_db, board):
    command = ["run", data / "foetal_ecg.dat", "--x", 8, "--d", 3, "--taps", 8, "--filter", name]
    unix = cli_json(*command)
    assert unix["sha256"] == cli_json(*command, "--target", board)["sha256"]
    assert unix["device_db"] >= least_db
    assert abs(unix["device_db"] - unix["reference_db"]) <= 1


@pytest.mark.parametrize(
    ("arguments", "figure", "least_db"),
    [
        ("ecg_hum50_fir1.csv --hum 50 --rate 1000", "hum_db", 42.1),
        ("ppg_hum50_plux.txt --d 3 --hum 50 --rate 1000", "hum_db", 20),
        ("echo_room_delayed.wav --filter nlms --taps 256 --delay auto", "device_db", 18.1),
        ("echo_room_delayed.wav", "device_db", 18.1),
        ("echo_athena.wav --filter nlms --taps 256", "device_db", 7),
        ("sysid_heat_exchanger.csv --x q --d th --filter nlms --taps 32", "device_db", 9),
        ("foetal_ecg.dat --x 8 --d 3 --filter nlms --taps 8", "device_db", 12.2),
    ],
)
def test_recordings(data, arguments, figure, least_db):
    assert cli_json("run", *arguments.split(), cwd=data)[figure] >= least_db


def test_speech_through_each_g168_path(device, data, speech):
    x = signal.resample_poly(speech, 1, 2)
    for name, model in json.loads((data / "g168_echo_paths.json").read_text())["models"].items():
        echo = through(np.array(model["taps"]) * model["gain"], x)
        d = echo + np.random.default_rng(0).normal(0, echo.std() / 100, len(x))
        vectors = (Channel.fit(values).samples for values in (x, d))
        verdict = compare(device, FilterSpec("nlms", 128, canceller=True), *vectors)
        assert verdict
        assert verdict.device_db >= 33.2, name


@pytest.mark.parametrize("pole", [0, 0.9])
def test_speech_under_equally_loud_noise(device, speech, pole):
    rng = np.random.default_rng(1)
    x = coloured_noise(rng, len(speech), pole)
    noise = through(decaying_path(rng, 32, 1), x)
    x, noise = 2500 * x / noise.std(), 2500 * noise / noise.std()
    e = device.run(FilterSpec("nlms", 32, canceller=True), quantise(x), quantise(speech + noise))
    assert level(noise) - level(e - speech) >= 12


def test_near_end_speech_over_a_converged_echo(device, speech):
    x, near = np.tile(speech, 2), np.concatenate([0 * speech, np.roll(speech, 20000)])
    echo = through(decaying_path(np.random.default_rng(2), 96, 0.35), x)
    e = device.run(FilterSpec("nlms", 128, canceller=True), quantise(x), quantise(echo + near))
    assert level((e - near)[len(speech) :]) < level(echo) - 3


@pytest.mark.parametrize("canceller", [False, True])
def test_sign_sign_never_amplifies_athena(device, data, canceller):
    recording = read_recording(data / "echo_athena.wav")
    for taps in (1, 2, 8, 32, 100, 256, 512, 1024):
        spec = FilterSpec("sign-sign", taps, canceller=canceller)
        verdict = compare(device, spec, recording.xs[0].samples, recording.ds[0].samples)
        assert verdict
        assert verdict.device_db >= 0, taps


@pytest.mark.parametrize("name", FILTERS)
def test_no_second_is_a_decibel_louder(device, data, name):
    recordings = [
        read_recording(data / file) for file in ("echo_athena.wav", "echo_room_delayed.wav")
    ]
    recordings.append(read_recording(data / "foetal_ecg.dat", x=["8"], d=["2,3,4,5,6"]))
    # At one sample a second there is no power to speak of, so this one is judged over ten minutes.
    recordings.append(read_recording(data / "sysid_heat_exchanger.csv", rate=600))
    for recording in recordings:
        for channel, taps in product(recording.ds, (8, 16, 64 if name == "amfa" else 256)):
            d = channel.samples
            e = device.run(FilterSpec(name, taps, canceller=True), recording.xs[0].samples, d)
            second = int(recording.rate)
            for start in range(0, second, second // 4):
                ratios = window_powers(e[start:], second) / window_powers(d[start:], second)
                assert decibels(ratios.max()) <= 1, (recording.name, channel.name, taps)


@pytest.mark.parametrize("call", ["call_1.wav", "call_6_moving.wav"])
def test_tune_on_a_call_is_as_good_as_a_long_nlms(device, data, call):
    """The frames where the far end is alone are model-labelled. tools/calls.py has all six."""
    picked, plain = far_end_drops(device, data / "calls", call)
    assert picked >= plain - 1


def test_notch_takes_a_faint_whistle_from_a_radio(device, data):
    d = read_recording(data / "radio_ssb_picorx.wav", needs_x=False).ds[0].samples
    e = device.run(FilterSpec("notch"), None, d)
    hertz, powers = signal.welch(np.array([d, e], float)[:, len(d) // 2 :], 15000, nperseg=4096)
    before, after = powers[:, np.abs(hertz - 928) < 8].sum(axis=1)
    assert decibels(before / after) > 8
    assert level(d - e) < level(d) - 18


def test_no_delay_is_invented_between_unrelated_signals(speech):
    noise = quantise(np.random.default_rng(3).normal(0, 3000, len(speech)))
    assert PathEstimate.of(quantise(speech), noise).best_delay(64) == 0
