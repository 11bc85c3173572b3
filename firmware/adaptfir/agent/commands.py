"""What the host can ask of a device. It knows no filter: the host names each one."""

import gc
import struct
import sys
from array import array

from .memory import FOLDER, MemoryFiles
from .timing import clock_hz, elapsed_us, now_us, time_calls

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator
    from typing import Any

_OWN = "_own"  # the module that a user's file becomes
_FEED_US = 100_000


def _made(recipe: "Any") -> "Any":
    """A dictionary stands for a call of one of the package's names."""
    if not isinstance(recipe, dict):
        return recipe
    maker = getattr(__import__("adaptfir"), recipe["call"])
    return maker(*map(_made, recipe["arguments"]), **recipe["settings"])


class Commands:
    """A command is the name of a `do_` method and its arguments; `attached` holds its bytes.

    A method returns bytes; or their number and an iterator of pieces; or a list for JSON.
    """

    def __init__(self) -> None:
        self.serving = True
        self.attached = b""
        self.failure: list[str] = []
        self._block: Any = None
        self._inputs = 2
        self._samples = self._busy_us = 0
        self._held: list[array[int]] = []
        self._memory = MemoryFiles()

    # Making

    def _forget(self) -> None:
        self._block = None
        self._samples = self._busy_us = 0
        sys.modules.pop(_OWN, None)
        gc.collect()

    def do_create(self, recipe: "Any") -> None:
        self._forget()
        self._block = _made(recipe)

    def do_make_room(self, files: "list[str]") -> None:
        """Kernels that are among the coming files stay, since machine code is never freed."""
        for name in list(sys.modules):
            if name.startswith("_kernels_") and not any(f.startswith(name) for f in files):
                del sys.modules[name]
        self._memory.files.clear()
        self._forget()

    def do_create_own(self, expression: str) -> None:
        """From the files in memory."""
        with self._memory:
            self._block = eval(expression, __import__(_OWN).__dict__)
        if isinstance(self._block, type):
            raise TypeError("that is the class itself; add its brackets")

    def do_write(self, name: str, at: int, size: int) -> None:
        if not at:
            self._memory.files[name] = bytearray(size)
        self._memory.files[name][at : at + len(self.attached)] = self.attached

    # Filtering

    def do_inputs(self, count: int) -> None:
        self._inputs = count

    def _vectors(self, payload: bytes) -> "list[array[int]]":
        """The payload is d's samples, after as many of x if there are two inputs."""
        if self._inputs == 1:
            return [array("h", payload)]
        half = len(payload) >> 1
        return [array("h", payload[:half]), array("h", payload[half:])]

    def _process(self, vectors: "list[array[int]]", filler: bytes = b"\0\0") -> bytes:
        """With no `filler` for e, it takes d's place.

        A block of ours that gives fewer samples than it takes returns their number.
        """
        e = array("h", filler * len(vectors[0])) if filler else vectors[-1]
        vectors.append(e)
        started = now_us()
        written = self._block.process(*vectors)
        self._busy_us = (self._busy_us + elapsed_us(started)) & 0x1FFFFFFF
        self._samples = (self._samples + len(e)) & 0x1FFFFFFF
        return bytes(e if written is None or _OWN in sys.modules else e[:written])

    def process(self, payload: bytes) -> bytes:
        return self._process(self._vectors(payload))

    def do_feed(self, length: int) -> bytes:
        """As frames of `length` samples. It stops before the host could take it for hung, and
        gives the count of those that it took, and then their outputs."""
        vectors, outputs = self._vectors(self.attached), []
        at, count, started = 0, len(vectors[0]), now_us()
        while at < count and elapsed_us(started) < _FEED_US:
            end = at + length
            outputs.append(self._process([vector[at:end] for vector in vectors]))
            at = end
        return struct.pack("<I", min(at, count)) + b"".join(outputs)

    def do_process(self, in_place: bool) -> bytes:
        """A frame's e starts as zeros, and this one does not, so a block that reads it shows."""
        return self._process(self._vectors(self.attached), b"" if in_place else b"\x39\x30")

    def do_step(self) -> bytes:
        outputs = [self._block.step(*inputs) for inputs in zip(*self._vectors(self.attached))]
        return bytes(array("h", [output for output in outputs if output is not None]))

    def do_apply(self, recipe: "Any") -> "list[list[int]]":
        """Calls a function on buffers, given as [type code, items], and returns their items."""
        buffers = [
            bytearray(items) if code == "B" else array(code, items)
            for code, items in recipe["arguments"]
        ]
        recipe["arguments"] = buffers
        _made(recipe)
        return [list(buffer) for buffer in buffers]

    # Looking inside

    def do_get(self, *path: str) -> "Any":
        value = self._block
        for name in path:
            value = getattr(value, name)
        if callable(value):
            raise AttributeError("it is a method; docs/filters.md lists what can be read")
        return list(value) if isinstance(value, (array, tuple)) else value

    def do_set(self, name: str, value: "Any") -> None:
        setattr(self._block, name, value)

    def do_method(self, name: str, *arguments: "Any") -> None:
        getattr(self._block, name)(*arguments)

    def do_save(self) -> bytes:
        with self._memory:
            self._block.save(FOLDER + "/state")
            return bytes(self._memory.files["state"])

    def do_load(self) -> None:
        with self._memory:
            self._block.load(FOLDER + "/state")

    def do_fields(self, learned: int, names: "list[str]") -> "tuple[int, Iterator[bytes]]":
        """The settings or the learned state, as they are saved; no names ask for all."""
        from adaptfir.shared.storage import encoded, encoded_size

        fields = [f for f in self._block._afir_fields()[learned] if f[0] in names or not names]
        return encoded_size(fields), encoded(fields)

    def do_state_bytes(self) -> int:
        from adaptfir.shared.storage import item_bytes

        buffers = {id(field[1]): field[1] for field in self._block._afir_fields()[1]}
        return sum(len(buffer) * item_bytes(buffer) for buffer in buffers.values())

    # Timing

    def do_clock(self) -> int:
        return clock_hz()

    def do_timing(self) -> "list[int]":
        return [self._samples, self._busy_us]

    def do_hold(self, number: int) -> None:
        """Keeps an input for `do_time`."""
        self._held[number:] = [array("h", self.attached)]

    def do_time(self, block: int, start: int, count: int) -> "list[int]":
        """Times `process`, or `step` if `block` is 0."""
        return list(time_calls(self._block, self._held[-self._inputs :], block, start, count))

    def do_failure(self) -> "list[str]":
        return self.failure

    def do_quit(self) -> None:
        self.serving = False
        self._forget()
