"""The converters, which are functions on buffers: calls of them, and what each must leave."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from ..vectors import Floats, quantise
from .model import Recipe


class Call(NamedTuple):
    recipe: Recipe  # its arguments are [type code, items]
    expected: list[list[int]] | None  # each buffer afterwards; None if the call must be refused


def _call(name: str, buffers: list[tuple[str, Any]], settings: dict[str, int]) -> Recipe:
    arguments = [[code, np.asarray(items).tolist()] for code, items in buffers]
    return {"call": name, "arguments": arguments, "settings": settings}


def _amplified(values: Floats, gain_q8: int) -> list[int]:
    samples: list[int] = quantise(np.floor(values * gain_q8 / 256 + 0.5)).tolist()
    return samples


def _from_adc(**settings: int) -> Call:
    counts = np.array([0, 1, 127, 128, 32767, 32768, 32769, 40001, 40130, 65535])
    expected = _amplified(counts - settings.get("zero", 32768), settings.get("gain_q8", 256))
    recipe = _call("from_adc", [("H", counts), ("h", 0 * counts)], settings)
    return Call(recipe, [counts.tolist(), expected])


def _i2s(channels: int, **settings: int) -> Iterator[Call]:
    bits = settings.get("bits", 16)
    top = 2 ** (bits - 1)
    frames = np.array(
        [-top, top - 1, -1, 0x1280, -0x7F7F, 0x37, top // 3, -top // 100], f"<i{bits // 8}"
    )
    raw = list(frames.tobytes())
    values = (frames >> 8) / 256 if bits == 32 else frames.astype(float)  # of 32 bits it keeps 24
    gain_q8 = settings.get("gain_q8", 256)
    samples = [_amplified(values[i::channels], gain_q8) for i in range(channels)]
    empty = [("h", [7] * len(channel)) for channel in samples]
    yield Call(_call("from_i2s", [("B", raw), *empty], settings), [raw, *samples])
    packed = (np.array(samples).T << bits - 16).astype(frames.dtype).tobytes()
    width = {name: value for name, value in settings.items() if name == "bits"}
    buffers = [("B", [255] * len(raw)), *(("h", channel) for channel in samples)]
    yield Call(_call("to_i2s", buffers, width), [list(packed), *samples])


def calls() -> list[Call]:
    refused = [
        _call("from_adc", [("H", [1]), ("h", [1])], settings)
        for settings in ({"gain_q8": 0}, {"gain_q8": 65537}, {"zero": -1}, {"zero": 65536})
    ]
    refused += [
        _call("from_adc", [("h", [1]), ("h", [1])], {}),
        _call("from_i2s", [("B", [0] * 3), ("h", [1])], {"bits": 24}),
        _call("from_i2s", [("B", [0] * 2), ("h", [1])], {"gain_q8": 65537}),
        _call("from_i2s", [("B", [0] * 4), ("h", [1]), ("h", [1, 2])], {}),
        _call("to_i2s", [("B", [0] * 3), ("h", [1])], {}),
    ]
    return [
        _from_adc(),
        _from_adc(gain_q8=1, zero=0),
        _from_adc(gain_q8=255, zero=65535),
        _from_adc(gain_q8=257, zero=40000),
        _from_adc(gain_q8=65536, zero=40000),
        *_i2s(1),
        *_i2s(2, gain_q8=1),
        *_i2s(1, bits=32, gain_q8=65536),
        *_i2s(2, bits=32, gain_q8=300),
        *(Call(recipe, None) for recipe in refused),
    ]
