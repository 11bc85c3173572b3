"""The README's way from a board's signal to running code, on the emulated Pico's ADC and DMA."""

import ast
import re
import shlex

import numpy as np
import pytest
import soundfile

from adaptfir_host.models.signals import identification
from support import ROOT, cli

README = (ROOT / "README.md").read_text()
EXAMPLE = (ROOT / "firmware" / "examples" / "adc_clean.py").read_text()
X, D = identification(1, 4000, 12, -16, -45)


@pytest.fixture
def on_pico(pico_image, tmp_path, monkeypatch):
    soundfile.write(tmp_path / "signal.wav", np.column_stack([X, D]), 8000)
    monkeypatch.setenv("ADAPTFIR_PICO_ADC", str(tmp_path / "signal.wav"))
    monkeypatch.chdir(tmp_path)

    def run(script):
        (tmp_path / "main.py").write_text(script)
        return cli("exec", "main.py", "--target", "pico-sim")

    return run


def readme_command(name):
    return shlex.split(re.search(rf"^adaptfir ({name} [^#\n]*)", README, re.M)[1])


def test_capture_tune_and_run_on_pico_sim(on_pico, tmp_path):
    cli(*readme_command("capture"), "--seconds", 0.25, "--target", "pico-sim", afresh=True)
    rows = np.loadtxt("mine.csv", delimiter=",", skiprows=1)[:, 1:].astype(int)
    played = np.tile(np.column_stack([X, D]) >> 4, (2, 1)) + 2048
    starts = np.flatnonzero(played[: len(X), 0] == rows[0, 0] >> 4)
    lags = [(start, lag) for start in starts for lag in (0, 1)]  # d is read half a sample later
    assert any(
        np.array_equal(rows.T >> 4, [played[at:, 0][:2000], played[at + lag :, 1][:2000]])
        for at, lag in lags
    )

    assert "On an emulated Pico" in cli(*readme_command("tune"))
    overruns, block = on_pico(EXAMPLE.replace("SECONDS = 2", "SECONDS = 1")).splitlines()
    assert overruns == "overruns: 0"
    assert np.std(ast.literal_eval(block.partition(": ")[2])) < 16383 * D.std() / D.max() / 30

    too_long = re.sub(r"f = .*", "f = Canceller(NLMS(1024))", (tmp_path / "clean.py").read_text())
    (tmp_path / "clean.py").write_text("from adaptfir import NLMS\n" + too_long)
    main = re.search(r"```python\n(# main.py\n.*?)```", README, re.S)[1]
    slower = main.replace("range(125)", "range(30)").replace("8000", "20000")
    assert int(on_pico(slower).split()[1]) > 1


def test_dma_on_pico_sim_keeps_pins_apart_and_stops_by_itself(on_pico):
    script = """
import micropython, time
from adaptfir import Sampler
def check(sampler, blocks):
    for _ in range(blocks):
        micropython.heap_lock()
        unwired, x = sampler.read()
        micropython.heap_unlock()
        assert max(unwired) == 0 < min(x) < max(x)

with Sampler((29, 26), 8000, 32, buffer_ms=10) as sampler:
    check(sampler, 11)
    time.sleep_ms(40)
    ring = bytes(sampler._ring)
    time.sleep_ms(10)
    assert bytes(sampler._ring) == ring
    check(sampler, 2)
    print(sampler.overruns)

for timer in (None, -1):
    with Sampler(26, 100, 2, timer=timer) as slow:
        slow.read()
        began = time.ticks_ms()
        slow.read(), slow.read()
        print((time.ticks_diff(time.ticks_ms(), began) + 5) // 10 * 10, slow.overruns)
"""
    assert on_pico(script).split() == ["1", "40", "0", "40", "0"]
