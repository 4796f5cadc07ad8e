"""Mixtures of diagonal Gaussians, many at once: one for each state of an HMM."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from streamdef.kernels.arrays import Floats, Ints

SPLIT_DEVIATIONS = 0.2
VARIANCE_FLOOR = 0.01
"""The least variance of a component, as a share of the variance of all frames."""
UNSEEN = 1e-3
"""A component with less occupancy than this keeps its parameters."""


@dataclass(frozen=True)
class Statistics:
    """Sums of γ, γo and γo² over frames, for each component."""

    counts: Floats  # [states, components]
    sums: Floats  # [states, components, dimensions]
    squares: Floats

    @classmethod
    def of(cls, frames: Floats, occupancy: Floats) -> Self:
        """The statistics of frames [frames, dimensions], given their γ [frames, states, components]."""
        counts, flat = occupancy.sum(0), occupancy.reshape(len(frames), -1).T
        return cls(counts, *((flat @ x).reshape(*counts.shape, -1) for x in (frames, frames**2)))

    def add(self, states: Ints, part: "Statistics") -> None:
        """Add, in place, the statistics of some distinct `states`."""
        self.counts[states] += part.counts
        self.sums[states] += part.sums
        self.squares[states] += part.squares

    def scatter(self, means: Floats) -> Floats:
        """The sum of γ(o − μ)²."""
        return self.squares - 2 * means * self.sums + self.counts[..., None] * means**2


Observed = Floats | Statistics
"""A sequence [frames, dimensions], or what a GMM keeps of it."""


@dataclass(frozen=True)
class Mixtures:
    weights: Floats  # [states, components]
    means: Floats  # [states, components, dimensions]
    variances: Floats

    def __getitem__(self, states: Ints | slice) -> "Mixtures":
        return Mixtures(self.weights[states], self.means[states], self.variances[states])

    def score(self, frames: Floats) -> tuple[Floats, Floats]:
        """Log-likelihoods [frames, states], and posteriors within each state [frames, states, components]."""
        terms = np.hstack([frames**2, frames, np.ones((len(frames), 1))])
        logs = (terms @ self.quadratic).reshape(len(frames), *self.weights.T.shape)
        peak = logs.max(1, keepdims=True)
        shares = np.exp(logs - peak)
        total = shares.sum(1, keepdims=True)
        return (peak + np.log(total))[:, 0], (shares / total).transpose(0, 2, 1)

    def statistics(self, sequence: Observed) -> Statistics:
        """A sequence's sufficient statistics. This is only for a single mixture, which takes every frame."""
        if isinstance(sequence, Statistics):
            return sequence
        frames = np.asarray(sequence, float)
        return Statistics.of(frames, self.score(frames)[1])

    def pooled(self, sequences: Iterable[Observed]) -> Statistics:
        total = self.no_statistics()
        for sequence in sequences:
            total.add(np.arange(1), self.statistics(sequence))
        return total

    def adapted(self, statistics: Statistics, relevance: float) -> "Mixtures":
        """MAP estimates of the means (Reynolds et al. 2000)."""
        counts = statistics.counts[..., None]
        return replace(self, means=(statistics.sums + relevance * self.means) / (counts + relevance))

    def auxiliary(self, statistics: Statistics) -> float:
        """EM's Q, without the weights and constants. What raises it raises the likelihood."""
        misfit = statistics.scatter(self.means) / self.variances
        return -0.5 * float(np.sum(statistics.counts[..., None] * np.log(self.variances) + misfit))

    def no_statistics(self) -> Statistics:
        return Statistics(np.zeros_like(self.weights), np.zeros_like(self.means), np.zeros_like(self.means))

    def reestimated(self, statistics: Statistics, floor: Floats) -> "Mixtures":
        """EM's M step, with no variance below `floor`."""
        counts = np.maximum(statistics.counts, UNSEEN)[..., None]
        means = np.where(counts > UNSEEN, statistics.sums / counts, self.means)
        variances = np.where(counts > UNSEEN, statistics.scatter(means) / counts, self.variances)
        return Mixtures((counts / counts.sum(1, keepdims=True))[..., 0], means, np.maximum(variances, floor))

    def split(self) -> "Mixtures":
        """Add one component to each state, by splitting its heaviest in two."""
        heaviest = np.arange(len(self.weights)), self.weights.argmax(1)
        weights, means, variances = (
            np.concatenate([x, x[heaviest][:, None]], 1) for x in (self.weights, self.means, self.variances)
        )
        weights[heaviest] = weights[:, -1] = weights[:, -1] / 2
        nudge = SPLIT_DEVIATIONS * np.sqrt(variances[:, -1])
        means[heaviest] += nudge
        means[:, -1] -= nudge
        return Mixtures(weights, means, variances)

    @cached_property
    def quadratic(self) -> Floats:
        """[2 * dimensions + 1, components * states]: the coefficients of o², o and 1 in each log-density."""
        precisions = 1 / self.variances
        normalisers = (np.log(2 * np.pi * self.variances) + self.means**2 * precisions).sum(2)
        constants = (np.log(self.weights) - normalisers / 2)[..., None]
        table = np.concatenate([-precisions / 2, self.means * precisions, constants], 2)
        return table.T.reshape(table.shape[2], -1)


def fit_gmm(sequences: Iterable[Floats], components: int, iterations: int = 4) -> Mixtures:
    """Fit one GMM to all the frames of `sequences`, with `iterations` of EM each time it has doubled."""
    frames = np.concatenate(list(sequences))
    spread, blocks = frames.var(0) + 1e-12, np.array_split(frames, len(frames) // 2048 + 1)
    gmm = Mixtures(np.ones((1, 1)), frames.mean(0)[None, None], spread[None, None])
    while (count := gmm.weights.size) < components:
        for _ in range(min(count, components - count)):
            gmm = gmm.split()
        for _ in range(iterations):
            gmm = gmm.reestimated(gmm.pooled(blocks), VARIANCE_FLOOR * spread)
    return gmm
