"""Runs the firmware's plain build in this Python, which gives the bits that a device must match."""

import functools
import importlib.abc
import sys
from array import array
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from .build.package import python_modules
from .spec import FilterSpec
from .vectors import Samples

Loader = Callable[[str, str, ModuleType], None]  # fills a module, given its short name and source


def execute(name: str, source: str, module: ModuleType) -> None:
    exec(compile(source, f"adaptfir/{name.replace('.', '/')}.py", "exec"), vars(module))


def _item_count(buffer: Any, typecode: int) -> int:
    """CPython's arrays refuse the firmware's probe, and its buffers tell their type."""
    if not isinstance(buffer, bytes | bytearray | array | memoryview):
        return -1
    return len(buffer) if memoryview(buffer).format == chr(typecode) else -1


class _Finder(importlib.abc.MetaPathFinder, importlib.abc.Loader):
    def __init__(self, package: str, sources: dict[str, str], load: Loader) -> None:
        self._load = load
        self._modules = {
            f"{package}.{name}".removesuffix(".__init__"): (name, source)
            for name, source in sources.items()
        }

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self._modules:
            return None
        return ModuleSpec(
            fullname, self, is_package=self._modules[fullname][0].endswith("__init__")
        )

    def exec_module(self, module: ModuleType) -> None:
        name, source = self._modules[module.__name__]
        self._load(name, source, module)
        if name == "buffers":
            vars(module)["item_count"] = _item_count


def import_firmware(package: str, sources: dict[str, str], load: Loader = execute) -> ModuleType:
    sys.meta_path.insert(0, _Finder(package, sources, load))
    return importlib.import_module(package)


@functools.cache
def hosted_firmware() -> ModuleType:
    return import_firmware("_adaptfir_hosted", python_modules("plain"))


def make(spec: FilterSpec, firmware: ModuleType | None = None) -> Any:
    firmware = firmware or hosted_firmware()
    name, arguments, settings, delay = spec.constructor()
    made = getattr(firmware, name)(*arguments, **settings)
    return made if delay is None else firmware.Canceller(made, delay=delay)


def run_hosted(
    spec: FilterSpec, x: Samples, d: Samples, firmware: ModuleType | None = None
) -> Samples:
    inputs = [array("h", v.tolist()) for v in ((d,) if spec.name == "hum" else (x, d))]
    make(spec, firmware).process(*inputs, inputs[-1])
    return np.array(inputs[-1], np.int16)
