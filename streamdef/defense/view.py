"""The first pass: one utterance, read the way that a defense prescribes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from importlib.metadata import entry_points
from typing import Protocol

import numpy as np
import torch
from torch import Tensor

from streamdef.audio import Samples, to_samples
from streamdef.decoding.biasing import favoured
from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.differences import Change
from streamdef.decoding.greedy import BestPath, decode
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.joining import joined
from streamdef.decoding.reading import Passage, Reading
from streamdef.decoding.words import Word
from streamdef.defense.partition import Partition
from streamdef.defense.warp import SINC_REACH, Warp
from streamdef.models.base import CtcModel, Model, finite
from streamdef.models.conformer import Conformer
from streamdef.models.readers import Reader, open_reader
from streamdef.settings import Defense, Settings

Clock = Callable[[int], float]
"""Gives the time at which a frame starts."""


class View(Protocol):
    """The secret draws for one utterance, and the state of its reading."""

    partition: Partition | None
    """Where the chunks end, or None if the utterance is read whole."""
    passage: Passage | None
    """The latest words in written form, if the model writes."""

    def read(self, samples: Tensor, start_s: float) -> list[Word]:
        """Read all of the utterance so far. It began at `start_s` on the clock of the words' times."""

    def certainty(self, n: int) -> float:
        """How certain word `n` of the latest reading is, from 0 to 1."""

    def favoured(self, hotwords: Hotwords, words: Sequence[Word], first: int) -> list[Change]:
        """Where hot words win in the `words` of the latest reading, from the `first` on."""

    def reading(self, length: int) -> Reading:
        """The latest reading, of `length` samples, with times from their start."""

    def close(self) -> None:
        """End the reading, so that the left context takes no memory while the verdict is made."""


class FirstPass(Protocol):
    """The model that gives a stream its words, whichever that is."""

    @property
    def model(self) -> Model: ...

    def view(self, rng: np.random.Generator, context: Callable[[], Samples] | None) -> View:
        """Begin an utterance. `context` gives the end of the sentence that it may continue."""

    def read(self, samples: Tensor, time_of: Clock) -> Reading:
        """Read the samples whole, as they are."""


@dataclass(frozen=True)
class CtcPass:
    model: CtcModel
    settings: Settings

    def view(self, rng: np.random.Generator, context: object = None) -> "CtcView":
        model, settings = self.model, self.settings
        if settings.defense == Defense.GUARD:
            return ChunkedView(model, settings, Warp.draw(rng), rng)
        if settings.defense == Defense.OFF:
            return CtcView(model, settings)
        return _baseline(settings.defense)(model, settings, rng)

    def read(self, samples: Tensor, time_of: Clock) -> CtcReading:
        log_probs = finite(self.model.read(samples), "posteriors").cpu().numpy()
        return CtcReading(log_probs, self.model.vocabulary, time_of, self.settings.decoder)


@cache
def _baseline(name: str) -> Callable[[CtcModel, Settings, np.random.Generator], "CtcView"]:
    """Load a baseline defense by name.

    The defenses that ours is compared with are the laboratory's, which registers them.
    """
    return entry_points(group="streamdef.defenses")[name].load()


class CtcView:
    """Reads the utterance whole, with no defense."""

    partition: Partition | None = None
    passage: Passage | None = None

    def __init__(self, model: CtcModel, settings: Settings, warp: Warp = Warp()) -> None:  # noqa: B008
        self._model, self._settings, self._warp = model, settings, warp
        self.log_probs = torch.zeros(0, 0)
        """The latest reading [frames, tokens]."""

    def read(self, samples: Tensor, start_s: float) -> list[Word]:
        self.log_probs = self.unrolled(samples, [len(samples)])
        return decode(self.log_probs, self._model.vocabulary, self._clock(len(samples), start_s))

    def certainty(self, n: int) -> float:
        return 0.0

    def favoured(self, hotwords: Hotwords, words: Sequence[Word], first: int) -> list[Change]:
        return favoured(hotwords, words, self.reading(0), first)

    def reading(self, length: int) -> CtcReading:
        log_probs = self.log_probs.cpu().numpy()
        return CtcReading(log_probs, self._model.vocabulary, self._clock(length), self._settings.decoder)

    def close(self) -> None:
        pass

    def unrolled(self, samples: Tensor, ends: Sequence[int]) -> Tensor:
        """In one differentiable pass, the log-posteriors after chunks that end at `ends`."""
        return self._model.read(samples)

    def _clock(self, length: int, start_s: float = 0.0) -> Clock:
        return self._warp.clock(self._model.frame_samples, length, start_s)


class ChunkedView(CtcView):
    """Reads the warped utterance in chunks: of random sizes, or of one size if there is no generator."""

    def __init__(
        self, model: CtcModel, settings: Settings, warp: Warp, rng: np.random.Generator | None
    ) -> None:
        super().__init__(model, settings, warp)
        self.partition = Partition(settings.chunk_s, settings.max_chunk_s, rng)
        self._reader: Reader = open_reader(
            model, to_samples(settings.lookahead_s), to_samples(settings.context_s)
        )
        self._warped = torch.zeros(0)

    def read(self, samples: Tensor, start_s: float) -> list[Word]:
        first, vocabulary = self._reader.settled_frames, self._model.vocabulary
        log_probs = self._reader.advance(self._extend(samples))
        self.log_probs = joined(self.log_probs, log_probs[first:], first, vocabulary) if first else log_probs
        self._path, time_of = BestPath(self.log_probs, vocabulary), self._clock(len(samples), start_s)
        is_english = isinstance(self._model, Conformer)  # another model may be for any language
        return self._path.english_words(time_of) if is_english else self._path.words(time_of)

    def certainty(self, n: int) -> float:
        return self._path.certainty(n)

    def close(self) -> None:
        del self._reader

    def unrolled(self, samples: Tensor, ends: Sequence[int]) -> Tensor:
        return self._reader.unrolled(self._warp(samples), [self._warp.length(end) for end in ends])

    def _extend(self, samples: Tensor) -> Tensor:
        """Warp only the new samples, and the last few old ones, whose interpolation lacked its right half."""
        kept = max(0, len(self._warped) - 2 * SINC_REACH)
        self._warped = torch.cat([self._warped[:kept], self._warp(samples, kept)])
        return self._warped
