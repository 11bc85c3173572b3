"""EDF and BDF, the formats of sleep laboratories and EEG amplifiers, in their physical units."""

import contextlib
import warnings
from collections.abc import Iterator
from pathlib import Path

from ..errors import InputError
from ..vectors import Floats
from .source import Source

SUFFIXES = (".edf", ".bdf")


class EdfFile(Source):
    def __init__(self, path: Path) -> None:
        import edfio

        super().__init__(path)
        read = edfio.read_bdf if path.suffix.lower() == ".bdf" else edfio.read_edf
        with self._reporting():
            self._signals = read(path, header_encoding="latin-1").signals
            self.names = [[signal.label] for signal in self._signals]
        if not self.names:
            raise InputError(f"{path} has no signals")
        self.signals = list(range(len(self.names)))

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        with warnings.catch_warnings(record=True, action="always") as caught:
            try:
                yield
            except (ArithmeticError, IndexError, ValueError) as error:
                raise InputError(f"cannot read {self.path} as EDF: {error}") from None
        self.notes += [f"{self.path.name}: {warning.message}" for warning in caught]

    def read(self, columns: list[int]) -> list[Floats]:
        with self._reporting():
            values = [self._signals[column].data for column in columns]
            rates = {self.names[c][0]: self._signals[c].sampling_frequency for c in columns}
        if len(set(rates.values())) > 1:
            listing = ", ".join(f"{name} at {rate:g} Hz" for name, rate in rates.items())
            raise InputError(f"{self.path} has {listing}; choose signals of one rate")
        self.rate = max(rates.values())
        self.check_length(len(values[0]))
        return values
