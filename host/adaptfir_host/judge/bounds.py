"""How a lock-step check words a disagreement."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike


def agree(what: str, device: ArrayLike, reference: ArrayLike, bound: ArrayLike) -> Iterator[str]:
    found, expected, bounds = np.broadcast_arrays(device, reference, bound)
    excess = np.abs(found - expected) - bounds - 1e-11 * np.abs(expected)  # floats round too
    if not np.all(excess <= 0):
        worst = int(np.argmax(excess))
        where = f"{what} {worst}" if found.ndim else what
        yield (
            f"{where} is {found.flat[worst]:.9g}; the reference has {expected.flat[worst]:.9g}"
            f" within {bounds.flat[worst]:.3g}"
        )
