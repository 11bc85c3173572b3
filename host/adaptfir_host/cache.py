"""The user's cache of firmware builds, interpreters and emulator images."""

import os
from pathlib import Path

import platformdirs


def cache_dir(*parts: str) -> Path:
    root = os.environ.get("ADAPTFIR_CACHE") or platformdirs.user_cache_dir("adaptfir")
    folder = Path(root, *parts).absolute()
    folder.mkdir(parents=True, exist_ok=True)
    return folder
