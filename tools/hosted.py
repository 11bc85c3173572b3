"""Runs the firmware's plain build in this Python, where tests can watch its arithmetic."""

import functools
import importlib.abc
import sys
from array import array
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

import numpy as np

from adaptfir_host import FilterSpec
from adaptfir_host.compiler.package import split
from adaptfir_host.compiler.plain import to_plain
from adaptfir_host.vectors import Samples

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
            for name, source in {"shared.__init__": "pass", **sources}.items()
        }

    def find_spec(
        self, fullname: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if fullname not in self._modules:
            return None
        is_package = self._modules[fullname][0].endswith("__init__")
        return ModuleSpec(fullname, self, is_package=is_package)

    def exec_module(self, module: ModuleType) -> None:
        name, source = self._modules[module.__name__]
        self._load(name, source, module)
        if name == "shared.buffers":
            vars(module)["item_count"] = _item_count


def import_firmware(package: str, sources: dict[str, str], load: Loader = execute) -> ModuleType:
    sys.meta_path.insert(0, _Finder(package, sources, load))
    return importlib.import_module(package)


@functools.cache
def plain_sources() -> dict[str, str]:
    """The names of the kernels' modules start with an underscore."""
    texts, programs = split("plain")
    return texts | {stem: to_plain(program) for stem, program in programs.items()}


@functools.cache
def hosted_firmware() -> ModuleType:
    return import_firmware("_adaptfir_hosted", plain_sources())


def make(spec: FilterSpec, firmware: ModuleType | None = None) -> Any:
    def made(recipe: Any) -> Any:
        if not isinstance(recipe, dict):
            return recipe
        maker = getattr(firmware or hosted_firmware(), recipe["call"])
        return maker(*map(made, recipe["arguments"]), **recipe["settings"])

    return made(spec.model.recipe())


def run_hosted(
    spec: FilterSpec, x: Samples, d: Samples, firmware: ModuleType | None = None
) -> Samples:
    inputs = [array("h", vector.tolist()) for vector in (x, d)[-spec.model.inputs :]]
    written = make(spec, firmware).process(*inputs, inputs[-1])
    return np.array(inputs[-1][:written], np.int16)
