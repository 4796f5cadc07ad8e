"""Where utterances begin and end. Positions are in samples."""

from collections.abc import Sequence

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.words import Word
from streamdef.stream.energy import HOP_SAMPLES, OPENING_HOPS, EnergyGate

LEAD_S = 0.5
"""Audio kept before the gate opens."""
TAIL_S = 0.3
"""Audio kept after the gate closes."""
WORDLESS_MARGIN_S = 0.6
"""How much longer a pause must be where noise holds the gate open, so that it is the lack of words."""
MAX_WORDLESS_S = 6.0
HUSH_DB, ECHO_S = 18.0, 1.0
BREATH_DB, FADING = 27.0, 0.4
"""So far below an utterance's loudest moment, a sound is mostly a breath, or the room.

Each hop's power is held, and fades by this factor, so that the weak sounds within a word do not count.
"""


class Hush:
    """Notices when one utterance's sound falls far below its loudest, though an echo or a noise goes on."""

    def __init__(self) -> None:
        self._loudest, self._held, self._quiet_samples = 0.0, 0.0, 0

    def is_quiet(self, hop: Samples) -> bool:
        return float(hop.var()) < self._loudest * 10 ** (-HUSH_DB / 10)

    def is_breath(self, hop: Samples) -> bool:
        self._held = max(float(hop.var()), FADING * self._held)
        self._loudest = max(self._loudest, self._held)
        return self._held < self._loudest * 10 ** (-BREATH_DB / 10)

    def has_just_lasted(self, hop: Samples, seconds: float) -> bool:
        """Whether the hush has just lasted `seconds`. That is true for one hop of each hush."""
        self._loudest = max(self._loudest, float(hop.var()))
        self._quiet_samples = self._quiet_samples + len(hop) if self.is_quiet(hop) else 0
        return 0 <= self._quiet_samples - to_samples(seconds) < len(hop)


class Endpointer:
    def __init__(self, pause_s: float, known_words: Sequence[Word] = (), origin: int = 0) -> None:
        """Find the utterances in audio from `origin` on.

        `known_words` count as speech even where the gate hears none.
        """
        self._pause_s, self._known_words, self._origin = pause_s, known_words, origin
        self._gate = EnergyGate()
        self._last_active = self._earliest_start = self._echo_until = origin
        self._hush = Hush()

    def sounds(self, hops: Samples, now: int) -> list[bool]:
        """Whether each of the hops that follow `now` may be speech."""
        ends_s = ((now + n * HOP_SAMPLES) / SAMPLE_RATE for n in range(1, len(hops) + 1))
        is_loud = self._gate.activity(hops)
        if not self._known_words:
            return is_loud
        return [
            one or any(word.start < end_s <= word.end for word in self._known_words)
            for one, end_s in zip(is_loud, ends_s, strict=True)
        ]

    def skip_digital_silence(self, hops: Samples, now: int) -> None:
        """Keep the next utterance from starting before any digital silence in the hops that end `now`.

        A lead of zeros, as from a noise gate, would skew the features.
        """
        if len(silent := np.flatnonzero(np.ptp(hops, 1) == 0)):
            self._earliest_start = max(self._earliest_start, now - int(len(hops) - silent[-1]) * HOP_SAMPLES)

    def is_active(self, hop: Samples, now: int, is_heard: bool) -> bool:
        if now < self._echo_until and self._hush.is_quiet(hop):
            return False
        if is_heard:
            self._last_active, self._echo_until = now, 0
        return self._last_active == now

    def heard_word(self, end: int) -> None:
        self._last_active = max(end, self._last_active)

    def start(self, now: int) -> int:
        """The start of the utterance that the latest hop has opened."""
        is_opening = now - self._origin <= (OPENING_HOPS + 1) * HOP_SAMPLES
        return max(self._earliest_start, self._origin if is_opening else now - to_samples(LEAD_S))

    def has_paused(self, now: int, pause_s: float) -> bool:
        return now - self._last_active >= to_samples(pause_s)

    def has_just_paused(self, now: int, pause_s: float) -> bool:
        """Whether the pause has just lasted `pause_s`. That is true for one hop of each pause."""
        return self.has_paused(now, pause_s) and not self.has_paused(now - HOP_SAMPLES, pause_s)

    def end_if_pause_lasts(self, now: int) -> int | None:
        """The utterance's end if no more sound comes, once the audio has got that far."""
        end = self._last_active + to_samples(TAIL_S)
        return end if now >= end else None

    def ended(self, end: int, now: int, *, may_overlap: bool) -> None:
        """Note that an utterance has ended.

        The next one's lead may be the end of this one, if that is quiet.
        """
        self._earliest_start = max(self._earliest_start, min(end, now - to_samples(LEAD_S) * may_overlap))

    def ended_sentence(self, end: int, hush: Hush) -> None:
        """Note that a sentence has ended in haste.

        Neither its last word nor its echo may be heard as another command.
        """
        self._earliest_start, self._echo_until, self._hush = end, end + to_samples(ECHO_S), hush

    def is_wordless(self, last_heard_s: float, has_words: bool, now: int) -> bool:
        """Whether it is only noise that holds the gate open."""
        patience_s = self._pause_s + WORDLESS_MARGIN_S if has_words else MAX_WORDLESS_S
        return now / SAMPLE_RATE - last_heard_s >= patience_s

    def start_after_wordless(self, last_heard_s: float, now: int) -> int | None:
        """The start of the next utterance if there is still sound, or else None.

        A word may just be starting, unheard as yet.
        """
        self._earliest_start = to_samples(max(last_heard_s + TAIL_S, now / SAMPLE_RATE - 2 * LEAD_S))
        return self._earliest_start if self._last_active > self._earliest_start else None
