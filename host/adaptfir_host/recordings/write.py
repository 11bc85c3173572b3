"""Writes the cleaned signals in the input's own units."""

import csv
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..files import replacing
from ..vectors import Floats
from .scaling import Channel

_PIECE = 2**16
_MOST_WAV_SAMPLES_A_SECOND = (2**32 - 1) // 8  # its header counts their bytes in 32 bits


def check_format(path: Path, rate: float | None, signals: int) -> None:
    if path.suffix.lower() not in (".wav", ".csv", ".txt", ".tsv", ".dat"):
        raise InputError(f"--out {path}: the name must end in .csv or .wav")
    if path.suffix.lower() != ".wav":
        return
    if rate is None or rate < 1:
        raise InputError(f"--out {path}: a WAV file needs a sample rate of 1 or more; give --rate")
    if round(rate) * signals > _MOST_WAV_SAMPLES_A_SECOND:
        raise InputError(f"--out {path}: a WAV file cannot state a rate of {rate:g}; write a .csv")


def _sound_type(channels: list[Channel], columns: list[Floats]) -> type:
    """The narrowest that holds all that the input did. 16-bit sound stays so, unless it clips."""
    in_range = all(column.min() >= -1 and column.max() * 32768 < 32767.5 for column in columns)
    if in_range and all(channel.bits == 16 for channel in channels):
        return np.int16
    with np.errstate(over="ignore"):
        exact = all(np.array_equal(c.values, c.values.astype(np.float32)) for c in channels)
    return np.float32 if exact else np.float64


def write_cleaned(
    path: Path, channels: list[Channel], columns: list[Floats], rate: float | None
) -> None:
    with replacing(path) as scratch:
        if path.suffix.lower() == ".wav":
            from scipy.io import wavfile  # unlike libsndfile, it says why a write failed

            kind = _sound_type(channels, columns)
            if kind is np.int16:
                columns = [np.rint(column * 32768) for column in columns]
            frames: Floats = np.column_stack([column.astype(kind) for column in columns])
            wavfile.write(scratch, round(rate or 1), frames)
            return
        with scratch.open("w", encoding="utf-8", newline="") as file:
            separator = "\t" if path.suffix.lower() == ".tsv" else ","
            table = csv.writer(file, delimiter=separator, lineterminator="\n")
            # No name from the input begins a cell, where a spreadsheet would run it.
            table.writerow([f"e_{channel.name}" for channel in channels] if channels[1:] else ["e"])
            for at in range(0, len(columns[0]), _PIECE):
                table.writerows(np.column_stack([c[at : at + _PIECE] for c in columns]).tolist())
