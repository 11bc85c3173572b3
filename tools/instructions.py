"""Counts instructions a sample beside CMSIS-DSP, on emulated processors that have no cycle count,
and rewrites that table in docs/speed.md.

It needs the packages and the images of build_images.py.
"""

import importlib
import os
from array import array
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Protocol
from unittest import mock

import bare_metal
import baselines
import hosted
from adaptfir_host import FilterSpec, open_target
from adaptfir_host.device.bench import BLOCK, WARM_UP, standard_vectors
from adaptfir_host.device.repl import Repl
from adaptfir_host.device.upload import Uploader
from adaptfir_host.files import cache_dir
from pages import fill

FILTERS = ("lms", "sign-error", "sign-data", "sign-sign", "nlms")
LENGTHS = (8, 32, 128)
COUNTED = 256  # samples, after WARM_UP
_STARTS = range(0, WARM_UP + COUNTED, BLOCK)
X, D = (array("h", vector[: WARM_UP + COUNTED].tolist()) for vector in standard_vectors())


class Counter(Protocol):
    """Each method gives the instructions for the counted samples."""

    def ours(self, spec: FilterSpec) -> int: ...

    def theirs(self, unrolled: bool, kind: int, taps: int) -> int: ...


class UnderUnicorn:
    def __init__(self, core: str) -> None:
        self._core = core
        self._firmware = bare_metal.native_firmware(core)

    def ours(self, spec: FilterSpec) -> int:
        made = hosted.make(spec, self._firmware)
        kernels = f"{self._firmware.__name__}._{spec.name.replace('-', '_')}"
        processor: bare_metal.Processor = importlib.import_module(kernels).processor
        for at in _STARTS:
            if at == WARM_UP:
                processor.count_instructions()
            made.process(X[at : at + BLOCK], D[at : at + BLOCK], X[:BLOCK])
        return processor.instructions

    def theirs(self, unrolled: bool, kind: int, taps: int) -> int:
        entry = bare_metal.CODE
        processor = bare_metal.Processor(self._core, baselines.image(self._core, unrolled, entry))
        processor.cpu.mem_write(bare_metal.DATA, bytes(X + D))
        x, d, e = (bare_metal.DATA + 2 * len(X) * i for i in range(3))
        processor.call(entry, 0, kind, 0, taps)
        for at in _STARTS:
            if at == WARM_UP:
                processor.count_instructions()
            processor.call(entry, x + 2 * at, d + 2 * at, e, BLOCK)
        return processor.instructions


class OnXtensa:
    """Unicorn has no Xtensa, so this is inside MicroPython, and counts its call too."""

    _ENTRIES = (0x63000000, 0x63100000)  # in spare RAM, for the plain and the unrolled baselines

    def __init__(self, repl: Repl) -> None:
        self._repl = repl
        repl.evaluate("0", "import io,sim\nfrom array import array\nfrom uctypes import *")
        repl.evaluate("0", f"x={X};d={D};e=x[:{BLOCK}]")
        for unrolled, entry in enumerate(self._ENTRIES):
            image = baselines.image("xtensa", bool(unrolled), entry)
            Uploader(repl).send(image, "io.BytesIO()")
            repl.evaluate("0", f"bytearray_at({entry},{len(image)})[:]=f.getvalue()")

    def _count(self, call: str, before: str) -> int:
        blocks = f"[(x[i:i+{BLOCK}],d[i:i+{BLOCK}])for i in {_STARTS}]"
        counts = self._repl.evaluate(f"[sim.count({call})for a,b in {blocks}]", before)
        return int(sum(counts[WARM_UP // BLOCK :]))

    def ours(self, spec: FilterSpec) -> int:
        return self._count("f.process,a,b,e", f"{spec.imports()}\nf={spec.code()}")

    def theirs(self, unrolled: bool, kind: int, taps: int) -> int:
        entry = self._ENTRIES[unrolled]
        call = f"sim.call,{entry},addressof(a),addressof(b),addressof(e),{BLOCK}"
        return self._count(call, f"sim.call({entry},0,{kind},0,{taps})")


@contextmanager
def counters() -> Iterator[dict[str, Counter]]:
    image = cache_dir("images") / "sim-xtensa.elf"
    with (
        mock.patch.dict(os.environ, ADAPTFIR_QEMU_IMAGE=str(image)),
        open_target("qemu", "native") as device,
        device.prompt() as repl,
    ):
        yield {
            "Cortex-M4": UnderUnicorn("cortex-m4"),
            "RV32": UnderUnicorn("rv32imc"),
            "Xtensa": OnXtensa(repl),
        }


def column(counter: Counter) -> dict[str, object]:
    """CMSIS-DSP gets the better of its plain and unrolled builds."""
    theirs = {
        (peer, taps): min(counter.theirs(u, baselines.KINDS[peer], taps) for u in (False, True))
        for peer in baselines.CMSIS
        for taps in LENGTHS
    }
    cells: dict[str, object] = {
        f"{peer}, {taps} taps": count // COUNTED for (peer, taps), count in theirs.items()
    }
    for spec in (FilterSpec(name, taps) for name in FILTERS for taps in LENGTHS):
        ours = counter.ours(spec)
        ratio = theirs[baselines.peer(spec.name), spec.taps] / ours
        cells[spec.code()] = f"{ours // COUNTED:,} ({ratio:.2f}x)"
    return cells


def write_table() -> None:
    with counters() as processors:
        columns = [column(counter) for counter in processors.values()]
    rows = [[label, *(cells[label] for cells in columns)] for label in columns[0]]
    fill("speed.md", "instructions", ["", *processors], rows)


if __name__ == "__main__":
    write_table()
