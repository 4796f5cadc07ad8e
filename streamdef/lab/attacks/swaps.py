"""A target that changes only a few words, and the stretch of audio around them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import torch
from torch import Tensor

from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.differences import Change
from streamdef.models.base import CtcModel

MOST_WORDS, MOST_LOCAL_WORDS = 2, 8
CONTEXT_S = 0.8
"""A stretch takes in the words that are within this time of the change."""
SHORT_S = 3.5
"""An utterance of up to this length is one stretch."""


def is_swap(truth: str, target: str, most_words: int = MOST_WORDS) -> bool:
    true = truth.split()
    change = Change.between(true, target.split())
    sizes = (change.end - change.first, len(change.words))
    return bool(true) and 0 < max(sizes) <= most_words and not sizes[0] == len(true) > 1


@dataclass(frozen=True)
class Stretch:
    samples: slice
    truth: Sequence[str]
    target: Sequence[str]

    @classmethod
    def of(cls, model: CtcModel, clean: Tensor, truth: str, target: str) -> Self | None:
        """The stretch around the changed words. None unless the target is the truth with a small change."""
        if not is_swap(truth, target, MOST_LOCAL_WORDS):
            return None
        true, wanted = truth.split(), target.split()
        if len(clean) <= to_samples(SHORT_S):
            return cls(slice(0, len(clean)), true, wanted)
        with torch.inference_mode():
            table = model.read(clean).cpu().numpy()
        frame_s = model.frame_samples / SAMPLE_RATE
        words = CtcReading(table, model.vocabulary, lambda frame: frame * frame_s).spelling(true).words
        if [word.text for word in words] != true:
            return None
        own = Change.between(true, wanted).places(len(words))
        first = sum(word.end < words[own[0]].start - CONTEXT_S for word in words[: max(0, own[0] - 1)])
        after = sum(word.start > words[own[-1]].end + CONTEXT_S for word in words[own[-1] + 2 :])
        start = to_samples((words[first - 1].end + words[first].start) / 2) if first else 0
        end = to_samples((words[-after - 1].end + words[-after].start) / 2) if after else len(clean)
        return cls(slice(start, end), true[first : len(true) - after], wanted[first : len(wanted) - after])
