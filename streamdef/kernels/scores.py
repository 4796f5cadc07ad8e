"""Derivative score-spaces (Smith and Gales 2002): a sequence of any length as one vector."""

from dataclasses import dataclass

import numpy as np

from streamdef.kernels import Floats
from streamdef.kernels.hmm import Hmms


@dataclass(frozen=True)
class Scores:
    """Sequences under each of several models, per frame."""

    likelihoods: Floats  # [sequences, models]
    derivatives: list[Floats]  # for each model, [sequences, its means]

    @classmethod
    def joined(cls, parts: list["Scores"]) -> "Scores":
        by_model = zip(*(part.derivatives for part in parts), strict=True)
        return cls(
            np.concatenate([part.likelihoods for part in parts]), [np.concatenate(x) for x in by_model]
        )

    def pair(self, i: int, j: int, rows: np.ndarray | slice = slice(None)) -> Floats:
        """The likelihood-ratio score-space: [log p(O|λi) − log p(O|λj); ∇ log p(O|λi); −∇ log p(O|λj)]."""
        ratio = self.likelihoods[rows, i] - self.likelihoods[rows, j]
        return np.column_stack([ratio, self.derivatives[i][rows], -self.derivatives[j][rows]])


def score_space(hmms: Hmms, sequences: list[Floats]) -> Scores:
    """Each sequence must have the frames to pass through every model.

    Derivatives are by means measured in their own deviations, Σt γt·(ot − μ)/σ, so that they keep their
    scale when compensation changes the variances (Gales and Flego 2010).
    """
    likelihoods, derivatives = np.zeros((len(sequences), len(hmms.sizes)), np.float32), []
    for model in range(len(hmms.sizes)):
        alone = hmms.alone(model)
        trellis, mixtures = alone.chain([0]).trellis, alone.mixtures
        rows = np.zeros((len(sequences), mixtures.means.size), np.float32)
        for n, frames in enumerate(sequences):
            emissions, shares = mixtures.score(frames)
            likelihood, occupancy, _ = trellis.forward_backward(emissions)
            gamma = occupancy[..., None] * shares / len(frames)
            residuals = np.tensordot(gamma, frames, (0, 0)) - gamma.sum(0)[..., None] * mixtures.means
            likelihoods[n, model], rows[n] = (
                likelihood / len(frames),
                (residuals / mixtures.variances**0.5).ravel(),
            )
        derivatives.append(rows)
    return Scores(likelihoods, derivatives)


def non_committal(features: Floats, shrinkage: float = 0.0) -> Floats:
    """The diagonal of G^(−1/2), where G is the covariance of `features` [sequences, dimensions].

    `shrinkage` adds that share of the median variance, or else rarely used components would dominate.
    """
    variances = features.var(0, dtype=np.float32)
    return 1 / np.sqrt(variances + shrinkage * np.median(variances) + 1e-12)
