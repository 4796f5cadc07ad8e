"""Read an utterance with the second reader, after the end of the sentence that it may continue."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from statistics import mean

import numpy as np
import torch
from torch import Tensor

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.biasing import biased, favoured
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.marks import mark_between
from streamdef.decoding.transducer import TransducerReading
from streamdef.decoding.words import Word, middle_s
from streamdef.defense.warp import Warp
from streamdef.models.base import MAX_WHOLE_S, Vocabulary
from streamdef.models.tdt import Transducer
from streamdef.written.languages import ENGLISH, can_write

NO_CONTEXT = np.zeros(0, np.float32)
CREDIBLE, MANY_WORDS = 0.55, 12


def is_made_up(words: Sequence[Word]) -> bool:
    """In noise this reader gives a few words, of which it is less sure than of speech."""
    return 0 < len(words) < MANY_WORDS and mean(word.confidence for word in words) < CREDIBLE


@dataclass(frozen=True)
class Passage:
    words: tuple[Word, ...] = ()
    """Of the samples, without those of the context."""
    mark_before: str | None = None
    """What the reader put between the context and these words. None if it heard no context."""


@dataclass(frozen=True)
class Scribe:
    model: Transducer
    language: str = ENGLISH
    hotwords: Hotwords | None = None

    def read(self, samples: Samples, start_s: float, warp: Warp, context: Samples = NO_CONTEXT) -> Passage:
        """The samples began at `start_s`. The pause between `context` and them is left out."""
        if len(context) + len(samples) > to_samples(MAX_WHOLE_S):
            context = NO_CONTEXT
        audio = torch.from_numpy(np.concatenate([context, samples]))
        clock = warp.clock(self.model.frame_samples, len(audio), start_s - len(context) / SAMPLE_RATE)
        with torch.inference_mode():
            reading = self.reading(warp(audio))
            words = reading.words(clock)
            if self.hotwords:
                words = biased(words, favoured(self.hotwords, words, reading))
        old = sum(middle_s(word) < start_s for word in words) if len(context) else 0
        if not 0 < old < len(words):
            return Passage(tuple(words[old:]))
        return Passage(tuple(words[old:]), mark_between(words[old - 1].text, words[old].text))

    def reading(self, samples: Tensor) -> TransducerReading:
        return TransducerReading(
            self.model, self.model.read(samples), _allowed(self.model.vocabulary, self.language)
        )


@lru_cache(maxsize=32)
def _allowed(vocabulary: Vocabulary, language: str) -> Tensor:
    return torch.tensor([bool(piece) and can_write(language, piece) for piece in vocabulary.pieces])
