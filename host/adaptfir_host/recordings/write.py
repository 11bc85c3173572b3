"""Writes the cleaned signal in the input's own units."""

from pathlib import Path

import numpy as np
import soundfile

from ..errors import InputError
from ..files import replacing
from ..vectors import Samples
from .choose import Recording

_PIECE = 2**16


def check_format(path: Path, recording: Recording) -> None:
    if path.suffix.lower() not in (".wav", ".csv", ".txt", ".tsv", ".dat"):
        raise InputError(f"--out {path}: the name must end in .csv or .wav")
    if path.suffix.lower() == ".wav" and (recording.rate or 0) < 1:
        raise InputError(f"--out {path}: a WAV file needs a sample rate; give --rate")


def write_cleaned(path: Path, recording: Recording, e: Samples, keep_offset: bool) -> None:
    channel = recording.d
    pieces = (channel.restore(e[at : at + _PIECE], keep_offset) for at in range(0, len(e), _PIECE))
    with replacing(path) as scratch:
        if path.suffix.lower() != ".wav":
            with scratch.open("w") as table:
                table.write("e\n")
                for piece in pieces:
                    table.write("".join(f"{value:.15g}\n" for value in piece.tolist()))
            return
        # 16-bit sound stays 16-bit, unless that would clip it.
        extremes = channel.restore(np.array([e.min(), e.max()]), keep_offset)
        narrow = channel.counts == 32768 and extremes[0] >= -1 and extremes[1] * 32768 < 32767.5
        subtype = (
            "PCM_16"
            if narrow
            else "FLOAT"
            if abs(channel.offset) * channel.gain < 2**22
            else "DOUBLE"
        )
        with (
            scratch.open("wb") as file,
            soundfile.SoundFile(
                file, "w", round(recording.rate or 1), 1, subtype, format="WAV"
            ) as sound,
        ):
            for piece in pieces:
                sound.write(np.rint(piece * 32768).astype(np.int16) if narrow else piece)
