"""The written form of an utterance's final words. Nothing that is decided rests on it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import mean

import numpy as np

from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.marks import capitalised, ends_sentence, merged, split_mark
from streamdef.decoding.words import Word, join
from streamdef.defense.warp import Warp
from streamdef.verdict.base import Interpretation, Setup, Speech
from streamdef.written.dictation import combined, continued, dictate
from streamdef.written.languages import AUTO, ENGLISH, identify
from streamdef.written.numerals import with_numerals
from streamdef.written.passage import NO_CONTEXT, Passage
from streamdef.written.sentences import BEFORE_WORD_S, OpenSentence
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

    def __init__(self, setup: Setup) -> None:
        self._setup, self._choices = setup, setup.choices
        self._scribe = setup.scribe if setup.choices.is_free_text else None
        self.is_check = self._scribe is not None and not setup.second_reader_leads
        """Whether it holds one model's words against another's."""
        # Draws of its own, so that a seed gives the same checked words with and without written text.
        self._rng = np.random.default_rng(None if setup.settings.seed is None else [setup.settings.seed, 1])
        self._recent: list[Word] = []

    def __call__(self, speech: Speech, final: Interpretation, *, is_clear: bool) -> Written:
        """Speech that a check objects to dictates no marks, and has no say in the next one's language."""
        if not self._scribe or not final.words:
            return self.unread(final)
        if isinstance(passage := speech.reading, Passage):
            view = None
        else:
            passage, view = self._read(speech), None if self._choices.withholds else speech.view
        own = range(len(final.before), len(final.before) + len(final.words))
        plain = speech.plain_text.split() if view else None
        support = Support([*final.before, *final.words, *final.after], own, view, self._choices.bias, plain)
        words, mark_at_seam = support.hold(passage.words)
        written = self._punctuated(
            words, mark_at_seam if speech.follows_seam else passage.mark_before, speech.sentence, is_clear
        )
        language, words = self._language(written.words, is_clear), list(self._spelled(written.words))
        if language == ENGLISH:
            words = with_numerals(words, final.before, final.after)
        return replace(written, words=tuple(words), language=language)

    def unread(self, final: Interpretation) -> Written:
        """The final words as they are: those of a grammar, or those that the reader failed on."""
        words = self._spelled(final.words)
        if words and final.digit_string:
            words = (merged(words, DigitString(words).digits),)
        return Written(words, None if self._choices.language == AUTO else self._choices.language)

    def _read(self, speech: Speech) -> Passage:
        assert self._scribe
        samples, start_s, context = speech.samples, speech.start_s, NO_CONTEXT
        if speech.sentence and len(speech.sentence.context) and not speech.follows_seam:
            # The reader takes a long pause for a full stop, so it hears a short one.
            lead = to_samples(max(0.0, speech.heard[0].start - BEFORE_WORD_S - start_s))
            samples, start_s, context = samples[lead:], start_s + lead / SAMPLE_RATE, speech.sentence.context
        passage = self._scribe.read(samples, start_s, Warp.draw(self._rng), context)
        if _covered(passage, speech.heard) >= LEAST_COVERED:
            return passage
        # Now and then it passes over a sentence, above all after another voice.
        again = self._scribe.read(speech.samples, speech.start_s, Warp.draw(self._rng))
        return max(passage, again, key=lambda one: _covered(one, speech.heard))

    def _punctuated(
        self, words: list[Word], mark_before: str | None, before: OpenSentence | None, is_clear: bool
    ) -> Written:
        is_fixed = before is not None and (before.is_spoken or before.has_ended)
        if before and (is_fixed or mark_before is None):
            mark_before = before.mark
        is_spoken, opening = False, []
        if self._choices.spoken_punctuation and is_clear:
            dictated, start_s = dictate(words), words[0].start
            words, is_spoken = dictated.words, dictated.ends_in_command
            if dictated.leading and before and not before.has_ended:
                kept = before.mark if before.is_spoken or ends_sentence(before.mark) else ""
                mark_before = combined(kept, dictated.leading)
            elif dictated.leading:  # too late to change a mark, so it may only add one
                late = dictated.leading if before and not before.mark else dictated.leading.lstrip(".,?!:;")
                opening = [Word(late, start_s, round(start_s + 0.01, 3), 1.0)] if late else []
        mark = opening[0].text if opening else mark_before if before else "."
        if self._choices.language == ENGLISH:  # elsewhere, a point may also end an ordinal
            words = _cased(words, mark or "")
        return Written((*opening, *words), None, mark_before, is_spoken)

    def _spelled(self, words: Sequence[Word]) -> tuple[Word, ...]:
        return hotwords.spelled(words) if (hotwords := self._choices.bias) else tuple(words)

    def _language(self, words: Sequence[Word], is_clear: bool) -> str:
        if self._choices.language != AUTO:
            return self._choices.language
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
