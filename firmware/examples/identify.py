"""Identifies a system with AMFA: drive it with noise, and read its impulse response.

For any board, and the unix port.
"""

import random

from adaptfir import AMFA, WEIGHT_ONE

history = [0, 0]


def system(x: int) -> int:
    """Stands in for yours: write x to a DAC or PWM, and return what the ADC then reads."""
    response = x // 2 - history[0] // 4 + history[1] // 8
    history[:] = x, history[0]
    return response


amfa = AMFA(6)
for _ in range(200):
    x = random.getrandbits(14) - 8192
    amfa.step(x, system(x))

print("response, in 1/%d:" % WEIGHT_ONE, list(amfa.weights))
print("mean squared error:", amfa.cost)
