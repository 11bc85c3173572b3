"""Runs the module that `adaptfir tune --code clean.py` wrote, on two ADC pins, in real time.

For a Pico, with the pins and the rate that you gave `adaptfir capture`. On an ESP32, whose timer
must wait while a block is filtered:  PINS, RATE_HZ, BLOCK = (34, 35), 500, 8
"""

from array import array

import clean  # type: ignore[import-not-found]

from adaptfir import Sampler

PINS, RATE_HZ, BLOCK = (26, 27), 8000, 64
SECONDS = 2

e = array("h", range(BLOCK))

with Sampler(PINS, RATE_HZ, BLOCK) as sampler:
    for _ in range(SECONDS * RATE_HZ // BLOCK):
        x, d = sampler.read()
        clean.process(x, d, e)  # use e here, before the next block

print("overruns:", sampler.overruns)
print("the last block:", list(e))
