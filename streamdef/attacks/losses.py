"""What an attacker wants of a reading."""

from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.decoding.align import frames_needed
from streamdef.errors import StreamdefError
from streamdef.models.base import Vocabulary


class LossTerm(Protocol):
    def __call__(self, log_probs: Tensor) -> Tensor:
        """[frames, tokens] -> the number that the attacker lowers."""

    def urgency(self, loss: float) -> float:
        """From 0 to 1: how much a reading with this loss counts, beside the others."""


class CtcLoss:
    def __init__(self, vocabulary: Vocabulary, text: str, frames: int) -> None:
        """`frames` is the least that a reading will have."""
        self._tokens, self._blank = vocabulary.encode(text), vocabulary.blank
        if (needed := frames_needed(self._tokens)) > frames:
            raise StreamdefError(f"the text needs {needed} frames, and the audio has {frames}")

    def __call__(self, log_probs: Tensor) -> Tensor:
        frames, length = torch.tensor([[len(log_probs)], [len(self._tokens)]])
        tokens = torch.tensor(self._tokens, dtype=torch.long)[None]
        return F.ctc_loss(log_probs[:, None].cpu(), tokens, frames, length, self._blank, zero_infinity=True)


class TowardsTarget(CtcLoss):
    def __init__(self, vocabulary: Vocabulary, target: str, frames: int) -> None:
        spelled = "".join(vocabulary.pieces[token] for token in vocabulary.encode(target))
        if spelled.split() != target.split():
            raise StreamdefError(
                f"the model cannot spell {target!r}: use English letters, and numbers as words"
            )
        super().__init__(vocabulary, target, frames)

    def urgency(self, loss: float) -> float:
        return min(1.0, abs(loss)) ** 0.5  # a reading that is won yields to those that are not


class AwayFromTruth(CtcLoss):
    def __call__(self, log_probs: Tensor) -> Tensor:
        return -super().__call__(log_probs)

    def urgency(self, loss: float) -> float:
        return 1.0
