"""Classifiers on score-spaces: one-against-one SVMs, and the conditional augmented model."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import combinations

import numpy as np
from scipy.special import log_softmax

from streamdef.kernels.arrays import Floats, Ints
from streamdef.kernels.metrics import inverse_deviations
from streamdef.kernels.scores import Scores

SHRINKAGE = 1.0


def linear_svm(features: Floats, is_positive: np.ndarray, cost: float) -> tuple[Floats, float]:
    """The weights and bias of an SVM in the non-committal metric of `features` [examples, dimensions].

    `cost` is its C, for a kernel whose diagonal averages 1.
    """
    from sklearn.svm import SVC

    mean, metric = features.mean(0), inverse_deviations(features, SHRINKAGE)
    features = (features - mean) * metric
    gram = features @ features.T
    unit = gram.diagonal().mean()
    svm = SVC(C=cost, kernel="precomputed").fit(gram / unit, is_positive)
    weights = svm.dual_coef_[0] @ features[svm.support_] * metric / unit
    return weights, float(svm.intercept_[0] - weights @ mean)


@dataclass(frozen=True)
class PairwiseSvms:
    """An SVM for each pair of classes. Its kernel is linear, so it is kept as one vector."""

    weights: Floats  # each pair's, end to end
    biases: Floats  # [pairs]

    @classmethod
    def fit(cls, scores: Scores, labels: Ints, cost: float, tick: Callable[[], None]) -> "PairwiseSvms":
        """Train the SVMs, each by `linear_svm`."""
        svms = []
        for i, j in combinations(range(len(scores.derivatives)), 2):
            rows = np.flatnonzero((labels == i) | (labels == j))
            svms.append(linear_svm(scores.pair(i, j, rows), labels[rows] == i, cost))
            tick()
        weights, biases = zip(*svms, strict=True)
        return cls(np.concatenate(weights).astype(np.float32), np.array(biases, np.float32))

    def margins(self, scores: Scores) -> Floats:
        """Each SVM's output S(O) [sequences, i, j], positive where i wins."""
        count, start = len(scores.derivatives), 0
        margins = np.zeros((len(scores.likelihoods), count, count))
        for (i, j), bias in zip(combinations(range(count), 2), self.biases, strict=True):
            features = scores.pair(i, j)
            margins[:, i, j] = features @ self.weights[start : (start := start + features.shape[1])] + bias
        return margins - margins.swapaxes(1, 2)


def vote(margins: Floats, likelihoods: Floats, epsilon: float, incumbent: int) -> int:
    """Each pair votes by S(O) + ε·(log-likelihood ratio per frame), as in Gales and Flego (2010).

    A two-way tie goes to that pair's own vote, and a wider one to `incumbent`, the HMMs' choice.
    """
    wins = margins + epsilon * (likelihoods[:, None] - likelihoods) > 0
    votes = wins.sum(1)
    leaders = np.flatnonzero(votes == votes.max()).tolist()
    if len(leaders) > 2:
        return incumbent
    return leaders[0] if wins[leaders[0], leaders[-1]] else leaders[-1]


@dataclass(frozen=True)
class Augmented:
    """P(i | O) ∝ exp(αiᵀφ(O; λi)), a log-linear model on each class's own score-space (Layton 2006)."""

    weights: Floats  # for each class's derivatives, end to end
    biases: Floats  # [classes]
    scale: Floats  # [1], for the log-likelihoods. They share it, so that a shift of them all cancels.

    @classmethod
    def fit(cls, scores: Scores, labels: Ints, decay: float) -> "Augmented":
        """Train by conditional maximum likelihood, with a penalty of `decay` on each weight's square."""
        from scipy.optimize import minimize

        metric = np.concatenate(
            [inverse_deviations(x, SHRINKAGE) / x.shape[1] ** 0.5 for x in scores.derivatives]
        )
        truth = np.eye(len(scores.derivatives))[labels]

        def model(x: Floats) -> "Augmented":
            weights, biases, scale = np.split(x, [len(metric), -1])
            return cls(*(part.astype(np.float32) for part in (weights * metric, biases, scale)))

        def loss(x: Floats) -> tuple[float, Floats]:
            logs, free = model(x).log_posteriors(scores), x[: len(metric)]
            errors = ((np.exp(logs) - truth) / len(labels)).astype(np.float32)
            slopes = np.concatenate([e @ rows for e, rows in zip(errors.T, scores.derivatives, strict=True)])
            rest = [*errors.sum(0), np.sum(errors * scores.likelihoods, dtype=float)]
            value = decay / 2 * free @ free - np.sum(truth * logs) / len(labels)
            return float(value), np.append(slopes * metric + decay * free, rest)

        start = np.append(np.zeros(len(metric) + truth.shape[1]), 1.0)
        return model(minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 60}).x)

    def log_posteriors(self, scores: Scores) -> Floats:
        """log P(i | O) [sequences, classes]."""
        parts = np.split(self.weights, np.cumsum([rows.shape[1] for rows in scores.derivatives])[:-1])
        own = np.column_stack([rows @ part for rows, part in zip(scores.derivatives, parts, strict=True)])
        return log_softmax((own + self.biases + self.scale * scores.likelihoods).astype(float), 1)
