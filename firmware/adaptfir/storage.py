"""Saves and loads a filter's state. docs/formats.md describes the file."""

import hashlib
import os
import struct

from .kernels.fixed import FIRST_SETTING

TYPE_CHECKING = False
if TYPE_CHECKING:
    from .block import Block

_MAGIC = b"AFIR"
_VERSION = 1
_CHECK_BYTES = 8


def _contents(block: "Block") -> "tuple[bytes, list[memoryview]]":
    """What must match, and what is restored."""
    header = _MAGIC + struct.pack("<H", _VERSION)
    states = []
    for buffer, settings_end in block._arrays():
        view = memoryview(buffer)
        header += struct.pack("<IH", len(buffer), settings_end)
        if settings_end:
            header += bytes(view[FIRST_SETTING:settings_end])
        states.append(view[settings_end:])
    return header, states


def save(block: "Block", path: str) -> None:
    header, states = _contents(block)
    scratch = path + ".partial"
    try:
        with open(scratch, "wb") as file:
            check = hashlib.sha256()
            for part in [header] + states:
                # A timer may run the filter meanwhile, so the check is of the very bytes written.
                for at in range(0, len(part), 64):
                    piece = bytes(part[at : at + 64])
                    check.update(piece)
                    file.write(piece)
            file.write(check.digest()[:_CHECK_BYTES])
        _verify(scratch)
        os.rename(scratch, path)
    except (OSError, ValueError):
        try:
            os.remove(scratch)
        except OSError:
            pass
        raise


def _verify(path: str) -> None:
    left = os.stat(path)[6] - _CHECK_BYTES
    check = hashlib.sha256()
    with open(path, "rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise ValueError(path + " is not a saved filter")
        file.seek(0)
        for at in range(0, left, 256):
            check.update(file.read(min(left - at, 256)))
        if file.read() != check.digest()[:_CHECK_BYTES]:
            raise ValueError(path + " is damaged")


def load(block: "Block", path: str) -> None:
    header, states = _contents(block)
    _verify(path)
    with open(path, "rb") as file:
        found = file.read(len(header))
        if found[:6] != header[:6]:
            raise ValueError(path + " was saved by a later adaptfir")
        if found != header:
            raise ValueError(path + " was saved by another kind of filter, or with other settings")
        for state in states:
            file.readinto(state)
