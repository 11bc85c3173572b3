"""Writes what a board sampled, so that `run` reads it with no options."""

import math
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import replacing
from ..vectors import Floats


def check_name(path: Path, channels: int) -> None:
    if path.suffix.lower() not in (".csv", ".wav"):
        raise InputError(f"--out {path}: the name must end in .csv or .wav")
    if path.suffix.lower() == ".wav" and channels > 2:
        raise InputError(f"--out {path}: only a .csv file can name {channels} channels")


def roles(channels: int) -> list[str]:
    """The last is the signal to clean, and the others are its references."""
    return [*(["x"] if channels == 2 else [f"x{n}" for n in range(1, channels)]), "d"]


def write_captured(path: Path, rows: Floats, rate_hz: int) -> None:
    """Sound has no unsigned samples, so there ADC counts lose 32768."""
    with replacing(path) as scratch:
        if path.suffix.lower() == ".wav":
            from scipy.io import wavfile

            signed = rows if rows.dtype.kind == "i" else (rows ^ 0x8000).view("<i2")
            wavfile.write(scratch, rate_hz, signed)
            return
        decimals = 4 + math.ceil(math.log10(rate_hz))
        table = np.column_stack([np.arange(len(rows)) / rate_hz, rows])
        formats = [f"%.{decimals}f", *["%d"] * rows.shape[1]]
        header = ",".join(["time_s", *roles(rows.shape[1])])
        np.savetxt(scratch, table, formats, ",", header=header, comments="")
