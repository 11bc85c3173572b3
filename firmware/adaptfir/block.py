"""What every filter and canceller shares: its state array, freezing, saving and loading."""

import sys

from .kernels.fixed import FROZEN

TYPE_CHECKING = False
if TYPE_CHECKING:
    from array import array


def unload(name: str) -> None:
    """Frees a module that only constructors need: a quarter of a small filter's heap."""
    root = __name__.split(".")[0]
    if sys.modules.pop(root + "." + name, None):
        delattr(sys.modules[root], name)


class Block:
    _state: "array[int]"
    _settings_end: int  # slots from FIRST_SETTING up to here never change

    @property
    def frozen(self) -> bool:
        """While this is true, the weights filter but do not learn."""
        return bool(self._state[FROZEN])

    @frozen.setter
    def frozen(self, frozen: bool) -> None:
        self._state[FROZEN] = 1 if frozen else 0

    def save(self, path: str) -> None:
        from .storage import save

        save(self, path)

    def load(self, path: str) -> None:
        from .storage import load

        load(self, path)

    def _arrays(self) -> "list[tuple[array[int], int]]":
        """All of the state, each array with the end of its settings."""
        return [(self._state, self._settings_end)]

    def _refuse_block(self) -> None:
        raise ValueError("buffers must be writable array('h') of one length")

    def _refuse_sample(self) -> None:
        raise ValueError("samples must be from -32768 to 32767")
