"""A user's own MicroPython file, with their float reference for it."""

import ast
import inspect
import runpy
import sys
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

from ..errors import InputError
from ..files import read_source
from ..vectors import Floats
from .floats import saturated
from .settings import real


def _failure(error: BaseException, file: str | None) -> str:
    """What the user's code raised, and on which of its lines."""
    frames = [
        frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file
    ]
    where = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
    return f"{type(error).__name__}{where}: {error}"


class OwnBlock:
    """`expression` makes, from the file's names, an object with `process(x, d, e)` or
    `process(d, e)` on `array('h')`. `reference` takes the same inputs as float arrays in LSB, and
    returns e. With `tolerance_lsb` every sample is compared; without it, the learning curves.
    """

    def __init__(
        self,
        file: Path | str,
        expression: str,
        reference: Callable[..., Any] | None = None,
        tolerance_lsb: float | None = None,
        *,
        source: str | None = None,
    ) -> None:
        """The file is read at once, unless `source` stands for its text."""
        self.file = Path(file)
        self.source = read_source(self.file) if source is None else source
        self.expression = str(expression).strip()
        self.reference = reference
        self.tolerance_lsb = tolerance_lsb
        if reference is not None and not callable(reference):
            raise InputError(f"the reference must be a function, not {reference!r}")
        if tolerance_lsb is not None and real("the tolerance", tolerance_lsb) < 0:
            raise InputError(f"the tolerance cannot be negative: {tolerance_lsb}")
        try:
            self._tree = ast.parse(self.source)
        except (SyntaxError, ValueError, RecursionError, MemoryError) as error:
            line, complaint = getattr(error, "lineno", None) or 1, getattr(error, "msg", error)
            raise InputError(f"{self.file}:{line}: {complaint}") from None
        try:
            ast.parse(self.expression, mode="eval")
        except (SyntaxError, ValueError):
            raise InputError(
                f"{self.expression!r} is not an expression, such as LowPass(3)"
            ) from None

    def __repr__(self) -> str:
        return f"OwnBlock({str(self.file)!r}, {self.expression!r})"

    def code(self) -> str:
        return self.expression

    @property
    def uses_adaptfir(self) -> bool:
        nodes = list(ast.walk(self._tree))
        modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
        modules += [a.name for node in nodes if isinstance(node, ast.Import) for a in node.names]
        return any(module.partition(".")[0] == "adaptfir" for module in modules)

    @property
    def reference_inputs(self) -> int:
        """How many arrays the reference takes."""
        assert self.reference
        try:
            signature = inspect.signature(self.reference)
        except (TypeError, ValueError):
            signature = inspect.Signature()
        needed = [p for p in signature.parameters.values() if p.default is p.empty]
        by_position = all(p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in needed)
        if len(needed) not in (1, 2) or not by_position:
            raise InputError(f"the reference must take (x, d) or (d), not {signature}")
        return len(needed)

    def expected(self, *inputs: Floats) -> Floats:
        """The reference's output, saturated as a device's must be."""
        if self.reference is None:
            raise InputError(f"{self!r} has no reference to be compared with")
        try:
            result = self.reference(*(np.array(vector, np.float64) for vector in inputs))
        except (Exception, SystemExit) as error:
            file = getattr(getattr(self.reference, "__code__", None), "co_filename", None)
            raise InputError(f"the reference raised {_failure(error, file)}") from error
        try:
            e = np.asarray(result)
        except ValueError:
            e = np.asarray(None)
        if e.dtype.kind not in "iuf" or e.shape != np.shape(inputs[-1]):
            found = (
                f"an array of shape {e.shape}" if e.dtype.kind in "iuf" else type(result).__name__
            )
            raise InputError(
                f"the reference must return {len(inputs[-1])} real numbers, not {found}"
            )
        if not (finite := np.isfinite(e)).all():
            raise InputError(f"the reference gave {e[~finite][0]} at sample {np.argmin(finite)}")
        clipped: Floats = saturated(e.astype(np.float64))
        return clipped


def load_reference(named: str) -> Callable[..., Any]:
    """Takes FILE.py:NAME. The file can import those beside it, as it could if it were run."""
    file, _, name = named.rpartition(":")
    if not file or not name.isidentifier():
        raise InputError(f"--reference takes FILE.py:NAME, not {named!r}")
    read_source(Path(file))
    sys.path.append(str(Path(file).absolute().parent))
    try:
        function = runpy.run_path(file).get(name)
    except (Exception, SystemExit) as error:
        raise InputError(f"{file} raised {_failure(error, file)}") from None
    if not callable(function):
        raise InputError(f"{file} has no function called {name}")
    return function  # type: ignore[no-any-return]
