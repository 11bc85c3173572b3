"""The band-pass and decimation that every channel passes before any adaptive filter."""

import math
from dataclasses import dataclass

from ..errors import InputError
from ..judge.curves import free_run
from ..models.sections import LOWEST_CORNER, MOST_FACTOR, BandPassModel, DecimatorModel
from ..models.spec import FilterSpec
from ..vectors import Samples, quantise

_CORNER_ERROR = 1e-4


def _corners(band: str) -> tuple[float, float]:
    try:
        low, high = (float(part.strip() or 0) for part in band.split(","))
    except ValueError:
        low = high = math.nan
    if not (low >= 0 and high >= 0 and (low < high or (low and not high))):
        raise InputError(
            f"--band takes LOW,HIGH in Hz, such as 0.5,40, and 0 leaves a side open; not {band!r}"
        )
    return low, high


def _band_pass(band: str, rate: float | None) -> FilterSpec:
    low, high = _corners(band)
    if rate is None:
        raise InputError("--band needs the sample rate; give --rate")
    least, most = rate * LOWEST_CORNER * 1.01, rate * (1 / 2 - LOWEST_CORNER * 1.01)
    corners = low, 0 if low and high == rate / 2 else high
    if not all(least <= corner <= most for corner in corners if corner):
        raise InputError(
            f"--band {band}: at {rate:g} samples a second, a corner must be above {least:.2g} Hz"
            f" and under {rate / 2:g}; 0 leaves that side open"
        )
    # Only the corners' shares of the rate matter, so a finer unit serves where whole ones do not.
    for whole_rate in (min(max(round(rate * scale), 1), 10**6) for scale in (1, 1e3, 1e12)):
        exact = [1000 * corner * whole_rate / rate for corner in corners]
        if all(abs(round(value) - value) <= _CORNER_ERROR * value for value in exact):
            break
    return BandPassModel.spec(round(exact[0]), round(exact[1]), whole_rate)


@dataclass(frozen=True)
class FrontEnd:
    specs: tuple[FilterSpec, ...] = ()
    factor: int = 1  # samples in, for each one out
    keeps_offset: bool = True

    @classmethod
    def of(cls, band: str | None, factor: int | None, rate: float | None) -> "FrontEnd":
        factor = 1 if factor is None else factor
        if not 1 <= factor <= MOST_FACTOR:
            raise InputError(f"--decimate must be from 1 to {MOST_FACTOR}, not {factor}")
        specs = [] if band is None else [_band_pass(band, rate)]
        specs += [DecimatorModel.spec(factor)] if factor > 1 else []
        low = _corners(band)[0] if band else 0
        if rate and factor > 1 and low >= rate / factor / 2:
            raise InputError(
                f"--decimate {factor} leaves nothing above {rate / factor / 2:g} Hz, which is all"
                f" that --band {band} keeps"
            )
        return cls(tuple(specs), factor, not low)

    def filtered(self, samples: Samples) -> Samples:
        """By the float references, for choosing what comes after."""
        for spec in self.specs:
            stride = spec.model.stride
            samples = quantise(free_run(spec.model.reference(), [samples])[stride - 1 :: stride])
        return samples
