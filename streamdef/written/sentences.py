"""Carry a sentence over a pause or a seam. Its mark there is settled by what follows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from streamdef.audio import Samples, to_samples
from streamdef.decoding.marks import ends_sentence, split_mark
from streamdef.events import Ending, Utterance

NO_CONTEXT = np.zeros(0, np.float32)
CONTEXT_S = 3.0
"""How much of the speech before a pause is read again as context."""
LEAD_S = 0.3
"""How much of the room's own sound is put before the context.

The reader often passes over words that begin abruptly.
"""
BEFORE_WORD_S, AFTER_WORD_S = 0.16, 0.2
"""How far a word's sound reaches beyond its times, which are those of its spikes."""
BREAK_S = 2.0
"""An utterance that begins later than this after the last word no longer changes its mark."""


@dataclass(frozen=True)
class OpenSentence:
    """How the written text so far ends."""

    context: Samples
    mark: str
    end_s: float
    is_spoken: bool = False
    """Whether the user has dictated the mark."""
    has_ended: bool = False
    """Whether the mark has been given out as final."""


class Sentences:
    def __init__(self) -> None:
        self.open: OpenSentence | None = None

    def context(self) -> Samples:
        return self.open.context if self.open else NO_CONTEXT

    def follow(self, mark: str | None, *, has_words: bool) -> Iterator[Ending]:
        """Settle the open sentence's mark, before the next utterance is given.

        `mark` is what reading the two together gave, if that is known.
        """
        if self.open and not self.open.has_ended:
            mark = self.open.mark if mark is None else mark
            yield Ending(mark, continues=has_words and not ends_sentence(mark))
        if self.open and not has_words:  # a dictated mark by itself, or speech that is withheld
            mark = self.open.mark if mark is None else mark
            self.open = None if ends_sentence(mark) else replace(self.open, mark=mark, has_ended=True)

    def add(self, utterance: Utterance, samples: Samples, start_s: float, *, is_spoken: bool) -> None:
        """Make the utterance the open sentence, and keep its last words' audio as context.

        `samples` are the utterance's, from `start_s`. Only speech that no check objects to is context.
        """
        words = utterance.written_words
        assert words
        end_s = max(utterance.end, words[-1].end)
        first_s = min(word.start for word in words if word is words[-1] or word.start > end_s - CONTEXT_S)
        lead_end, first, end = (
            to_samples(max(0.0, at_s - start_s))
            for at_s in (
                words[0].start - BEFORE_WORD_S,
                first_s - BEFORE_WORD_S,
                end_s + AFTER_WORD_S,
            )
        )
        context = np.concatenate(
            [samples[max(0, lead_end - to_samples(LEAD_S)) : lead_end], samples[first:end]]
        )
        if utterance.suspect:
            context = NO_CONTEXT
        self.open = OpenSentence(context, split_mark(words[-1].text)[1], end_s, is_spoken)

    def wait(self, quiet_until_s: float) -> Iterator[Ending]:
        """End the open sentence after a long enough break. No utterance has begun before `quiet_until_s`."""
        if self.open and quiet_until_s - self.open.end_s > BREAK_S:
            yield from self.end()

    def close(self) -> Iterator[Ending]:
        """End the sentence at the end of the audio, with a full stop if the reader has left that out."""
        if (last := self.open) and not (last.has_ended or last.is_spoken or ends_sentence(last.mark)):
            self.open = replace(last, mark=".")
        yield from self.end()

    def end(self) -> Iterator[Ending]:
        """Give out the open sentence's mark as final.

        A sentence that is left unfinished stays open, so that its next word gets no capital.
        """
        if (last := self.open) and not last.has_ended:
            self.open = None if ends_sentence(last.mark) else replace(last, has_ended=True)
            yield Ending(last.mark, continues=False)
