"""The view of an utterance where the second reader does the reading: whole, once it has ended."""

from collections.abc import Sequence
from dataclasses import replace
from statistics import mean

import numpy as np
from torch import Tensor

from streamdef.decoding.differences import Change
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.marks import bare
from streamdef.decoding.words import Word
from streamdef.defense.warp import Warp
from streamdef.written.passage import NO_CONTEXT, Passage, Scribe
from streamdef.written.sentences import Sentences

CREDIBLE, MANY_WORDS = 0.55, 12
"""In noise this reader makes up a few words, of which it is less sure than this on average."""


class SecondView:
    partition = None

    def __init__(self, scribe: Scribe, rng: np.random.Generator | None, context: Sentences | None) -> None:
        """With no `rng`, there is no warp."""
        self._scribe, self._context, self._warp = scribe, context, Warp.draw(rng) if rng else Warp()
        self._passage = Passage()

    def read(self, samples: Tensor, start_s: float) -> list[Word]:
        """As `View.read`. The words are in the stream's style, and `reading` has their written form."""
        context = self._context.context() if self._context else NO_CONTEXT
        self._passage = self._scribe.read(samples.numpy(), start_s, self._warp, context)
        if len(context) and not self._passage.words:  # after a full stop, it may pass over another voice
            self._passage = self._scribe.read(samples.numpy(), start_s, self._warp)
        words = self._passage.words
        if 0 < len(words) < MANY_WORDS and mean(word.confidence for word in words) < CREDIBLE:
            self._passage = Passage()
        return [replace(word, text=bare(word.text)) for word in self._passage.words]

    def favoured(self, hotwords: Hotwords, words: Sequence[Word], first: int) -> list[Change]:
        """None: `read` has biased them."""
        return []

    def reading(self, length: int) -> Passage:
        return self._passage
