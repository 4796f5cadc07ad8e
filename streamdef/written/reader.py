"""The second reader: it reads an utterance whole, after the end of the sentence that it may continue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from statistics import mean

import numpy as np
import torch
from torch import Tensor

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.biasing import biased, favoured
from streamdef.decoding.differences import Change
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.marks import bare, mark_between
from streamdef.decoding.reading import Passage, Reading
from streamdef.decoding.transducer import TransducerReading
from streamdef.decoding.words import Word, middle_s
from streamdef.defense.partition import Partition
from streamdef.defense.view import Clock
from streamdef.defense.warp import Warp
from streamdef.models.base import MAX_WHOLE_S, Vocabulary
from streamdef.models.tdt import Transducer
from streamdef.written.languages import ENGLISH, can_write
from streamdef.written.sentences import NO_CONTEXT

CREDIBLE, MANY_WORDS = 0.55, 12


def is_made_up(words: Sequence[Word]) -> bool:
    """In noise this reader gives a few words, of which it is less sure than of speech."""
    return 0 < len(words) < MANY_WORDS and mean(word.confidence for word in words) < CREDIBLE


@dataclass(frozen=True)
class SecondReader:
    """It is also a `FirstPass`."""

    model: Transducer
    language: str = ENGLISH
    hotwords: Hotwords | None = None
    is_warped: bool = True

    def view(self, rng: np.random.Generator, context: Callable[[], Samples] | None) -> "SecondView":
        return SecondView(self, rng if self.is_warped else None, context)

    def read(self, samples: Tensor, time_of: Clock) -> TransducerReading:
        allowed = _allowed(self.model.vocabulary, self.language)
        return TransducerReading(self.model, self.model.read(samples), allowed, time_of)

    def write(self, samples: Samples, start_s: float, warp: Warp, context: Samples = NO_CONTEXT) -> Passage:
        """The samples began at `start_s`. The pause between `context` and them is left out."""
        if len(context) + len(samples) > to_samples(MAX_WHOLE_S):
            context = NO_CONTEXT
        audio = torch.from_numpy(np.concatenate([context, samples]))
        clock = warp.clock(self.model.frame_samples, len(audio), start_s - len(context) / SAMPLE_RATE)
        with torch.inference_mode():
            reading = self.read(warp(audio), clock)
            words = reading.words()
            if self.hotwords:
                words = biased(words, favoured(self.hotwords, words, reading))
        old = sum(middle_s(word) < start_s for word in words) if len(context) else 0
        mark = mark_between(words[old - 1].text, words[old].text) if 0 < old < len(words) else None
        return Passage(
            replace(reading, time_of=lambda frame: clock(frame) - start_s), tuple(words[old:]), mark
        )


class SecondView:
    """The view of an utterance where the second reader makes the first pass: whole, once it has ended."""

    partition: Partition | None = None
    passage: Passage | None = None

    def __init__(
        self, reader: SecondReader, rng: np.random.Generator | None, context: Callable[[], Samples] | None
    ) -> None:
        self._reader, self._rng, self._context = reader, rng, context

    def read(self, samples: Tensor, start_s: float) -> list[Word]:
        """The words are in the stream's style, and `passage` has their written form."""
        context = self._context() if self._context else NO_CONTEXT
        self.passage = self._write(samples.numpy(), start_s, context)
        # It sometimes passes over all the speech: under one warp, or after another voice's full stop.
        if not self.passage.words and (len(context) or self._rng):
            self.passage = self._write(samples.numpy(), start_s, NO_CONTEXT)
        return [replace(word, text=bare(word.text)) for word in self.passage.words]

    def certainty(self, n: int) -> float:
        return 0.0

    def favoured(self, hotwords: Hotwords, words: Sequence[Word], first: int) -> list[Change]:
        """None: `read` has biased them."""
        return []

    def reading(self, length: int) -> Reading:
        assert self.passage
        return self.passage.reading

    def close(self) -> None:
        pass

    def _write(self, samples: Samples, start_s: float, context: Samples) -> Passage:
        passage = self._reader.write(samples, start_s, Warp.draw(self._rng) if self._rng else Warp(), context)
        return Passage(passage.reading) if is_made_up(passage.words) else passage


@lru_cache(maxsize=32)
def _allowed(vocabulary: Vocabulary, language: str) -> Tensor:
    return torch.tensor([bool(piece) and can_write(language, piece) for piece in vocabulary.pieces])
