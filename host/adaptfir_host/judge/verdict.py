"""What judging a run gives."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..errors import AdaptfirError
from ..models.model import State
from ..vectors import Floats, Samples

SETTINGS, LOCK_STEP, CURVE, SAME_BITS = "settings", "lock step", "learning curve", "same bits"
SAMPLES = "samples"


@dataclass
class Verdict:
    e: Samples
    reference_e: Floats
    device_db: float
    reference_db: float
    sha256: str
    faults: dict[str, list[str]]  # what each check found wrong
    lock_steps: int = 0  # samples checked in lock step
    # At the end: real numbers, or a hum canceller's amplitudes in LSB
    weights: Floats = field(default_factory=lambda: np.zeros(0))
    reference_weights: Floats = field(default_factory=lambda: np.zeros(0))
    readings: dict[str, Any] = field(default_factory=dict)  # the filter's attributes, at the end
    state: State = field(default_factory=dict)  # and what it has learned
    steps: dict[int, float] = field(default_factory=dict)  # the step size, by sample
    notes: list[str] = field(default_factory=list)

    @property
    def passed(self) -> bool:
        return not any(self.faults.values())

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        found = [f"{check}: {faults[0]}" for check, faults in self.faults.items() if faults]
        figures = f"device {self.device_db:.1f} dB, reference {self.reference_db:.1f} dB"
        return "; ".join(
            [f"{'passed' if self.passed else 'FAILED'} ({figures})", *found, *self.notes]
        )


def guarded(faults: Iterable[str]) -> list[str]:
    """A faulty device may report a state that no filter can be in, and no model can work on."""
    try:
        with np.errstate(over="raise", invalid="raise", divide="raise"):
            return list(faults)
    except AdaptfirError:
        raise
    except (ArithmeticError, LookupError, ValueError) as error:
        return [f"its state is impossible ({type(error).__name__}: {error})"]
