"""The references and the signals to clean, from one file or two."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..vectors import Floats
from .columns import Wanted, choose_columns, offers_reference
from .files import naming, open_source
from .outliers import find_outliers
from .scaling import Channel
from .source import MOST_RATE, Source

_SAME_RATE = 1e-3  # how far off one from a time column may be
_MOST_PLACES_NAMED = 5


@dataclass(frozen=True)
class Recording:
    name: str
    xs: list[Channel]  # none for a canceller that makes its own
    ds: list[Channel]
    rate: float | None
    notes: list[str] = field(default_factory=list)
    lost: Floats | None = None  # how many rows are missing after each but the last


@dataclass(frozen=True)
class _Column:
    role: str
    file: Source
    name: str
    values: Floats


def _read(path: Path, wanted: Wanted, as_given: bool, x_optional: bool = False) -> list[_Column]:
    with naming(path):
        file = open_source(path, one_signal=len(wanted) == 1)
        if x_optional and not offers_reference(file, bool(wanted["d"])):
            wanted = {"d": wanted["d"]}
        if as_given and len(wanted) == 2 and len(file.names) == 1:
            raise InputError(f"{path} has one signal, and the reference takes x and d")
        chosen = [(r, c) for r, columns in choose_columns(file, wanted).items() for c in columns]
        columns = file.read([column for _, column in chosen])
    if len(columns[0]) < 2:
        raise InputError(f"{path} has fewer than two samples")
    if any(max(-float(column.min()), float(column.max())) > 1e290 for column in columns):
        raise InputError(f"{path} has values beyond 1e290")
    return [
        _Column(role, file, (file.names[column] or [str(column + 1)])[0], values)
        for (role, column), values in zip(chosen, columns, strict=True)
    ]


def _places(file: Source, indexes: Floats) -> str:
    named = ", ".join(file.place(int(index)) for index in indexes[:_MOST_PLACES_NAMED])
    more = len(indexes) - _MOST_PLACES_NAMED
    return f"{named} and {more:,} more" if more > 0 else named


def _scaled(column: _Column, columns: list[_Column], as_given: bool, notes: list[str]) -> Channel:
    alone = sum(other.role == column.role for other in columns) == 1
    called = column.role if alone else f"{column.role} ({column.name})"
    if as_given:
        channel = Channel.as_given(column.values, column.file.bits)
        if channel.gain != 1:
            notes.append(
                f"{called} was multiplied by {channel.gain:.6g}, to make 16-bit samples of it."
            )
    else:
        others = [other.values for other in columns if other.role != column.role]
        outliers = find_outliers(column.values, others)
        channel = Channel.fit(column.values, column.file.bits, outliers)
        if len(outliers):
            notes.append(
                f"{called} is far out of its range at {_places(column.file, outliers)}, first with"
                f" {column.values[outliers[0]]:g}. That did not set its scale, and the device"
                " gets it clipped."
            )
    return replace(channel, name=column.name)


def _stated_rate(file: Source) -> float | None:
    return file.rate or (file.clock.rate if file.clock else None)


def _rate(files: list[Source], given: float | None, notes: list[str]) -> float | None:
    stated = [(file, rate) for file in files if (rate := _stated_rate(file))]
    if not stated:
        return given
    (first, first_rate), (file, rate) = stated[0], stated[-1]
    if abs(first_rate / rate - 1) > (0 if first.rate and file.rate else _SAME_RATE):
        raise InputError(
            f"{first.path} is at {first_rate:g} Hz and {file.path} at {rate:g} Hz; resample one"
            " of them"
        )
    source = "the file states" if file.rate else "the time column gives"
    if given and abs(given / rate - 1) > (0 if file.rate else _SAME_RATE):
        notes.append(f"--rate {given:g} replaces the {rate:g} Hz that {source}.")
    elif not given and not file.rate:
        notes.append(f"The time column gives {rate:g} samples a second.")
    return given or rate


def _lost_rows(file: Source, notes: list[str]) -> Floats | None:
    if not (file.clock and file.clock.lost.any()):
        return None
    lost = file.clock.lost
    where = _places(file, np.flatnonzero(lost))
    rows = "1 row was" if lost.sum() == 1 else f"{lost.sum():,} rows were"
    notes.append(f"By its time column, {rows} lost from {file.path.name}, after {where}.")
    return lost


def _to_length(x: Channel, length: int) -> Channel:
    return replace(x, samples=np.pad(x.samples, (0, max(length - len(x.samples), 0)))[:length])


def check_rate(rate: float | None) -> None:
    if rate is not None and not 0 < rate < MOST_RATE:
        raise InputError(
            f"--rate must be a positive number of samples a second, under {MOST_RATE:g}, not"
            f" {rate:g}"
        )


def read_recording(
    path: Path,
    d_path: Path | None = None,
    *,
    x: Sequence[str] = (),
    d: Sequence[str] = (),
    rate: float | None = None,
    needs_x: bool = True,
    x_optional: bool = False,
    as_given: bool = False,
) -> Recording:
    """With `d_path`, `path` holds x alone. `x` and `d` are column names, or numbers from 1.

    With `x_optional`, a file that plainly has no reference gives none.
    With `as_given`, samples that are already 16-bit are neither centred nor scaled.
    """
    check_rate(rate)
    if not needs_x and (d_path or x):
        raise InputError("this filter has one input, so it takes one file and no --x")
    if d_path and not d_path.exists():
        raise InputError(
            f"cannot read {d_path}: no such file. A second file is d; --out names an output"
        )
    if d_path:
        columns = _read(path, {"x": [*x]}, as_given) + _read(d_path, {"d": [*d]}, as_given)
        columns = [
            replace(c, name=c.file.path.name) if len(c.file.names) == 1 else c for c in columns
        ]
    else:
        wanted = {"x": [*x], "d": [*d]} if needs_x else {"d": [*d]}
        columns = _read(path, wanted, as_given, x_optional and not x)
    files = list(dict.fromkeys(column.file for column in columns))
    notes = [note for file in files for note in file.notes]
    rate = _rate(files, rate, notes)
    lost = [_lost_rows(file, notes) for file in files][-1]
    xs, ds = (
        [_scaled(column, columns, as_given, notes) for column in columns if column.role == role]
        for role in "xd"
    )
    if xs and (extra := len(xs[0].samples) - len(ds[0].samples)):
        done = "longer than d, and was cut" if extra > 0 else "shorter than d, and was padded"
        notes.append(f"x is {abs(extra)} samples {done} at its end.")
        xs = [_to_length(channel, len(ds[0].samples)) for channel in xs]
    return Recording(" and ".join(file.path.name for file in files), xs, ds, rate, notes, lost)
