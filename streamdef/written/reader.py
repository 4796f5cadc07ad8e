"""The second reader: it reads an utterance whole, after the end of the sentence that it may continue."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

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
from streamdef.defense.probe import Probe, probe
from streamdef.defense.view import Clock
from streamdef.defense.warp import Warp
from streamdef.models.base import MAX_WHOLE_S, Vocabulary
from streamdef.models.tdt import Transducer
from streamdef.written.evidence import is_borne_out, is_garbled, is_made_up, is_much_surer, sentences_of
from streamdef.written.gaps import gaps, halves, sound_times
from streamdef.written.languages import ENGLISH, Languages, can_write
from streamdef.written.sentences import BEFORE_WORD_S, NO_CONTEXT

EARLY_S = 0.1
MOST_REREADINGS, LONGEST_UNHALVED_S = 3, 3.0
"""A stretch that is read again may have a gap of its own."""


@dataclass(frozen=True)
class SecondReader:
    """The transducer, which writes text with capitals and punctuation. It is also a `FirstPass`."""

    model: Transducer
    languages: Languages = (ENGLISH,)
    hotwords: Hotwords | None = None
    is_warped: bool = True

    def view(self, rng: np.random.Generator, context: Callable[[], Samples] | None) -> "SecondView":
        def write(samples: Samples, start_s: float) -> Passage:
            passage = self.write(samples, start_s, rng, context() if context else NO_CONTEXT)
            return Passage(passage.reading) if is_made_up(passage.words) else passage

        return SecondView(write)

    def read(self, samples: Tensor, time_of: Clock) -> TransducerReading:
        allowed = _allowed(self.model.vocabulary, self.languages)
        return TransducerReading(self.model, self.model.read(samples), allowed, time_of)

    def write(
        self,
        samples: Samples,
        start_s: float,
        rng: np.random.Generator,
        context: Samples = NO_CONTEXT,
        heard: Sequence[Word] | None = None,
    ) -> Passage:
        """All the words of samples that began at `start_s`. What it passes over is read again, by itself.

        `heard` are the other model's words, if it has read them.
        """
        passage = self._once(samples, start_s, rng, context, heard)
        words, sentences = list[Word](), list(sentences_of(passage.words))
        for sentence in sentences:
            if len(self.languages) > 1 and (len(sentences) > 1 or len(context)) and is_garbled(sentence):
                from_s, to_s = max(start_s, sentence[0].start - EARLY_S), sentence[-1].end + EARLY_S
                alone = self._once(
                    samples[to_samples(from_s - start_s) : to_samples(to_s - start_s)], from_s, rng
                ).words
                sentence = alone if is_much_surer(alone, sentence) else sentence
            words += sentence

        def fill(from_s: float, to_s: float, tries: int) -> None:
            part = samples[to_samples(from_s - start_s) : to_samples(to_s - start_s)]
            found = self._once(part, from_s, rng).words
            others = None if heard is None else [one for one in heard if from_s <= middle_s(one) <= to_s]
            if words and is_made_up(found) and not is_borne_out(found, others or ()):
                found = ()
            words.extend(found)
            # Two voices or languages in one stretch can leave it with nothing at all.
            is_halved = not found and (words or others) and to_s - from_s > LONGEST_UNHALVED_S
            rest = halves(part, from_s) if is_halved else gaps(found, part, from_s, others) if found else ()
            for gap in rest if tries > 1 else ():
                fill(*gap, tries - 1)

        for gap in gaps([*words], samples, start_s, heard):
            fill(*gap, MOST_REREADINGS)
        words.sort(key=lambda word: word.start)
        mark_before = passage.mark_before if words[:1] == [*passage.words[:1]] else None
        return Passage(
            passage.reading,
            tuple(words),
            mark_before,
            is_pieced=bool(passage.words) and tuple(words) != passage.words,
        )

    def under_noise(
        self, samples: Samples, start_s: float, rng: np.random.Generator, level: float
    ) -> list[Word]:
        """What the reader hears in a soft probe of the samples."""
        warp = Warp.draw(rng)
        with torch.inference_mode():
            noisy = probe(torch.from_numpy(samples), Probe.SOFT, rng, warp, level)
            return self.read(noisy, warp.clock(self.model.frame_samples, len(samples), start_s)).words()

    def _once(
        self,
        samples: Samples,
        start_s: float,
        rng: np.random.Generator,
        context: Samples = NO_CONTEXT,
        heard: Sequence[Word] | None = None,
    ) -> Passage:
        if len(context) + len(samples) > to_samples(MAX_WHOLE_S):
            context = NO_CONTEXT
        from_s = start_s
        if len(context) and heard:  # it takes a long pause for a full stop, so it hears a short one
            from_s = max(start_s, min([heard[0].start, *sound_times(samples, start_s)[:1]]) - BEFORE_WORD_S)
        audio = torch.from_numpy(np.concatenate([context, samples[to_samples(from_s - start_s) :]]))
        warp = Warp.draw(rng) if self.is_warped else Warp()
        clock = warp.clock(self.model.frame_samples, len(audio), from_s - len(context) / SAMPLE_RATE)
        with torch.inference_mode():
            reading = self.read(warp(audio), clock)
            words = reading.words()
            if self.hotwords:
                words = biased(words, favoured(self.hotwords, words, reading))
        # The context's last word may run on into a pause, and where that is cut, the next may begin early.
        old = (
            sum((middle_s(word) if heard else word.start + EARLY_S) < from_s for word in words)
            if len(context)
            else 0
        )
        mark = mark_between(words[old - 1].text, words[old].text) if 0 < old < len(words) else None
        return Passage(
            replace(reading, time_of=lambda frame: clock(frame) - start_s), tuple(words[old:]), mark
        )


class SecondView:
    """The view of an utterance where the second reader makes the first pass: whole, once it has ended."""

    partition: Partition | None = None
    passage: Passage | None = None

    def __init__(self, write: Callable[[Samples, float], Passage]) -> None:
        self._write = write

    def read(self, samples: Tensor, start_s: float) -> list[Word]:
        """Read the utterance, in the stream's style. `passage` then has the written form."""
        self.passage = self._write(samples.numpy(), start_s)
        return [replace(word, text=bare(word.text)) for word in self.passage.words]

    def certainty(self, n: int) -> float:
        return 0.0

    def favoured(self, hotwords: Hotwords, words: Sequence[Word], first: int) -> list[Change]:
        """No hot words, since `read` has put them in already."""
        return []

    def reading(self, length: int) -> Reading:
        assert self.passage
        return self.passage.reading

    def close(self) -> None:
        pass


@lru_cache(maxsize=32)
def _allowed(vocabulary: Vocabulary, languages: Languages) -> Tensor:
    return torch.tensor([bool(piece) and can_write(languages, piece) for piece in vocabulary.pieces])
