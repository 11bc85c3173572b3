"""Every kernel, with bounds and 32-bit overflow checked, over extreme samples and settings."""

import importlib
from array import array

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import hosted
from adaptfir_host import FilterSpec, compare
from adaptfir_host.models.sections import BandPassModel, DecimatorModel
from checked import checked_firmware
from support import FILTERS, GRADIENT_FILTERS

EXTREMES = [-32768, -32767, -1, 0, 1, 32766, 32767]


@st.composite
def signal(draw, count):
    """Stretches of noise, tones and repeated extremes, at any level."""
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    parts = []
    for size in np.diff(np.linspace(0, count, draw(st.integers(2, 5))).astype(int)):
        top = 2 ** draw(st.sampled_from([0, 4, 9, 13, 15]))
        pattern = draw(st.lists(st.sampled_from(EXTREMES), min_size=1, max_size=3))
        tone = (top - 1) * np.sin(np.arange(size) * rng.uniform(0, 3))
        parts.append(
            draw(st.sampled_from([rng.integers(-top, top, size), np.resize(pattern, size), tone]))
        )
    return np.concatenate(parts).astype(np.int16)


def ends(low, high):
    """Both ends of a range, and values between on a scale of powers."""
    return st.sampled_from([low, high]) | st.integers(0, high.bit_length() - 1).map(
        lambda k: min(max(3 << k >> 1, low), high)
    )


@st.composite
def gradient_specs(draw, name):
    chosen = {
        "shift": draw(st.sampled_from([0, 0, 1, 8])),
        "leak": draw(st.sampled_from([0, 0, 1, 24])),
    }
    if "nlms" in name:
        chosen |= {
            "step_q24": draw(ends(0, 2**25)),
            "beta_q20": draw(ends(1, 2**29)),
            "beta_min_q20": 1,
            "beta_max_q20": 2**29,
        }
    else:
        most = 2**21 if name == "sign-sign" else 2**29
        chosen |= {"step_q24": draw(ends(0, most)), "step_min_q24": 0, "step_max_q24": most}
    if name == "sign-sign":
        chosen |= {"rho": draw(st.integers(0, 1)), "rho_shift": draw(st.integers(6, 24))}
    else:
        chosen |= {"rho": draw(ends(0, 2**30 - 1)), "rho_shift": draw(st.integers(-30, 60))}
    return FilterSpec(name, draw(st.sampled_from([1, 2, 7, 8, 19])), chosen, draw(st.booleans()))


@st.composite
def amfa_specs(draw):
    full = draw(st.integers(0, 3)) == 0
    taps = draw(st.sampled_from([1, 2] if full else [1, 2, 5, 8]))
    chosen = {
        "bits": draw(st.sampled_from([1, 3] if full else [1, 3, 7, 12])),
        "levels": draw(
            st.sampled_from(
                ["uniform", "powers-of-two", "ternary", [0.999, 1], [-1, 1], [-1, -0.3, 0, 2**-13]]
            )
        ),
        "schedule": "full" if full else "real-time",
        "updates": draw(st.sampled_from([1, 4, 9])),
        "memory": draw(st.sampled_from([4, 7, 12])),
        "auto_reset": draw(st.booleans()),
        "shift": draw(st.sampled_from([0, 0, 8])),
    }
    return FilterSpec("amfa", taps, chosen, draw(st.booleans()))


@st.composite
def hum_specs(draw):
    mains, rate = draw(
        st.sampled_from([(10, 24), (10, 200000), (50, 1000), (60, 124), (1000, 200000), (60, 62)])
    )
    return FilterSpec.hum(
        mains,
        rate,
        harmonics=draw(st.sampled_from([1, 3, 50, [*range(1, 100, 2)]])),
        settle_ms=draw(st.sampled_from([20, 5000])),
    )


def holds(device, spec, x, d):
    """No overflow, the device's bits, and lock step with the reference."""
    verdict = compare(device, spec, x, d, places=8)
    assert hosted.run_hosted(spec, x, d, checked_firmware()).tolist() == verdict.e.tolist()
    assert (
        not verdict.faults["settings"] + verdict.faults["lock step"] + verdict.faults["same bits"]
    )


@pytest.mark.parametrize("name", GRADIENT_FILTERS)
@settings(max_examples=50)
@given(st.data())
def test_gradient_filters(device, name, choices):
    holds(
        device,
        choices.draw(gradient_specs(name)),
        choices.draw(signal(160)),
        choices.draw(signal(160)),
    )


@settings(max_examples=120)
@given(amfa_specs(), signal(100), signal(100))
def test_amfa(device, spec, x, d):
    holds(device, spec, x, d)


@settings(max_examples=40)
@given(hum_specs(), signal(300))
def test_hum(device, spec, d):
    holds(device, spec, d, d)


@settings(max_examples=25)
@given(st.sampled_from(FILTERS), st.sampled_from([0, 3, -3]), signal(900), signal(900))
def test_a_cancellers_slower_decisions(device, name, delay, x, d):
    holds(device, FilterSpec(name, 2, {}, True, delay), x, d)


@settings(max_examples=12)
@given(st.sampled_from([1, 16]), st.booleans(), signal(40), signal(400))
def test_notch(device, tones, enhance, steady, rest):
    d = np.concatenate([np.resize(steady, 1100), rest])
    holds(device, FilterSpec("notch", 1, {"tones": tones, "frame": 32, "enhance": enhance}), d, d)


@settings(max_examples=60)
@given(st.data(), signal(200))
def test_front_end(device, choices, d):
    corners = st.sampled_from([16, 9000, 200_000, 250_000, 250_001, 300_000, 499_984])
    low, high = sorted(choices.draw(st.lists(corners, min_size=2, max_size=2, unique=True)))
    specs = [BandPassModel.spec(*pair, 1000) for pair in ((low, high), (0, high), (low, 0))]
    spec = choices.draw(st.sampled_from([*specs, *map(DecimatorModel.spec, (2, 3, 40))]))
    holds(device, spec, d, d)


@given(st.data(), st.sampled_from("hHi"), ends(1, 16384), st.integers(0, 15), st.integers(0, 16))
def test_a_modules_input(choices, code, gain, bits, drop):
    limits = np.iinfo(np.dtype(code))
    values = st.sampled_from([limits.min, limits.max, 0]) | st.integers(limits.min, limits.max)
    raw = choices.draw(st.lists(values, min_size=1, max_size=5))
    offset = choices.draw(st.sampled_from([0, 1 - 2**30, 2**30 - 1, raw[0] >> drop + 2]))
    pipeline = importlib.import_module(f"{checked_firmware().__name__}.pipeline")
    e = array("h", [0] * len(raw))
    pipeline.Chain(pipeline.Input(offset, gain, bits, drop=drop)).process(None, array(code, raw), e)
    expected = np.floor(((np.array(raw) >> drop) - offset) * gain / 2**bits + 0.5)
    assert np.abs(np.array(e) - expected.clip(-32768, 32767)).max() <= (bits == 15)


@pytest.mark.parametrize(
    "spec",
    [
        FilterSpec("nlms", 1024, {"step": 2, "beta": 512, "adaptive": True}, True),
        FilterSpec("sign-data-nlms", 1024, {"beta": 512, "adaptive": True}),
        FilterSpec("lms", 1024, {"step": 32, "adaptive": True}),
        FilterSpec("sign-sign", 1024, {"step": 1 / 8, "rho": 2**-6}),
        FilterSpec("amfa", 64),
    ],
    ids=lambda spec: spec.name,
)
def test_longest_filters_at_full_scale(device, spec):
    count = spec.taps + 200
    x = (
        np.full(count, -32768, np.int16)
        if not spec.canceller
        else np.resize(np.int16([32766, -32767]), count)
    )
    holds(device, spec, x, np.resize(np.int16([32767] * 90 + [-32768] * 5), count))


def test_hottest_mean_over_most_levels(device):
    x, d = np.int16([32767, -32768]), np.int16([-32768, 20000])
    holds(device, FilterSpec("amfa", 1, {"schedule": "full", "bits": 12}), x, d)


def test_the_checker_notices_an_overflow():
    f = checked_firmware().SignSign(1)
    f.step(0, 0)
    from _adaptfir_checked._gradient import shifted

    with pytest.raises(OverflowError):
        shifted(2**31, 4)


@given(
    st.lists(st.integers(0, 65535), max_size=9),
    ends(1, 65536),
    st.sampled_from([0, 32768, 40000, 65535]),
)
def test_from_adc(counts, gain, zero):
    samples = array("h", [0] * len(counts))
    checked_firmware().from_adc(array("H", counts), samples, gain_q8=gain, zero=zero)
    expected = np.floor((np.array(counts) - zero) * gain / 256 + 0.5).clip(-32768, 32767)
    assert list(samples) == expected.tolist()


@given(st.data(), st.sampled_from([16, 32]), st.integers(1, 2), ends(1, 65536))
def test_i2s_both_ways(choices, bits, channels, gain):
    top = 2 ** (bits - 1)
    values = st.integers(-top, top - 1) | st.sampled_from([-top, top - 1])
    frames = np.array(choices.draw(st.lists(values, min_size=6, max_size=6)), f"<i{bits // 8}")
    outputs = [array("h", [0] * (6 // channels)) for _ in range(channels)]
    checked_firmware().from_i2s(frames.tobytes(), *outputs, bits=bits, gain_q8=gain)
    kept = frames.astype(np.int64) >> 8 << 8 if bits == 32 else frames  # 24 bits
    found = np.array(outputs).T.ravel()
    assert np.array_equal(found, np.floor(kept / top * 128 * gain + 0.5).clip(-32768, 32767))
    packed = bytearray(b"\xff" * frames.nbytes)
    checked_firmware().to_i2s(packed, *outputs, bits=bits)
    assert np.array_equal(
        np.frombuffer(packed, frames.dtype), found.astype(np.int64) << (bits - 16)
    )
