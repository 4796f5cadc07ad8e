"""Metrics. Each is learned from some sequences, and turns one feature map into another."""

from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from streamdef.kernels.arrays import FeatureMap, Floats


def inverse_deviations(vectors: Floats, shrinkage: float) -> Floats:
    """The reciprocal of each dimension's standard deviation.

    `shrinkage` adds that share of the median variance, or else rarely used components would dominate.
    """
    variances = vectors.var(0)
    return 1 / np.sqrt(variances + shrinkage * np.median(variances) + 1e-12)


def non_committal(features: FeatureMap, sequences: Sequence[Any], shrinkage: float = 0.0) -> FeatureMap:
    """Scale each feature to unit variance, for the metric φᵀG⁻¹φ.

    G is the diagonal of the covariance of φ.
    """
    scale = inverse_deviations(features(sequences), shrinkage)
    return lambda others: features(others) * scale


def nap(
    features: FeatureMap, sequences: Sequence[Any], labels: Sequence[Hashable], rank: int = 10
) -> FeatureMap:
    """Nuisance attribute projection (Solomonoff et al. 2005).

    It removes the `rank` main directions of variation within a class.
    """
    axes = _within(features(sequences), labels)[1][:rank]
    return _shrunk(features, axes, np.zeros(len(axes)))


def wccn(
    features: FeatureMap, sequences: Sequence[Any], labels: Sequence[Hashable], shrinkage: float = 1.0
) -> FeatureMap:
    """Within-class covariance normalisation (Hatch et al. 2006).

    The metric is φᵀ(W/r + I)⁻¹φ, for the covariance W within a class. W is singular in most feature spaces. r
    is `shrinkage` times the mean of its nonzero eigenvalues.
    """
    variances, axes = _within(features(sequences), labels)
    return _shrunk(features, axes, (1 + variances / (shrinkage * variances.mean())) ** -0.5)


def _within(vectors: Floats, labels: Sequence[Hashable]) -> tuple[Floats, Floats]:
    """The within-class covariance's nonzero eigenvalues, largest first, and their eigenvectors as rows."""
    same = np.array([[one == other for other in labels] for one in labels], vectors.dtype)
    residuals = vectors - same @ vectors / same.sum(1, keepdims=True)
    values, mixtures = np.linalg.eigh(residuals @ residuals.T)
    kept = np.flatnonzero(values > 1e-6 * values[-1])[::-1]
    if not len(kept):
        raise ValueError("some class needs two sequences that differ")
    return values[kept] / len(vectors), (mixtures[:, kept] / np.sqrt(values[kept])).T @ residuals


def _shrunk(features: FeatureMap, axes: Floats, factors: Floats) -> FeatureMap:
    def mapped(sequences: Sequence[Any]) -> Floats:
        x = features(sequences)
        return x - (x @ axes.T * (1 - factors)) @ axes

    return mapped
