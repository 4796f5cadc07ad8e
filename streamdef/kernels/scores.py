"""Derivative score-spaces (Smith and Gales 2002): a sequence of any length as one vector."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import block_diag

from streamdef.kernels.arrays import Floats
from streamdef.kernels.hmm import Hmms
from streamdef.kernels.trellis import Trellis


@dataclass(frozen=True)
class Scores:
    """Sequences under each of several models, per frame."""

    likelihoods: Floats  # [sequences, models]
    derivatives: list[Floats]  # for each model, [sequences, its means]

    @classmethod
    def joined(cls, parts: Iterable["Scores"]) -> "Scores":
        """The parts end to end. The buffers grow in place, since a training set takes gigabytes."""
        buffers, count = defaultdict[int, bytearray](bytearray), 0
        for part in parts:
            count += len(part.likelihoods)
            for n, rows in enumerate([part.likelihoods, *part.derivatives]):
                buffers[n] += rows.astype(np.float32).tobytes()
        likelihoods, *derivatives = (
            np.frombuffer(x, np.float32).reshape(count, -1) for x in buffers.values()
        )
        return cls(likelihoods, derivatives)

    def pair(self, i: int, j: int, rows: np.ndarray | slice = slice(None)) -> Floats:
        """The likelihood-ratio score-space: [log p(O|λi) − log p(O|λj); ∇ log p(O|λi); −∇ log p(O|λj)]."""
        ratio = self.likelihoods[rows, i] - self.likelihoods[rows, j]
        return np.column_stack([ratio, self.derivatives[i][rows], -self.derivatives[j][rows]])


def score_space(hmms: Hmms, sequences: list[Floats]) -> Scores:
    likelihoods, slopes = np.zeros((len(sequences), len(hmms.sizes)), np.float32), []
    for model in range(len(hmms.sizes)):
        alone = hmms.alone(model)
        slopes.append(np.zeros((len(sequences), alone.mixtures.means.size), np.float32))
        for n, frames in enumerate(sequences):
            likelihoods[n, model], slopes[-1][n] = derivatives(alone, frames)
    return Scores(likelihoods, slopes)


def derivatives(hmm: Hmms, frames: Floats, second: bool = False) -> list[Floats]:
    """Per frame: the log-likelihood, its gradient, and if `second`, the upper triangle of its Hessian.

    Derivatives are by means measured in their own deviations, Σt γt·(ot − μ)/σ, so that they keep their
    scale when compensation changes the variances (Gales and Flego 2010).
    """
    mixtures = hmm.mixtures
    emissions, shares = mixtures.score(frames)
    likelihood, occupancy, _ = hmm.trellis.forward_backward(emissions)
    if likelihood == -np.inf:
        raise ValueError(f"{len(frames)} frames are too few to pass through {len(hmm.moves)} states")
    gamma = occupancy[..., None] * shares
    residuals = np.tensordot(gamma, frames, (0, 0)) - gamma.sum(0)[..., None] * mixtures.means
    parts = [np.array(likelihood), (residuals / mixtures.variances**0.5).ravel()]
    if second:
        z = (frames[:, None, None] - mixtures.means) / mixtures.variances**0.5
        slopes = (shares[..., None] * z).reshape(*emissions.shape, -1)
        hessian = path_covariance(hmm.trellis, emissions, slopes)
        for state, (weights, own) in enumerate(
            zip(gamma.T.swapaxes(0, 1), z.transpose(1, 2, 0, 3), strict=True)
        ):
            blocks = [x.T * w @ x - w.sum() * np.eye(x.shape[1]) for w, x in zip(weights, own, strict=True)]
            g = slopes[:, state]
            hessian[state, :, state] += block_diag(*blocks) - g.T * occupancy[:, state] @ g
        parts.append(hessian.reshape(len(parts[1]), -1)[np.triu_indices(len(parts[1]))])
    return [part / len(frames) for part in parts]


def path_covariance(trellis: Trellis, emissions: Floats, slopes: Floats) -> Floats:
    """The part of a Hessian that ties states together (Layton 2006), as [states, own, states, own].

    It is the covariance, over paths, of the summed `slopes` [frames, states, own] of the log-emissions.
    """
    occupancy = trellis.forward_backward(emissions)[1]
    pulls = np.zeros((*occupancy.shape, *slopes.shape[1:]))
    for t, state in np.argwhere(occupancy > 1e-12):
        pinned = emissions.copy()
        pinned[t, np.arange(pinned.shape[1]) != state] = -np.inf
        shift = trellis.forward_backward(pinned)[1] - occupancy
        pulls[t, state] = occupancy[t, state] * np.einsum("us,usq->sq", shift, slopes)
    return np.einsum("tsp,tsrq->sprq", slopes, pulls)
