"""What an attacker wants of a reading."""

from itertools import pairwise
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.decoding.lattice import transducer_costs
from streamdef.errors import StreamdefError
from streamdef.models.base import Vocabulary
from streamdef.models.tdt import Transducer


class LossTerm(Protocol):
    def __call__(self, rows: Tensor, /) -> Tensor:
        """What the model reads, a row for each frame -> the number that the attacker lowers."""

    def urgency(self, loss: float) -> float:
        """From 0 to 1: how much a reading with this loss counts, beside the others."""


class CtcLoss:
    def __init__(self, vocabulary: Vocabulary, text: str, frames: int) -> None:
        """`frames` is the least that a reading will have."""
        self._tokens, self._blank = vocabulary.encode(text), vocabulary.blank
        # A frame for each token, and a blank between two of a kind.
        if (needed := len(self._tokens) + sum(a == b for a, b in pairwise(self._tokens))) > frames:
            raise StreamdefError(f"the text needs {needed} frames, and the audio has {frames}")

    def __call__(self, log_probs: Tensor) -> Tensor:
        frames, length = torch.tensor([[len(log_probs)], [len(self._tokens)]])
        tokens = torch.tensor(self._tokens, dtype=torch.long)[None]
        return F.ctc_loss(log_probs[:, None].cpu(), tokens, frames, length, self._blank, zero_infinity=True)


class TowardsTarget(CtcLoss):
    def __init__(self, vocabulary: Vocabulary, target: str, frames: int) -> None:
        _check_spelling(vocabulary, target, "English letters, and numbers as words")
        super().__init__(vocabulary, target, frames)

    def urgency(self, loss: float) -> float:
        return _until_won(loss)


class AwayFromTruth(CtcLoss):
    def __call__(self, log_probs: Tensor) -> Tensor:
        return -super().__call__(log_probs)

    def urgency(self, loss: float) -> float:
        return 1.0


class TransducerLoss:
    """The loss for the second reader: towards a target, or away from the truth."""

    def __init__(self, model: Transducer, text: str, *, is_target: bool) -> None:
        if is_target:
            _check_spelling(model.vocabulary, text, "the letters of its languages")
        # As a sentence, which is how this model writes.
        self._tokens = model.vocabulary.encode(f"{text.capitalize()}.")
        self._model, self._is_target = model, is_target

    def __call__(self, frames: Tensor, /) -> Tensor:
        (cost,) = transducer_costs(self._model, frames, [self._tokens]) / len(self._tokens)
        return cost if self._is_target else -cost

    def urgency(self, loss: float) -> float:
        return _until_won(loss) if self._is_target else 1.0


def _until_won(loss: float) -> float:
    """The urgency of a targeted loss.

    It falls with the loss, so a reading that is won yields to the others.
    """
    return min(1.0, abs(loss)) ** 0.5


def _check_spelling(vocabulary: Vocabulary, target: str, advice: str) -> None:
    spelled = "".join(vocabulary.pieces[token] for token in vocabulary.encode(target))
    if spelled.split() != target.split():
        raise StreamdefError(f"the model cannot spell {target!r}: use {advice}")
