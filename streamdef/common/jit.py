"""Compile a function with numba, and keep the machine code where there is a place for it."""

import sys
from collections.abc import Callable
from importlib import import_module
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])
BLAS = "scipy.linalg.cython_blas"

# numba imports SciPy's linear algebra, 30 MB, only to see whether its `convolve` could use it.
if BLAS not in sys.modules:
    sys.modules[BLAS] = cast(Any, None)
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[BLAS]


def jit(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # a read-only install, and no writable home: each run compiles anew
            return cast(Function, numba.njit(**options)(function))

    return decorate
