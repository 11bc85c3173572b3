"""Sets EchoCanceller beside SpeexDSP on real calls and in measured rooms, in docs/echo.md's table.

python tools/echo_quality.py FOLDER

It needs Debian's libspeexdsp1. The folder has the recordings that docs/echo.md names.
"""

import ctypes
import json
import sys
from collections.abc import Callable, Iterable
from pathlib import Path

import numpy as np
import soundfile
from scipy.signal import fftconvolve

from adaptfir_host import Device, FilterSpec, open_target
from adaptfir_host.analysis.stage import Stage, moved
from adaptfir_host.vectors import Floats, Samples, decibels, quantise
from pages import fill

Canceller = Callable[[Samples, Samples], Samples]  # e is aligned with d

_RATE, _TAPS, _HOP, _LABELLED_FRAME = 16000, 2048, 128, 320
_TAPS_BEFORE_THE_LAG = 64
_ROOM_SAMPLES, _DOUBLE_TALK_SAMPLES = 230400, 57600
_SET_RATE, _SET_ECHO_STATE, _SET_NOISE_SUPPRESSION = 24, 24, 18  # SpeexDSP's requests


def ours(device: Device, suppress: bool = True, floats: bool = False) -> Canceller:
    stage = Stage(FilterSpec("echo", _TAPS, {"suppress": suppress}))

    def cancel(x: Samples, d: Samples) -> Samples:
        vectors = stage.vectors(x, d)
        if floats:
            return quantise(stage.spec.model.reference().process(*np.array(vectors, float)))[
                -len(d) :
            ]
        return device.run(stage.spec, *vectors)[-len(d) :]

    return cancel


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


def call(folder: Path, name: str, cancel: Canceller, scale: float = 1) -> list[float]:
    """The drop while only the far end talks, and while the near end leads."""
    labels = json.loads((folder / "calls" / "labels.json").read_text())[name]
    x, d = map(quantise, _sound(folder / "calls" / name) * scale)
    e = cancel(moved(x, labels["lag"] - _TAPS_BEFORE_THE_LAG), d)
    whole = len(d) // _LABELLED_FRAME * _LABELLED_FRAME
    powers = np.array([_above_200_hz(v)[:whole].reshape(-1, _LABELLED_FRAME) for v in (d, e)]).var(
        2
    )
    frames = (np.concatenate([np.arange(*span) for span in labels[who]]) for who in ("far", "near"))
    return [float(decibels(np.divide(*powers[:, chosen].sum(axis=1)))) for chosen in frames]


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
    names = json.loads((folder / "calls" / "labels.json").read_text())
    loud, quiet = (np.array([call(folder, n, cancel, scale) for n in names]) for scale in (1, 0.1))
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
            "EchoCanceller": ours(device),
            "Its float reference": ours(device, floats=True),
            "`suppress=False`": ours(device, suppress=False),
        }
        columns = [_column(Path(sys.argv[1]), cancel) for cancel in cancellers.values()]
    rows = [[label, *(column[label] for column in columns)] for label in columns[0]]
    fill("echo.md", "quality", ["dB", *cancellers], rows)


if __name__ == "__main__":
    main()
