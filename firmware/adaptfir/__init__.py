"""Integer-only adaptive filters. Each name is loaded when it is first used."""

__version__ = "1.0.0"

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

WEIGHT_ONE = 8192  # weights are read and set in Q13

# AMFA's schedules and level sets
REAL_TIME = 0
FULL = 1
UNIFORM = 0
POWERS_OF_TWO = 1
TERNARY = 2


def __getattr__(name: str) -> "Any":
    # One string takes a third of the heap that a dict would.
    homes = (
        " LMS:lms SignError:sign_error SignData:sign_data SignSign:sign_sign NLMS:nlms"
        " SignErrorNLMS:sign_error_nlms SignDataNLMS:sign_data_nlms AMFA:amfa"
        " Canceller:canceller HumCanceller:hum from_adc:convert from_i2s:convert to_i2s:convert "
    ).split(" " + name + ":")
    if len(homes) == 1:
        raise AttributeError(name)
    return getattr(__import__(__name__ + "." + homes[1].split()[0], None, None, (name,)), name)
