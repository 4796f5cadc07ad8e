"""The written form of an utterance's final words. Nothing that is decided rests on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mean

import numpy as np

from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.marks import capitalised, ends_sentence, merged, split_mark
from streamdef.decoding.reading import Passage
from streamdef.decoding.words import Word, join
from streamdef.defense.warp import Warp
from streamdef.models.loading import load_second_reader
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.written.dictation import combined, continued, dictate
from streamdef.written.languages import AUTO, ENGLISH, identify
from streamdef.written.numerals import with_numerals
from streamdef.written.reader import SecondReader
from streamdef.written.sentences import BEFORE_WORD_S, NO_CONTEXT, OpenSentence
from streamdef.written.support import Support

LEAST_COVERED, NEAR_S = 0.8, 0.5
TELLING_WORDS, RECENT_WORDS = 4, 40
"""An utterance with fewer words than the first says little about its language, so the latest words count."""


@dataclass(frozen=True)
class Written:
    words: tuple[Word, ...] = ()
    language: str | None = None
    mark_before: str | None = None
    """What the written text before it should end in. None leaves that as it is."""
    is_mark_spoken: bool = False
    """The user has dictated its last mark."""


class Writing:
    name = "written"

    def __init__(self, options: Options) -> None:
        self._options = options
        self._reader = None
        if options.is_free_text and not options.second_reader_leads:
            self._reader = SecondReader(load_second_reader(options), options.language, options.bias)
        # Draws of its own, so that a seed gives the same checked words with and without written text.
        self._rng = np.random.default_rng(None if options.seed is None else [options.seed, 1])
        self._recent: list[Word] = []

    @property
    def is_check(self) -> bool:
        """Whether it holds one model's words against another's."""
        return self._reader is not None

    def __call__(
        self, segment: Segment, hypothesis: Hypothesis, sentence: OpenSentence | None, *, is_clear: bool
    ) -> Written:
        """Speech that a check objects to dictates no marks, and has no say in the next one's language."""
        if not self._options.is_free_text or not hypothesis.words:
            return self.unread(hypothesis)
        passage, context, own = (
            segment.passage or self._read(segment, sentence),
            hypothesis.context,
            hypothesis.own,
        )
        # Only checked words are acted on, so there the reader's own never stand.
        view = None if segment.passage or self._options.acts else segment.reading
        plain = segment.plain_text.split() if view else None
        words, mark_at_seam = Support(context, own, view, self._options.bias, plain).hold(passage.words)
        written = self._punctuated(
            words, passage.mark_before if segment.follows_pause else mark_at_seam, sentence, is_clear
        )
        language, words = self._language(written.words, is_clear), list(self._spelled(written.words))
        if language == ENGLISH:
            words = with_numerals(words, context[: own.start], context[own.stop :])
        return replace(written, words=tuple(words), language=language)

    def unread(self, hypothesis: Hypothesis) -> Written:
        """The final words as they are: those of a grammar, or those that the reader failed on."""
        words = self._spelled(hypothesis.words)
        if words and hypothesis.digit_string:
            words = (merged(words, DigitString(words).digits),)
        return Written(words, None if self._options.language == AUTO else self._options.language)

    def _read(self, segment: Segment, sentence: OpenSentence | None) -> Passage:
        assert self._reader
        samples, start_s, context = segment.samples, segment.start_s, NO_CONTEXT
        if sentence and len(sentence.context) and segment.follows_pause:
            # The reader takes a long pause for a full stop, so it hears a short one.
            lead = to_samples(max(0.0, segment.heard[0].start - BEFORE_WORD_S - start_s))
            samples, start_s, context = samples[lead:], start_s + lead / SAMPLE_RATE, sentence.context
        passage = self._reader.write(samples, start_s, Warp.draw(self._rng), context)
        if _covered(passage, segment.heard) >= LEAST_COVERED:
            return passage
        # Now and then it passes over a sentence, above all after another voice.
        again = self._reader.write(segment.samples, segment.start_s, Warp.draw(self._rng))
        return max(passage, again, key=lambda one: _covered(one, segment.heard))

    def _punctuated(
        self, words: list[Word], mark_before: str | None, before: OpenSentence | None, is_clear: bool
    ) -> Written:
        is_fixed = before is not None and (before.is_spoken or before.has_ended)
        if before and (is_fixed or mark_before is None):
            mark_before = before.mark
        is_spoken, opening = False, []
        if self._options.spoken_punctuation and is_clear:
            dictated, start_s = dictate(words), words[0].start
            words, is_spoken = dictated.words, dictated.ends_in_command
            if dictated.leading and before and not before.has_ended:
                kept = before.mark if before.is_spoken or ends_sentence(before.mark) else ""
                mark_before = combined(kept, dictated.leading)
            elif dictated.leading:  # too late to change a mark, so it may only add one
                late = dictated.leading if before and not before.mark else dictated.leading.lstrip(".,?!:;")
                opening = [Word(late, start_s, round(start_s + 0.01, 3), 1.0)] if late else []
        mark = opening[0].text if opening else mark_before if before else "."
        if self._options.language == ENGLISH:  # elsewhere, a point may also end an ordinal
            words = _cased(words, mark or "")
        return Written((*opening, *words), None, mark_before, is_spoken)

    def _spelled(self, words: Sequence[Word]) -> tuple[Word, ...]:
        return hotwords.spelled(words) if (hotwords := self._options.bias) else tuple(words)

    def _language(self, words: Sequence[Word], is_clear: bool) -> str:
        if self._options.language != AUTO:
            return self._options.language
        recent = [*self._recent, *words][-RECENT_WORDS:]
        if is_clear:
            self._recent = recent
        return identify(join(words if len(words) >= TELLING_WORDS else recent))


def _covered(passage: Passage, heard: Sequence[Word]) -> float:
    """The share of the words `heard` near which the reader has written something."""
    return mean(
        any(one.start - NEAR_S < word.start < one.end + NEAR_S for one in passage.words) for word in heard
    )


def _cased(words: Sequence[Word], mark_before: str) -> list[Word]:
    """A sentence begins with a capital, and only a sentence: also where words or marks have been changed."""
    marks = [mark_before, *(split_mark(word.text)[1] for word in words)]
    cased = [
        capitalised(word) if ends_sentence(mark) else word for word, mark in zip(words, marks, strict=False)
    ]
    if cased and not ends_sentence(mark_before):
        cased[0] = continued(cased[0])
    return cased
