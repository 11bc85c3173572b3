"""A recorded run, and its replay on another target. docs/formats.md describes the file."""

import json
import zipfile
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..device.device import Block, Device, Progress, block_inputs
from ..errors import InputError
from ..files import replacing
from ..models.own import OwnBlock
from ..models.spec import FilterSpec
from ..vectors import MOST_SAMPLES, Samples, first_difference

_FORMAT, _VERSIONS = "adaptfir run", (1, 2)
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(AttributeError, KeyError, TypeError, ValueError),
)


@dataclass(frozen=True)
class RecordedRun:
    spec: Block
    x: Samples | None  # None for a user's block of one input
    d: Samples
    e: Samples
    identity: dict[str, str]  # of the device and its firmware

    @classmethod
    def record(
        cls, device: Device, spec: Block, x: ArrayLike | None, d: ArrayLike
    ) -> "RecordedRun":
        *xs, ds = block_inputs(spec, x, d)
        unused = np.zeros_like(ds) if isinstance(spec, FilterSpec) else None
        return cls(spec, xs[0] if xs else unused, ds, device.run(spec, x, ds), device.identity())

    def replay(self, device: Device, progress: Progress | None = None) -> str | None:
        """None if the device gives the same bits; otherwise where they first differ."""
        device.create(self.spec)
        return first_difference(self.e, device.process(self.x, self.d, progress=progress))

    def save(self, path: Path | str) -> None:
        """In the earliest version that can hold it, which more releases can read."""
        header: dict[str, Any] = {"format": _FORMAT, "identity": self.identity}
        vectors = {"x": self.x, "d": self.d, "e": self.e}
        members = {
            f"{n}.int16": v.astype("<i2").tobytes() for n, v in vectors.items() if v is not None
        }
        if isinstance(self.spec, FilterSpec):
            header |= {"version": 1, "spec": asdict(self.spec)}
        else:
            own = {"file": self.spec.file.name, "expression": self.spec.expression}
            header |= {"version": 2, "own": own}
            members["own.py"] = self.spec.source.encode()
        text = json.dumps(header, indent=1, default=lambda value: np.array(value).tolist())
        with (
            replacing(Path(path)) as scratch,
            zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
        ):
            for name, content in {"run.json": text.encode(), **members}.items():
                archive.writestr(name, content)

    @classmethod
    def load(cls, path: Path | str) -> "RecordedRun":
        try:
            with open(path, "rb") as file:
                try:
                    with zipfile.ZipFile(file) as archive:
                        return cls._read(archive, path)
                except InputError:
                    raise
                except (*_DAMAGE, OSError):
                    raise InputError(f"{path} is not a recorded run, or is damaged") from None
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None

    @classmethod
    def _read(cls, archive: zipfile.ZipFile, path: Path | str) -> "RecordedRun":
        if any(entry.file_size > 4 * MOST_SAMPLES for entry in archive.infolist()):
            raise InputError(f"{path} has more than {MOST_SAMPLES:,} samples")
        header = json.loads(archive.read("run.json"))
        if header["format"] != _FORMAT:
            raise ValueError
        if header["version"] not in _VERSIONS:
            raise InputError(
                f"{path} has version {header['version']!r}, which needs a later adaptfir"
            )
        block: Block
        if "own" in header:
            own, source = header["own"], archive.read("own.py").decode()
            block = OwnBlock(own["file"], own["expression"], source=source)
        else:
            block = FilterSpec(**header["spec"])
        names = "de" if "own" in header and "x.int16" not in archive.namelist() else "xde"
        *x, d, e = (np.frombuffer(archive.read(f"{name}.int16"), "<i2") for name in names)
        if {len(vector) for vector in (*x, e)} != {len(d)}:
            raise InputError(f"{path} is damaged: its vectors differ in length")
        if not len(d):
            raise InputError(f"{path} has no samples, so replaying it would prove nothing")
        return cls(block, x[0] if x else None, d, e, dict(header["identity"]))
