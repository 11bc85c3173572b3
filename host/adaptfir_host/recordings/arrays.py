"""Arrays that numpy or MATLAB saved. Time runs along each one's longer side."""

import zipfile
import zlib
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..vectors import Floats
from .clock import Clock, is_time
from .source import MOST_RATE, Source

SUFFIXES = (".npy", ".npz", ".mat")
_RATE_NAMES = ("fs", "sr", "rate", "sample_rate", "sampling_rate")
_MOST_COLUMNS = 1000


def _variables(path: Path) -> dict[str, Any]:
    if path.suffix.lower() != ".mat":
        loaded = np.load(path, mmap_mode="r", allow_pickle=False)
        return {"": loaded} if isinstance(loaded, np.ndarray) else dict(loaded)
    from scipy.io import loadmat
    from scipy.io.matlab import MatReadError

    try:
        found: dict[str, Any] = loadmat(path, simplify_cells=True)
    except NotImplementedError:
        raise ValueError("it is of version 7.3; save it with -v7") from None
    except (MatReadError, IndexError, TypeError) as error:
        raise ValueError(error) from None
    return {name: value for name, value in found.items() if not name.startswith("__")}


def _flattened(variables: dict[str, Any]) -> dict[str, Floats]:
    """The fields of structures stand by themselves, and what is not real numbers is left out."""
    arrays: dict[str, Floats] = {}
    for name, value in variables.items():
        if isinstance(value, np.ndarray) and value.dtype.names:
            value = {field: value[field] for field in value.dtype.names}
        if isinstance(value, dict):
            inner = _flattened(value).items()
            arrays |= {f"{name}.{field}" if field in arrays else field: v for field, v in inner}
        elif isinstance(value, np.ndarray | int | float) and np.asarray(value).dtype.kind in "iuf":
            arrays[name] = np.squeeze(value)
    return arrays


class ArrayFile(Source):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        try:
            arrays = _flattened(_variables(path))
        except (EOFError, ValueError, zipfile.BadZipFile, zlib.error) as error:
            raise InputError(f"cannot read {path} as arrays of numbers: {error}") from None
        rates = [v for name, v in arrays.items() if name.lower() in _RATE_NAMES and not v.ndim]
        self.rate = float(rates[0]) if rates and 0 < rates[0] < MOST_RATE else None
        tables = {
            name: np.atleast_2d(v.T if v.shape[0] > v.shape[-1] else v)
            for name, v in arrays.items()
            if 1 <= v.ndim <= 2
        }
        if not tables:
            raise InputError(f"{path} has no array of real numbers with one or two dimensions")
        length = max(table.shape[1] for table in tables.values())
        self.check_length(length)
        self._columns: list[Floats] = []
        self.names = []
        for name, table in tables.items():
            if table.shape[1] == length and len(table) <= _MOST_COLUMNS:
                self._columns += list(table)
                numbered = [f"{name}{n}" for n in range(1, len(table) + 1)]
                self.names += [[n] if name else [] for n in (numbered if numbered[1:] else [name])]
        if not self.names:
            raise InputError(f"{path} has more than {_MOST_COLUMNS} signals")
        self.signals = list(range(len(self.names)))
        for column in self.signals if self.signals[1:] else []:
            start = self._columns[column][:1000].astype(np.float64)
            if is_time(self.names[column], start if column == 0 else start[:0]):
                self.clock = Clock.of(self.names[column], self._columns[column])
                self.signals.remove(column)
                break

    def read(self, columns: list[int]) -> list[Floats]:
        for column in columns:
            if not (finite := np.isfinite(self._columns[column])).all():
                where = self.place(int(np.argmin(finite)))
                raise InputError(f"{self.path}: {where} of column {column + 1} is not a number")
        return [self._columns[column].astype(np.float64) for column in columns]
