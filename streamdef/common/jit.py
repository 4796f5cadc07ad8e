"""Compile a function with numba, and keep the machine code where there is a place for it."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def jit(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        try:
            return cast(Function, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # a read-only install, and no writable home: each run compiles anew
            return cast(Function, numba.njit(**options)(function))

    return decorate
