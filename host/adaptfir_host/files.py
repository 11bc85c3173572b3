"""Where files go, reading users' code, and writing so that a failure leaves nothing half done."""

import importlib.util
import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import platformdirs

from .errors import InputError

_MOST_BYTES = 2**20


def cache_dir(*parts: str) -> Path:
    """A folder in the user's cache of firmware builds, interpreters and emulator images."""
    root = os.environ.get("ADAPTFIR_CACHE") or platformdirs.user_cache_dir("adaptfir")
    folder = Path(root, *parts).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the cache {folder}: {error.strerror}; ADAPTFIR_CACHE names another place"
        ) from None
    return folder


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yields a scratch path that becomes `path` if the block succeeds."""
    path = path.resolve()  # write through a link, not over it
    scratch = path.with_name(f".{uuid.uuid4().hex[:12]}.partial")
    try:
        yield scratch
        os.replace(scratch, path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}") from None
    finally:
        scratch.unlink(missing_ok=True)


def read_source(path: Path) -> str:
    try:
        if not path.is_file():
            raise InputError(f"cannot read {path}: no such file")
        if path.stat().st_size > _MOST_BYTES:
            raise InputError(f"{path} is over 1 MB, which no board could load")
        return importlib.util.decode_source(path.read_bytes())
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except (UnicodeError, SyntaxError):
        raise InputError(f"{path} is not UTF-8 text, which MicroPython needs") from None


def check_outputs(outputs: list[Path | None], inputs: list[Path | None]) -> None:
    """Refuses, before any long work, outputs that cannot be written or would destroy an input."""
    named = [path for path in outputs if path]
    for path in named:
        if path.exists() and any(i and i.exists() and path.samefile(i) for i in inputs):
            raise InputError(f"{path} is an input, which is never overwritten; choose another name")
        if path.exists() and not path.is_file():
            raise InputError(f"cannot write {path}: it is not a regular file")
        if not path.parent.is_dir():
            raise InputError(f"cannot write {path}: there is no folder {path.parent}")
    if len({path.resolve() for path in named}) < len(named):
        raise InputError("two outputs have the same name")
