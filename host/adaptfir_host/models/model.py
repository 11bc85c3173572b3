"""What the host needs to know of a family. docs/maintaining.md shows how to add one."""

import functools
import importlib
import pkgutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np

from ..errors import InputError
from ..vectors import Floats, Samples, mean_square
from .floats import UNRESTRAINED, Restraint, Speed, agree
from .settings import Keywords, Setting, to_keywords
from .signals import journey

if TYPE_CHECKING:
    from .papers import Scenario
    from .spec import FilterSpec

State = Mapping[str, Floats]  # fields by name, as the firmware's integers
Recipe = dict[str, Any]  # a call of one of the package's names: "call", "arguments" and "settings"
Inputs = tuple[int, ...]  # one sample of each


@dataclass(frozen=True)
class Case:
    """One run of `check`."""

    spec: "FilterSpec"
    vectors: Callable[[], tuple[Samples, Samples]]  # x and d
    remark: str = ""  # tells it from another case of the same filter
    methods: bool = False  # whether to try saving, loading, freezing and setting weights too
    stored: str = ""  # a file in models/stored that an earlier release saved, to start from

    @property
    def name(self) -> str:
        return ", ".join(filter(None, (self.spec.code(), self.remark)))


class Model(ABC):
    """A subclass declares a family, and an object of it stands for one request.

    All that it expects of a device comes from that request and from its own defaults.
    """

    name: ClassVar[str] = ""  # as users give it; a class with none is not offered
    class_name: ClassVar[str]  # in the firmware
    kernel: ClassVar[str]  # the stem of the firmware module that has its kernels
    settings: ClassVar[Sequence[Setting]] = ()
    arguments: ClassVar[Sequence[str]] = ()  # the settings that the class takes by position
    revision: ClassVar[int] = 1  # rises when a release changes the output on purpose
    inputs: ClassVar[int] = 2  # x and d; or d alone
    weight_unit: ClassVar[float] = 2**-13  # of what `weights` reads
    weight_labels: ClassVar[tuple[str, str]] = ("tap", "weight")

    step_title: ClassVar[str] = "Step size"  # of the report's plot of `step_size`
    step_label = "effective step"
    step_fields: Sequence[str] = ()  # what `step_size` reads
    hop = 1  # samples between its decisions, which is where lock step looks
    batch = 1  # samples whose work it does at once
    stride = 1  # samples in, for each one out
    takes_from_d = True  # whether e is d less something, rather than a signal of its own
    latency = 0  # samples by which e is later than d
    size = 1  # what its cost grows with: taps, or harmonics
    lead = 0  # samples before anything in x can show in e
    shift = 0  # the weights' output is multiplied by 2^shift
    slowest_sample_s = 0.0  # on a slow board, if that is long enough to matter to the link

    def __init__(self, given: Mapping[str, Any]) -> None:
        self.given = to_keywords(self.name, self.settings, given)
        if missing := [name for name in self.arguments if name not in self.given]:
            raise InputError(f"{self.name} needs {' and '.join(missing)}")
        self.chosen: Keywords = {s.keyword: s.default for s in self.settings} | self.given

    @classmethod
    def from_keywords(cls, keywords: Keywords) -> "Model":
        """From the firmware's own integers."""
        return cls(keywords)

    @classmethod
    def setting(cls, name: str) -> Setting:
        return next(setting for setting in cls.settings if setting.name == name)

    # Making it on a device

    @classmethod
    def recipe_for(cls, keywords: Keywords) -> Recipe:
        return {
            "call": cls.class_name,
            "arguments": [keywords[name] for name in cls.arguments],
            "settings": {k: v for k, v in keywords.items() if k not in cls.arguments},
        }

    def recipe(self) -> Recipe:
        return self.recipe_for(self.given)

    def attribute_path(self, name: str) -> list[str]:
        return [name]

    # Judging it

    @abstractmethod
    def reference(self) -> Any:
        """A new float reference."""

    @abstractmethod
    def resumed(self, state: State) -> Any:
        """A new reference that carries on from what a device has learned."""

    @abstractmethod
    def setting_faults(self, found: State) -> Iterator[str]:
        """Where the settings that a device holds are not those of the request."""

    @abstractmethod
    def lock_step(self, before: State, after: State, inputs: Inputs, e: int) -> Iterator[str]:
        """Where one sample took a device further from the reference than its formats allow."""

    @abstractmethod
    def format_noise(self, *inputs: Floats) -> float:
        """The power that the device's number formats add to its output for such inputs."""

    def tolerance_lsb(self, d: Floats) -> float | None:
        """If it is not chaotic: how far any sample of a free run may be from the reference's."""
        return None

    def start_faults(self, state: State) -> Iterator[str]:
        found = vars(self.resumed(state))
        for name, value in vars(self.reference()).items():
            if isinstance(value, int | float | tuple | np.ndarray):
                yield from agree(f"at the start, {name.replace('_', ' ')}", found[name], value)

    def readings(self, state: State) -> dict[str, tuple[Any, float]]:
        """What each of the firmware's attributes should read in a state, and within what bound."""
        return {}

    def weights_of(self, reference: Any) -> Floats:
        return np.ravel(getattr(reference, "weights", []))

    def used_weights(self, reference: Any) -> Floats:
        """With an x: the path that the reference now takes from d."""
        raise NotImplementedError

    def step_size(self, state: State) -> float:
        """For the report."""
        return 0.0

    def is_at_limit(self, weights: Floats) -> bool:
        """Whether one of these weights has stopped at the end of its range."""
        return False

    def weights_to_set(self) -> tuple[list[int], list[int]] | None:
        """Some weights for `check` to set, and what they should then read."""
        return None

    # Checking and timing the family

    @classmethod
    @abstractmethod
    def example(cls) -> "FilterSpec":
        """A small one with default settings, for the self-test of `flash`."""

    @classmethod
    @abstractmethod
    def cases(cls) -> list[Case]:
        """Between them they take every way through the kernel, and give every setting."""

    @classmethod
    def longer_cases(cls) -> list[Case]:
        """For a quick link: the same requests on signals that are longer and more varied."""
        lengths = [(case.spec, min(8 * len(case.vectors()[1]), 6000)) for case in cls.cases()]
        return [
            Case(spec, journey(min(spec.taps, 9), length, seed))
            for seed, (spec, length) in enumerate(lengths * 2)
        ]

    @classmethod
    def scenarios(cls) -> list["Scenario"]:
        return []

    @classmethod
    def edges(cls) -> list[Keywords]:
        """Requests at and just beyond each limit, which the firmware must take or refuse alike."""
        usual = cls.example().model.given
        return [
            usual | {setting.keyword: value}
            for setting in cls.settings
            for value in (setting.low - 1, setting.low, setting.high, setting.high + 1)
        ]

    def workload(self, period: int) -> tuple[Samples, int] | None:
        """If noise would leave it idle: a period of a d that does not, and the samples it needs."""
        return None

    @classmethod
    def timed(cls) -> list[tuple["FilterSpec", bool]]:
        """What `bench` times by default, and whether through `step`."""
        return [(cls.example(), False)]


class PathModel(Model):
    """A family that learns a path from x to d, and so can be tuned."""

    arguments = ("taps",)
    usual_taps: ClassVar[int] = 16  # of `run`, when a user names the filter alone
    usual_delay: ClassVar[int | None] = 0  # likewise; None has it found from the recording
    lengths: ClassVar[Sequence[int]] = tuple(2**power for power in range(1, 11))  # worth a search
    linear_settings: ClassVar[Mapping[str, Any]] = {}  # under which e is just d less a filtered x

    def __init__(self, given: Mapping[str, Any]) -> None:
        most = self.setting("taps").high
        if isinstance(taps := given.get("taps"), int | np.integer) and not 1 <= taps <= most:
            raise InputError(f"taps must be from 1 to {most} for {self.name}, not {taps}")
        super().__init__(given)
        self.taps: int = self.chosen["taps"]
        self.size = self.taps
        self.onset_taps = self.taps  # among which a delay should put the path's start

    def variations(self) -> list[dict[str, Any]]:
        """Other settings that `tune` should try, the slowest first."""
        return []


class FilterModel(PathModel):
    """One that decides at each sample, and so can go inside Canceller."""

    weight_limit: float
    speed: Speed

    def __init__(self, given: Mapping[str, Any]) -> None:
        super().__init__(given)
        self.shift = self.chosen.get("shift", 0)

    @abstractmethod
    def output(self, before: State, x: int, d: int) -> tuple[float, float]:
        """The error that a device in this state should give, and its doubt beyond rounding."""

    @abstractmethod
    def learning_faults(
        self, before: State, after: State, inputs: Inputs, e: int, restraint: Restraint
    ) -> Iterator[str]:
        """Lock step, but for the output. The reference learns from the device's own error."""

    def step_size(self, state: State, restraint: Restraint = UNRESTRAINED) -> float:
        return restraint.pace

    def used_weights(self, reference: Any) -> Floats:
        weights: Floats = self.weights_of(reference) * 2**self.shift
        return weights

    def lock_step(
        self,
        before: State,
        after: State,
        inputs: Inputs,
        e: int,
        restraint: Restraint = UNRESTRAINED,
    ) -> Iterator[str]:
        error, doubt = self.output(before, *inputs)
        yield from agree("the error", e, error, 0.5 + doubt)
        yield from self.learning_faults(before, after, inputs, e, restraint)

    def format_noise(self, *inputs: Floats) -> float:
        rounded_weights = self.taps * mean_square(inputs[0]) * 2**-26 / 12
        return float((1 / 4 + rounded_weights) * 4.0**self.shift)

    def is_at_limit(self, weights: Floats) -> bool:
        return bool(np.abs(weights).max() >= self.weight_limit - 2**-14)

    @classmethod
    def example(cls) -> "FilterSpec":
        from .spec import FilterSpec

        return FilterSpec(cls.name, 9)

    @classmethod
    def timed(cls) -> list[tuple["FilterSpec", bool]]:
        from .spec import FilterSpec

        longest = min(cls.setting("taps").high, 128)
        return [(FilterSpec(cls.name, taps), False) for taps in (8, 16, 32, longest)]


@functools.cache
def all_models() -> list[type[Model]]:
    """Every family in this folder. A new file needs no registering."""
    found: list[type[Model]] = []
    for entry in pkgutil.iter_modules(importlib.import_module(__package__).__path__):
        module = importlib.import_module(f"{__package__}.{entry.name}")
        found += [
            value
            for value in vars(module).values()
            if isinstance(value, type) and issubclass(value, Model)
            if value.__module__ == module.__name__ and hasattr(value, "class_name")
        ]
    return found


def named_models() -> dict[str, type[Model]]:
    return {model.name: model for model in all_models() if model.name}


def path_models() -> dict[str, type[PathModel]]:
    return {name: m for name, m in named_models().items() if issubclass(m, PathModel)}


def filter_models() -> dict[str, type[FilterModel]]:
    return {name: m for name, m in named_models().items() if issubclass(m, FilterModel)}
