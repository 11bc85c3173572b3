"""What every kind of file offers."""

from abc import ABC, abstractmethod
from pathlib import Path

from ..errors import InputError
from ..vectors import MOST_SAMPLES, Floats
from .clock import Clock

MOST_RATE = 1e9  # that a user or an array may state


class Source(ABC):
    names: list[list[str]]  # for each column, what the file calls it
    signals: list[int]  # the columns that could be x or d
    rate: float | None = None
    bits = 0  # of PCM sound, whose values are shares of full scale
    clock: Clock | None = None  # if a column tells the time; known after `read`

    def __init__(self, path: Path) -> None:
        self.path = path
        self.notes: list[str] = []

    @abstractmethod
    def read(self, columns: list[int]) -> list[Floats]: ...

    def place(self, index: int) -> str:
        """Where a user finds a value that `read` gave."""
        return f"sample {index + 1}"

    def check_length(self, samples: int) -> None:
        if samples > MOST_SAMPLES:
            raise InputError(
                f"{self.path} has more than {MOST_SAMPLES:,} samples; cut it into parts"
            )
