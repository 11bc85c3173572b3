"""Sets EchoCanceller beside SpeexDSP on real calls and in measured rooms, in docs/echo.md's table.

python tools/echo_quality.py FOLDER

It needs Debian's libspeexdsp1. The folder has the recordings that docs/echo.md names.
"""

import ctypes
import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from adaptfir_host import FilterSpec, open_target
from adaptfir_host.analysis.stage import Runner, Stage, moved
from adaptfir_host.analysis.trial import run_in_floats
from adaptfir_host.vectors import Floats, Samples, decibels, quantise
from calls import Call, call_names, drop_db
from pages import fill

Canceller = Callable[[Samples, Samples], Samples]  # e is aligned with d

_RATE, _TAPS, _HOP = 16000, 2048, 128
_ROOM_SAMPLES, _DOUBLE_TALK_SAMPLES = 230400, 57600
_SET_RATE, _SET_ECHO_STATE, _SET_NOISE_SUPPRESSION = 24, 24, 18  # SpeexDSP's requests


def ours(run: Runner, suppress: bool = True) -> Canceller:
    return partial(Stage(FilterSpec("echo", _TAPS, {"suppress": suppress})).output, run)


def speex(x: Samples, d: Samples) -> Samples:
    """With its suppressor, and no denoising."""
    library = ctypes.CDLL("libspeexdsp.so.1")
    makers = library.speex_echo_state_init, library.speex_preprocess_state_init
    for maker in makers:
        maker.restype = ctypes.c_void_p
    echo, suppressor = (
        ctypes.c_void_p(maker(_HOP, size))
        for maker, size in zip(makers, (_TAPS, _RATE), strict=True)
    )
    library.speex_echo_ctl(echo, _SET_RATE, ctypes.byref(ctypes.c_int(_RATE)))
    library.speex_preprocess_ctl(suppressor, _SET_ECHO_STATE, echo)
    library.speex_preprocess_ctl(suppressor, _SET_NOISE_SUPPRESSION, ctypes.byref(ctypes.c_int(0)))
    played, heard = (np.pad(v, (0, _HOP + -len(d) % _HOP)).reshape(-1, _HOP) for v in (x, d))
    e = np.zeros_like(heard)
    for hop in zip(heard, played, e, strict=True):
        library.speex_echo_cancellation(echo, *(samples.ctypes for samples in hop))
        library.speex_preprocess_run(suppressor, hop[-1].ctypes)
    return e.ravel()[_HOP:][: len(d)]


def _sound(path: Path) -> Floats:
    channels: Floats = soundfile.read(path, always_2d=True)[0].T * 32768
    return channels


def _above_200_hz(values: Floats) -> Floats:
    """SpeexDSP has a high-pass, which would pass for cancelling."""
    spectrum = np.fft.rfft(values)
    return np.fft.irfft(spectrum * (np.fft.rfftfreq(len(values), 1 / _RATE) >= 200), len(values))


def _on_call(call: Call, cancel: Canceller, scale: float = 1) -> list[float]:
    """The drop while only the far end talks, and while the near end leads."""
    channels = call.recording.xs[0], call.recording.ds[0]
    x, d = (quantise(channel.raw(channel.values) * scale) for channel in channels)
    e = cancel(moved(x, call.delay), d)
    before, after = _above_200_hz(d), _above_200_hz(e)
    return [drop_db(before, after, frames) for frames in (call.far, call.near)]


def on_calls(folder: Path, cancel: Canceller, scale: float = 1) -> Floats:
    """A row for each call."""
    calls = (Call.read(folder / "calls", name) for name in call_names(folder / "calls"))
    return np.array([_on_call(call, cancel, scale) for call in calls])


def room(folder: Path, name: str, cancel: Canceller) -> list[float]:
    """The drop once it has learned; then, in double talk, the voice over the error."""
    x = np.resize(_sound(folder / "echo_room_delayed.wav")[0], _ROOM_SAMPLES)
    path = _sound(folder / "rooms" / f"{name}.wav")[0]
    echo = fftconvolve(x, path / 2 / np.linalg.norm(path))[: len(x)]
    voice = np.resize(_sound(folder / "speech_arctic_aew_a0001.wav")[0], _DOUBLE_TALK_SAMPLES)
    voice = np.pad(voice * echo[-len(voice) :].std() / voice.std(), (len(x) - len(voice), 0))
    d = echo + voice + np.random.default_rng(0).normal(0, echo.std() / 100, len(x))
    e = cancel(quantise(x), quantise(d))
    truth = _above_200_hz(cancel(quantise(0 * x), quantise(voice)))
    alone, both = slice(100_000, 170_000), slice(-56_000, -512)
    ratios = (
        d[alone].var() / e[alone].var(),
        truth[both].var() / (_above_200_hz(e) - truth)[both].var(),
    )
    return list(decibels(np.array(ratios)))


def _column(folder: Path, cancel: Canceller) -> dict[str, str]:
    loud, quiet = (on_calls(folder, cancel, scale) for scale in (1, 0.1))
    rooms = np.array([room(folder, n, cancel) for n in ("hall", "seminar_room", "small_room")])
    figures: dict[str, Iterable[float]] = {
        "Echo removed on the calls, mean": [loud[:, 0].mean()],
        "The same, least and most": [loud[:, 0].min(), loud[:, 0].max()],
        "The mean, with x and d 20 dB quieter": [quiet[:, 0].mean()],
        "Echo removed in the rooms": rooms[:, 0],
        "Voice over error in their double talk": rooms[:, 1],
    }
    cells = {label: ", ".join(f"{db:.1f}" for db in row) for label, row in figures.items()}
    return cells | {"Level lost by the near end on the calls": f"{loud[:, 1].mean():.2f}"}


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    with open_target("unix") as device:
        cancellers = {
            "SpeexDSP": speex,
            "EchoCanceller": ours(device.run),
            "Its float reference": ours(run_in_floats),
            "`suppress=False`": ours(device.run, suppress=False),
        }
        columns = [_column(Path(sys.argv[1]), cancel) for cancel in cancellers.values()]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    fill("echo.md", "quality", ["dB", *cancellers], rows)


if __name__ == "__main__":
    main()
