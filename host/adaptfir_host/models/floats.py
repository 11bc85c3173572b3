"""What the float references share, and how a device's numbers are held to theirs.

A reference shares no arithmetic with the firmware. Samples go in and out in LSB; settings and
weights are real numbers, with full scale as 1.
"""

import importlib.util
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np
from numpy.typing import ArrayLike

from ..vectors import FULL_SCALE, Floats

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """An adaptive filter cannot be vectorised over time, so numba runs the loop where it can."""
    if importlib.util.find_spec("numba") is None:
        return function
    import numba

    return cast(_Function, numba.njit(cache=True, nogil=True)(function))


class Reference(Protocol):
    def process(self, *inputs: Floats) -> Floats:
        """Takes x and d, or d alone, and carries on from its last call."""


class Restraint(NamedTuple):
    """How Canceller holds a filter back."""

    pace: float = 1.0  # a factor on the step
    limit: float = FULL_SCALE - 1  # on the error that it learns from, in LSB
    damping: float = 0.0  # added to NLMS's beta


class Speed(NamedTuple):
    """The step at which NLMS would learn as fast as a filter does, which Canceller must know."""

    step: float
    x_order: int = 0  # times x's rms to this power,
    e_order: int = 0  # over the error's to this, with full scale as 1
    damped: bool = False  # the filter is NLMS, and is slowed through its beta
    sticky: bool = False  # its weights rest on levels, and need a least pace to leave them


UNRESTRAINED = Restraint()


def saturated(value: ArrayLike) -> Any:
    return np.clip(value, -FULL_SCALE, FULL_SCALE - 1)


def agree(
    what: str, device: ArrayLike, reference: ArrayLike, bound: ArrayLike = 0
) -> Iterator[str]:
    """Yields a fault if any of the device's numbers is further off than its bound."""
    found, expected = np.multiply(device, 1.0), np.multiply(reference, 1.0)  # real or complex
    if expected.ndim and found.shape != expected.shape:
        yield f"{what}: there are {found.size}; the reference has {expected.size}"
        return
    bounds = np.asarray(bound, float)
    excess = abs(found - expected) - bounds - 1e-11 * abs(expected)  # floats round too
    if not (excess <= 0).all():
        found, expected, bounds = np.broadcast_arrays(found, expected, bounds)
        worst = int(np.argmax(excess))
        where = f"{what} {worst}" if found.size > 1 else what
        within = f" within {bounds.flat[worst]:.3g}" if bounds.flat[worst] else ""
        yield (
            f"{where} is {found.flat[worst]:.9g}; the reference has"
            f" {expected.flat[worst]:.9g}{within}"
        )
