"""What the compiled core's parts share."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numpy.typing import NDArray

Words = NDArray[np.uint32]  # compiled, a bare pointer
_Function = TypeVar("_Function", bound=Callable[..., Any])

DECLINED = 0  # in place of an instruction's cycles: nothing has changed, and rp2040py must run it


def inlined(function: _Function) -> _Function:
    """With no counting of references and no exceptions, the code needs nothing of numba's."""
    options = {"_nrt": False, "error_model": "numpy", "no_cpython_wrapper": True}
    return cast(_Function, numba.njit(forceinline=True, no_cfunc_wrapper=True, **options)(function))


@inlined
def get(words: Words, index: int) -> int:
    """As a signed 64-bit number, since numba makes floats of signed and unsigned ones together."""
    return np.int64(words[index])  # type: ignore[return-value]


@inlined
def signed(value: int, bits: int) -> int:
    return value << (64 - bits) >> (64 - bits)
