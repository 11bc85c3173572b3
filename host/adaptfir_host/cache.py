"""The user's cache of firmware builds, interpreters and emulator images."""

import os
from pathlib import Path

import platformdirs

from .errors import InputError


def cache_dir(*parts: str) -> Path:
    root = os.environ.get("ADAPTFIR_CACHE") or platformdirs.user_cache_dir("adaptfir")
    folder = Path(root, *parts).absolute()
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise InputError(
            f"cannot make the cache {folder}: {error.strerror}; ADAPTFIR_CACHE names another place"
        ) from None
    return folder
