"""Notch: a Canceller whose x is d's own past."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from ..vectors import Samples, quantise
from .canceller import CancellerModel
from .gradient import NlmsModel
from .model import Case, Model, Recipe
from .settings import Keywords, Setting
from .spec import FilterSpec

USUAL_TAPS = 128


def _whistled() -> tuple[Samples, Samples]:
    at = np.arange(450)
    tones = 5000 * np.sin(0.4 * at) + 3000 * np.sin(1.3 * at) * (at > 250)
    d = quantise(700 + tones + np.random.RandomState(1).normal(0, 900, len(at)))
    return d, d


class NotchModel(CancellerModel):
    name, class_name = "notch", "Notch"
    settings = (
        Setting("taps", 1, 1024, USUAL_TAPS),
        Setting("delay", 1, 32768, 256),
        Setting("enhance", 0, 1, 0),
    )
    arguments = ("taps",)
    inputs = 1

    def __init__(self, given: Mapping[str, Any]) -> None:
        Model.__init__(self, given)
        self.enhance = bool(self.chosen["enhance"])
        self._wrap(NlmsModel({"taps": self.chosen["taps"]}))

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> Model:
        return cls({"taps": USUAL_TAPS} | keywords)

    @classmethod
    def recipe_for(cls, keywords: Keywords) -> Recipe:
        settings = dict(keywords)
        arguments = [settings.pop("taps")] if "taps" in settings else []
        return {"call": cls.class_name, "arguments": arguments, "settings": settings}

    def recipe(self) -> Recipe:
        return self.recipe_for(self.given)

    @classmethod
    def example(cls) -> FilterSpec:
        return FilterSpec(cls.name, 8, {"delay": 3})

    @classmethod
    def cases(cls) -> list[Case]:
        enhancing = FilterSpec(cls.name, 5, {"delay": 1, "enhance": True})
        return [Case(cls.example(), _whistled, methods=True), Case(enhancing, _whistled)]

    @classmethod
    def edges(cls) -> list[Keywords]:
        return [{}, *super().edges()]

    @classmethod
    def timed(cls) -> list[tuple[FilterSpec, bool]]:
        return [(FilterSpec(cls.name, USUAL_TAPS), False)]
