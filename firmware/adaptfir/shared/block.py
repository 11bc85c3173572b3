"""What every filter and canceller shares: its state array, freezing, saving and loading."""

from ..kernels.fixed import FROZEN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array
    from collections.abc import Callable, Sequence
    from typing import Any

    # A name, an array, and the places in it of the field's items, in order
    Field = tuple[str, array[int], Sequence[range]]
    # The settings; what has been learned; and what, if anything, rebuilds the rest from those
    Fields = tuple[list[Field], list[Field], Callable[[], None] | None]


class Block:
    """A family's class also has `reset`, and `_afir_fields`, which names its state.

    Kernels trust the attributes that start with `_afir_`, so each can be set only once.
    """

    _afir_state: "array[int]"
    process: "Any" = None  # a stand-in has no objects, so any call of these is a TypeError
    step: "Any" = None

    def __new__(cls, *_: object, **__: object) -> "Any":
        if not hasattr(cls, "_afir_fields"):
            from .names import stand_in

            stand_in(cls)
        self = object.__new__(cls)
        # A member is found in a fraction of the time that a method takes.
        for name in ("process", "step"):
            object.__setattr__(self, name, getattr(self, name))
        return self

    def __setattr__(self, name: str, value: "Any") -> None:
        hides_method = name in ("process", "step") and not callable(value)
        if hides_method or (name.startswith("_afir_") and hasattr(self, name)):
            raise AttributeError(name)
        object.__setattr__(self, name, value)

    @property
    def frozen(self) -> bool:
        """While this is true, the weights filter but do not learn."""
        return bool(self._afir_state[FROZEN])

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._afir_state[FROZEN] = 1 if frozen else 0

    def save(self, path: str) -> None:
        from .storage import save

        save(self, path)

    def load(self, path: str) -> None:
        from .storage import load

        load(self, path)
