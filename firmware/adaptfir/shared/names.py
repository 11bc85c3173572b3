"""Finds the package's public names. It is in RAM only while it is at work."""

from .block import Block
from .making import unload

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

# fmt: off
NAMES = (  # tools/update_lists.py writes them
    "WEIGHT_ONE", "REAL_TIME", "FULL", "UNIFORM", "POWERS_OF_TWO", "TERNARY", "AMFA", "BandPass",
    "Canceller", "from_adc", "from_i2s", "to_i2s", "Decimator", "EchoCanceller", "HumCanceller",
    "LMS", "NLMS", "Notch", "Sampler", "SignData", "SignDataNLMS", "SignError", "SignErrorNLMS",
    "SignSign",
)
# fmt: on


def _home(name: str) -> str:
    """A class lives in the module that its name spells, `SignSign` in `sign_sign`."""
    home = name[0]
    for i in range(1, len(name)):
        home += "_" * (name[i - 1].islower() and name[i].isupper()) + name[i]
    return "convert" if name.islower() else home.lower()


def find(name: str) -> "Any":
    unload("shared.names", "shared.making")
    if name == "__all__":
        return NAMES
    if name not in NAMES:
        raise AttributeError(name)
    return getattr(__import__(_home(name), globals(), None, NAMES, 2), name)


def _copy(source: "Any", to: "Any") -> None:
    if source is not Block:
        _copy(source.__bases__[0], to)
        for name, value in source.__dict__.items():
            setattr(to, name, value)


def stand_in(cls: "Any") -> None:
    """Before 1.26, `import *` ignores `__all__`, and takes only what the package already holds.

    Loading every filter would take 60 kB. So each is there as an empty class, which takes over the
    real one's methods when it makes its first object: here, an object of `cls`.
    That takes 100 bytes on every board, so what is no adaptive filter has none.
    """
    package = __import__(__name__.split(".")[0])
    for name in NAMES:
        value = package.__dict__.get(name)
        by_name_only = name.islower() or name in ("BandPass", "Decimator", "Sampler")
        if value is None and not by_name_only:
            setattr(package, name, type(name, (Block,), {}))
        elif isinstance(value, type) and issubclass(cls, value):
            _copy(find(name), value)
            unload(_home(name))
    unload("shared.names", "shared.making")
