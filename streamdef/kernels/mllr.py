"""Linear transforms to one speaker, by maximum likelihood (Gales 1998). Each is [A b], from [x; 1]."""

import numpy as np

from streamdef.kernels.arrays import Floats
from streamdef.kernels.gmm import Mixtures, Statistics

SWEEPS = 10


def identity(dimensions: int) -> Floats:
    return np.eye(dimensions, dimensions + 1)


def apply(transform: Floats, x: Floats) -> Floats:
    return x @ transform[:, :-1].T + transform[:, -1]


def mllr(mixtures: Mixtures, statistics: Statistics, prior_frames: float = 0.0) -> Floats:
    """Estimate the transform of the means, μ → Aμ + b.

    `prior_frames` of evidence for no change keep it steady on little speech.
    """
    size = mixtures.means.shape[-1]
    means, precisions = mixtures.means.reshape(-1, size), 1 / mixtures.variances.reshape(-1, size)
    counts = (statistics.counts + prior_frames * mixtures.weights / len(mixtures.weights)).reshape(-1, 1)
    sums = statistics.sums.reshape(-1, size) + (counts - statistics.counts.reshape(-1, 1)) * means
    xi = np.column_stack([means, np.ones(len(means))])
    G, k = (xi.T * (counts * precisions).T[:, None]) @ xi, (sums * precisions).T @ xi
    return np.linalg.solve(G, k[..., None])[..., 0]


def constrained_mllr(frames: Floats, means: Floats, precisions: Floats, prior_frames: float = 0.0) -> Floats:
    """Estimate the transform of the features, o → Ao + b, row by row.

    `precisions` is Σγ/σ² and `means` is Σγμ/σ², over each frame's components. A Gaussian prior, as strong as
    `prior_frames`, pulls toward no change. It takes the dimensions as uncorrelated: a few frames span so few
    directions that a prior of their own covariance would leave the rest free.
    """
    count, size = frames.shape
    zeta = np.column_stack([frames, np.ones(count)])
    G, k, W = (zeta.T * precisions.T[:, None]) @ zeta, means.T @ zeta, identity(size)
    moments = np.diag(zeta.var(0)) + np.outer(zeta.mean(0), zeta.mean(0))
    prior = prior_frames * precisions.mean(0)[:, None, None] * moments
    G, k = G + prior, k + np.einsum("ij,ijk->ik", W, prior)
    inverses = np.linalg.inv(G)
    for _ in range(SWEEPS):
        for i in range(size):
            p = np.append(np.linalg.inv(W[:, :-1])[:, i], 0)  # the cofactors, but for a factor
            a, b = p @ inverses[i] @ p, p @ inverses[i] @ k[i]
            W[i] = ((np.sqrt(b**2 + 4 * a * count) - b) / (2 * a) * p + k[i]) @ inverses[i]
    return W
