"""Runs on the unix port, and prints all that a program can see of the firmware at work.

It shares no case with `check`, so `mutate.py` can tell from it whether a fault changes an output.
"""

import hashlib
import json
from array import array

import adaptfir

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

ATTRIBUTES = "weights taps step_q24 beta_q20 cost resets mains_millihertz harmonics frozen"
NAMES = {name: getattr(adaptfir, name) for name in adaptfir.__all__ if name != "Sampler"}


def show(f: "Any", e: "array[int]") -> None:
    inner = getattr(f, "filter", f)
    print(hashlib.sha256(e).digest(), [getattr(inner, name, 0) for name in ATTRIBUTES.split()])


def filtered(f: "Any", inputs: "list[array[int]]", count: int) -> None:
    parts = [vector[:count] for vector in inputs]
    f.process(*parts + [parts[-1]])
    show(f, parts[-1])


def work(number: int, code: str, input_count: int, stored: str) -> None:
    with open("%d.samples" % number, "rb") as file:
        samples = array("h", file.read())
    count = len(samples) // 2
    inputs = [samples[:count], samples[count:]][-input_count:]
    f = eval(code, NAMES)
    if stored:
        f.load(stored)
    filtered(f, inputs, count)
    f.save("state")
    f = eval(code, NAMES)
    f.load("state")
    stepped = [f.step(*[vector[i] for vector in inputs]) for i in range(100)]
    show(f, array("h", [output for output in stepped if output is not None]))
    f.frozen = True
    filtered(f, inputs, 100)
    f.frozen = False
    if input_count == 2:
        f.weights = [weight // 2 + 100 for weight in f.weights]
    filtered(f, inputs, 100)
    f.reset()
    filtered(f, inputs, 200)


def convert() -> None:
    frames = bytearray((i * i * 73 + i * 19) & 255 for i in range(1024))
    for gain in (1, 100, 256, 999, 65536):
        for bits in (16, 32):
            for channels in (1, 2):
                outputs = [array("h", range(8192 // bits // channels)) for _ in range(channels)]
                adaptfir.from_i2s(frames, *outputs, bits=bits, gain_q8=gain)
                packed = bytearray(frames)
                adaptfir.to_i2s(packed, *outputs, bits=bits)
                print(outputs, packed)
        samples = array("h", range(512))
        adaptfir.from_adc(array("H", frames), samples, gain_q8=gain, zero=gain - 1)
        print(samples)
    adaptfir.from_adc(array("H", frames), samples)
    adaptfir.from_i2s(frames, samples)
    adaptfir.to_i2s(frames, samples)
    print(samples, frames)


with open("runs.json") as runs:
    for number, run in enumerate(json.load(runs)):
        work(number, *run)
convert()
print(NAMES["WEIGHT_ONE"])
