"""Where utterances begin and end. Positions are in samples."""

from collections.abc import Sequence

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.words import Word
from streamdef.stream.energy import HOP_SAMPLES, OPENING_HOPS, EnergyGate

LEAD_S = 0.5
"""Audio kept before the gate opens."""
TAIL_S = 0.3
"""Audio kept after it closes."""
WORDLESS_MARGIN_S = 0.6
"""Where noise holds the gate open, a pause is the lack of words, for this much longer."""
MAX_WORDLESS_S = 6.0


class Endpointer:
    def __init__(self, pause_s: float, known_words: Sequence[Word] = (), origin: int = 0) -> None:
        """For audio from `origin` on. `known_words` count as speech even where the gate hears none."""
        self._pause_s, self._known_words, self._origin = pause_s, known_words, origin
        self._gate = EnergyGate()
        self._last_active = self._earliest_start = origin

    def skip_digital_silence(self, hop: Samples, now: int) -> None:
        """A lead of zeros, as a noise gate gives, would skew the features' normalisation."""
        if not np.ptp(hop):
            self._earliest_start = max(self._earliest_start, now - HOP_SAMPLES)

    def is_active(self, hop: Samples, now: int) -> bool:
        now_s = now / SAMPLE_RATE
        if self._gate.is_active(hop) or any(word.start < now_s <= word.end for word in self._known_words):
            self._last_active = now
        return self._last_active == now

    def start(self, now: int) -> int:
        """Of the utterance that the latest hop has opened."""
        is_opening = now - self._origin <= (OPENING_HOPS + 1) * HOP_SAMPLES
        return max(self._earliest_start, self._origin if is_opening else now - to_samples(LEAD_S))

    def has_paused(self, now: int, pause_s: float) -> bool:
        return now - self._last_active >= to_samples(pause_s)

    def end_if_pause_lasts(self, now: int) -> int | None:
        """The utterance's end if no more sound comes, once the audio has got that far."""
        end = self._last_active + to_samples(TAIL_S)
        return end if now >= end else None

    def ended(self, end: int, now: int) -> None:
        self._earliest_start = max(self._earliest_start, min(end, now - to_samples(LEAD_S)))

    def is_wordless(self, last_heard_s: float, has_words: bool, now: int) -> bool:
        """Whether it is only noise that holds the gate open."""
        patience_s = self._pause_s + WORDLESS_MARGIN_S if has_words else MAX_WORDLESS_S
        return now / SAMPLE_RATE - last_heard_s >= patience_s

    def start_after_wordless(self, last_heard_s: float, now: int) -> int | None:
        """Of the next utterance, if there is still sound: a word may just be starting, unheard as yet."""
        self._earliest_start = to_samples(max(last_heard_s + TAIL_S, now / SAMPLE_RATE - 2 * LEAD_S))
        return self._earliest_start if self._last_active > self._earliest_start else None
