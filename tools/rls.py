"""Recursive least squares, which the AMFA paper compares itself with."""

import numpy as np

from adaptfir_host.vectors import Floats


def rls(x: Floats, d: Floats, taps: int, forgetting: float, delta: float) -> tuple[Floats, Floats]:
    """For an ensemble, one run a row: the a-priori errors, and the weights after each sample."""
    runs, length = x.shape
    inverse = np.tile(np.eye(taps) / delta, (runs, 1, 1))
    w, line = np.zeros((runs, taps)), np.zeros((runs, taps))
    errors, weights = np.empty((runs, length)), np.empty((runs, length, taps))
    for n in range(length):
        line = np.column_stack([x[:, n], line[:, :-1]])
        z = np.einsum("rij,rj->ri", inverse, line)
        gain = z / (forgetting + np.sum(line * z, axis=1, keepdims=True))
        errors[:, n] = d[:, n] - np.sum(w * line, axis=1)
        w = weights[:, n] = w + gain * errors[:, n, None]
        inverse = (inverse - gain[:, :, None] * z[:, None, :]) / forgetting
        inverse = (inverse + inverse.transpose(0, 2, 1)) / 2  # rounding would break the symmetry
    return errors, weights
