"""The examples run as they stand, against a stand-in for `machine`."""

import ast

import numpy as np
import pytest

import fake_machine
from adaptfir_host.models.signals import identification
from support import ROOT, level

EXAMPLES = ROOT / "firmware" / "examples"

HUMMING = """
import math, machine
def read_u16(self):
    self.count += 1
    return 40000 + int(5000 * math.sin(2 * math.pi * 50.3 * self.count / 1000))
machine.ADC.read_u16 = read_u16
"""

I2S_BOARD = """
import sys
class Machine:
    Pin = int
    class I2S:
        RX, TX, MONO, STEREO = "rb", "wb", 1, 2
        def __init__(self, number, mode, **settings):
            file = open("heard" if mode == "rb" else "played", mode)
            self.readinto, self.write = file.readinto, file.write
sys.modules["machine"] = Machine
"""


def test_adc_hum(micropython, tmp_path):
    fake_machine.install(tmp_path)
    mains, overruns, samples = (
        line.split(":")[1]
        for line in micropython(HUMMING + (EXAMPLES / "adc_hum.py").read_text()).splitlines()
    )
    assert int(overruns) == 0
    assert int(mains) == pytest.approx(50300, abs=20)
    assert np.abs(np.array(ast.literal_eval(samples.strip())) - (40000 - 32768)).max() < 100


def test_i2s_noise_from_quiet_24_bit_microphones(micropython, tmp_path):
    noise, leaked = identification(1, 32000, 32, -12, -90)
    voice = 4000 * np.sin(np.arange(32000) / 5)
    frames = np.column_stack([noise, leaked + voice]).astype("<i4") << 8  # x is at -60 dBFS
    (tmp_path / "heard").write_bytes(frames.tobytes())
    micropython(I2S_BOARD + (EXAMPLES / "i2s_noise.py").read_text())
    played = np.fromfile(tmp_path / "played", "<i2") * 16.0
    assert level((played - voice)[16000:]) < level(leaked) - 15


def test_identify(micropython):
    assert "[4096, -2048, 1024, 0, 0, 0]" in micropython((EXAMPLES / "identify.py").read_text())
