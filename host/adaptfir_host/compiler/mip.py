"""Writes a build as a folder that `mpremote mip install` takes."""

import contextlib
import json
from pathlib import Path, PurePosixPath

from ..errors import InputError
from ..files import replacing
from .builds import Files
from .package import version

_OUR_MARK = "adaptfir build"  # a key that mip ignores


def _written_before(listing: Path) -> set[str]:
    """The files of an earlier run, which alone may be replaced or removed."""
    if not listing.exists():
        return set()
    with contextlib.suppress(ValueError, TypeError, KeyError, IndexError):
        earlier = json.loads(listing.read_bytes())
        paths = [PurePosixPath(name) for name, _ in earlier["urls"]]
        if _OUR_MARK in earlier and all(
            path.parts[0] == "adaptfir" and ".." not in path.parts for path in paths
        ):
            return set(map(str, paths))
    raise InputError(f"{listing} was not written by `adaptfir build`; choose another folder")


def _check_nothing_is_lost(folder: Path, files: Files, ours: set[str]) -> None:
    for name in files.keys() - ours:
        path = folder / name
        if path.exists() and path.read_bytes() != files[name]:
            raise InputError(f"{path} was not written by `adaptfir build`; choose another folder")


def write_package(folder: Path, package: Files, description: str) -> Path:
    """Returns its package.json."""
    files = {f"adaptfir/{name}": content for name, content in sorted(package.items())}
    listing = folder / "package.json"
    content = {"version": version(), _OUR_MARK: description, "urls": [[n, n] for n in files]}
    try:
        ours = _written_before(listing)
        _check_nothing_is_lost(folder, files, ours)
        for stale in (folder / name for name in ours - files.keys()):
            stale.unlink(missing_ok=True)
            with contextlib.suppress(OSError):  # unless something is left in it
                stale.parent.rmdir()
        for name, data in (files | {listing.name: json.dumps(content, indent=1).encode()}).items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as scratch:
                scratch.write_bytes(data)
    except OSError as error:
        raise InputError(f"cannot write {error.filename}: {error.strerror}") from None
    return listing
