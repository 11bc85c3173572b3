"""Douglas's gradient filters, with the paper's equation numbers."""

from dataclasses import dataclass, field

import numpy as np

from ..vectors import FULL_SCALE, Floats
from .common import UNRESTRAINED, Restraint, compiled

WEIGHT_LIMIT = 32767 / 8192


@compiled
def _adapt(
    xs: Floats,
    ds: Floats,
    given_errors: Floats,
    w: Floats,
    x: Floats,
    kind: tuple[bool, bool, bool],
    settings: Floats,
    state: Floats,
) -> tuple[Floats, tuple[float, float, float, float]]:
    sign_error, sign_data, normalised = kind
    rho, low, high, leak, gain, error_unit, pace, limit, damping = settings
    mu, beta, last_f, last_a = state
    taps = len(w)
    g = np.sign(x) if sign_data else x.copy()
    errors = np.empty(len(xs))
    for k in range(len(xs)):
        for i in range(taps, 0, -1):  # one longer than w, so x[1:] is the last sample's vector
            x[i], g[i] = x[i - 1], g[i - 1]
        x[0] = xs[k]
        g[0] = np.sign(xs[k]) if sign_data else xs[k]
        y = b = c = 0.0
        for i in range(taps):
            y += gain * w[i] * x[i]
            b += g[i + 1] * (g[i] if sign_error and sign_data else x[i])  # (8), (10)
            c += abs(x[i]) if sign_error or sign_data else x[i] ** 2  # (12)
        errors[k] = min(max(ds[k] - y, -1.0), 1 - 1 / FULL_SCALE)
        e = given_errors[k] if len(given_errors) else errors[k]
        if error_unit:
            e = np.floor(e / error_unit + 0.5) * error_unit
        f = np.sign(e) if sign_error else min(max(e, -limit), limit) / gain
        if rho and pace:
            if not normalised:
                mu = min(max(mu + rho * f * last_f * b, low), high)  # (7), (8)
            elif last_f:
                beta = min(max(beta - rho * f * last_f * b / last_a**2, low), high)  # (11)
        last_f, last_a = f, beta + c + damping
        factor = pace * mu * f / (last_a if normalised else 1.0)  # (2), (1)
        most = 1.0 if sign_data else FULL_SCALE  # a weight of 1 for each unit of g(x)
        factor = min(max(factor, -most), most)
        keep = 1 - leak if pace else 1.0
        for i in range(taps):
            w[i] = min(max(keep * w[i] + factor * g[i], -WEIGHT_LIMIT), WEIGHT_LIMIT)
    return errors, (mu, beta, last_f, last_a)


@dataclass
class GradientReference:
    taps: int
    step: float
    sign_error: bool = False
    sign_data: bool = False
    normalised: bool = False
    beta: float = 0.0
    rho: float = 0.0
    low: float = 0.0  # limits of the step or, if normalised, of beta
    high: float = np.inf
    leak: float = 0.0
    gain: float = 1.0  # of the output
    error_unit: float = 0.0  # if not 0, it learns from the error rounded to this
    frozen: bool = False
    last_f: float = 0.0
    last_a: float = 1.0
    weights: Floats = field(init=False)
    line: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.first = self.step, self.beta
        self.reset()

    def reset(self) -> None:
        self.step, self.beta = self.first
        self.last_f = 0.0
        self.weights = np.zeros(self.taps)
        self.line = np.zeros(self.taps + 1)

    def process(
        self,
        x: Floats,
        d: Floats,
        restraint: Restraint = UNRESTRAINED,
        errors: Floats | None = None,
    ) -> Floats:
        """With `errors`, it learns from those in place of its own, so no sign can differ."""
        held = restraint.pace * (not self.frozen), restraint.limit / FULL_SCALE, restraint.damping
        e, (self.step, self.beta, self.last_f, self.last_a) = _adapt(
            x / FULL_SCALE,
            d / FULL_SCALE,
            np.empty(0) if errors is None else errors / FULL_SCALE,
            self.weights,
            self.line,
            (self.sign_error, self.sign_data, self.normalised),
            np.array([self.rho, self.low, self.high, self.leak, self.gain, self.error_unit, *held]),
            np.array([self.step, self.beta, self.last_f, self.last_a], dtype=np.float64),
        )
        return e * FULL_SCALE

    @property
    def nlms_step(self) -> float | None:
        """None unless this is NLMS."""
        return self.step if self.normalised and not (self.sign_error or self.sign_data) else None
