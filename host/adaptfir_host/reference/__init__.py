"""Float references: the specification that a device is held to.

They share no arithmetic with the firmware. Samples go in and out in LSB; settings and weights
are real numbers, with full scale as 1.
"""

from .amfa import AmfaReference
from .canceller import CancellerReference
from .common import Reference, ensemble
from .gradient import GradientReference
from .hum import HumReference
from .rls import rls

__all__ = [
    "AmfaReference",
    "CancellerReference",
    "GradientReference",
    "HumReference",
    "Reference",
    "ensemble",
    "rls",
]
