"""Lock step: from the state that a device reports, the reference takes the same one sample.

Each bound follows from the number formats. The reference learns from the device's own error,
so a near-tie in a sign cannot send the two apart.
"""

from collections.abc import Iterator

from ..reference.common import UNRESTRAINED
from . import amfa_step, canceller_step, gradient_step, hum_step
from .snapshot import Snapshot


def faults(before: Snapshot, after: Snapshot, x: int, d: int, e: int) -> Iterator[str]:
    if before.spec.name == "hum":
        yield from hum_step.faults(before, after, d, e)
        return
    inner = amfa_step if before.spec.name == "amfa" else gradient_step
    if before.spec.canceller:
        yield from canceller_step.faults(before, after, x, d, e, inner.output, inner.faults)
    else:
        yield from inner.faults(before, after, x, d, e, UNRESTRAINED)
