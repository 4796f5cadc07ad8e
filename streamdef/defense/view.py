"""One utterance, read the way that a defense prescribes."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from streamdef.audio import to_samples
from streamdef.decoding.biasing import favoured
from streamdef.decoding.differences import Change
from streamdef.decoding.greedy import BestPath, decode
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.joining import joined
from streamdef.decoding.reading import Reading
from streamdef.decoding.vote import vote
from streamdef.decoding.words import Word
from streamdef.defense.partition import Partition
from streamdef.defense.warp import SINC_REACH, Warp
from streamdef.models.base import CtcModel
from streamdef.models.conformer import Conformer
from streamdef.models.readers import Reader, open_reader
from streamdef.settings import Defense, Settings


class View:
    """The secret draws for one utterance, and the state of its reading."""

    def __init__(self, model: CtcModel, settings: Settings, rng: np.random.Generator) -> None:
        defense = settings.defense
        self._model, self._settings, self._rng = model, settings, rng
        self._warp = Warp.draw(rng) if defense == Defense.GUARD else Warp()
        self._warped = torch.zeros(0)
        self.partition: Partition | None = None
        """None where the utterance is read whole."""
        self._reader: Reader | None = None
        self._path: BestPath | None = None
        if not defense.reads_whole:
            is_random = defense in (Defense.GUARD, Defense.RANDOM)
            self.partition = Partition(settings.chunk_s, settings.max_chunk_s, rng if is_random else None)
            reach_s = (
                (0.0, 0.0) if defense == Defense.ISOLATED else (settings.lookahead_s, settings.context_s)
            )
            self._reader = open_reader(model, *map(to_samples, reach_s))
        self.log_probs = torch.zeros(0, 0)
        """The latest reading [frames, tokens]."""

    def read(self, samples: Tensor, start_s: float) -> list[Word]:
        """Read all of the utterance so far. It began at `start_s` on the clock of the words' times."""
        time_of = self._warp.clock(self._model.frame_samples, len(samples), start_s)
        if not self._reader:
            passes = self._settings.smoothing_passes if self._settings.defense == Defense.SMOOTHING else 1
            readings = []
            for _ in range(passes):
                self.log_probs = self._whole(samples)
                readings.append(decode(self.log_probs, self._model.vocabulary, time_of))
            return vote(readings)
        first, vocabulary = self._reader.settled_frames, self._model.vocabulary
        log_probs = self._reader.advance(self._extend(samples))
        self.log_probs = joined(self.log_probs, log_probs[first:], first, vocabulary) if first else log_probs
        self._path = BestPath(self.log_probs, vocabulary)
        is_english = isinstance(self._model, Conformer)  # another model may be for any language
        return self._path.english_words(time_of) if is_english else self._path.words(time_of)

    def close(self) -> None:
        """Nothing more will be read, so the left context need not take memory while the verdict is made."""
        self._reader = None

    def certainty(self, n: int) -> float:
        """Of a word of the latest reading. Words that are read whole are never final early."""
        return self._path.certainty(n) if self._path else 0.0

    def favoured(self, hotwords: Hotwords, words: Sequence[Word], first: int) -> list[Change]:
        """Where hot words win in the `words` of the latest reading, from the `first` on."""
        reading = Reading(self.log_probs.cpu().numpy(), self._model.vocabulary, float)
        return favoured(hotwords, words, reading, first)

    def reading(self, length: int) -> Reading:
        """The latest reading, of `length` samples, with times from its start."""
        clock = self._warp.clock(self._model.frame_samples, length)
        return Reading(self.log_probs.cpu().numpy(), self._model.vocabulary, clock, self._settings.decoder)

    def chunk_ends(self, length: int) -> list[int]:
        """Cut all of `length` samples at once."""
        return self.partition.ends(length) if self.partition else [length]

    def unrolled(self, samples: Tensor, ends: Sequence[int]) -> Tensor:
        """For attacks: in one differentiable pass, the log-posteriors after chunks that end at `ends`."""
        if not self._reader:
            return self._whole(samples)
        return self._reader.unrolled(self._warp(samples), [self._warp.length(end) for end in ends])

    def _whole(self, samples: Tensor) -> Tensor:
        if self._settings.defense == Defense.SMOOTHING:  # Olivier and Raj 2021
            noise = torch.from_numpy(self._rng.standard_normal(len(samples), np.float32))
            samples = samples + self._settings.smoothing_sigma * noise.to(samples.device)
        return self._model.read(samples)

    def _extend(self, samples: Tensor) -> Tensor:
        """Warp only the new samples, and the last few old ones, whose interpolation lacked its right half."""
        kept = max(0, len(self._warped) - 2 * SINC_REACH)
        self._warped = torch.cat([self._warped[:kept], self._warp(samples, kept)])
        return self._warped
