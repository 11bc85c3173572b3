"""Names a filter and its settings, and turns real-valued settings into the firmware's integers."""

import math
import numbers
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from .errors import InputError

GRADIENT_FILTERS = {
    "lms": "LMS",
    "sign-error": "SignError",
    "sign-data": "SignData",
    "sign-sign": "SignSign",
    "nlms": "NLMS",
    "sign-error-nlms": "SignErrorNLMS",
    "sign-data-nlms": "SignDataNLMS",
}
FILTERS = GRADIENT_FILTERS | {"amfa": "AMFA"}

_FRACTION_BITS = {
    "step": 24,
    "step_min": 24,
    "step_max": 24,
    "beta": 20,
    "beta_min": 20,
    "beta_max": 20,
}
_CONSTANTS = {
    "schedule": ("REAL_TIME", "FULL"),
    "levels": ("UNIFORM", "POWERS_OF_TWO", "TERNARY"),
}
_SETTINGS = {
    "amfa": ("bits", "levels", "schedule", "updates", "memory", "auto_reset", "shift"),
    "hum": ("mains_hz", "rate_hz", "harmonics", "settle_ms"),
}
_GRADIENT_SETTINGS = (*_FRACTION_BITS, "adaptive", "rho", "rho_shift", "leak", "shift")


def _real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not abs(float(value)) < 1e18:
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(value)


def _whole(name: str, value: Any) -> int:
    if _real(name, value) != int(value):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    if abs(value) >= 2**30:
        raise InputError(f"{name} is far too large: {value!r}")
    return int(value)


def _to_firmware(name: str, value: Any) -> dict[str, Any]:
    if name in _FRACTION_BITS:
        bits = _FRACTION_BITS[name]
        scaled = round(_real(name, value) * 2**bits)
        if (value and scaled <= 0) or scaled >= 2**30:
            raise InputError(
                f"{name} is {'far too large' if scaled > 0 else f'under 2^-{bits}'}: {value}"
            )
        return {f"{name}_q{bits}": scaled}
    if name == "rho" and _real(name, value) != int(value):
        mantissa, exponent = math.frexp(value)
        return {"rho": round(mantissa * 2**15), "rho_shift": 15 - exponent}
    if name in _CONSTANTS and isinstance(value, str):
        choices = [constant.lower().replace("_", "-") for constant in _CONSTANTS[name]]
        if (choice := value.lower().replace("_", "-")) not in choices:
            raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}")
        return {name: choices.index(choice)}
    if name in ("levels", "harmonics") and hasattr(value, "__len__") and not isinstance(value, str):
        if name == "harmonics":
            return {name: [_whole(name, item) for item in value]}
        if any(abs(_real(name, item)) > 1 for item in value):
            raise InputError("levels must be from -1 to 1")
        return {name: [round(float(item) * 8192) for item in value]}
    return {name: value if isinstance(value, bool) else _whole(name, value)}


@dataclass(frozen=True)
class FilterSpec:
    """`settings` takes the firmware's keywords, and also `step`, `beta`, their `_min` and `_max`,
    and `rho` as real numbers, named constants as text, and `levels` as a list of real numbers."""

    name: str
    taps: int = 16
    settings: Mapping[str, Any] = field(default_factory=dict)
    canceller: bool = False
    delay: int = 0

    def __post_init__(self) -> None:
        if self.name not in FILTERS and self.name != "hum":
            raise InputError(f"no filter is called {self.name!r}; choose from {', '.join(FILTERS)}")
        most = 64 if self.name == "amfa" else 1024
        if not 1 <= _whole("taps", self.taps) <= most:
            raise InputError(f"taps must be from 1 to {most} for {self.name}, not {self.taps}")
        if self.delay and not self.canceller:
            raise InputError("a delay needs the canceller")
        if self.name == "hum" and (self.canceller or {"mains_hz", "rate_hz"} - set(self.settings)):
            raise InputError("make a hum canceller with FilterSpec.hum(mains_hz, rate_hz)")
        self.constructor()

    @classmethod
    def hum(cls, mains_hz: int, rate_hz: int, **settings: Any) -> "FilterSpec":
        return cls("hum", 1, {**settings, "mains_hz": mains_hz, "rate_hz": rate_hz})

    def constructor(self) -> tuple[str, list[int], dict[str, Any], int | None]:
        """The firmware's class, its arguments and keywords, and Canceller's delay if it has one."""
        known = _SETTINGS.get(self.name, _GRADIENT_SETTINGS)
        fixed_point = [
            f"{name}_q{_FRACTION_BITS[name]}" for name in known if name in _FRACTION_BITS
        ]
        keywords: dict[str, Any] = {}
        for name, value in self.settings.items():
            if name not in (*known, *fixed_point):
                raise InputError(f"{self.name} has no setting {name!r}; it has {', '.join(known)}")
            converted = _to_firmware(name, value)
            if twice := converted.keys() & keywords.keys():
                raise InputError(f"{twice.pop()} is given twice, in two forms")
            keywords |= converted
        if self.name == "hum":
            return (
                "HumCanceller",
                [keywords.pop("mains_hz"), keywords.pop("rate_hz")],
                keywords,
                None,
            )
        delay = _whole("delay", self.delay) if self.canceller else None
        return FILTERS[self.name], [int(self.taps)], keywords, delay

    def in_own_units(self, complaint: str) -> str:
        """Restates the firmware's complaint about a setting that was given as a real number."""
        found = re.search(r"(\w+)_q(\d+) must be an integer from (\d+) to (\d+)", complaint)
        if not found or found[1] not in self.settings:
            return complaint
        low, high = (int(found[i]) / 2 ** int(found[2]) for i in (3, 4))
        given = self.settings[found[1]]
        return f"{self.name}: {found[1]} must be from {low:g} to {high:g}, not {given}"

    def imports(self) -> str:
        name, _, _, delay = self.constructor()
        return f"from adaptfir import {name}" + ("" if delay is None else ", Canceller")

    def code(self) -> str:
        """The MicroPython expression that makes this filter."""
        name, arguments, keywords, delay = self.constructor()
        parts = [*map(str, arguments), *(f"{key}={value}" for key, value in keywords.items())]
        made = f"{name}({', '.join(parts)})"
        if delay is None:
            return made
        return f"Canceller({made}, delay={delay})" if delay else f"Canceller({made})"


def filter_name(typed: str) -> str:
    """Takes a class's own spelling too."""
    letters = typed.lower().replace("-", "").replace("_", "")
    return next((name for name in FILTERS if name.replace("-", "") == letters), typed)


def parse_settings(pairs: list[str]) -> dict[str, Any]:
    """Reads the command line's KEY=VALUE pairs."""

    def parse(text: str) -> Any:
        if text.lower() in ("true", "yes", "on", "false", "no", "off"):
            return text.lower() in ("true", "yes", "on")
        try:
            number = float(text)
        except ValueError:
            return text
        return int(number) if number.is_integer() else number

    settings = {}
    for pair in pairs:
        key, equals, text = (part.strip() for part in pair.partition("="))
        if not equals:
            raise InputError(f"--set takes KEY=VALUE, not {pair!r}")
        key = key.replace("-", "_")
        listed = "," in text and key in ("levels", "harmonics")
        settings[key] = (
            [parse(i) for i in text.strip("[]()").split(",") if i] if listed else parse(text)
        )
    return settings
