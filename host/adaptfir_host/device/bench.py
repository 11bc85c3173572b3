"""Times blocks on a device, by the device's own clock."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..compiler.package import build_package
from ..errors import InputError
from ..models.model import PathModel, all_models, filter_models, named_models
from ..models.signals import identification
from ..models.spec import FilterSpec
from ..progress import Progress
from ..vectors import Samples
from .device import Block, Device, block_inputs

BLOCK = 64
STEP = 0  # as a block length: one call of `step` for each sample
WARM_UP, TIMED = 256, 512
_TIMED_SINGLY = 64

_HEAP = """import gc
gc.collect();m=gc.mem_alloc()
%s
f=%s;f.step(%s)
gc.collect();m=gc.mem_alloc()-m"""


def standard_vectors() -> tuple[Samples, Samples]:
    """White noise at -20 dBFS through an 8-tap path, with noise 40 dB down."""
    return identification(0, WARM_UP + TIMED, 8, noise_db=-40)


def check_block(block: int) -> None:
    if block & (block - 1) or not 0 <= block <= WARM_UP:
        raise InputError(f"--block must be a power of two up to {WARM_UP}, not {block}")


def batched(spec: FilterSpec, block: int) -> int:
    """In the usual blocks, one would have all of a batch's work and the next none."""
    return max(block, spec.model.batch) if block == BLOCK else block


def standard_rows(
    names: list[str], lengths: list[int], block: int = BLOCK
) -> list[tuple[FilterSpec, int]]:
    """Empty lists ask for every family, and its usual lengths."""
    check_block(block)
    if not names and not lengths:
        timed = (row for model in all_models() for row in model.timed())
        return [(spec, STEP if singly else batched(spec, block)) for spec, singly in timed]
    rows = []
    for name in names or filter_models():
        family = named_models().get(name)
        if family and issubclass(family, PathModel):
            usual = [spec.taps for spec, singly in family.timed() if not singly]
            longest = family.setting("taps").high
            rows += [FilterSpec(name, n) for n in lengths or usual if names or n <= longest]
        else:
            rows.append(family.timed()[0][0] if family else FilterSpec(name))
    return [(spec, batched(spec, block)) for spec in rows]


class Bench:
    def __init__(self, device: Device, inputs: tuple[Samples, ...] | None = None) -> None:
        """`inputs` are repeated if they are short."""
        self._device = device
        self._inputs = inputs
        clock = device.call("clock")
        if not clock:
            raise InputError(
                f"{device.name} has no clock to time with; use --target pico-sim or a board"
            )
        self.clock_hz: int | None = clock if clock > 1 else None

    def heap_bytes(self, spec: FilterSpec) -> int | None:
        """What importing, making and running the filter adds to a fresh heap."""
        if self._device.platform.is_unix:
            return None
        self._device.need_firmware()
        script = _HEAP % (spec.imports(), spec.code(), ",".join("1" * spec.model.inputs))
        with self._device.prompt() as repl:
            repl.soft_reset()
            return int(repl.evaluate("m", script))

    def _warm_up(self, block: Block) -> None:
        device = self._device
        inputs: tuple[Samples, ...] = self._inputs or standard_vectors()
        count = WARM_UP
        model = block.model if isinstance(block, FilterSpec) else None
        if model and not self._inputs and (workload := model.workload(WARM_UP)):
            inputs, count = (workload[0],), workload[1]
        device.hold([np.resize(vector, WARM_UP + TIMED) for vector in inputs])
        device.expect_inputs(model.inputs if model else len(inputs))
        piece = BLOCK if count == WARM_UP else WARM_UP  # a long warm-up would be mostly link
        for at in range(0, count, piece):
            device.call("time", BLOCK, at % WARM_UP, piece)

    def time(self, block: Block, length: int) -> dict[str, Any]:
        device = self._device
        device.create(block)
        self._warm_up(block)
        singly = max(_TIMED_SINGLY, block.model.batch if isinstance(block, FilterSpec) else 1)
        count, piece = TIMED if length > 1 else singly, max(length, BLOCK)
        starts = range(WARM_UP, WARM_UP + count, piece)
        totals, worsts = zip(
            *(device.call("time", length, at, piece) for at in starts), strict=True
        )
        mean_us, worst_us = max(sum(totals), 1) / count, max(*worsts, 1) / (length or 1)
        return {
            "code": block.code(),
            "block": length,
            "microseconds": round(mean_us, 3),
            "cycles": self.cycles(mean_us),
            "worst_cycles": self.cycles(worst_us),
            "highest_rate_hz": int(1e6 / max(worst_us, mean_us)),
            **self._sizes(block),
        }

    def _sizes(self, block: Block) -> dict[str, Any]:
        device = self._device
        if not isinstance(block, FilterSpec):
            assert device.own
            kernel_bytes = sum(map(len, device.own.files.values())) or None
            return {"kernel_bytes": kernel_bytes, "heap_bytes": None, "note": device.own.note}
        sizes = {
            name.replace("kernels/", "_").split(".")[0]: len(content)
            for name, content in build_package(device.build, device.platform).items()
        }
        own_copy = not block.canceller and sizes.get("_" + block.name.replace("-", "_"))
        return {
            "filter": block.name,
            "taps": block.taps,
            "size": block.model.size,
            "canceller": block.canceller,
            "state_bytes": device.call("state_bytes"),
            "kernel_bytes": own_copy or sizes.get(f"_{block.model.kernel}"),
        }

    def cycles(self, microseconds: float) -> int | None:
        return round(microseconds * self.clock_hz / 1e6) if self.clock_hz else None

    def report(
        self, rows: list[tuple[Any, int]], progress: Progress, heap: bool = True
    ) -> dict[str, Any]:
        results = []
        for block, length in rows:
            results.append(self.time(block, length))
            progress(1)
        identity = self._device.identity()
        overheads: dict[str, int | None] = {}
        for (spec, _), result in zip(rows, results, strict=True):
            if isinstance(spec, FilterSpec):
                kind = replace(spec, taps=1).code()  # code takes the same heap at any length
                if kind not in overheads:
                    total = self.heap_bytes(spec) if heap else None
                    overheads[kind] = None if total is None else total - result["state_bytes"]
                overhead = overheads[kind]
                result["heap_bytes"] = overhead and overhead + result["state_bytes"]
        return {"device": identity, "clock_hz": self.clock_hz, "results": results}


def time_block(
    device: Device, block: Block, x: ArrayLike | None, d: ArrayLike, length: int = BLOCK
) -> dict[str, Any]:
    """A new block's `microseconds` and `cycles` for each sample, in calls of `length` samples."""
    check_block(length)
    inputs = block_inputs(block, x, d)
    if not len(inputs[0]):
        raise InputError("there are no samples to time")
    return Bench(device, inputs).time(block, length)
