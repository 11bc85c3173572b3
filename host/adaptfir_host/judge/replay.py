"""A recorded run, and its replay on another target. docs/formats.md describes the file."""

import json
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from ..device.device import Block, Device, block_inputs
from ..errors import InputError
from ..files import replacing
from ..models.own import OwnBlock
from ..models.spec import FilterSpec
from ..progress import Progress
from ..vectors import MOST_SAMPLES, Samples, first_difference

_FORMAT, _VERSIONS = "adaptfir run", (1, 2)
_DAMAGE = (
    *(zipfile.BadZipFile, zlib.error, EOFError, RuntimeError),
    *(AttributeError, KeyError, OverflowError, TypeError, ValueError),
)


@dataclass(frozen=True)
class RecordedRun:
    spec: Block
    x: Samples | None  # None for a user's block of one input
    d: Samples
    e: Samples
    identity: dict[str, str]  # of the device and its firmware
    revision: int | None = None  # of the filter's output when it was recorded; None is today's

    @classmethod
    def record(
        cls, device: Device, spec: Block, x: ArrayLike | None, d: ArrayLike
    ) -> "RecordedRun":
        *xs, ds = block_inputs(spec, x, d)
        unused = np.zeros_like(ds) if isinstance(spec, FilterSpec) else None
        return cls(spec, xs[0] if xs else unused, ds, device.run(spec, x, ds), device.identity())

    @property
    def change(self) -> str:
        """What to say if this release cannot give these bits, because the filter was improved."""
        if not isinstance(self.spec, FilterSpec) or self.revision in (
            None,
            self.spec.model.revision,
        ):
            return ""
        which = "This" if (self.revision or 0) < self.spec.model.revision else "A later"
        return (
            f"{which} release changed the output of {self.spec.model.class_name} on purpose, so the"
            " recorded bits say nothing of the device. Record the run again; CHANGELOG.md says how."
        )

    def replay(self, device: Device, progress: Progress | None = None) -> str | None:
        """None if the device gives the same bits; otherwise where they first differ."""
        device.create(self.spec)
        difference = first_difference(self.e, device.process(self.x, self.d, progress=progress))
        return f"{difference}. {self.change}" if difference and self.change else difference

    def save(self, path: Path | str) -> None:
        save_runs(path, [self])

    @classmethod
    def load(cls, path: Path | str) -> "RecordedRun":
        """The first run, if the file has several."""
        return load_runs(path)[0]


def _packed(run: RecordedRun) -> tuple[dict[str, Any], dict[str, bytes]]:
    unused = np.zeros_like(run.d) if isinstance(run.spec, FilterSpec) else None
    vectors = {"x": unused if run.x is None else run.x, "d": run.d, "e": run.e}
    members = {f"{n}.int16": v.astype("<i2").tobytes() for n, v in vectors.items() if v is not None}
    if isinstance(run.spec, FilterSpec):
        return {
            "spec": asdict(run.spec),
            "revision": run.revision or run.spec.model.revision,
        }, members
    own = {"file": run.spec.file.name, "expression": run.spec.expression}
    return {"own": own}, members | {"own.py": run.spec.source.encode()}


def _folder(number: int) -> str:
    return f"{number}/" if number else ""


def save_runs(path: Path | str, runs: Sequence[RecordedRun]) -> None:
    """In the earliest version that can hold them, which more releases can read."""
    (first, *more), members = zip(*map(_packed, runs), strict=True)
    header: dict[str, Any] = {"format": _FORMAT, "version": 2 if more or "own" in first else 1}
    header |= {"identity": runs[0].identity, **first, **({"more": more} if more else {})}
    text = json.dumps(header, indent=1, default=lambda value: np.array(value).tolist())
    with (
        replacing(Path(path)) as scratch,
        zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive,
    ):
        archive.writestr("run.json", text)
        for number, files in enumerate(members):
            for name, content in files.items():
                archive.writestr(_folder(number) + name, content)


def load_runs(path: Path | str) -> list[RecordedRun]:
    try:
        with open(path, "rb") as file:
            try:
                with zipfile.ZipFile(file) as archive:
                    return _read_all(archive, path)
            except InputError:
                raise
            except (*_DAMAGE, OSError):
                raise InputError(f"{path} is not a recorded run, or is damaged") from None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def _read_all(archive: zipfile.ZipFile, path: Path | str) -> list[RecordedRun]:
    if any(entry.file_size > 4 * MOST_SAMPLES for entry in archive.infolist()):
        raise InputError(f"{path} has more than {MOST_SAMPLES:,} samples")
    header = json.loads(archive.read("run.json"))
    if header["format"] != _FORMAT:
        raise ValueError
    if header["version"] not in _VERSIONS:
        raise InputError(f"{path} has version {header['version']!r}, which needs a later adaptfir")
    entries = enumerate([header, *header.get("more", [])])
    identity = {name: str(value) for name, value in header["identity"].items()}
    return [_read(archive, _folder(number), entry, identity, path) for number, entry in entries]


def _read(
    archive: zipfile.ZipFile, folder: str, entry: Any, identity: dict[str, str], path: Path | str
) -> RecordedRun:
    block: Block
    if "own" in entry:
        own, source = entry["own"], archive.read(folder + "own.py").decode()
        block = OwnBlock(own["file"], own["expression"], source=source)
    else:
        block = FilterSpec(**entry["spec"])
    names = "de" if "own" in entry and folder + "x.int16" not in archive.namelist() else "xde"
    *x, d, e = (np.frombuffer(archive.read(f"{folder}{name}.int16"), "<i2") for name in names)
    stride = block.model.stride if isinstance(block, FilterSpec) else 1
    if len(e) != len(d) // stride or any(len(vector) != len(d) for vector in x):
        raise InputError(f"{path} is damaged: its vectors differ in length")
    if not len(d):
        raise InputError(f"{path} has no samples, so replaying it would prove nothing")
    return RecordedRun(block, x[0] if x else None, d, e, identity, int(entry.get("revision", 1)))
