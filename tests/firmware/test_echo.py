"""EchoCanceller, judged by what it leaves of a known echo and of a known voice."""

import numpy as np
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import hosted
import soak
from adaptfir_host import FilterSpec, compare
from adaptfir_host.vectors import decibels, quantise, window_powers
from checked import checked_firmware
from made_up_calls import RATE, echo_of, hiss, over_db, talk
from support import ROOT, level

LINEAR = {"suppress": False}
both_ways = pytest.mark.parametrize("chosen", [{}, LINEAR], ids=["suppressed", "linear"])
FAR = talk(1, 8)
ECHO, NOISE, AT = echo_of(FAR), hiss(len(FAR)), np.arange(len(FAR)) / RATE


def cleaned(device, x, d, chosen=None, taps=2048, delay=0):
    spec = FilterSpec("echo", taps, chosen or {}, delay=delay)
    late = spec.model.latency
    return device.run(spec, *(np.pad(quantise(v), (0, late), "edge") for v in (x, d)))[late:] * 1.0


def loudest_excess_db(e, d, window=1024):
    return decibels((window_powers(e, window) + 1) / (window_powers(d, window) + 1)).max()


@pytest.mark.parametrize(
    ("chosen", "delay", "latency"), [({}, 0, 256), (LINEAR, 500, 128), ({}, -7, 263)]
)
def test_with_silent_x_it_gives_d_back_after_its_latency(device, chosen, delay, latency):
    d = quantise(talk(2, 1) + 9000 * np.sin(AT[:RATE]))
    e = device.run(FilterSpec("echo", 2048, chosen, delay=delay), 0 * d, d)
    assert device.get("latency") == latency
    assert np.array_equal(e[latency:], d[:-latency])
    assert not device.weights.any()


@pytest.mark.parametrize("gain", [0.05, 0.5, 4])
def test_the_echo_goes_and_the_voice_stays(device, gain):
    x = FAR / max(gain, 1)
    echo = echo_of(x, 1500, gain=gain)
    voice = talk(3, 8, echo.std()) * (AT > 5)
    e = cleaned(device, x, echo + voice + NOISE / 3)
    assert over_db(echo, e, 0, 1) > 15
    assert over_db(echo, e, 3, 5) > 30
    assert over_db(voice, e - voice, 5) > 10
    assert abs(over_db(voice, e, 5)) < 1


@pytest.mark.parametrize("taps", [1, 100, 129, 1000, 4096])
def test_it_finds_a_path_of_any_length_to_its_last_tap(device, taps):
    x, path = hiss(4 * RATE, 3000), np.zeros(taps)
    path[[0, -1]] = 0.3, -0.4
    cleaned(device, x, np.convolve(x, path)[: len(x)] + hiss(len(x), seed=3), LINEAR, taps)
    assert np.abs(device.weights - path).max() < 0.005


@pytest.mark.parametrize(("lag", "delay"), [(3000, 2950), (-90, -130)])
def test_a_delay_reaches_an_echo_that_is_late_or_early(device, lag, delay):
    d = np.roll(echo_of(FAR, 100, 0), lag)
    assert over_db(d, cleaned(device, FAR, d + NOISE, LINEAR, 256, delay) - NOISE, 4, 7) > 30


@both_ways
def test_20_db_quieter_loses_at_most_3_db(device, chosen):
    d = ECHO + 5 * NOISE
    loud, quiet = (over_db(d * k, cleaned(device, FAR * k, d * k, chosen), 2) for k in (1, 0.1))
    assert quiet > min(loud, 40) - 3


@both_ways
def test_x_of_one_lsb_under_loud_noise(device, chosen):
    fresh = over_db(ECHO, cleaned(device, FAR, ECHO + NOISE, chosen), 4)
    x, d = np.r_[np.sign(hiss(2 * RATE)), FAR], np.r_[hiss(2 * RATE, 8000, 5), ECHO + NOISE]
    e = cleaned(device, x, d, chosen)
    assert loudest_excess_db(e[: 2 * RATE], d[: 2 * RATE]) < 0.1
    assert loudest_excess_db(e, d, 8000) < 1
    assert over_db(d, e, 6) > fresh - 3


@both_ways
@pytest.mark.parametrize("wave", [[-32768], [32767] * 10 + [-32768] * 10])
def test_full_scale_never_wraps(device, chosen, wave):
    x = np.resize(np.int16(wave), 6000)
    d = x if len(wave) == 1 else ~x
    verdict = compare(device, FilterSpec("echo", 256, chosen), x, d)
    assert verdict
    assert np.ptp(verdict.e[-1000:]) < 656  # 40 dB under d's swing, with its offset kept


def test_what_overshoots_saturates_with_the_right_sign(device):
    x = np.resize(np.int16([32767] * 8 + [-32768] * 8), 1024)
    device.create(FilterSpec("echo", 1, LINEAR))
    device.set("weights", [2048])
    device.set("frozen", True)
    assert np.array_equal(device.process(x, ~x)[256:], ~x[128:-128])


def test_a_tone_for_a_million_samples(device):
    phase = 0.3137 * np.arange(1_000_000)
    d = 5000 * np.sin(phase + 1) + hiss(len(phase), 10)
    e = cleaned(device, 10000 * np.sin(phase), d, LINEAR, 256)
    assert np.abs(device.weights).max() < 1
    assert level(e[-50_000:-200]) < min(level(e[20_000:70_000]) + 1, level(d) - 40)


@both_ways
@pytest.mark.parametrize("gains", [(0.01, 1), (1, 0.01)])
def test_a_jump_of_40_db(device, chosen, gains):
    x = quantise(hiss(4 * RATE, 8000) * np.repeat(gains, 2 * RATE))
    d = quantise(echo_of(x, 100) + hiss(4 * RATE, 40, 3) * np.repeat(gains, 2 * RATE))
    verdict = compare(device, FilterSpec("echo", 512, chosen), x, d)
    late = device.get("latency")
    assert verdict
    assert loudest_excess_db(verdict.e[late:], d[:-late], 256) < 1
    rounding = 1 / 12
    assert np.var(verdict.e[3 * RATE :]) < 2 * (np.var(verdict.reference_e[3 * RATE :]) + rounding)


@both_ways
def test_offsets_pass_and_change_nothing_else(device, chosen):
    x, d = np.round(FAR[:RATE] / 20), np.round(ECHO[:RATE] / 20)
    centred, offset = cleaned(device, x, d, chosen), cleaned(device, x + 30000, d - 31000, chosen)
    assert np.array_equal(offset + 31000, centred)


@both_ways
def test_double_talk_is_never_louder_and_does_not_unlearn(device, chosen):
    voice = talk(4, 8, 2 * ECHO.std()) * (AT > 3) * (AT < 6)
    e = cleaned(device, FAR, ECHO + voice + NOISE, chosen)
    assert loudest_excess_db(e, ECHO + voice + NOISE, 4096) < 0.5
    assert over_db(ECHO, e - NOISE, 6.5) > over_db(ECHO, e - NOISE, 2, 3) - 6


@both_ways
@pytest.mark.parametrize("floor", [0, 1], ids=["digital", "analogue"])
def test_a_muted_microphone_stays_silent_and_keeps_the_path(device, chosen, floor):
    muted = (AT > 3) & (AT < 5.5)
    d = np.where(muted, floor * NOISE, ECHO + NOISE)
    e, control = (cleaned(device, FAR, heard, chosen) for heard in (d, ECHO + NOISE))
    assert e[(AT > 3.05) & (AT < 5.45)].std() < 5
    assert over_db(ECHO, e - NOISE, 5.5, 6.5) > min(
        over_db(ECHO, control - NOISE, 5.5, 6.5) - 8, 25
    )


CHANGES = {
    "turned up": (ECHO / 4, ECHO),
    "turned down": (ECHO, ECHO / 10),
    "turned over": (-ECHO, ECHO),
    "slipped": (ECHO, np.roll(ECHO, 64)),
    "switched on": (0 * ECHO, ECHO),
    "moved": (ECHO, echo_of(FAR, lag=700, seed=5)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_changed_path_is_learned(device, change):
    echo = np.where(AT < 4, *CHANGES[change])
    e, linear = (cleaned(device, FAR, echo + NOISE, chosen) for chosen in ({}, LINEAR))
    assert over_db(echo, e - NOISE, 5) > 25
    assert over_db(echo, linear - NOISE, 6.5) > 15
    assert loudest_excess_db(e, echo + NOISE, 4096) < 1


def test_with_no_echo_the_voice_passes(device):
    voice = talk(5, 8)
    assert over_db(voice, cleaned(device, FAR, voice + NOISE) - voice, 4) > 15


def test_a_long_silence_of_the_far_end_forgets_nothing(device):
    x = np.r_[FAR[: 4 * RATE], np.round(hiss(40 * RATE, 2)), FAR[: 2 * RATE]]
    echo, noise = echo_of(x), hiss(len(x), 10, 7)
    e = cleaned(device, x, echo + noise, LINEAR, 1024)
    assert over_db(echo, e - noise, 44) > over_db(echo, e - noise, 2, 4) - 3


def test_weights_can_be_moved_to_another_canceller(device):
    cleaned(device, FAR, ECHO + NOISE, LINEAR, 700)
    learned = device.get("weights")
    device.create(FilterSpec("echo", 700, LINEAR))
    device.set("weights", learned)
    device.set("frozen", True)
    assert over_db(ECHO, device.process(quantise(FAR), quantise(ECHO)), 2) > 30
    assert np.abs(np.subtract(device.get("weights"), learned)).max() <= 2


EXTREMES = st.lists(st.sampled_from([-32768, -1, 0, 1, 32767]), min_size=1, max_size=4)


@st.composite
def hops(draw, count):
    """Each is noise, a tone, an impulse or repeated extremes, at any level."""
    rng, parts = np.random.default_rng(draw(st.integers(0, 999))), []
    for _ in range(count):
        top = 2 ** draw(st.sampled_from([0, 2, 9, 15])) - 1
        tone = top * np.cos(np.arange(256) * np.pi * rng.integers(257) / 256)
        kinds = rng.integers(-top - 1, top + 1, 256), tone, top * (np.arange(256) == 77)
        parts.append(draw(st.sampled_from([*kinds, np.resize(draw(EXTREMES), 256)])))
    return np.concatenate(parts).astype(np.int16)


@settings(max_examples=25, phases=[Phase.generate])  # shrinking would take minutes
@given(st.sampled_from([1, 200, 384]), st.booleans(), hops(5), hops(5), st.booleans())
def test_nothing_overflows(device, taps, suppress, x, d, echoes):
    spec = FilterSpec("echo", taps, {"suppress": suppress})
    d = quantise(300.0 * x) if echoes else d
    verdict = compare(device, spec, x, d, places=8)
    assert hosted.run_hosted(spec, x, d, checked_firmware()).tolist() == verdict.e.tolist()
    assert not verdict.faults["lock step"] + verdict.faults["same bits"]


def test_the_longest_filter_with_the_largest_weights_does_not_overflow():
    f = checked_firmware().EchoCanceller(4096)
    f.weights = [(1 << 22) * (tap % 128 == 0) for tap in range(4096)]
    f.frozen = True
    outputs = [f.step(32767 if at % 2 else -32768, 0) for at in range(33 * 128)]
    f.frozen = False
    outputs += [f.step(32767 if at % 2 else -32768, at % 3) for at in range(256)]
    assert max(map(abs, outputs)) < 300  # an estimate that far off is not used


def test_a_correct_device_passes_generated_runs(unix_platform):
    assert soak.failures(range(12), soak.generated_echo) == []


ROOM = """
import sys
from array import array
played, incoming, sent = [], open("far", "rb"), open("sent", "wb")
voice = array("h", open("voice", "rb").read())
class Machine:
    Pin = int
    class I2S:
        RX, TX, MONO = range(3)
        heard = 0
        def __init__(self, number, mode, bits, **settings):
            assert bits == 32
            if mode == self.TX:
                played.extend([0] * 37)  # the time since the microphone started
        def write(self, frames):
            played.extend(array("i", frames))
        def readinto(self, frames):
            first, self.heard = self.heard, self.heard + len(frames) // 4
            assert len(played) >= self.heard + 128, "the loudspeaker ran dry"
            if self.heard > len(voice):
                return 0
            frames[:] = bytes(array("i", [
                (played[n] >> 5) - (played[max(n - 900, 0)] >> 6) + (voice[n] << 12)
                for n in range(first, self.heard)
            ]))
            return len(frames)
    class UART:
        turns = 0
        def __init__(self, *_, **settings):
            self.readinto, self.write = incoming.readinto, sent.write
        def read(self):
            return None
        def any(self):
            self.turns += 1
            return 0 if self.turns % 150 == 0 else 256  # a packet is late now and then
sys.modules["machine"] = Machine
"""


def test_the_intercom_example_keeps_x_aligned(micropython, tmp_path):
    voice = talk(3, 5, 1500) * (AT[: 5 * RATE] > 3.5)
    (tmp_path / "far").write_bytes(quantise(FAR).tobytes())
    (tmp_path / "voice").write_bytes(quantise(voice).tobytes())
    example = (ROOT / "firmware" / "examples" / "i2s_intercom.py").read_text()
    micropython(ROOM + example + "sent.close()")
    sent = np.fromfile(tmp_path / "sent", "<i2")[256:]
    assert over_db(FAR / 2, sent, 1.5, 3.4) > 35
    assert over_db(voice, sent - voice[: len(sent)], 3.5) > 8
