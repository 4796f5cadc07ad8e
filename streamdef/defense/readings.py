"""The other readings of one utterance, which its checks share: the plain one, and the probes."""

import math
from collections.abc import Callable, Collection
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.ctc import CtcReading, of_ctc
from streamdef.decoding.reading import Reading
from streamdef.defense.clarify import CARRIERS, Carrier, dereverberated
from streamdef.defense.probe import Probe, lasting_level, probe, speech_level
from streamdef.defense.view import FirstPass
from streamdef.defense.warp import Warp
from streamdef.models.turns import meanwhile

BELOW_VOICES_DB, FORGETTING_DB_PER_S = 3.0, 0.05
FAINT_DB = 12.0
"""How far below a stream's voices a sound is faint: little louder than the soft probe's noise."""


class Voices:
    """How loud a stream's speech has been. A far quieter sound must not set its own probes' noise."""

    def __init__(self, *, ignores_clicks: bool = False) -> None:
        self._level, self._at_s, self._level_of = 0.0, 0.0, lasting_level if ignores_clicks else speech_level

    def hear(self, samples: Samples, at_s: float) -> None:
        self._level = max(self._remembered(at_s), float(self._level_of(torch.from_numpy(samples))))
        self._at_s = at_s

    def least_level(self, at_s: float) -> float:
        return self._remembered(at_s) * 10 ** (-BELOW_VOICES_DB / 20)

    def _remembered(self, at_s: float) -> float:
        return self._level * 10 ** (-FORGETTING_DB_PER_S * max(0.0, at_s - self._at_s) / 20)


class WholeFile(NamedTuple):
    """A short file that an utterance is part of."""

    samples: Samples
    reading: Reading
    """An undefended recogniser's reading of the file."""
    from_s: float
    """Where in the file the utterance begins."""


class Readings:
    """The plain reading and the probes of one utterance, each made when it is first asked for.

    Their times count from the first sample.
    """

    is_of_sentence = is_lone_word = False

    def __init__(
        self,
        first_pass: FirstPass,
        samples: Samples,
        stream_rng: np.random.Generator,
        least_level: float = 0.0,
        whole_file: WholeFile | None = None,
    ) -> None:
        self._first_pass, self._samples, self._stream_rng = first_pass, torch.from_numpy(samples), stream_rng
        self._least_level, self.whole_file = least_level, whole_file
        self._probes: dict[tuple[Probe, int], Reading] = {}

    @property
    def is_faint(self) -> bool:
        """Whether the utterance is faint beside the stream's voices.

        A crafted sound can be fitted to survive the probes even so.
        """
        return self.level < self._least_level * 10 ** ((BELOW_VOICES_DB - FAINT_DB) / 20)

    @cached_property
    def level(self) -> float:
        return float(speech_level(self._samples))

    @cached_property
    def at_once(self) -> "Readings | None":
        """Readings of the utterance in one piece, or None unless these are made stretch by stretch."""
        return None

    @property
    def noise_level(self) -> float:
        """The level that the probes' noise follows."""
        return max(self.level, self._least_level)

    @cached_property
    def plain(self) -> Reading:
        """The reading of an undefended recogniser."""
        return self._own_part(
            self.whole_file.reading if self.whole_file else self._read(self._samples, Warp())
        )

    @cached_property
    def warped(self) -> Reading:
        """A reading of the same audio as the plain one, under a new warp and no noise."""
        samples = torch.from_numpy(self.whole_file.samples) if self.whole_file else self._samples
        warp = Warp.draw(self._rng)
        return self._own_part(self._read(warp(samples), warp, len(samples)))

    def probe(self, kind: Probe, draw: int = 0) -> Reading:
        if (kind, draw) not in self._probes:
            warp = Warp.draw(self._rng)
            with torch.inference_mode():
                noisy = probe(self._samples, kind, self._rng, warp, self.noise_level)
            self._probes[kind, draw] = self._read(noisy, warp)
        return self._probes[kind, draw]

    def read_ahead(self, *, reads_plainly: bool) -> Callable[[], None]:
        """Begin the readings that every verdict needs, and give a function that waits for them.

        Call that before any is asked for.
        """

        def read() -> None:
            with suppress(Exception):  # the checks will meet it again, and report it
                for kind in Probe:
                    self.probe(kind)
                if reads_plainly:
                    _ = self.plain

        _ = self._rng  # drawn now, so that a seed gives the same whenever the work is done
        return meanwhile(read)

    def second_draw(self, kind: Probe, spans_s: Collection[tuple[float, float]]) -> Reading:
        """A probe that is drawn anew, at least in these spans."""
        return self.probe(kind, 1)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return self._stream_rng.spawn(1)[0]

    def _own_part(self, reading: Reading) -> Reading:
        if not (whole := self.whole_file):
            return reading
        return of_ctc(reading).between(whole.from_s, whole.from_s + len(self._samples) / SAMPLE_RATE)

    @torch.inference_mode()
    def _read(self, warped: torch.Tensor, warp: Warp, length: int | None = None) -> Reading:
        clock = warp.clock(self._first_pass.model.frame_samples, length or len(self._samples))
        return self._first_pass.read(warped, clock)


class SentenceReadings(Readings):
    """The readings of one sentence within an utterance.

    The probes are of its audio without the reverberation.
    """

    is_of_sentence = True

    def __init__(
        self,
        whole: Readings,
        read_s: tuple[float, float],
        own_s: tuple[float, float],
        words_s: tuple[float, float],
        *,
        is_lone_word: bool,
    ) -> None:
        """The model reads `read_s`, of which `own_s` counts. The words, in `words_s`, set the noise."""
        samples = whole._samples[to_samples(read_s[0]) : to_samples(read_s[1])]
        # Or an attacker would gain by putting the words into the quiet part of a sound.
        least_level = float(lasting_level(samples)) * 10 ** (-BELOW_VOICES_DB / 20)
        super().__init__(whole._first_pass, samples.numpy(), whole._stream_rng, whole._least_level)
        self._whole, self._read_s, self.is_lone_word = whole, read_s, is_lone_word
        self._own_s = own_s[0] - read_s[0], own_s[1] - read_s[0]
        reach_s = 0.0 if is_lone_word else 0.3
        start_s, end_s = max(0.0, words_s[0] - reach_s - read_s[0]), words_s[1] + reach_s - read_s[0]
        self._words = slice(min(to_samples(start_s), len(samples) - 1), max(1, to_samples(end_s)))
        self._noise_level = max(self.level, least_level, whole._least_level)
        self.whole_file = whole.whole_file

    @property
    def is_cut(self) -> bool:
        """Whether any speech is left out."""
        return any(map(math.isfinite, self._own_s))

    def own(self, reading: Reading) -> CtcReading:
        """The sentence's part of a reading of the whole utterance."""
        return of_ctc(reading).between(*self._read_s).only(*self._own_s)

    @cached_property
    def level(self) -> float:
        return float(speech_level(self._samples[self._words]))

    @cached_property
    def plain(self) -> Reading:
        return self.own(self._whole.plain)

    @cached_property
    def warped(self) -> Reading:
        return self.own(self._whole.warped)

    @cached_property
    def aided(self) -> list[Reading]:
        """Readings with no noise: one without the reverberation, or for a lone word, one in each carrier."""
        if self.is_lone_word:
            return [self._carried(self._samples[self._words], Warp(), one) for one in CARRIERS]
        warp = Warp.draw(self._rng)
        return [of_ctc(self._read(warp(self._dry), warp)).only(*self._own_s)]

    def probe(self, kind: Probe, draw: int = 0) -> Reading:
        if (kind, draw) not in self._probes:
            self._probes[kind, draw] = of_ctc(self.uncut(kind, draw)).only(*self._own_s)
        return self._probes[kind, draw]

    @torch.inference_mode()
    def uncut(self, kind: Probe, draw: int = 0) -> Reading:
        """A probe, with the speech around the sentence. A lone word's second draw is read in a carrier."""
        if (kind, draw) not in self._uncut:
            warp, is_carried = Warp.draw(self._rng), self.is_lone_word and draw > 0
            samples = self._dry[self._words] if is_carried else self._dry
            noisy = probe(samples, kind, self._rng, warp, self._noise_level)
            self._uncut[kind, draw] = (
                self._carried(noisy, warp, CARRIERS[0]) if is_carried else self._read(noisy, warp)
            )
        return self._uncut[kind, draw]

    @cached_property
    def _uncut(self) -> dict[tuple[Probe, int], Reading]:
        return {}

    @cached_property
    def _dry(self) -> torch.Tensor:
        """The samples without the reverberation, unless they are a lone word.

        One word is too short to learn a room from.
        """
        with torch.inference_mode():
            return self._samples if self.is_lone_word else dereverberated(self._samples)

    def _carried(self, word: torch.Tensor, warp: Warp, carrier: Carrier) -> Reading:
        samples, first = carrier.around(word)
        start_s, own_s = first / SAMPLE_RATE, self._words.start / SAMPLE_RATE
        reading = of_ctc(self._read(samples, Warp(), len(samples))).between(
            start_s, start_s + len(word) / SAMPLE_RATE + 0.08
        )
        return replace(
            reading, time_of=lambda n: own_s + warp.source(reading.time_of(n) * SAMPLE_RATE) / SAMPLE_RATE
        )
