"""Runs adaptfir's filters on a device, and compares them with float references.

with open_target("unix") as device:
    verdict = compare(device, FilterSpec("nlms", 32), x, d)
"""

import importlib
from typing import TYPE_CHECKING

from .errors import AdaptfirError, DeviceError, InputError, LinkError

if TYPE_CHECKING:
    from .device import Device
    from .judge.compare import Verdict, compare
    from .replay import RecordedRun
    from .spec import FilterSpec
    from .targets import open_target

__all__ = [
    "AdaptfirError",
    "Device",
    "DeviceError",
    "FilterSpec",
    "InputError",
    "LinkError",
    "RecordedRun",
    "Verdict",
    "compare",
    "open_target",
]

# Loaded on first use, so that `adaptfir --help` and pytest start without numpy.
_HOMES = {
    "Device": "device",
    "FilterSpec": "spec",
    "RecordedRun": "replay",
    "Verdict": "judge.compare",
    "compare": "judge.compare",
    "open_target": "targets",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
