"""Removes 50 Hz hum from an ADC pin that is read 1,000 times a second, for three seconds.

For a Pico. On an ESP32:  PIN = ADC(Pin(34), atten=ADC.ATTN_11DB), with both from `machine`
"""

from array import array

from adaptfir import HumCanceller, Sampler, from_adc

PIN = 26
RATE_HZ = 1000
BLOCK = 20
SECONDS = 3

canceller = HumCanceller(50, RATE_HZ)
cleaned = array("h", range(BLOCK))

with Sampler(PIN, RATE_HZ, BLOCK) as sampler:
    for _ in range(SECONDS * RATE_HZ // BLOCK):
        (counts,) = sampler.read()
        from_adc(counts, cleaned)
        canceller.process(cleaned, cleaned)

print("mains, mHz:", canceller.mains_millihertz)
print("overruns:", sampler.overruns)
print("the last samples:", list(cleaned))
