"""Files that exist only in RAM, and only for a while. The host also runs this text at the REPL."""

import io
import sys

import vfs

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

FOLDER = "/_adaptfir"


class _Writer:
    def __init__(self, content: bytearray) -> None:
        self.write = content.extend

    def __enter__(self) -> "_Writer":
        return self

    def __exit__(self, *_: object) -> None:
        pass


class MemoryFiles:
    """Inside `with`, its `files` are in FOLDER, which is first on sys.path. Then they go."""

    def __init__(self) -> None:
        self.files: dict[str, bytearray] = {}

    def __enter__(self) -> None:
        vfs.mount(self, FOLDER)
        sys.path.insert(0, FOLDER)

    def __exit__(self, *_: object) -> None:
        sys.path.remove(FOLDER)
        vfs.umount(FOLDER)
        self.files.clear()

    def mount(self, *_: object) -> None:
        pass

    umount = mount

    def _content(self, path: str) -> bytearray:
        if path[1:] not in self.files:
            raise OSError(2)
        return self.files[path[1:]]

    def stat(self, path: str) -> "tuple[int, ...]":
        is_folder = any(name.startswith(path[1:] + "/") for name in self.files)
        size = 0 if is_folder else len(self._content(path))
        return 0x4000 if is_folder else 0x8000, 0, 0, 0, 0, 0, size, 0, 0, 0

    def open(self, path: str, mode: str) -> "Any":
        if "w" not in mode:
            return io.BytesIO(self._content(path))
        self.files[path[1:]] = bytearray()
        return _Writer(self._content(path))

    def rename(self, old: str, new: str) -> None:
        self.files[new[1:]] = self._content(old)
        self.remove(old)

    def remove(self, path: str) -> None:
        self._content(path)
        del self.files[path[1:]]
