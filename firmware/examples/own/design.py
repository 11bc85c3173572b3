"""What LowPass(3) should do, in floats. It runs on the PC."""

from typing import Any

from scipy import signal


def low_pass(d: Any) -> Any:
    return signal.lfilter(*signal.butter(2, 1 / 8, fs=1), d)
