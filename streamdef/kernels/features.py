"""Feature maps: each sequence as one vector, by way of a generative model."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from streamdef.kernels.arrays import FeatureMap, Floats
from streamdef.kernels.gmm import Mixtures, Observed
from streamdef.kernels.hmm import Hmms
from streamdef.kernels.mllr import mllr
from streamdef.kernels.scores import derivatives


def mean_supervector(gmm: Mixtures, relevance: float = 16.0) -> FeatureMap:
    """Map a sequence to its supervector: √c·Σ^(−1/2)·μ of each MAP-adapted mean (Campbell et al. 2006)."""
    scale = np.sqrt(gmm.weights[..., None] / gmm.variances)
    return _each(lambda sequence: scale * gmm.adapted(gmm.statistics(sequence), relevance).means)


def mllr_transform(gmm: Mixtures, prior_frames: float = 100.0) -> FeatureMap:
    """Map a sequence to the entries of its MLLR transform [A b], where μ → Aμ + b (Stolcke et al. 2005)."""
    return _each(lambda sequence: mllr(gmm, gmm.statistics(sequence), prior_frames))


def cluster_weights(gmm: Mixtures, clusters: Sequence[Sequence[Observed]], ridge: float = 1.0) -> FeatureMap:
    """Map a sequence to its weights in cluster adaptive training (Gales 2000).

    They are the likeliest λ in μ + Σk λk·(μk − μ), where μk is adapted to cluster k.
    """
    shifts = np.stack([(gmm.adapted(gmm.pooled(own), 16.0).means - gmm.means).ravel() for own in clusters])

    def weights(sequence: Observed) -> Floats:
        statistics = gmm.statistics(sequence)
        counts = statistics.counts[..., None]
        G = shifts * (counts / gmm.variances).ravel() @ shifts.T + ridge * np.eye(len(shifts))
        return np.linalg.solve(G, shifts @ ((statistics.sums - counts * gmm.means) / gmm.variances).ravel())

    return _each(weights)


def fisher(gmm: Mixtures) -> FeatureMap:
    """Map a sequence to its Fisher score (Jaakkola and Haussler 1999).

    That is ∇ log p(O|λ) per frame, by each μ/σ and then by each log σ.
    """

    def gradient(sequence: Observed) -> Floats:
        statistics = gmm.statistics(sequence)
        counts = statistics.counts[..., None]
        by_mean = (statistics.sums - counts * gmm.means) / np.sqrt(gmm.variances)
        return np.stack([by_mean, statistics.scatter(gmm.means) / gmm.variances - counts]) / counts.sum()

    return _each(gradient)


def likelihood_ratio(first: Hmms, second: Hmms, second_derivatives: bool = False) -> FeatureMap:
    """Map a sequence into the likelihood-ratio score space of two HMMs.

    That is [log p(O|λ1) − log p(O|λ2); ∇ log p(O|λ1); −∇ log p(O|λ2)] per frame, and with
    `second_derivatives`, the Hessians' triangles after it.
    """

    def scores(sequence: Floats) -> Floats:
        (one, *ones), (two, *twos) = (
            derivatives(hmm, np.asarray(sequence), second_derivatives) for hmm in (first, second)
        )
        return np.hstack([one - two, *(part for a, b in zip(ones, twos, strict=True) for part in (a, -b))])

    return _each(scores)


def _each(vector: Callable[[Any], Floats]) -> FeatureMap:
    return lambda sequences: np.stack([vector(sequence).ravel() for sequence in sequences])
