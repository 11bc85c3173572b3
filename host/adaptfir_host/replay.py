"""A recorded run, and its replay on another target. docs/formats.md describes the file."""

import json
import zipfile
import zlib
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from .device import Device, Progress
from .errors import InputError
from .files import replacing
from .spec import FilterSpec
from .vectors import MOST_SAMPLES, Samples, as_samples

_FORMAT, _VERSION = "adaptfir run", 1


def first_difference(expected: Samples, found: Samples) -> str | None:
    differing = np.flatnonzero(expected != found)
    if not len(differing):
        return None
    at = differing[0]
    return (
        f"sample {at} (from 0) is the first to differ: expected {expected[at]}, got {found[at]};"
        f" {len(differing)} of {len(expected)} differ"
    )


@dataclass(frozen=True)
class RecordedRun:
    spec: FilterSpec
    x: Samples
    d: Samples
    e: Samples
    identity: dict[str, str]  # of the device and its firmware

    @classmethod
    def record(
        cls, device: Device, spec: FilterSpec, x: ArrayLike | None, d: ArrayLike
    ) -> "RecordedRun":
        ds = as_samples(d, "d")
        xs = np.zeros_like(ds) if x is None else as_samples(x, "x")
        return cls(spec, xs, ds, device.run(spec, x, ds), device.identity())

    def replay(self, device: Device, progress: Progress | None = None) -> str | None:
        """None if the device gives the same bits; otherwise where they first differ."""
        device.create(self.spec)
        return first_difference(self.e, device.process(self.x, self.d, progress=progress))

    def save(self, path: Path | str) -> None:
        header = {
            "format": _FORMAT,
            "version": _VERSION,
            "spec": asdict(self.spec),
            "identity": self.identity,
        }
        with (
            replacing(Path(path)) as scratch,
            zipfile.ZipFile(scratch, "w", zipfile.ZIP_DEFLATED) as archive,
        ):
            archive.writestr(
                "run.json",
                json.dumps(header, indent=1, default=lambda value: np.array(value).tolist()),
            )
            for name in "xde":
                archive.writestr(
                    f"{name}.int16", getattr(self, name).astype("<i2").tobytes(), compresslevel=1
                )

    @classmethod
    def load(cls, path: Path | str) -> "RecordedRun":
        try:
            with zipfile.ZipFile(path) as archive:
                if any(entry.file_size > 4 * MOST_SAMPLES for entry in archive.infolist()):
                    raise InputError(f"{path} has more than {MOST_SAMPLES:,} samples")
                header = json.loads(archive.read("run.json"))
                if (header["format"], header["version"]) != (_FORMAT, _VERSION):
                    raise InputError(
                        f"{path} has version {header['version']}, which needs a later adaptfir"
                    )
                x, d, e = (np.frombuffer(archive.read(f"{name}.int16"), "<i2") for name in "xde")
            if not len(x) == len(d) == len(e):
                raise InputError(f"{path} is damaged: its vectors differ in length")
            return cls(FilterSpec(**header["spec"]), x, d, e, dict(header["identity"]))
        except InputError:
            raise
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        except (zipfile.BadZipFile, zlib.error, KeyError, TypeError, ValueError):
            raise InputError(f"{path} is not a recorded run, or is damaged") from None
