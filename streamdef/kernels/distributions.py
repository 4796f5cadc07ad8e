"""Kernels between the diagonal Gaussians that are fitted to each sequence."""

from collections.abc import Callable, Sequence

import numpy as np

from streamdef.kernels.arrays import Floats, Kernel
from streamdef.kernels.gmm import Observed, Statistics


def symmetric_kl(scale: float = 1.0, floor: float = 1e-3) -> Kernel:
    """The kernel exp(−scale·(KL(fi‖fj) + KL(fj‖fi))), which need not be positive semi-definite."""
    return _between(lambda gap, u, v: scale * (u / v + v / u - 2 + gap**2 * (1 / u + 1 / v)) / 2, floor)


def bhattacharyya(floor: float = 1e-3) -> Kernel:
    """The Bhattacharyya kernel, ∫√(fi·fj)."""
    return _between(lambda gap, u, v: gap**2 / (4 * (u + v)) + np.log((u + v) ** 2 / (4 * u * v)) / 4, floor)


def _between(distance: Callable[[Floats, Floats, Floats], Floats], floor: float) -> Kernel:
    """The kernel exp(−Σ distance) between the sequences' Gaussians.

    `distance` takes the difference of the means and the two variances, in each dimension.
    """

    def fit(sequence: Observed) -> tuple[Floats, Floats]:
        if isinstance(sequence, Statistics):
            mean, square = (x.sum((0, 1)) / sequence.counts.sum() for x in (sequence.sums, sequence.squares))
            return mean, np.maximum(square - mean**2, floor)
        return np.mean(sequence, 0), np.maximum(np.var(sequence, 0), floor)

    def gram(rows: Sequence[Observed], columns: Sequence[Observed] | None = None) -> Floats:
        means, variances = map(np.array, zip(*map(fit, rows if columns is None else columns), strict=True))
        return np.exp([-distance(means - mean, variances, own).sum(1) for mean, own in map(fit, rows)])

    return gram
