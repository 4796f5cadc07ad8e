"""scikit-learn's kernels on top of a feature map, and sums of kernels."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from streamdef.kernels.arrays import FeatureMap, Floats, Kernel


def linear(features: FeatureMap = np.asarray) -> Kernel:
    return _static(features, metric="linear")


def polynomial(features: FeatureMap = np.asarray, degree: int = 2) -> Kernel:
    """The polynomial kernel, (⟨x, y⟩ + 1)ᵈ."""
    return _static(features, metric="polynomial", degree=degree, gamma=1, coef0=1)


def gaussian(features: FeatureMap = np.asarray, sigma: float = 1.0) -> Kernel:
    """The Gaussian (RBF) kernel, exp(−‖x − y‖² / 2σ²)."""
    return _static(features, metric="rbf", gamma=1 / (2 * sigma**2))


def weighted_sum(terms: Iterable[tuple[float, Kernel]]) -> Kernel:
    kept = list(terms)
    if not kept or min(weight for weight, _ in kept) < 0:
        raise ValueError("a sum of kernels needs at least one term, and no negative weight")
    return lambda rows, columns=None: np.sum([weight * kernel(rows, columns) for weight, kernel in kept], 0)


def _static(features: FeatureMap, **options: Any) -> Kernel:
    from sklearn.metrics import pairwise_kernels

    def gram(rows: Sequence[Any], columns: Sequence[Any] | None = None) -> Floats:
        return pairwise_kernels(features(rows), None if columns is None else features(columns), **options)

    return gram
