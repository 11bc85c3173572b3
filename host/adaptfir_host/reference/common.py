"""What the references share."""

import copy
import importlib.util
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol, TypeVar, cast

import numpy as np

from ..vectors import FULL_SCALE, Floats

_Function = TypeVar("_Function", bound=Callable[..., Any])


def compiled(function: _Function) -> _Function:
    """An adaptive filter cannot be vectorised over time, so numba runs the loop where it can."""
    if importlib.util.find_spec("numba") is None:
        return function
    import numba

    return cast(_Function, numba.njit(cache=True, nogil=True)(function))


class Restraint(NamedTuple):
    """How Canceller holds a filter back."""

    pace: float = 1.0  # a factor on the step
    limit: float = FULL_SCALE - 1  # on the error that it learns from, in LSB
    damping: float = 0.0  # added to NLMS's beta


UNRESTRAINED = Restraint()


class Reference(Protocol):
    def process(self, x: Floats, d: Floats) -> Floats: ...


def ensemble(reference: Reference, x: Floats, d: Floats) -> Floats:
    """Runs a copy of the reference on each row."""
    return np.array([copy.deepcopy(reference).process(*run) for run in zip(x, d, strict=True)])
