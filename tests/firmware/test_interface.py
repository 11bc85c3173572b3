"""The firmware's public names, on MicroPython itself."""

import pytest

from prelude import PRELUDE

BUILDS = ["viper", "source", "plain"]

ALLOCATION = """
e, counts, frames = array("h", d), array("H", range(1000)), bytearray(8000)
from adaptfir import from_adc, from_i2s, to_i2s
front_end = [adaptfir.BandPass(500, 9000, 100), adaptfir.Decimator(2)]
for f in everything():
    hum, has_status = len(inputs(f, x, d)) == 1, hasattr(f, "status")
    micropython.heap_lock()
    f.process(d, e) if hum else f.process(x, d, e)
    f.step(-32768) if hum else f.step(32767, -32768)
    assert not has_status or f.learning == (f.status == "learning")
    micropython.heap_unlock()
micropython.heap_lock()
from_adc(counts, e, gain_q8=300)
for f in front_end:
    f.process(d, e)
    f.step(5)
from_i2s(frames, d, e, bits=32)
to_i2s(frames, d, e, bits=32)
micropython.heap_unlock()
print("nothing allocated")
"""


@pytest.mark.parametrize("build", BUILDS)
def test_nothing_allocates(micropython, build):
    assert micropython(PRELUDE + ALLOCATION, build) == "nothing allocated"


@pytest.mark.parametrize("build", BUILDS)
def test_blocks_steps_reset_and_reading_weights_change_no_bit(micropython, build):
    script = """
x[500] = 32767
for f in everything():
    whole = array("h", d)
    f.process(*inputs(f, x, d) + (whole,))
    for block in (1, 7, 64):
        f.reset()
        e = array("h", d)
        for at in range(0, 1000, block):
            xs, es = memoryview(x)[at : at + block], memoryview(e)[at : at + block]
            f.process(*inputs(f, xs, es) + (es,))
            f.weights
        assert e == whole, (f, block)
    f.reset()
    print([f.step(*inputs(f, a, b)) for a, b in zip(x, d)] == list(whole) != list(d))
"""
    expected = ["True"] * 19 + ["False", "True"]  # Notch finds no tones, and leaves d as it is
    assert micropython(PRELUDE + script, build).split() == expected


BAD_BUFFERS = """
good = array("h", [1, 2, 3, 4])
bad = [array(code, [1, 2, 3, 4]) for code in "HiIbB"]
bad += [array("h", [1]), bytes(8), bytes(4), bytearray(8), [1, 2, 3, 4], None, "abcd"]
for f in (SignSign(4), AMFA(4), Canceller(NLMS(4)), adaptfir.EchoCanceller(4)):
    for buffer in bad:
        for arguments in ((buffer, good, good), (good, buffer, good), (good, good, buffer)):
            assert raised(f.process, *arguments).startswith("ValueError: buffers"), buffer
    assert raised(f.step, 32768, 0) == raised(f.step, 0, -32769) != "nothing"
    assert raised(f.step, 1).startswith("TypeError")
    assert raised(f.step, "a", 1).startswith("TypeError")
    assert not any(f.weights) and list(good) == list(bad[0]) == [1, 2, 3, 4]
assert raised(HumCanceller(50, 1000).process, bad[0], good).startswith("ValueError")
assert raised(adaptfir.from_adc, good, good).startswith("ValueError")
assert raised(adaptfir.from_i2s, bytearray(7), good).startswith("ValueError")
assert raised(adaptfir.from_i2s, bytearray(12), good, bits=24).startswith("ValueError")
assert raised(adaptfir.to_i2s, bytes(8), good).startswith("TypeError")
print("all refused")
"""


@pytest.mark.parametrize("build", BUILDS)
def test_bad_buffers_and_samples_are_refused(micropython, build):
    assert micropython(PRELUDE + BAD_BUFFERS, build) == "all refused"


@pytest.mark.parametrize(
    ("target", "build"), [("pico-sim", "native"), ("qemu", "viper"), ("qemu", "source")]
)
def test_boards_refuse_and_allocate_alike(pico_image, qemu_image, monkeypatch, target, build):
    from adaptfir_host import open_target

    monkeypatch.setenv("ADAPTFIR_TIMEOUT", "120")  # it is all one statement at the REPL
    short = (
        (PRELUDE + ALLOCATION + BAD_BUFFERS)
        .replace("1000, ", "100, ")
        .replace("range(1000)", "range(100)")
        .replace("8000", "800")
    )
    short = short.replace("return made", "return made[6:10] + made[-6:]")
    with open_target(target, build) as device, device.prompt() as repl:
        assert repl.evaluate("len(x)", short) == 100


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("SignSign, 0", "ValueError: taps must be an integer from 1 to 1024, not 0"),
        ("NLMS, -3", "not -3"),
        ("AMFA, 65", "from 1 to 64"),
        ("AMFA, 8, bits=13", "bits must be"),
        ("AMFA, 64, memory=6", "memory must be"),
        ("AMFA, 8, levels=[5, 5]", "different levels"),
        ("NLMS, 8, step_q24=0.5", "step_q24 must be an integer"),
        ("NLMS, 8, step_max_q24=5", "adapts beta"),
        ("SignSign, 8, beta_q20=5", "only normalised"),
        ("SignSign, 8, step_q24=9, step_max_q24=5", "step_q24 must be"),
        ("Canceller, NLMS", "TypeError: Canceller takes a filter"),
        ("HumCanceller, 50, 25", "cannot be told from an offset"),
        ("adaptfir.Notch, frame=100", "power of two"),
        ("HumCanceller, 50, 250, harmonics=(1, 100)", "a harmonic must be"),
        ("setattr, NLMS(2), 'weights', [1]", "1 weights for 2 taps"),
    ],
)
def test_bad_settings_are_named(micropython, call, words):
    assert words in micropython(PRELUDE + f"print(raised({call}))")


def test_weights_freezing_and_leakage(micropython):
    script = """
e = array("h", d)
for f in (NLMS(3), SignSign(3), AMFA(3), Canceller(NLMS(3))):
    f.step(9000, 9000)
    f.weights = [4096, -2048, 64]
    f.frozen = True
    f.process(x, d, e)
    assert f.frozen and list(f.weights) == [4096, -2048, 64]
    expected = d[-1] - x[-1] / 2 + x[-2] / 4 - x[-3] / 128
    assert isinstance(f, Canceller) or abs(e[-1] - expected) <= 0.52
    f.frozen = False
    f.process(x, d, e)
    assert f.weights[1] > -2000
f = NLMS(1, leak=8)
f.weights = [8192]
for _ in range(256):
    f.step(0, 0)
print(f.weights[0])
"""
    assert int(micropython(PRELUDE + script)) == pytest.approx(8192 * (255 / 256) ** 256, abs=1)


def test_one_filter_loads_only_what_it_needs(micropython):
    loaded = micropython(
        "import sys\nfrom adaptfir import SignSign\nSignSign(4)\nprint(*sys.modules)"
    )
    assert "sign_sign" in loaded
    assert not any(name in loaded for name in ("amfa", "nlms", "canceller", "agent", "storage"))


def test_a_loaded_state_carries_on_bit_for_bit(micropython):
    script = """
for saved, loaded in zip(everything(), everything()):
    first, second = array("h", d), array("h", d)
    saved.process(*inputs(saved, x, d) + (first,))
    saved.save("state")
    loaded.load("state")
    saved.process(*inputs(saved, x, d) + (first,))
    loaded.process(*inputs(saved, x, d) + (second,))
    print(first == second)
"""
    assert micropython(PRELUDE + script).split() == ["True"] * 21


def test_damaged_and_mismatched_states_are_refused(micropython):
    script = """
import os
f = NLMS(4)
f.process(x, d, array("h", d))
f.save("state")
good = open("state", "rb").read()
fresh = NLMS(4)
spoilt = [good[:n] for n in range(0, len(good), 7)] + [good + b"!"]
spoilt += [good[:n] + bytes([good[n] ^ 1]) + good[n + 1 :] for n in range(len(good))]
for content in spoilt:
    with open("bad", "wb") as file:
        file.write(content)
    assert raised(fresh.load, "bad").startswith("ValueError") and not any(fresh.weights)
for other in (NLMS(5), SignSign(4), AMFA(4), NLMS(4, shift=1), Canceller(NLMS(4))):
    assert "another kind" in raised(other.load, "state")
AMFA(2, levels=[0, 1, 9]).save("levels")
assert "another kind" in raised(AMFA(2, levels=[0, 1, 8]).load, "levels")
os.mkdir("state.partial")
print(raised(fresh.save, "state")[:7], open("state", "rb").read() == good)
"""
    assert micropython(PRELUDE + script) == "OSError True"


def test_a_state_is_known_by_its_fields_names(micropython):
    """So a later release can add a field, and tell this one that it has."""
    script = """
import hashlib
def write(content):
    with open("state", "wb") as file:
        file.write(content + hashlib.sha256(content).digest()[:8])

f, g = NLMS(4), NLMS(4)
f.process(x, d, array("h", d))
f.save("state")
content = open("state", "rb").read()[:-8]
at = content.index(b"\\x05carry")
write(content[:at] + content[at + 15 :])
g.load("state")
assert g.weights == f.weights
write(content + b"\\x03new\\x04\\0\\0\\0\\0")
print(raised(g.load, "state"))
write(b"AFIR\\x03" + content[5:])
print(raised(g.load, "state"))
write(content)
print(raised(NLMS(4, leak=3).load, "state"))
"""
    later, also_later, other = micropython(PRELUDE + script).splitlines()
    assert later == also_later == "ValueError: state was saved by a later adaptfir"
    assert other.endswith("(leak differs)")
