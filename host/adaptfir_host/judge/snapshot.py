"""Reads the state that a device reports into a float reference."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from ..build.source import read_module
from ..device import Device
from ..reference import AmfaReference, CancellerReference, GradientReference, HumReference
from ..reference.amfa import uniform_levels
from ..reference.common import Restraint
from ..reference.gradient import WEIGHT_LIMIT
from ..spec import FilterSpec
from ..vectors import FULL_SCALE, Floats


class Slots:
    """A state array, read by the slot names in the kernels' source."""

    def __init__(self, values: Floats, *kernels: str) -> None:
        self.values = values
        self.names: dict[str, int] = {}
        for kernel in ("fixed", *kernels):
            self.names |= read_module(f"kernels.{kernel}").constants

    def __getitem__(self, name: str) -> int:
        return int(self.values[self.names[name]])

    def run(self, start: int, count: int, stride: int = 1) -> Floats:
        return self.values[start : start + count * stride : stride].astype(np.float64)

    def column(self, name: str, count: int) -> Floats:
        return self.run(self.names[name], count, self.names["RECORD"])


def gradient_reference(s: Slots) -> GradientReference:
    taps, kind = s["TAPS"], s["KIND"]
    sign_error, sign_data, normalised = (
        bool(kind & s.names[n]) for n in ("SIGN_ERROR", "SIGN_DATA", "NORMALISED")
    )
    unit = 2.0**-20 if normalised else 2.0**-24
    reference = GradientReference(
        taps,
        s["FIRST_STEP"] / 2**24,
        sign_error,
        sign_data,
        normalised,
        beta=s["FIRST_BETA"] / 2**20,
        rho=s["RHO"] / 2.0 ** s["RHO_SHIFT"],
        low=s["LOW"] * unit,
        high=s["HIGH"] * unit,
        leak=2.0 ** -s["LEAK"] if s["LEAK"] else 0.0,
        gain=2.0 ** s["SHIFT"],
        frozen=bool(s["FROZEN"]),
    )
    reference.step, reference.beta = s["STEP"] / 2**24, s["BETA"] / 2**20
    drive_unit = (1 if sign_data else 2**14) if sign_error else FULL_SCALE * reference.gain
    reference.last_f = s["LAST_DRIVE"] / drive_unit
    reference.last_a = 2.0 ** (s["NORM_BITS"] - 5) / max(s["INVERSE"], 1)
    line = s.run(s["HEAD"], taps + 2, 1 + sign_data)[:0:-1]
    reference.line = line / FULL_SCALE
    waiting = s["GAIN"] / 1024 ** s["FINE"] * (np.sign(line) if sign_data else line)[:taps]
    weights = (s.run(s.names["WEIGHTS"], taps)[::-1] - 2**15 + waiting) / 2**29
    reference.weights = weights.clip(-WEIGHT_LIMIT, WEIGHT_LIMIT)
    return reference


def amfa_reference(s: Slots) -> AmfaReference:
    taps = s["TAPS"]
    listed = s.run(s["LEVEL_LIST"], s["LEVEL_COUNT"]) / 2**14
    reference = AmfaReference(
        taps,
        listed if s["LEVEL_LIST"] else uniform_levels(14 - s["GAP_BITS"]),
        s["UPDATES"],
        1 - 2.0 ** -s["MEMORY"],
        bool(s["RESETS_ON"]),
        2.0 ** s["SHIFT"],
        bool(s["FROZEN"]),
    )
    unit = 2.0 ** s["EXPONENT"]
    reference.line = s.column("X", taps)
    reference.field = s.column("FIELD", taps) / 2**14
    reference.weights = s.column("WEIGHT", taps) / 2**14
    reference.residual = s.column("RESIDUAL", taps) * unit
    for k in range(taps):
        diagonal = s["ROWS"] + (s["FIRST_ROW"] - s["ROWS"] + k * s["WIDTH"]) % (taps * s["WIDTH"])
        reference.matrix[k] = s.run(diagonal - k, taps) * 2**14 * unit
    powers = [4 * unit * s[name] for name in ("FAST_POWER", "SLOW_POWER")]
    reference.kept[:] = s["COST"] * unit, s["CURSOR"], s["AGE"], *powers, s["RESETS"]
    return reference


def restraint(s: Slots) -> Restraint:
    return Restraint(s["PACE"] / 512, s["LIMIT"], s["DAMPING"] / 2**20)


def canceller_reference(
    s: Slots, line: Floats, inner: GradientReference | AmfaReference
) -> CancellerReference:
    reference = CancellerReference(
        inner,
        delay=s["DELAY"],
        age=s["AGE"],
        x_offset=s["X_OFFSET"] / 2**14 - 0.5,
        d_offset=s["D_OFFSET"] / 2**14 - 0.5,
        hold=s["HOLD"],
        restraint=restraint(s),
        uncertainty=s["UNCERTAINTY"] / 2**28,
        credit=s["CREDIT"] * 2.0 ** s["CREDIT_BITS"],
        x_power=s["X_POWER"],
        e_power=s["E_POWER"],
        path_power=s["PATH_POWER"] / 2**14,
        worse_reviews=s["WORSE_REVIEWS"],
    )
    reference.line = np.roll(line.astype(np.float64), -s["LINE_AT"])
    reference.sums = s.run(s.names["X_SUM"], 4) * s.names["TICK"]
    reference.slow_powers = s.run(s.names["SLOW_X"], 4)
    return reference


def hum_reference(s: Slots) -> HumReference:
    count = s["COUNT"]
    reference = HumReference(
        s.column("HARMONIC", count),
        frequency=s["FREQUENCY"] / 2**30,
        lowest=s["LOWEST"] / 2**30,
        highest=s["HIGHEST"] / 2**30,
        step=2.0 ** -s["STEP_BITS"],
        window=2.0 ** s["BASELINE_BITS"],
        frozen=bool(s["FROZEN"]),
        phase=s["PHASE"] / 2**30,
        baseline=s["BASELINE"] / 2**12,
        age=s["AGE"],
    )
    for weights, prefix in ((reference.weights, ""), (reference.earlier, "EARLIER_")):
        weights.T[:] = [
            s.column(f"{prefix}{part}_WEIGHT", count) / 2**13 for part in ("COSINE", "SINE")
        ]
    return reference


@dataclass(frozen=True)
class Snapshot:
    spec: FilterSpec
    arrays: list[Floats]

    @classmethod
    def take(cls, device: Device, spec: FilterSpec) -> "Snapshot":
        return cls(spec, device.state())

    @property
    def filter(self) -> Slots:
        kernels = {"amfa": ("boltzmann", "amfa"), "hum": ("hum",)}.get(
            self.spec.name, ("gradient",)
        )
        return Slots(self.arrays[-1], *kernels)

    @property
    def canceller(self) -> Slots:
        return Slots(self.arrays[0], "canceller")

    def filter_reference(self) -> Any:
        readers = {"amfa": amfa_reference, "hum": hum_reference}
        return readers.get(self.spec.name, gradient_reference)(self.filter)

    def reference(self) -> Any:
        """A new reference that carries on from this state."""
        inner = self.filter_reference()
        return (
            canceller_reference(self.canceller, self.arrays[1], inner)
            if self.spec.canceller
            else inner
        )


def effective_step(device: Device, spec: FilterSpec) -> float:
    """The step as adaptation and Canceller have left it; for AMFA, the share of each error used."""
    heads = Snapshot(spec, device.state(most=34))
    s = heads.filter
    if spec.name == "hum":
        return float(2.0 ** -s["STEP_BITS"])
    pace = restraint(heads.canceller).pace if spec.canceller else 1.0
    if spec.name == "amfa":
        return pace
    if s["KIND"] & s.names["NORMALISED"]:
        norm = s["ENERGY"] if spec.name == "nlms" else 32 * s["MAGNITUDE"]
        pace *= norm / (norm + s["BETA"] + s["DAMPING"])
    return pace * s["STEP"] / 2**24
