"""Runs the source as ordinary Python on a 64-bit machine.

The kernels are written for a board's 32-bit viper. A 64-bit one reads a negative word as a large
positive one, and the unix port on Arm has no viper at all.
"""

import io
import os

import vfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


class _View:
    """The package's folder as a file system, less the decorators and the casts to pointers."""

    def __init__(self, folder: str) -> None:
        self._folder = folder

    def mount(self, *_: object) -> None:
        pass

    def stat(self, path: str) -> "Any":
        return os.stat(self._folder + path)

    def open(self, path: str, _: str) -> "Any":
        with open(self._folder + path) as file:
            text = file.read().replace("@micropython.viper", "")
        for cast in ("ptr8(", "ptr16(", "ptr32("):
            text = text.replace(cast, "(")
        return io.BytesIO(text.encode())


def without_viper(folder: "Any") -> "Any":
    """Returns the path from which to import the package's modules."""
    if folder.startswith(".frozen"):
        raise ImportError("adaptfir cannot be frozen into a 64-bit port; put it on sys.path")
    view = _View(folder if folder.startswith("/") else os.getcwd() + "/" + folder)
    path = "/.adaptfir%x" % id(view)  # the package may be imported more than once
    vfs.mount(view, path)
    return path
