"""Times EchoCanceller beside SpeexDSP on the emulated Pico, and rewrites that table in speed.md.

SpeexDSP is built from Debian's source, in fixed point.
"""

import tempfile
from contextlib import ExitStack
from pathlib import Path

import numpy as np
from filelock import FileLock

import baselines
from adaptfir_host.compiler.source import FIRMWARE
from adaptfir_host.device.targets import pico
from adaptfir_host.files import cache_dir
from adaptfir_host.models.signals import Stretch, stretches
from adaptfir_host.vectors import Samples, decibels, variance
from build_images import debian_apt
from pages import fill

_HOP = 128
_THEIRS = "SpeexDSP with its suppressor"
_IMAGE_BYTES = 116 * 1024  # its code, and then its heap
_PARTS = ("mdf", "preprocess", "filterbank", "fftwrap", "kiss_fft", "kiss_fftr")
_HEADERS = {
    "speexdsp_config_types.h": "#include <stdint.h>\n"
    + "".join(f"typedef {t}{n}_t spx_{t}{n}_t;\n" for t in ("int", "uint") for n in (16, 32)),
    "os_support_custom.h": "#include <stddef.h>\nvoid *take(size_t size);\n"
    + "".join(
        f"#define OVERRIDE_SPEEX_{name.upper()}\n#define speex_{name}{meaning}\n"
        for name, meaning in (
            ("alloc", " take"),
            *((name, "(...)") for name in ("free", "warning", "warning_int", "notify")),
        )
    )
    + "#define OVERRIDE_SPEEX_FATAL\n#define _speex_fatal(...) for (;;)\n",
}
_TIMER = """import gc,time
from array import array
def go(process,*more):
 x,d,e=(array('h',range(128))for _ in 'xde');files=[open(n,'rb')for n in 'xd']
 spent=[];left=[];t=time.ticks_us
 while files[0].readinto(x)and files[1].readinto(d):
  t0,t1,_,t2=t(),t(),process(x,d,e,*more),t()
  spent.append((t2-2*t1+t0)*125//128);left.append(sum(v*v>>6 for v in e))
 return spent,left"""
_OURS = """gc.collect();m=gc.mem_alloc()
from adaptfir import EchoCanceller
f=EchoCanceller(2048,suppress=%s)
gc.collect();m=gc.mem_alloc()-m"""


def call_vectors() -> tuple[Samples, Samples]:
    """What makes a hop slowest: an onset, a near voice, a path that turns over, and a louder x."""
    parts = [Stretch(384, 8), Stretch(2560, 700, pole=0.8), Stretch(512, 700, noise=900)]
    parts += [Stretch(1024, 700, -1.5), Stretch(1664, 9000, -1.5, pole=0.8)]
    return stretches(300, *parts, lag=40)()


def _source() -> Path:
    folder = cache_dir("speexdsp")
    with FileLock(folder.with_suffix(".lock")):
        if not any(folder.glob("speexdsp-*/")):
            debian_apt(folder)("source", "speexdsp")
    return next(folder.glob("speexdsp-*/"))


def _image(address: int) -> bytes:
    tree = _source()
    sources = [Path(__file__).with_suffix(".c"), *(tree / f"libspeexdsp/{p}.c" for p in _PARTS)]
    with tempfile.TemporaryDirectory() as folder:
        for name, text in _HEADERS.items():
            Path(folder, name).write_text(text)
        options = ["-O3", "-ffunction-sections", f"-I{tree / 'include'}", f"-I{folder}"]
        options += ["-DFIXED_POINT", "-DUSE_KISS_FFT", "-DEXPORT=", "-DOS_SUPPORT_CUSTOM"]
        return baselines.linked("cortex-m0plus", sources, options, address)


def measure() -> list[list[object]]:
    x, d = call_vectors()
    files = {
        name: vector.astype("<i2").tobytes() for name, vector in zip("xd", (x, d), strict=True)
    }
    results = {}
    with ExitStack() as stack:
        repl = pico.start(stack, None, FIRMWARE, 600, files).repl
        baselines.load(repl, _IMAGE_BYTES, _image)
        results[_THEIRS] = repl.evaluate("(call(0,0,0,0),go(call,0))", _TIMER)
        for suppress in (True, False):
            repl.soft_reset()
            label = f"EchoCanceller(2048{', suppress=False' * (not suppress)})"
            results[label] = repl.evaluate("(m,go(f.process))", f"{_TIMER}\n{_OURS % suppress}")
    _, (their_cycles, _) = results[_THEIRS]
    last_hops = variance(d[-4 * _HOP :])
    return [
        [
            label,
            round(np.mean(spent)),
            max(spent),
            f"{max(their_cycles) / max(spent):.2f}x",
            f"{max(spent) * 16000 / 125e6:.0%}",
            heap_bytes,
            f"{decibels(last_hops / (np.mean(left[-4:]) * 64 / _HOP + 1)):.0f} dB",
        ]
        for label, (heap_bytes, (spent, left)) in results.items()
    ]


def write_table() -> None:
    header = ["", "Mean", "Worst hop", "Speed", "Load at 16 kHz", "Heap, bytes", "Drop at the end"]
    fill("speed.md", "echo", header, measure())


if __name__ == "__main__":
    write_table()
