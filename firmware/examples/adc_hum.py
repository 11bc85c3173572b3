"""Removes 50 Hz hum from an ADC that a timer reads 1,000 times a second, and prints the result."""

import time
from array import array

from machine import ADC, Timer

from adaptfir import HumCanceller

RATE_HZ = 1000
SECONDS = 3

adc = ADC(26)
canceller = HumCanceller(50, RATE_HZ)
cleaned = array("h", bytes(2 * SECONDS * RATE_HZ))
count = 0


def sample(_: Timer) -> None:
    global count
    if count < len(cleaned):
        cleaned[count] = canceller.step(adc.read_u16() - 32768)
        count += 1


timer = Timer(freq=RATE_HZ, mode=Timer.PERIODIC, callback=sample)
try:
    while count < len(cleaned):
        time.sleep(1)
finally:
    timer.deinit()
print("mains, mHz:", canceller.mains_millihertz)
print("the last samples:", list(cleaned[-20:]))
