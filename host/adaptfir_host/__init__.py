"""Runs adaptfir's filters on a device, and compares them with float references.

with open_target("unix") as device:
    verdict = compare(device, FilterSpec("nlms", 32), x, d)
"""

import importlib
from typing import TYPE_CHECKING

from .errors import AdaptfirError, DeviceError, InputError, LinkError

if TYPE_CHECKING:
    from .device.bench import time_block
    from .device.device import Device
    from .device.targets import open_target
    from .judge.compare import compare
    from .judge.replay import RecordedRun
    from .judge.verdict import Verdict
    from .models.own import OwnBlock
    from .models.spec import FilterSpec

__all__ = [
    "AdaptfirError",
    "Device",
    "DeviceError",
    "FilterSpec",
    "InputError",
    "LinkError",
    "OwnBlock",
    "RecordedRun",
    "Verdict",
    "compare",
    "open_target",
    "time_block",
]

# Loaded on first use, so that `adaptfir --help` and pytest start without numpy.
_HOMES = {
    "Device": "device.device",
    "FilterSpec": "models.spec",
    "OwnBlock": "models.own",
    "RecordedRun": "judge.replay",
    "Verdict": "judge.verdict",
    "compare": "judge.compare",
    "open_target": "device.targets",
    "time_block": "device.bench",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
