"""The SVMs that judge whether a span of the lattice is one whole digit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from streamdef.digits.search import SILENCE
from streamdef.kernels.arrays import Floats
from streamdef.kernels.scores import Scores
from streamdef.kernels.svm import linear_svm

Claim = tuple[int, Floats, bool]
"""A digit, a span in its score-space against silence, and whether the span holds just that digit."""


@dataclass(frozen=True)
class Verifiers:
    """An SVM for each digit: does a span hold just this digit, and not two, half of one, or noise?

    The pairwise SVMs cannot tell: to them, "four oh" in one span is a clear "four".
    """

    weights: Floats  # [digits, dimensions]
    biases: Floats  # [digits]

    @classmethod
    def fit(cls, claims: Sequence[Claim], cost: float) -> "Verifiers":
        """Train them. A digit whose claims are all true, or all false, gets one with no opinion."""
        weights, biases = np.zeros((SILENCE, len(claims[0][1])), np.float32), np.zeros(SILENCE, np.float32)
        for digit in range(SILENCE):
            own = [claim for claim in claims if claim[0] == digit]
            if len({*(truths := [is_true for _, _, is_true in own])}) > 1:
                weights[digit], biases[digit] = linear_svm(
                    np.array([features for _, features, _ in own]), np.array(truths), cost
                )
        return cls(weights, biases)

    def margins(self, scores: Scores) -> Floats:
        """[spans, digits], positive where the span holds just that digit."""
        own = [scores.pair(digit, SILENCE) @ weights for digit, weights in enumerate(self.weights)]
        return np.column_stack(own) + self.biases
