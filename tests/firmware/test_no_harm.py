"""The cancellers take what is unwanted and nothing else, judged against a known wanted signal."""

import numpy as np
import pytest

from adaptfir_host import FilterSpec, compare
from adaptfir_host.models.signals import (
    coloured_noise,
    decaying_path,
    heartbeat,
    identification,
    through,
)
from adaptfir_host.vectors import cancelled_db, quantise
from support import FILTERS

each_filter = pytest.mark.parametrize("name", FILTERS)
AT = np.arange(20000)


def wrapped(name, taps=16):
    return FilterSpec(name, taps, canceller=True)


def noise(size, seed, count=20000):
    return np.random.default_rng(seed).normal(0, size, count)


def leak(x, gain):
    return through(decaying_path(np.random.default_rng(3), 6, gain), x)


def syllables(count, seed):
    return coloured_noise(np.random.default_rng(seed), count, 0.8) * (
        np.maximum(np.sin(np.arange(count) / 700), 0) ** 2 + 0.01
    )


@each_filter
@pytest.mark.parametrize("gain", [0, 0.5])
def test_an_offset_and_a_slow_wave_pass(device, name, gain):
    x, wanted = quantise(noise(3000, 1)), 9000 + 6000 * np.sin(AT / 1600)
    e = device.run(wrapped(name), x + 5000, quantise(wanted + leak(x, gain)))
    assert cancelled_db(wanted, e - wanted) > 25
    assert abs(np.mean((e - wanted)[10000:])) < 60


@each_filter
@pytest.mark.parametrize(
    ("wanted", "snr"), [(noise(3000, 2), 20), (9000 * syllables(60000, 2), 30)]
)
def test_a_nearly_clean_signal_is_not_made_worse(device, name, wanted, snr):
    x = quantise(noise(3500, 1, len(wanted)))
    d = quantise(wanted + leak(x, wanted.std() / 3500 * 10 ** (-snr / 20)))
    assert cancelled_db(wanted, device.run(wrapped(name), x, d) - wanted) > snr + 1


@pytest.mark.parametrize("name", ["nlms", "amfa"])
def test_a_slow_part_of_x_is_used_only_if_d_has_it(device, name):
    x, wanted = noise(1500, 1), noise(100, 2)
    for played, seen in (
        (x + 6000 * np.sin(AT / 1600),) * 2,
        (x, x + AT),
        (x, x + 9000 * (AT > 6000)),
    ):
        echo = through(np.array([0.4, 0.2, 0.1]), played)
        e = device.run(wrapped(name), quantise(seen), quantise(echo + wanted))
        assert cancelled_db(echo, e - wanted) > 15


@each_filter
@pytest.mark.parametrize(
    "wave", [np.sin(AT * 0.13), np.sign(np.sin(AT * 0.13 + 1)), np.sign(noise(1, 1))]
)
def test_a_full_scale_x_is_learned_from(device, name, wave):
    x = quantise(32767 * wave[:8000])
    d = quantise(through(np.array([0.25, 0.125, -0.125]), x))
    bare = cancelled_db(d, device.run(FilterSpec(name, 8), x, d))
    assert cancelled_db(d, device.run(wrapped(name, 8), x, d)) >= min(40, bare - 1)


@each_filter
@pytest.mark.parametrize(("hiss", "offset"), [(0, 0), (5, 0), (0, 2000)])
def test_the_path_is_kept_through_a_mute(device, name, hiss, offset):
    x, d = identification(1, 40000, 16, -15, -45)
    muted = slice(15005, 35005)
    d = d + offset
    d[muted] = quantise(noise(hiss, 2))
    e = device.run(wrapped(name), x, d)
    assert (e - d)[muted][500:].std() < 0.02 * d[:15000].std()
    assert cancelled_db(d[34000:36100], e[34000:36100]) > cancelled_db(d[:15000], e[:15000]) - 6


def test_a_much_quieter_path_is_no_mute_for_ever(device):
    x, d = identification(1, 300_000, 8, -12, -60)
    d[10000:] = quantise(through(np.array([0, -0.01]), x))[10000:]
    e = device.run(wrapped("nlms", 8), x, d)
    assert cancelled_db(d[-20000:], e[-20000:]) > 20


def test_a_coarse_d_is_learned_as_quickly(device):
    x = quantise(5000 * coloured_noise(np.random.default_rng(1), 6000, 0.999))
    d = quantise(np.rint(through(np.array([0.3, 0.2]), x) / 256) * 256)
    assert cancelled_db(d, device.run(wrapped("nlms", 8), x, d)) > 20


@pytest.mark.parametrize("taps", [4, 64])
def test_amfa_leaves_its_levels_for_a_path_that_appears(device, taps):
    x, d = identification(8, 50000, taps, -18)
    d[:12000] = quantise(noise(10, 1, 12000))
    assert cancelled_db(d, device.run(wrapped("amfa", taps), x, d)) > 20


def test_a_program_can_read_why_it_is_not_learning(micropython):
    script = """
from random import getrandbits, seed
from adaptfir import LMS, Canceller
c = Canceller(LMS(2, step_q24=1 << 27))
seed(1)
def feed(count, x_of, d_of):
    for _ in range(count):
        v = getrandbits(14) - 8192
        c.step(x_of(v), d_of(v))
    print(c.status, c.learning, sep=",")
same, half = lambda v: v, lambda v: v // 2
feed(100, lambda v: 0, half)
feed(3000, same, half)
feed(50, lambda v: 32767, half)
feed(500, same, half)
feed(200, same, lambda v: 0)
feed(200, same, half)
feed(999, same, half)
feed(33, same, lambda v: getrandbits(16) - 32768)
c.frozen = True
feed(1, same, half)
"""
    assert micropython(script).splitlines() == [
        "x is silent,False",
        "learning,True",
        "x is clipped,False",
        "learning,True",
        "d is muted,False",
        "learning,True",
        "learning,True",
        "d is too loud,False",
        "frozen,False",
    ]


def hum_left(device, wanted, hum, *arguments, **settings):
    verdict = compare(device, FilterSpec.hum(*arguments, **settings), None, quantise(wanted + hum))
    assert verdict
    return verdict.e - wanted


@pytest.mark.parametrize("jump", [AT % 777 == 0, (AT > 12000) & (AT < 16000)])
def test_hum_does_not_ring_after_spikes_and_steps(device, jump):
    wanted = 4000 * heartbeat(len(AT), 500) + 15000 * jump + noise(10, 1)
    left = hum_left(device, wanted, 200 * np.sin(2 * np.pi * 50.05 / 500 * AT), 50, 500)
    assert np.abs(left[10000:]).max() < 60


def test_hum_keeps_its_lock_under_a_large_slow_signal(device):
    hum = 50 * np.sin(2 * np.pi * 50.7 / 1000 * AT)
    assert cancelled_db(hum, hum_left(device, 15000 * np.sin(AT / 130), hum, 50, 1000)) > 25
    assert device.get("mains_millihertz") == pytest.approx(50700, abs=20)


@pytest.mark.parametrize(
    ("mains", "rate", "harmonics"),
    [
        (50, 6000, [*range(1, 51)]),
        (60, 256, [1, 3]),
        (60, 100, [1]),
        (50, 36, [1]),
        (60, 1000, [*range(1, 14, 2)]),
    ],
)
def test_many_harmonics_and_aliased_ones(device, mains, rate, harmonics):
    at = np.arange(max(10 * rate, 2000))
    hum = sum(400 * np.cos(2 * np.pi * (mains + 0.1) * k / rate * at) for k in harmonics)
    wanted = 3000 * np.sin(2 * np.pi * 0.3 / rate * at)
    assert cancelled_db(hum, hum_left(device, wanted, hum, mains, rate, harmonics=harmonics)) > 30
    assert device.get("mains_millihertz") == pytest.approx(1000 * mains + 100, abs=20)


def test_a_harmonic_that_falls_on_the_offset_takes_nothing(device):
    wanted, hum = 5000 + 3000 * np.sin(AT / 200), 900 * np.sin(2 * np.pi * 50.01 / 250 * AT)
    assert cancelled_db(hum, hum_left(device, wanted, hum, 50, 250, harmonics=[1, 5])) > 35


@pytest.mark.parametrize("turns", [[0.031], [10.5 / 256], [0.1, 0.27, 0.44]])
@pytest.mark.parametrize("glide", [0, 1e-8])
def test_notch_takes_the_tones_and_enhance_keeps_them(device, turns, glide):
    at = np.arange(50000)
    voice = 5000 * syllables(len(at), 1) + 700
    tones = sum(3000 * np.sin(2 * np.pi * (turn + glide * at / 2) * at) for turn in turns)
    verdict = compare(device, FilterSpec("notch"), None, quantise(voice + tones))
    assert verdict
    assert cancelled_db(voice, verdict.e - voice) > 15
    found = sorted(turn / 2**16 for turn in device.get("frequencies_q16") if turn)
    assert found == pytest.approx(np.add(turns, glide * len(at)), abs=2e-4)
    kept = device.run(
        FilterSpec("notch", settings={"enhance": True}), None, quantise(voice + tones)
    )
    assert cancelled_db(tones, kept - tones) > 18


def test_notch_leaves_a_signal_with_no_tone_and_lets_go_of_one_that_stops(device):
    d = quantise(5000 * syllables(50000, 1))
    assert np.array_equal(device.run(FilterSpec("notch"), None, d), d)
    device.process(None, quantise(d[:20000] + 3000 * np.sin(AT)))
    assert np.array_equal(device.process(None, d)[20000:], d[20000:])
