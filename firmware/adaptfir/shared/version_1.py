"""Finds the named fields in a saved state of version 1, which was a copy of the kernels' arrays.

The numbers here are the slots of release 1.0.0, and never change.
"""

import struct

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import BinaryIO

    from .storage import Index

# An array is told by the slot where its settings end.
_CANCELLER, _HUM, _GRADIENT, _AMFA = 6, 8, 14, 15


class _Array:
    """Its settings stand in the file's header, and the rest further on."""

    def __init__(self, file: "BinaryIO") -> None:
        self._file = file
        self.length, self.kind = struct.unpack("<IH", file.read(6))
        self._settings_at = file.tell()
        self.item_bytes = 4 if self.kind else 2
        self.rest_at = 0
        file.seek(4 * max(self.kind - 2, 0), 1)

    def run(self, slot: int, count: int = 1) -> "tuple[int, int]":
        if slot < self.kind:
            return self._settings_at + 4 * (slot - 2), 4 * count
        return self.rest_at + self.item_bytes * (slot - self.kind), self.item_bytes * count

    def __getitem__(self, slot: int) -> int:
        self._file.seek(self.run(slot)[0])
        return int(struct.unpack("<i", self._file.read(4))[0])

    def named(self, family: int, names: str) -> "Index":
        """`names` is a list of name:slot or name:slot:count."""
        index: Index = {"family": struct.pack("<i", family)}
        for entry in names.split():
            parts = entry.split(":")
            index[parts[0]] = [self.run(*map(int, parts[1:]))]
        return index

    def records(
        self, first: int, count: int, stride: int, width: int = 1
    ) -> "list[tuple[int, int]]":
        return [self.run(first + stride * i, width) for i in range(count)]


def _gradient(s: _Array) -> "Index":
    kind, taps, head = s[2], s[3], s[19]
    index = s.named(
        0x100 | kind,
        "taps:3 shift:4 leak:5 rho:6:2 low:8 high:9 first_step:10 first_beta:11 step:14 beta:15"
        " waiting:20:2 energy:24:2 magnitude:26 drive:29 norm_bits:30 correlation:31:2 inverse:33"
        " carry:34",
    )
    stride = 1 + (kind & 1)
    index["weights"] = [s.run(35, taps)]
    index["line"] = s.records(head + 2, taps + 1, 2) if stride > 1 else [s.run(head + 1, taps + 1)]
    return index


def _amfa(s: _Array) -> "Index":
    taps, rows, width = s[6], s[11], s[13]
    index = s.named(
        0x200,
        "level_count:2 gap_bits:4 taps:6 shift:7 memory:8 updates:9 auto_reset:10 age:15 cold:16:2"
        " exponent:18 cost:19 peak:20 loading:21 leader:23 cursor:24 last_tap:25 powers:26:2"
        " resets:28",
    )
    index["levels"] = [s.run(s[3], s[2])] if s[3] else b""
    index["table"] = [s.run(s[5], 128)]
    for slot, name in enumerate(("line", "field", "weights", "first_row", "residual"), 29):
        index[name] = s.records(slot, taps, 5)
    first = s[22] - rows
    index["matrix"] = [
        s.run(rows + (first + k * width) % (taps * width) - k, taps) for k in range(taps)
    ]
    return index


def _hum(s: _Array) -> "Index":
    index = s.named(
        0x300,
        "step_bits:3 baseline_bits:4 lowest:5 highest:6 phase:8 frequency:9 baseline:10 age:11",
    )
    for name, slot, width in (("harmonics", 12, 1), ("weights", 13, 2), ("earlier", 15, 2)):
        index[name] = s.records(slot, s[2], 7, width)
    return index


def _canceller(s: _Array, line: _Array, inner: "Index") -> "Index":
    index = s.named(
        0x400,
        "delay:3 smoothing:5 window:6 means:7:2 offsets:7:2 hold:10 restraint:11:3 uncertainty:14"
        " credit:15:2 x_power:17 e_power:18 path_power:19 worse_reviews:20 sums:21:4"
        " slow_powers:25:4",
    )
    index["age"] = struct.pack("<i", s[6] & 127)
    index["origin"] = struct.pack("<i", s[8] >> 14 if s[3] < 0 else 0)  # d waited less its offset
    index["line"] = [line.run(s[9], line.length - s[9]), line.run(0, s[9])]
    for name, stored in inner.items():
        index["filter." + name] = stored
    return index


def index_of(file: "BinaryIO") -> "Index":
    """For a file whose check is right, and which has been read up to its first array."""
    arrays = [_Array(file)]
    if arrays[0].kind == _CANCELLER:
        arrays += [_Array(file), _Array(file)]
    at = file.tell()
    for s in arrays:
        s.rest_at = at
        at += s.item_bytes * (s.length - s.kind)
    last = arrays[-1]
    index = {_GRADIENT: _gradient, _AMFA: _amfa, _HUM: _hum}[last.kind](last)
    return _canceller(arrays[0], arrays[1], index) if len(arrays) > 1 else index
