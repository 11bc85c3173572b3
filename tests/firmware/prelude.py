"""MicroPython that the scripts of several tests start with."""

HELPERS = """
import gc, micropython
from array import array

def noise(count, seed):
    values = array("h", range(count))
    for i in range(count):
        seed = (seed * 75 + 74) % 65537
        values[i] = (seed & 16383) - 8192
    return values

def raised(function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except Exception as error:
        return type(error).__name__ + ": " + str(error)
    return "nothing"

def inputs(f, *both):
    alone = type(f).__name__ in ("HumCanceller", "Notch", "BandPass", "Decimator")
    return both[1:] if alone else both
"""

PRELUDE = (
    HELPERS
    + """
import adaptfir
from adaptfir import AMFA, NLMS, Canceller, HumCanceller, SignSign

def everything():
    echo = adaptfir.EchoCanceller(130, delay=3)  # first, while a board's heap is in one piece
    names = "LMS SignError SignData SignSign NLMS SignErrorNLMS SignDataNLMS".split()
    made = [getattr(adaptfir, n)(11, adaptive=a, leak=15 * a) for n in names for a in (False, True)]
    made += [AMFA(5, auto_reset=True), AMFA(2, schedule=adaptfir.FULL, levels=adaptfir.TERNARY)]
    made += [Canceller(NLMS(9), delay=3), Canceller(AMFA(3), delay=-2), HumCanceller(50, 1000)]
    return made + [adaptfir.Notch(frame=32), echo]

x = noise(1000, 1)
d = array("h", [v // 2 + n // 64 for v, n in zip(x, noise(1000, 5))])
"""
)
