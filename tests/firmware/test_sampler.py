"""Sampler's timer and the I2S source, on stand-ins. test_real_time.py has the Pico's DMA."""

import pytest

import fake_machine

HEAD = "import machine, micropython, sys\nfrom adaptfir import Sampler\n"


@pytest.mark.parametrize("build", ["viper", "source", "plain"])
def test_blocks_follow_one_another_with_no_allocation(micropython, tmp_path, build):
    fake_machine.install(tmp_path)
    script = """
blocks = None
with Sampler([5, machine.ADC(3), 4], 360, 7) as sampler:
    for block in range(900):
        micropython.heap_lock()
        blocks = sampler.read()
        machine.wait(block % 3 * 15000)  # at times longer than a block lasts
        micropython.heap_unlock()
        for pin, samples in zip((5, 3, 4), blocks):
            assert list(samples) == [1000 * pin + 7 * block + i for i in range(7)]
print(sampler.overruns, machine.timers)
"""
    assert micropython(HEAD + script, build) == "0 []"


def test_a_slow_program_makes_overruns_and_no_torn_block(micropython, tmp_path):
    fake_machine.install(tmp_path)
    script = """
sampler, counts = Sampler(1, 1000, 10), []
for _ in range(100):
    (samples,) = sampler.read()
    assert samples[9] - samples[0] == 9
    machine.wait(13000)
    counts.append(sampler.overruns)
print(counts[3] == 0 < counts[50] < counts[99])
"""
    assert micropython(HEAD + script) == "True"


@pytest.mark.parametrize("fault", ["machine.stall_at = 25", "machine.timers[0].period = 900"])
def test_a_timer_that_misses_a_tick_or_its_rate_makes_overruns(micropython, tmp_path, fault):
    fake_machine.install(tmp_path)
    script = f"s = Sampler(1, 1000, 10)\n{fault}\nfor _ in range(5): s.read()\nprint(s.overruns)"
    assert int(micropython(HEAD + script)) > 0


def test_an_esp32s_timer_gets_a_number(micropython, tmp_path):
    fake_machine.install(tmp_path, needs_timer_number=True)
    script = """
import adaptfir.sampling.by_timer
class System:
    platform = "esp32"
adaptfir.sampling.by_timer.sys = System
print(list(Sampler(34, 100, 2).read()[0]))
"""
    assert micropython(HEAD + script) == "[34000, 34001]"


@pytest.mark.parametrize(
    ("call", "words"),
    [
        ("Sampler((), 100)", "number of pins"),
        ("Sampler((1, 1), 100)", "twice"),
        ("Sampler(1, 0)", "rate_hz"),
        ("Sampler(1, 100.0)", "rate_hz"),
        ("Sampler((1, 2), 16000)", "at most 20000"),
        ("Sampler(1, 100, 0)", "block"),
        ("s = Sampler(1, 100); s.close(); s.close(); s.read()", "closed"),
        ("s = Sampler(1, 100); machine.timers.clear(); s.read()", "has stopped"),
    ],
)
def test_misuse(micropython, tmp_path, call, words):
    fake_machine.install(tmp_path)
    script = f"try:\n    {call}\nexcept (ValueError, OSError) as error:\n    print(error)"
    assert words in micropython(HEAD + script)


@pytest.mark.parametrize(("work_us", "overrun"), [(3900, False), (4400, True)])
def test_i2s_tells_when_its_buffer_must_have_overflowed(micropython, tmp_path, work_us, overrun):
    fake_machine.install(tmp_path)
    script = f"""
import machine
from adaptfir.sampling.by_i2s import Microphones
machine.I2S.readinto = lambda self, frames: len(frames)  # there is always a block waiting
microphones = Microphones((1, 2, 3), 16000, 64)
for _ in range(300):
    microphones.read()
    machine.wait({work_us})
print(microphones.overruns > 0)
"""
    assert micropython(script) == str(overrun)
