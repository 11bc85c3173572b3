"""A filter's settings: their units and ranges, and the firmware's integers for real numbers."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import InputError

Keywords = dict[str, Any]  # as the firmware takes them: integers, and lists of integers


def real(name: str, value: Any) -> float:
    if not isinstance(value, numbers.Real) or not abs(float(value)) < 1e18:
        raise InputError(f"{name} must be a number, not {value!r}")
    return float(value)


def whole(name: str, value: Any) -> int:
    if real(name, value) != int(value):
        raise InputError(f"{name} must be a whole number, not {value!r}")
    return int(value)


def is_list(value: Any) -> bool:
    return hasattr(value, "__len__") and not isinstance(value, str)


@dataclass(frozen=True)
class Setting:
    """Limits and the default are the firmware's integers. A default of None depends on the rest."""

    name: str
    low: int
    high: int
    default: int | None = None
    fraction_bits: int = 0  # the firmware takes `name_qN`, and the host `name` as a real number too
    choices: tuple[str, ...] = ()  # what 0, 1 and so on are called
    item: "Setting | None" = None  # if it may be a list instead

    @property
    def keyword(self) -> str:
        return f"{self.name}_q{self.fraction_bits}" if self.fraction_bits else self.name

    def converted(self, spelling: str, value: Any) -> Any:
        """`spelling` is the name or the keyword."""
        if self.item and is_list(value):
            return [self.item.converted(self.item.name, entry) for entry in value]
        if self.choices and isinstance(value, str):
            if (choice := value.lower().replace("_", "-")) not in self.choices:
                choices = ", ".join(self.choices)
                raise InputError(f"{self.name} must be one of {choices}, not {value!r}")
            return self.choices.index(choice)
        if spelling == self.keyword:
            number = self.within(whole(spelling, value))
            return value if isinstance(value, bool) else number
        scaled = round(real(spelling, value) * 2**self.fraction_bits)
        if value and not scaled and self.low >= 0:
            raise InputError(f"{self.name} is under 2^-{self.fraction_bits}: {value}")
        return self.within(scaled)

    def within(self, value: int, low: int | None = None, high: int | None = None) -> int:
        """Other settings may narrow the range."""
        low, high = self.low if low is None else low, self.high if high is None else high
        if low <= value <= high:
            return value
        if not self.fraction_bits:
            raise InputError(f"{self.name} must be an integer from {low} to {high}, not {value}")
        least, most, given = (number / 2**self.fraction_bits for number in (low, high, value))
        raise InputError(
            f"{self.name} must be from {least:g} to {most:g}, not {given:g}"
            f" ({self.keyword}: from {low} to {high})"
        )


def to_keywords(owner: str, table: Sequence[Setting], given: Mapping[str, Any]) -> Keywords:
    keywords: Keywords = {}
    for spelling, value in given.items():
        setting = next((s for s in table if spelling in (s.name, s.keyword)), None)
        if setting is None:
            known = ", ".join(setting.name for setting in table)
            raise InputError(f"{owner} has no setting {spelling!r}; it has {known}")
        if setting.keyword in keywords:
            raise InputError(f"{setting.keyword} is given twice, in two forms")
        keywords[setting.keyword] = setting.converted(spelling, value)
    return keywords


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
        items = [parse(item) for item in text.strip("[]()").split(",") if item]
        settings[key.replace("-", "_")] = items if "," in text else parse(text)
    return settings
