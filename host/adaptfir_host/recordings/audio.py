"""Sound files. Values are shares of full scale, from -1 to 1."""

import contextlib
import re
import warnings
from pathlib import Path

import numpy as np
import soundfile

from ..errors import InputError
from ..vectors import Floats
from .source import Source

_MAGIC = (b"RIFF", b"RIFX", b"RF64", b"riff", b"fLaC", b"OggS", b"FORM", b"caff", b".snd", b"NIST")
_PCM_BITS = {"PCM_24": 24, "PCM_32": 32, "FLOAT": 0, "DOUBLE": 0}  # the rest decode to 16
_UNKNOWN_SIZE = 0x7FFF0000  # from here up, what a program that streams puts in the header


def is_audio(path: Path) -> bool:
    """libsndfile cannot be asked: it may take the start of UTF-16 text for an MP3 frame."""
    formats = set(soundfile.available_formats()) - {"RAW"}  # which has no header
    with path.open("rb") as file:
        return file.read(4) in _MAGIC or path.suffix[1:].upper() in formats


class AudioFile(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._wide: Floats | None = None
        try:
            info = soundfile.info(path)
            self.rate, channels, self._frames = info.samplerate, info.channels, info.frames
            self.bits = _PCM_BITS.get(info.subtype, 16)
            self._note_if_cut(info.extra_info)
        except soundfile.LibsndfileError as error:
            self.rate, self._wide = _read_64_bit(path, error.error_string)
            (self._frames, channels), self.bits = self._wide.shape, 0
        self.check_length(self._frames)
        self.names = [["left"], ["right"]] if channels == 2 else [[] for _ in range(channels)]
        self.signals = list(range(channels))

    def _note_if_cut(self, log: str) -> None:
        """libsndfile counts the frames that are there, and only logs the header's promise."""
        sizes = re.search(r"^ *(?:data|SSND) : (\d+) \(should be (\d+)\)", log, re.MULTILINE)
        block = re.search(r"Block Align +: (\d+)", log)
        if sizes and self._frames and int(sizes[2]) < int(sizes[1]) < _UNKNOWN_SIZE:
            by_block = block and int(sizes[2]) // int(block[1]) == self._frames
            frame_bytes = int(block[1]) if block and by_block else int(sizes[2]) / self._frames
            self.notes.append(
                f"{self.path.name} is cut short: its header promises"
                f" {round(int(sizes[1]) / frame_bytes)} samples, and it has {self._frames}."
            )

    def read(self, columns: list[int]) -> list[Floats]:
        if self._wide is not None:
            return [self._wide[:, column] / 2.0**63 for column in columns]
        # float32 holds 24 bits exactly, in half the memory.
        values = np.empty(
            (len(columns), self._frames), np.float32 if self.bits in (16, 24) else np.float64
        )
        at = 0
        try:
            with soundfile.SoundFile(self.path) as file:
                while at < self._frames and len(block := file.read(2**16, always_2d=True)):
                    if not (finite := np.isfinite(block[:, columns]).all(axis=1)).all():
                        raise InputError(
                            f"{self.path}: sample {at + np.argmin(finite) + 1} is not a number"
                        )
                    values[:, at : at + len(block)] = block[:, columns].T
                    at += len(block)
        except soundfile.LibsndfileError as error:
            raise InputError(f"{self.path} is damaged: {error.error_string}") from None
        return list(values[:, :at])


def _read_64_bit(path: Path, complaint: str) -> tuple[int, Floats]:
    """64-bit integers are the one WAV encoding that libsndfile lacks."""
    if "unimplemented" in complaint:
        from scipy.io import wavfile

        with warnings.catch_warnings(action="ignore"), contextlib.suppress(ValueError):
            rate, values = wavfile.read(path)
            if values.dtype.kind == "i" and values.dtype.itemsize == 8:
                return rate, values.reshape(len(values), -1)
    raise InputError(f"cannot read {path} as sound: {complaint}")
