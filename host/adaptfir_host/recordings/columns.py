"""Picks the columns that are x and d."""

import re

from ..errors import InputError
from .audio import AudioFile
from .source import Source

Wanted = dict[str, list[str]]  # for each role, what the user named; nothing leaves the choice open


def label(file: Source, column: int) -> str:
    return f"{column + 1} ({file.names[column][0]})" if file.names[column] else str(column + 1)


def _listing(file: Source) -> str:
    columns = [label(file, column) for column in range(min(len(file.names), 30))]
    return ", ".join(columns) + (", ..." if len(file.names) > 30 else "")


def _named(file: Source, name: str) -> list[int]:
    exact = [i for i, names in enumerate(file.names) if name in names]
    return exact or [
        i for i, names in enumerate(file.names) if name.casefold() in map(str.casefold, names)
    ]


def _given(file: Source, option: str, wanted: str) -> list[int]:
    """A name, a number, or several of those between commas."""
    wanted = wanted.strip()
    found = _named(file, wanted)
    if len(found) > 1:
        raise InputError(
            f"{option} {wanted}: {file.path} has {len(found)} such columns; give a number"
            f" from {_listing(file)}"
        )
    if found:
        return found
    if "," in wanted:
        return [column for part in wanted.split(",") for column in _given(file, option, part)]
    if wanted.isdecimal() and len(wanted) < 9 and 1 <= int(wanted) <= len(file.names):
        return [int(wanted) - 1]
    raise InputError(f"{option} {wanted}: {file.path} has no such column; it has {_listing(file)}")


def _no_reference(file: Source) -> InputError:
    rate = "" if file.rate else " --rate SAMPLES_A_SECOND"
    return InputError(
        f"{file.path} has one signal, and a filter needs two: d, the signal to clean, and x, a"
        " reference that holds the unwanted part alone, such as a loudspeaker's feed or a second"
        " microphone. Either give the reference as a second file:\n"
        f"  adaptfir run REFERENCE {file.path}\n"
        "or, for mains hum or a whistle, let adaptfir make its own:\n"
        f"  adaptfir run {file.path} --hum 50{rate}\n"
        f"  adaptfir run {file.path} --notch\n"
        "`run` also takes --band or --decimate alone."
    )


def _numbered_references(file: Source) -> list[int]:
    """`capture` names several references x1, x2 and so on, beside a d."""
    numbered = [c for c in file.signals if any(re.fullmatch(r"x\d+", n) for n in file.names[c])]
    return numbered if _named(file, "d") and not _named(file, "x") else []


def offers_reference(file: Source, d_is_named: bool) -> bool:
    """Whether it has one that a user who names none could mean."""
    by_name = any(column in file.signals for column in _named(file, "x"))
    return by_name or bool(_numbered_references(file)) or (len(file.signals) > 1 and not d_is_named)


def choose_columns(file: Source, wanted: Wanted) -> dict[str, list[int]]:
    """Named columns first, then those called x and d, then the rest if no choice is left."""
    chosen = {
        role: [column for name in names for column in _given(file, f"--{role}", name)]
        for role, names in wanted.items()
    }

    def taken() -> list[int]:
        return [column for columns in chosen.values() for column in columns]

    if "x" in wanted and not chosen["x"]:
        chosen["x"] = [column for column in _numbered_references(file) if column not in taken()]
    for role in wanted:
        # An oscilloscope calls its time X; but with nothing else to use, x may be a ramp.
        free = [column for column in file.signals if column not in taken()]
        spare = len(free) >= sum(not columns for columns in chosen.values())
        found = [c for c in _named(file, role) if c in free or not (spare or c in taken())]
        if not chosen[role] and len(found) == 1:
            chosen[role] = found
    missing = [role for role in wanted if not chosen[role]]
    free = [column for column in file.signals if column not in taken()]
    if len(free) < len(missing):
        raise _no_reference(file)
    if missing and len(free) > len(missing):
        options = " and ".join(f"--{role}" for role in missing)
        raise InputError(f"{file.path} has the columns {_listing(file)}; choose with {options}")
    chosen |= {role: [column] for role, column in zip(missing, free, strict=False)}
    if missing and not isinstance(file, AudioFile) and len(file.names) > 1:
        roles = (f"{role} is column {label(file, chosen[role][0])}" for role in missing)
        file.notes.insert(0, f"In {file.path.name}, {' and '.join(roles)}.")
    if len(set(taken())) < len(taken()):
        raise InputError("--x and --d name the same column more than once")
    return chosen
