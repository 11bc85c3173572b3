"""Times filters on a device, by the device's own clock."""

from dataclasses import replace
from typing import Any

from .build.package import build_package
from .device import Device, Progress
from .errors import InputError
from .signals import identification
from .spec import FILTERS, FilterSpec
from .vectors import Samples

BLOCK = 64
STEP = 0  # as a block length: one call of `step` for each sample
WARM_UP, TIMED = 256, 512
_TIMED_SINGLY = 64

# 0 if it has no timer, and 1 if it does not know its frequency
_CLOCK = """hertz=0
try:
 from time import ticks_us;hertz=1
 from machine import freq;hertz=freq()
except Exception:pass"""

_HEAP = """import gc
gc.collect();m=gc.mem_alloc()
%s
f=%s;%s
gc.collect();m=gc.mem_alloc()-m"""


def standard_vectors() -> tuple[Samples, Samples]:
    """White noise at -20 dBFS through an 8-tap path, with noise 40 dB down."""
    return identification(0, WARM_UP + TIMED, 8, noise_db=-40)


def standard_rows(
    names: list[str], lengths: list[int], block: int = BLOCK
) -> list[tuple[FilterSpec, int]]:
    """Empty lists ask for every filter, and the usual lengths."""
    if block & (block - 1):
        raise InputError(f"--block must be a power of two, not {block}")
    rows = [
        (FilterSpec(name, taps), block)
        for name in names or FILTERS
        for taps in lengths or ((8, 16, 32, 64) if name == "amfa" else (8, 16, 32, 128))
        if names or name != "amfa" or taps <= 64
    ]
    if not names and not lengths:
        rows += [
            (FilterSpec("sign-sign", 16), STEP),
            (FilterSpec("nlms", 32, canceller=True), block),
            (FilterSpec.hum(50, 1000), block),
        ]
    return rows


class Bench:
    def __init__(self, device: Device, vectors: tuple[Samples, Samples] | None = None) -> None:
        self._device = device
        self._vectors = vectors or standard_vectors()
        self._loaded = False
        with device.prompt() as repl:
            clock = repl.evaluate("hertz", _CLOCK)
        if not clock:
            raise InputError(
                f"{device.name} has no clock to time with; use --target pico-sim or a board"
            )
        clock = clock[0] if isinstance(clock, tuple) else clock  # STM32 lists its buses too
        self.clock_hz: int | None = clock if clock > 1 else None
        self._sizes = {
            name.replace("kernels/", "_").split(".")[0]: len(data)
            for name, data in build_package(device.build, device.platform).items()
        }

    def heap_bytes(self, spec: FilterSpec) -> int | None:
        """What importing, making and running the filter adds to a fresh heap."""
        if self._device.platform.is_unix:
            return None
        self._loaded = False
        run = "f.step(1)" if spec.name == "hum" else "f.step(1,1)"
        with self._device.prompt() as repl:
            repl.soft_reset()
            return int(repl.evaluate("m", _HEAP % (spec.imports(), spec.code(), run)))

    def time(self, spec: FilterSpec, block: int) -> dict[str, Any]:
        device = self._device
        if not self._loaded:
            for at in range(0, WARM_UP + TIMED, 64):
                device.call(
                    "add_vectors", *(vector[at : at + 64].tolist() for vector in self._vectors)
                )
            self._loaded = True
        device.create(spec)
        for at in range(0, WARM_UP, BLOCK):
            device.call("time", BLOCK, at, BLOCK)
        count, piece = TIMED if block > 1 else _TIMED_SINGLY, max(block, BLOCK)
        times = [
            device.call("time", block, at, piece) for at in range(WARM_UP, WARM_UP + count, piece)
        ]
        mean_us = max(sum(total for total, _ in times), 1) / count
        worst_us = max(max(worst for _, worst in times), 1) / (block or 1)
        state = device.call("state_sizes")
        own = "canceller" if spec.canceller else spec.name.replace("-", "_")
        return {
            "filter": spec.name,
            "taps": spec.taps,
            "canceller": spec.canceller,
            "code": spec.code(),
            "block": block,
            "microseconds": round(mean_us, 3),
            "cycles": self.cycles(mean_us),
            "worst_cycles": self.cycles(worst_us),
            "highest_rate_hz": int(1e6 / max(worst_us, mean_us)),
            "state_bytes": 4 * sum(state) - 2 * abs(spec.delay),
            "kernel_bytes": self._sizes.get(f"_{own}") or self._sizes["_gradient"],
        }

    def cycles(self, microseconds: float) -> int | None:
        return round(microseconds * self.clock_hz / 1e6) if self.clock_hz else None

    def report(
        self, rows: list[tuple[FilterSpec, int]], progress: Progress, heap: bool = True
    ) -> dict[str, Any]:
        results = []
        for spec, block in rows:
            results.append(self.time(spec, block))
            progress(1)
        overheads: dict[str, int | None] = {}
        for (spec, _), result in zip(rows, results, strict=True):
            kind = replace(spec, taps=1).code()  # code takes the same heap at any length
            if kind not in overheads:
                total = self.heap_bytes(spec) if heap else None
                overheads[kind] = None if total is None else total - result["state_bytes"]
            overhead = overheads[kind]
            result["heap_bytes"] = None if overhead is None else overhead + result["state_bytes"]
        return {"device": self._device.identity(), "clock_hz": self.clock_hz, "results": results}
