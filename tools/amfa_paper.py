"""The algorithm of the AMFA paper's section 3.1, line for line, with no thought for speed.

The float reference keeps a residual in place of r, and departs in the ways that docs/papers.md
lists. The tests hold its full schedule to this.
"""

from collections.abc import Callable, Iterator

import numpy as np

from adaptfir_host.vectors import Floats

Temperature = Callable[[int, float], float]  # c, given the coolings so far and R[k][k]
Stable = Callable[[int, Floats, Floats], bool]  # given the coolings, and w before and after a sweep

MOST_SWEEPS = 52  # from c = 1e4 down to 1e-4


def papers_temperature(coolings: int, _: float) -> float:
    return 1e4 * 0.7**coolings


def never_stable(*_: object) -> bool:
    """The paper does not say when w is stable, but gives c a lower limit."""
    return False


def amfa(
    lines: Floats,
    ds: Floats,
    levels: Floats,
    forgetting: float,
    temperature: Temperature = papers_temperature,
    stable: Stable = never_stable,
) -> Iterator[tuple[Floats, float, float]]:
    """Each row of `lines` is a vector x(n). Yields w, the running J, and J by equation 16."""
    M = lines.shape[1]
    w, R, r, D, J = np.zeros(M), np.zeros((M, M)), np.zeros(M), 0.0, 0.0
    for x, d in zip(lines, ds, strict=True):
        R = forgetting * R + np.outer(x, x)  # (17)
        r = forgetting * r + d * x  # (18)
        D = forgetting * D + d**2  # (19)
        J = forgetting * J + (w @ x) * (x @ w) - 2 * d * (w @ x) + d**2  # (23), (24)
        for coolings in range(MOST_SWEEPS):
            before = w.copy()
            for k in range(M):
                c = temperature(coolings, R[k, k])
                beta = sum(w[i] * R[i, k] for i in range(M) if i != k)  # (27)
                alpha = J - 2 * w[k] * beta - w[k] ** 2 * R[k, k] + 2 * r[k] * w[k]  # (28)
                costs = alpha + 2 * levels * beta + levels**2 * R[k, k] - 2 * r[k] * levels  # (25)
                factors = np.exp(-(costs - costs.min()) / c)  # the least cost cancels in (20)
                w[k] = levels @ factors / factors.sum()  # (20)
                J = alpha + 2 * w[k] * beta + w[k] ** 2 * R[k, k] - 2 * r[k] * w[k]  # (25)
            if stable(coolings, before, w):
                break
        yield w.copy(), J, w @ R @ w - 2 * w @ r + D  # (16)
