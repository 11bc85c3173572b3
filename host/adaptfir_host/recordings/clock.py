"""What a time column tells: the sample rate, and where rows were lost."""

import re
from dataclasses import dataclass

import numpy as np

from ..vectors import Floats

STAMP = r"(?:\d+:)?\d\d?:\d\d(?:\.\d+)?"

_TIME_NAME = re.compile(
    r"(t|ts|tick|ticks|elapsed|millis|micros|seconds?|secs?|[mu]s|index)([\W_].*)?|time.*", re.I
)
_UNITS_S = {
    "ns|nanos(econds?)?": 1e-9,
    "[uµμ]s(ec)?|micros(econds?)?": 1e-6,
    "ms(ec)?|millis(econds?)?": 1e-3,
    "s|secs?|seconds?": 1.0,
    "mins?|minutes?": 60.0,
    "h|hours?": 3600.0,
}
_DAY_S = 86400
_FORWARD_SHARE = 0.98  # of a clock's steps; the others are a counter's wraps
_LONG_PAUSE = 100  # rows


def is_time(names: list[str], values: Floats) -> bool:
    """By its name, or because it counts up."""
    steps = np.diff(values)
    counts_up = len(steps) > 2 and np.mean(steps >= 0) > _FORWARD_SHARE and np.mean(steps > 0) > 0.3
    return bool(counts_up) or any(map(_TIME_NAME.fullmatch, names))


def stamp_seconds(text: str) -> float:
    """The time of day in a text. Raises ValueError if there is none."""
    if not (found := re.search(STAMP, text)):
        raise ValueError
    return sum(float(part) * 60.0**place for place, part in enumerate(found[0].split(":")[::-1]))


def _unit_s(names: list[str], times: Floats) -> float | None:
    """With no unit named, fractions are seconds, and whole numbers could be anything."""
    words = re.split(r"[\W_]+", re.sub("(?<=[a-z])(?=[A-Z])", " ", " ".join(names)).lower())
    for pattern, seconds in _UNITS_S.items():
        if any(re.fullmatch(pattern, word) for word in words):
            return seconds
    return None if np.array_equal(times, np.rint(times)) else 1.0


def _rows_lost(steps: Floats) -> Floats:
    """After each row. Stamps that are coarse, or come in bursts, show none."""
    none = np.zeros(len(steps), int)
    usual = np.median(steps)
    if usual <= 0 or np.mean(steps < usual / 2) > 0.01:
        return none
    usual = steps[np.abs(steps - usual) <= usual / 2].mean() if len(steps) > 2 else usual
    lost = np.maximum(np.rint(steps / usual) - 1, 0)
    lost[:-1][np.rint((steps[:-1] + steps[1:]) / usual) <= 2] = 0  # one row was stamped late
    rows, times = np.arange(len(steps)), np.cumsum(steps)
    only_rounded = lost.sum() > 2 and (  # the stamps stay within a step of a steady clock
        np.ptp(times - np.polyval(np.polyfit(rows, times, 1), rows)) < 1.1 * usual
    )
    return none if only_rounded or np.mean(lost > 0) > 0.2 else lost.astype(int)


@dataclass(frozen=True)
class Clock:
    rate: float | None
    lost: Floats  # how many rows are missing after each but the last

    @classmethod
    def of(cls, names: list[str], times: Floats, stamped: bool = False) -> "Clock | None":
        """`stamped` times are seconds since midnight."""
        steps = np.diff(times.astype(np.float64))
        if stamped:
            steps[steps < -_DAY_S / 2] += _DAY_S
        forward = steps >= 0
        if not (np.isfinite(steps).all() and steps[forward].any()):
            return None
        if forward.mean() < _FORWARD_SHARE:
            return None
        lost = _rows_lost(np.where(forward, steps, np.median(steps)))
        unit_s = 1.0 if stamped else _unit_s(names, times)
        if unit_s is None:
            return cls(None, lost)
        short = forward & (lost < _LONG_PAUSE)  # a long pause need not be a whole number of rows
        rate = float((1 + lost[short]).sum() / (steps[short].sum() * unit_s))
        is_whole = abs(round(rate) / rate - 1) < 1e-4
        return cls(float(round(rate) if is_whole else f"{rate:.6g}"), lost)
