"""A request for one of adaptfir's filters."""

import functools
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from ..errors import InputError
from .model import FilterModel, Model, Recipe, named_models, path_models


def expression(value: Any) -> str:
    """A recipe as MicroPython."""
    if not isinstance(value, dict):
        return str(value)
    settings = (f"{key}={setting}" for key, setting in value["settings"].items())
    return f"{value['call']}({', '.join([*map(expression, value['arguments']), *settings])})"


def _names(recipe: Recipe) -> list[str]:
    inner = (argument for argument in recipe["arguments"] if isinstance(argument, dict))
    return [*(name for argument in inner for name in _names(argument)), recipe["call"]]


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
        self.model  # noqa: B018  # refuses a bad request at once

    @classmethod
    def hum(cls, mains_hz: int, rate_hz: int, **settings: Any) -> "FilterSpec":
        return cls("hum", 1, {**settings, "mains_hz": mains_hz, "rate_hz": rate_hz})

    @functools.cached_property
    def model(self) -> Model:
        from .canceller import CancellerModel

        family = named_models().get(self.name) if isinstance(self.name, str) else None
        if family is None:
            choices = ", ".join(path_models())
            raise InputError(f"no filter is called {self.name!r}; choose from {choices}")
        if self.delay and not self.has_delay_line:
            raise InputError("a delay needs the canceller")
        if self.delay and "delay" in self.settings:
            raise InputError("the delay is given twice")
        if "taps" in self.settings:
            raise InputError("taps is no setting; give the length by itself, or as --taps")
        length = {"taps": self.taps} if "taps" in family.arguments else {}
        delay = {"delay": self.delay} if self.delay and not self.canceller else {}
        model = family({**length, **delay, **self.settings})
        if not self.canceller:
            return model
        if not isinstance(model, FilterModel):
            raise InputError(f"{self.name} cannot go inside the canceller")
        return CancellerModel(model, self.delay)

    @property
    def has_delay_line(self) -> bool:
        """If not, x must be moved for it."""
        return self.canceller or any(s.name == "delay" for s in named_models()[self.name].settings)

    def classes(self) -> list[str]:
        return _names(self.model.recipe())

    def imports(self) -> str:
        return f"from adaptfir import {', '.join(self.classes())}"

    def code(self) -> str:
        """The MicroPython expression that makes this filter."""
        return expression(self.model.recipe())


def filter_name(typed: str) -> str:
    """Takes a class's own spelling too."""
    letters = typed.lower().replace("-", "").replace("_", "")
    return next((name for name in named_models() if name.replace("-", "") == letters), typed)
