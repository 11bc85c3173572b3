"""Saves and loads a filter's state, field by field. docs/formats.md describes the file."""

import hashlib
import io
import os
import struct

from micropython import const

from .fields import set_busy

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Iterator, Sequence
    from typing import Any, BinaryIO

    from .block import Field

    # Where a file has each field: runs of bytes, as (start, length), or the bytes themselves
    Index = dict[str, list[tuple[int, int]] | bytes]

_MAGIC = b"AFIR"
_VERSION = const(2)
_CHECK_BYTES = const(8)
_PIECE = const(64)  # items


def item_bytes(buffer: "array[int]") -> int:
    return len(bytes(memoryview(buffer)[:1])) or 2


def _views(field: "Field") -> "Iterator[memoryview]":
    """A field's items, a few at a time."""
    view = memoryview(field[1])
    for places in field[2]:
        count = _PIECE if places.step == 1 else 1
        for at in places[::count]:
            yield view[at : min(at + count, places.stop)]


def _header(field: "Field") -> bytes:
    name, buffer, places = field
    sizes = struct.pack("<BI", item_bytes(buffer), sum(map(len, places)))
    return bytes((len(name),)) + name.encode() + sizes


def _content_bytes(field: "Field") -> int:
    return item_bytes(field[1]) * sum(map(len, field[2]))


def encoded_size(fields: "Sequence[Field]") -> int:
    return sum(len(field[0]) + 6 + _content_bytes(field) for field in fields)


def encoded(fields: "Sequence[Field]") -> "Iterator[bytes]":
    for field in fields:
        yield _header(field)
        for view in _views(field):
            yield bytes(view)


def save(block: "Any", path: str) -> None:
    settings, learned, _ = block._afir_fields()
    scratch = path + ".partial"
    try:
        with open(scratch, "wb") as file:
            head = _MAGIC + struct.pack("<H", _VERSION)
            check = hashlib.sha256(head)
            file.write(head)
            for piece in encoded(settings + learned):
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


def _verify(path: str) -> int:
    """Returns where the content ends."""
    end = os.stat(path)[6] - _CHECK_BYTES
    check = hashlib.sha256()
    with open(path, "rb") as file:
        if file.read(len(_MAGIC)) != _MAGIC:
            raise ValueError(path + " is not a saved filter")
        file.seek(0)
        for at in range(0, end, 256):
            check.update(file.read(min(end - at, 256)))
        if file.read() != check.digest()[:_CHECK_BYTES]:
            raise ValueError(path + " is damaged")
    return end


def _index(file: "BinaryIO", end: int) -> "Index":
    index: Index = {}
    while file.tell() < end:
        name = file.read(file.read(1)[0]).decode()
        size, count = struct.unpack("<BI", file.read(5))
        index[name] = [(file.tell(), size * count)]
        file.seek(size * count, 1)
    return index


def _stored_size(stored: "list[tuple[int, int]] | bytes") -> int:
    return len(stored) if isinstance(stored, bytes) else sum(length for _, length in stored)


def _read(file: "BinaryIO", stored: "list[tuple[int, int]] | bytes") -> "Iterator[bytes]":
    if isinstance(stored, bytes):
        yield stored
        return
    for start, length in stored:
        file.seek(start)
        for at in range(0, length, 256):
            yield file.read(min(length - at, 256))


def _restore(field: "Field", pieces: "Iterator[bytes]") -> None:
    size, ready = item_bytes(field[1]), b""
    for view in _views(field):
        wanted = len(view) * size
        while len(ready) < wanted:
            ready += next(pieces)
        io.BytesIO(ready).readinto(view)
        ready = ready[wanted:]


def _mismatch(
    file: "BinaryIO", index: "Index", settings: "list[Field]", learned: "list[Field]"
) -> str:
    """The name of a field that does not fit, if there is one."""
    for field in settings:
        ours = b"".join(map(bytes, _views(field)))
        if field[0] not in index or b"".join(_read(file, index[field[0]])) != ours:
            return field[0]
    for field in learned:
        if field[0] in index and _stored_size(index[field[0]]) != _content_bytes(field):
            return field[0]
    return ""


def load(block: "Any", path: str) -> None:
    """What a file of an earlier release lacks starts afresh."""
    end = _verify(path)
    settings, learned, _ = block._afir_fields()
    with open(path, "rb") as file:
        version = struct.unpack("<4sH", file.read(6))[1]
        if version == 1:
            from .version_1 import index_of

            index = index_of(file)
        elif version == _VERSION:
            index = _index(file, end)
        else:
            raise ValueError(path + " was saved by a later adaptfir")
        name = _mismatch(file, index, settings, learned)
        if name:
            raise ValueError(
                "%s was saved by another kind of filter, or with other settings (%s differs)"
                % (path, name)
            )
        if set(index) - {field[0] for field in settings + learned}:
            raise ValueError(path + " was saved by a later adaptfir")

        states = [buffer for name, buffer, _ in settings if name.endswith("family")]
        block.reset()
        try:
            for state in states:
                set_busy(state, True)
            _, learned, derive = block._afir_fields()  # a reset moves the delay lines' ends
            for field in learned:
                if field[0] in index:
                    _restore(field, _read(file, index[field[0]]))
            if derive:
                derive()
        except BaseException:
            block.reset()
            raise
        for state in states:
            set_busy(state, False)
