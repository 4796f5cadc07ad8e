"""Compile a function with numba, and keep the machine code where there is a place for it."""

import sys
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.codegen import JITCPUCodegen

Function = TypeVar("Function", bound=Callable[..., Any])
BLAS = "scipy.linalg.cython_blas"

# numba imports SciPy's linear algebra, 30 MB, only to see whether its `convolve` could use it.
if BLAS not in sys.modules:
    sys.modules[BLAS] = cast(Any, None)
    try:
        import_module("numba.np.arraymath")
    finally:
        del sys.modules[BLAS]


class _MendingCache(FunctionCache):
    """Compiles anew where numba's own cache would raise at every start, as after a power cut."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling a damaged file can raise any
            self.flush()
            return None


class _ParallelCache(_MendingCache):
    """Gives only the stored machine code, so that the run which compiles it computes what later runs do.

    That code holds its own copy of each function that it calls, optimised again, and under fastmath the
    copy rounds differently. In an engine that has seen the original, the name would lead there instead.
    """

    def __init__(self, function: Callable[..., Any], options: dict[str, Any]) -> None:
        super().__init__(function)
        self._compiler = numba.njit(**options)(function)

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        apart = target_context.subtarget(_internal_codegen=JITCPUCodegen("streamdef"))
        if stored := super().load_overload(sig, apart):
            return stored
        self._compiler.compile(sig)
        self.save_overload(sig, self._compiler.overloads[sig])
        return super().load_overload(sig, apart)


def jit(**options: Any) -> Callable[[Function], Function]:
    def decorate(function: Function) -> Function:
        compiled: Any = numba.njit(**options)(function)
        with suppress(RuntimeError):  # a read-only install, and no writable home: each run compiles anew
            cache = _ParallelCache(function, options) if options.get("parallel") else _MendingCache(function)
            compiled._cache = cache  # what `cache=True` does with numba's own class
        return cast(Function, compiled)

    return decorate
