"""Integer-only adaptive filters. Each name is loaded when it is first used."""

import sys

__version__ = "1.1.0"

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
    from .shared.names import find

    return find(name)


_AS_WRITTEN = True  # the host's builds leave out what depends on this
if _AS_WRITTEN:
    import struct

    # On an ESP32 or ESP8266, this one release compiles `p[CONSTANT] = v` wrongly.
    if sys.implementation.version[:3] == (1, 25, 0) and (
        getattr(sys.implementation, "_mpy", 0) >> 10 in (9, 10)
    ):
        raise ImportError("1.25.0 miscompiles viper on Xtensa: update, or use `adaptfir flash`")

    if struct.calcsize("P") > 4:
        from .wide_words import without_viper

        __path__ = without_viper(__path__)

if sys.implementation.version < (1, 26):
    from .shared.names import stand_in

    stand_in(object)
    del stand_in
