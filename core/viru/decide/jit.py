"""Compile a kernel with numba, keeping the result on disk where that is possible."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

_Function = TypeVar("_Function", bound=Callable[..., object])


def compiled(function: _Function) -> _Function:
    try:
        return cast(_Function, numba.njit(cache=True, nogil=True)(function))
    except RuntimeError:  # numba found no writable cache directory
        return cast(_Function, numba.njit(nogil=True)(function))


def inlined(function: _Function) -> _Function:
    """For a small kernel that others call at every step."""
    return cast(_Function, numba.njit(inline="always")(function))
