"""The view of an utterance where the second reader does the reading: whole, once it has ended."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from streamdef.audio import Samples
from streamdef.decoding.differences import Change
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.marks import bare
from streamdef.decoding.words import Word
from streamdef.defense.warp import Warp
from streamdef.written.passage import NO_CONTEXT, Passage, Scribe, is_made_up
from streamdef.written.sentences import Sentences


class SecondView:
    partition = None

    def __init__(self, scribe: Scribe, rng: np.random.Generator | None, context: Sentences | None) -> None:
        """With no `rng`, there is no warp."""
        self._scribe, self._context, self._rng = scribe, context, rng
        self._passage = Passage()

    def read(self, samples: Tensor, start_s: float) -> list[Word]:
        """As `View.read`. The words are in the stream's style, and `reading` has their written form."""
        context = self._context.context() if self._context else NO_CONTEXT
        self._passage = self._read(samples.numpy(), start_s, context)
        # It sometimes passes over all the speech: under one warp, or after another voice's full stop.
        if not self._passage.words and (len(context) or self._rng):
            self._passage = self._read(samples.numpy(), start_s, NO_CONTEXT)
        return [replace(word, text=bare(word.text)) for word in self._passage.words]

    def close(self) -> None:
        """It keeps no left context."""

    def certainty(self, n: int) -> float:
        return self._passage.words[n].confidence

    def favoured(self, hotwords: Hotwords, words: Sequence[Word], first: int) -> list[Change]:
        """None: `read` has biased them."""
        return []

    def reading(self, length: int) -> Passage:
        return self._passage

    def _read(self, samples: Samples, start_s: float, context: Samples) -> Passage:
        passage = self._scribe.read(samples, start_s, Warp.draw(self._rng) if self._rng else Warp(), context)
        return Passage() if is_made_up(passage.words) else passage
