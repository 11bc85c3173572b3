"""Picks x and d from one or two files."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from ..errors import InputError
from ..vectors import Floats
from .audio import AudioFile, is_audio
from .scaling import Channel
from .table import TableFile

_File = AudioFile | TableFile


@dataclass(frozen=True)
class Recording:
    name: str
    x: Channel | None  # None for hum, whose canceller makes its own
    d: Channel
    rate: float | None
    notes: list[str] = field(default_factory=list)


def _open(path: Path, one_signal: bool) -> _File:
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path} is not a file")
        return AudioFile(path) if is_audio(path) else TableFile(path, one_signal)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _label(file: _File, column: int) -> str:
    return f"{column + 1} ({file.names[column][0]})" if file.names[column] else str(column + 1)


def _listing(file: _File) -> str:
    columns = [_label(file, column) for column in range(min(len(file.names), 30))]
    return ", ".join(columns) + (", ..." if len(file.names) > 30 else "")


def _named(file: _File, name: str) -> list[int]:
    exact = [i for i, names in enumerate(file.names) if name in names]
    return exact or [
        i for i, names in enumerate(file.names) if name.casefold() in map(str.casefold, names)
    ]


def _column(file: _File, option: str, wanted: str) -> int:
    wanted = wanted.strip()
    found = _named(file, wanted)
    if len(found) > 1:
        raise InputError(
            f"{option} {wanted}: {file.path} has {len(found)} such columns; give a number"
            f" from {_listing(file)}"
        )
    if found:
        return found[0]
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(file.names):
        return int(wanted) - 1
    raise InputError(f"{option} {wanted}: {file.path} has no such column; it has {_listing(file)}")


def _columns(file: _File, wanted: dict[str, str | None]) -> list[int]:
    """Named columns first, then those called x and d, then the rest if no choice is left."""
    chosen = {
        role: _column(file, f"--{role}", name) for role, name in wanted.items() if name is not None
    }
    for role in wanted.keys() - chosen.keys():
        if len(found := _named(file, role)) == 1 and found[0] not in chosen.values():
            chosen[role] = found[0]
    missing = [role for role in wanted if role not in chosen]
    free = [column for column in file.signals if column not in chosen.values()]
    if len(free) < len(missing):
        raise InputError(
            f"{file.path} has one signal, and a filter needs two: d, the signal to clean, and x, a"
            " reference that holds the unwanted part alone, such as a loudspeaker's feed or"
            " a second"
            " microphone. Either give the reference as a second file:\n  adaptfir run"
            f" REFERENCE {file.path}\n"
            f"or, for mains hum, let adaptfir make its own:\n  adaptfir run {file.path} --hum 50"
            + ("" if file.rate else " --rate SAMPLES_A_SECOND")
        )
    if missing and len(free) > len(missing):
        options = " and ".join(f"--{role}" for role in missing)
        raise InputError(f"{file.path} has the columns {_listing(file)}; choose with {options}")
    chosen |= zip(missing, free, strict=False)
    if missing and isinstance(file, TableFile) and len(file.names) > 1:
        roles = " and ".join(f"{role} is column {_label(file, chosen[role])}" for role in wanted)
        file.notes.append(f"In {file.path.name}, {roles}.")
    if len(set(chosen.values())) < len(chosen):
        raise InputError("--x and --d name the same column")
    return [chosen[role] for role in wanted]


def _channels(
    path: Path, wanted: dict[str, str | None], notes: list[str], as_given: bool
) -> tuple[list[Channel], float | None]:
    file = _open(path, one_signal=len(wanted) == 1)
    if as_given and len(wanted) == 2 and len(file.names) == 1:
        raise InputError(f"{path} has one signal, and the reference takes x and d")
    columns: list[Floats] = file.read(_columns(file, wanted))
    notes += file.notes
    if len(columns[0]) < 2:
        raise InputError(f"{path} has fewer than two samples")
    if any(max(-float(column.min()), float(column.max())) > 1e290 for column in columns):
        raise InputError(f"{path} has values beyond 1e290")
    if not as_given:
        return [Channel.fit(column, file.bits) for column in columns], file.rate
    channels = [Channel.as_given(column, file.bits) for column in columns]
    notes += [
        f"{role} was multiplied by {channel.gain:.6g}, to make 16-bit samples of it."
        for role, channel in zip(wanted, channels, strict=True)
        if channel.gain != 1
    ]
    return channels, file.rate


def _rate(given: float | None, stated: float | None, notes: list[str]) -> float | None:
    if given and stated and given != stated:
        notes.append(f"--rate {given:g} replaces the {stated:g} Hz that the file states.")
    return given or stated


def read_recording(
    path: Path,
    d_path: Path | None = None,
    *,
    x: str | None = None,
    d: str | None = None,
    rate: float | None = None,
    needs_x: bool = True,
    as_given: bool = False,
) -> Recording:
    """With `d_path`, `path` holds x alone. `x` and `d` are column names, or numbers from 1.

    With `as_given`, samples that are already 16-bit are neither centred nor scaled.
    """
    if rate is not None and not 0 < rate < 1e9:
        raise InputError(f"--rate must be a positive number of samples a second, not {rate:g}")
    notes: list[str] = []
    if not needs_x:
        if d_path or x:
            raise InputError("this filter has one input, so it takes one file and no --x")
        channels, found_rate = _channels(path, {"d": d}, notes, as_given)
        return Recording(path.name, None, channels[0], _rate(rate, found_rate, notes), notes)
    if d_path is None:
        channels, found_rate = _channels(path, {"x": x, "d": d}, notes, as_given)
        return Recording(path.name, channels[0], channels[1], _rate(rate, found_rate, notes), notes)

    if not d_path.exists():
        raise InputError(
            f"cannot read {d_path}: no such file. A second file is d; --out names an output"
        )
    (xs,), x_rate = _channels(path, {"x": x}, notes, as_given)
    (ds,), d_rate = _channels(d_path, {"d": d}, notes, as_given)
    if x_rate and d_rate and x_rate != d_rate:
        raise InputError(
            f"{path} is at {x_rate} Hz and {d_path} at {d_rate} Hz; resample one of them"
        )
    if extra := len(xs.samples) - len(ds.samples):
        done = "longer than d, and was cut" if extra > 0 else "shorter than d, and was padded"
        notes.append(f"x is {abs(extra)} samples {done} at its end.")
        xs = replace(xs, samples=np.pad(xs.samples, (0, max(-extra, 0)))[: len(ds.samples)])
    return Recording(
        f"{path.name} and {d_path.name}", xs, ds, _rate(rate, d_rate or x_rate, notes), notes
    )
