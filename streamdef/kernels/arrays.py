"""The types that the whole package speaks in."""

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np
import numpy.typing as npt

Floats = npt.NDArray[np.floating[Any]]
Ints = npt.NDArray[np.integer[Any]]

FeatureMap = Callable[[Sequence[Any]], Floats]
"""Sequences of any lengths -> [sequences, dimensions]."""


class Kernel(Protocol):
    def __call__(self, rows: Sequence[Any], columns: Sequence[Any] | None = None, /) -> Floats:
        """The Gram matrix [rows, columns]. Without columns, that of the rows with themselves."""
