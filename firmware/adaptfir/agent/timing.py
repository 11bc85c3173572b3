"""Times a filter on the device's own clock."""

import gc
from array import array

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from typing import Any

try:
    from time import ticks_diff, ticks_us  # type: ignore[attr-defined]
except ImportError:  # QEMU has no clock
    ticks_us = int
    ticks_diff = min

now_us = ticks_us


def clock_hz() -> int:
    """0 if the device has no timer, and 1 if it does not know its frequency."""
    try:
        from machine import freq

        hertz = freq()
    except Exception:
        hertz = 1
    hertz = hertz[0] if isinstance(hertz, tuple) else hertz  # STM32 lists its buses too
    return 0 if ticks_us is int else int(hertz)


def elapsed_us(started: int) -> int:
    return int(ticks_diff(ticks_us(), started))


def _time_call(f: "Any", use_step: bool, a: "Any", b: "Any", c: "Any") -> int:
    """One call as a user writes it, less the cost of reading the clock."""
    clock = ticks_us
    if use_step:
        if b is None:
            before, started, _, ended = clock(), clock(), f.step(a), clock()
        else:
            before, started, _, ended = clock(), clock(), f.step(a, b), clock()
    elif c is None:
        before, started, _, ended = clock(), clock(), f.process(a, b), clock()
    else:
        before, started, _, ended = clock(), clock(), f.process(a, b, c), clock()
    return int(ticks_diff(ended, started) - ticks_diff(started, before))


def time_calls(
    f: "Any", vectors: "Sequence[array[int]]", block: int, start: int, count: int
) -> "tuple[int, int]":
    """Microseconds for `count` samples, and for the slowest call. A block of 0 times `step`."""
    total = worst = 0
    e = array("h", range(block))
    gc.collect()
    for at in range(start, start + count, block or 1):
        inputs: list[Any] = [v[at : at + block] if block else v[at] for v in vectors]
        inputs += [e if block else None, None]
        spent = _time_call(f, not block, inputs[0], inputs[1], inputs[2])
        total += spent
        worst = max(worst, spent)
    return total, worst
