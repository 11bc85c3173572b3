"""Inputs that have broken other adaptive filters, with default settings."""

import numpy as np
import pytest

from adaptfir_host import FilterSpec, compare
from adaptfir_host.models.signals import decaying_path, heartbeat, identification, through
from adaptfir_host.vectors import cancelled_db, decibels, quantise, window_powers
from support import FILTERS, level

each_filter = pytest.mark.parametrize("name", FILTERS)
both_ways = pytest.mark.parametrize("canceller", [False, True])


def noise(count, size, seed=9):
    return quantise(np.random.default_rng(seed).normal(0, size, count))


def loudest_excess_db(e, d, window):
    return decibels((window_powers(e, window) + 1) / (window_powers(d, window) + 1)).max()


@each_filter
@both_ways
def test_silent_x(device, name, canceller):
    d = noise(4000, 5000)
    e = device.run(FilterSpec(name, 16, canceller=canceller), np.zeros_like(d), d)
    assert not device.weights.any()
    assert np.array_equal(e, d)


@each_filter
def test_x_of_one_lsb_under_loud_noise(device, name):
    spec = FilterSpec(name, 16, canceller=True)
    x, d = identification(1, 8000, 16, -15)
    fresh = cancelled_db(d, device.run(spec, x, d))
    loud = noise(20000, 8000)
    e = np.concatenate(
        [device.run(spec, np.sign(noise(20000, 100, 1)), loud), device.process(x, d)]
    )
    assert loudest_excess_db(e, np.concatenate([loud, d]), 500) < 1
    assert cancelled_db(d, e[20000:]) > fresh - 3


@each_filter
@both_ways
@pytest.mark.parametrize("wave", [[-32768], [32767] * 10 + [-32768] * 10])
def test_full_scale_saturates_and_never_wraps(device, name, canceller, wave):
    x = np.resize(np.int16(wave), 3000)
    d = x if len(wave) == 1 else ~x
    spec = FilterSpec(name, 8, canceller=canceller)
    assert not compare(device, spec, x, d).faults["lock step"]
    if not canceller:
        device.create(spec)
        device.set("weights", [8000] * 8)
        device.set("frozen", True)
        assert device.process([-32768] * 9, [32767] * 9)[-1] == 32767
        assert device.process([32767] * 9, [-32768] * 9)[-1] == -32768


@each_filter
def test_weights_stop_at_their_limit(device, name):
    x = quantise(np.sign(noise(40_000, 1300)) * 5000)
    device.run(FilterSpec(name, 2), x, 6 * x)
    assert device.weights[0] == pytest.approx(1 if name == "amfa" else 4, abs=0.02)


@each_filter
def test_a_tone_for_a_million_samples(device, name):
    phase = 0.3137 * np.arange(1_000_000)
    d = quantise(5000 * np.sin(phase + 1)) + noise(len(phase), 10)
    e = device.run(FilterSpec(name, 16), quantise(10000 * np.sin(phase)), d)
    assert np.abs(device.weights).max() < 1
    assert level(e[-50_000:]) < min(level(e[20_000:70_000]) + 1, level(d) - 20)


@each_filter
@both_ways
@pytest.mark.parametrize("gains", [(0.01, 1), (1, 0.01)])
def test_a_jump_of_40_db(device, name, canceller, gains):
    x = quantise(noise(16000, 8000) * np.repeat(gains, 8000))
    hiss = noise(16000, 40, 2) * np.repeat(gains, 8000)  # 40 dB under the echo
    d = quantise(through(decaying_path(np.random.default_rng(1), 16), x) + hiss)
    verdict = compare(device, FilterSpec(name, 16, canceller=canceller), x, d)
    assert loudest_excess_db(verdict.e[8000:], d[8000:], 250) < 1
    assert level(verdict.e[12000:]) < level(verdict.reference_e[12000:]) + 3


@each_filter
def test_a_small_signal_on_a_large_offset(device, name):
    spec = FilterSpec(name, 8, canceller=True)
    x, d = identification(4, 8000, 8, -45)
    centred, offset = device.run(spec, x, d), device.run(spec, x + 30000, d - 31000)
    assert np.array_equal(offset + 31000, centred)


def test_a_full_scale_step_in_the_offsets_wraps_nothing(device):
    d = np.repeat(np.int16([-32768, 32767]), 8000)
    verdict = compare(device, FilterSpec("nlms", 4, canceller=True), d, d)
    assert verdict
    assert verdict.e[8000] == 32767
    assert np.array_equal(device.run(FilterSpec("nlms", 4, canceller=True), 0 * d, d), d)


@each_filter
def test_the_near_end_talks_over_the_echo(device, name):
    x, echo = identification(5, 30000, 16, -18, -40)
    near = np.zeros(30000, np.int16)
    near[12000:18000] = quantise(noise(6000, 6000) * np.abs(np.sin(np.arange(6000) / 300)))
    e = device.run(FilterSpec(name, 16, canceller=True), x, echo + near)
    assert loudest_excess_db(e[12000:], (echo + near)[12000:], 1000) < 0.1
    assert level((e - near)[12000:18000]) < level(echo) - 6
    assert level(e[-4000:]) < level(e[8000:12000]) + 3


@each_filter
def test_the_canceller_recovers_from_divergence(device, name):
    x, d = identification(6, 30000, 16, -15)
    device.create(FilterSpec(name, 16, canceller=True))
    device.process(x[:4000], d[:4000])
    device.set("weights", [8000 if name == "amfa" else 30000] * 16)
    e = device.process(x[4000:], d[4000:])
    assert loudest_excess_db(e[2000:], d[6000:], 1000) < 1
    assert level(e[:2000]) < level(d) + 1.5
    assert cancelled_db(d[4000:], e) > 20


@each_filter
@pytest.mark.parametrize("earlier_gain", [0, 0.1, -1])
def test_a_path_that_appears_or_changes_is_learned(device, name, earlier_gain):
    x, d = identification(8, 50000, 16, -15)
    d[:12000] = d[:12000] * earlier_gain
    assert cancelled_db(d, device.run(FilterSpec(name, 16, canceller=True), x, d)) > 20


def test_a_clipped_x_holds_the_filter(device):
    x, d = identification(7, 3000, 8)
    device.run(FilterSpec("nlms", 8, canceller=True), x, d)
    learned = device.weights
    device.process(np.where(x[:500] > 0, 32767, -32768), d[500:1000])
    assert np.array_equal(device.weights, learned)


@pytest.mark.parametrize("mains", [50, 60])
@pytest.mark.parametrize("off_hz", [-1, -0.4, 0, 1])
@pytest.mark.parametrize("rate", [250, 1000, 8000])
def test_hum_goes_and_the_heartbeat_stays(device, mains, off_hz, rate):
    seconds = np.arange(10 * rate) / rate
    wanted = 10000 * heartbeat(len(seconds), rate) + 4000 + 2000 * np.sin(2 * np.pi * 0.2 * seconds)
    hum = 3000 * np.sin(2 * np.pi * (mains + off_hz) * seconds + 1)
    verdict = compare(device, FilterSpec.hum(mains, rate), None, quantise(wanted + hum))
    assert verdict
    assert level((verdict.e - wanted)[5 * rate :]) < level(hum) - 30
    assert device.get("mains_millihertz") / 1000 == pytest.approx(mains + off_hz, abs=0.02)


def test_chosen_harmonics_lock_without_the_fundamental(device):
    phase = 2 * np.pi * 50.5 * np.arange(20000) / 2000
    d = quantise(3000 * np.sin(2 * phase) + 1000 * np.cos(5 * phase))
    assert cancelled_db(d, device.run(FilterSpec.hum(50, 2000, harmonics=[2, 5]), None, d)) > 40
