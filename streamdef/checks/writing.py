"""The written form of an utterance's final words. It can put them in doubt, and never clears them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from streamdef.audio import to_samples
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.marks import capitalised, ends_sentence, merged, split_mark
from streamdef.decoding.words import Word, join
from streamdef.models.loading import load_second_reader
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.verdict import Finding
from streamdef.written.dictation import combined, continued, dictate
from streamdef.written.languages import ENGLISH, identify
from streamdef.written.numerals import with_numerals
from streamdef.written.reader import SecondReader
from streamdef.written.sentences import OpenSentence
from streamdef.written.support import Support
from streamdef.written.titles import with_titles

AROUND_S = 1.2
"""The audio that is probed on each side of a disagreement."""
TELLING_WORDS, RECENT_WORDS = 4, 40
"""The fewest words that tell an utterance's language, and how many recent words count for a shorter one."""


@dataclass(frozen=True)
class Written:
    words: tuple[Word, ...] = ()
    language: str | None = None
    mark_before: str | None = None
    """The mark that the written text before this should end in. None leaves that as it is."""
    is_mark_spoken: bool = False
    """Whether the user has dictated the last mark."""
    in_doubt: Sequence[Word] = ()
    """Words of the reader's own that could change the meaning."""


class Writing:
    name = "written"

    def __init__(self, options: Options) -> None:
        self._options = options
        self._recent: list[Word] = []
        self._rng = np.random.default_rng(None if options.seed is None else [options.seed, 2])

    def __call__(
        self,
        segment: Segment,
        hypothesis: Hypothesis,
        sentence: OpenSentence | None,
        findings: Sequence[Finding],
    ) -> Written:
        """The written form of an utterance's final words.

        Speech that a check objects to dictates no marks, and has no say in the next one's language.
        """
        if isinstance(passage := segment.passage or segment.second, Exception):
            raise passage
        if not (passage and hypothesis.words):
            return self.unread(hypothesis)
        is_clear = all(finding.outcome in ("clear", "doubted", "unsupported") for finding in findings)
        context, own = hypothesis.context, hypothesis.own
        # Only checked words are acted on, or shown under an alarm, so there the reader's own never stand.
        is_alarm = any(finding.outcome in ("suspect", "failed") for finding in findings)
        view = None if segment.passage or self._options.acts or is_alarm else segment.reading
        held = Support(
            context, own, view, self._options.bias, partial(self._probe, segment), segment.ends_at_pause
        ).hold(passage.words)
        words = with_titles(held.words) if self._options.language == ENGLISH else held.words
        written = self._punctuated(
            words, passage.mark_before if segment.follows_pause else held.mark_before, sentence, is_clear
        )
        language, words = self._language(written.words, is_clear), list(self._spelled(written.words))
        if language == ENGLISH:
            words = with_numerals(words, context[: own.start], context[own.stop :])
        return replace(written, words=tuple(words), language=language, in_doubt=held.in_doubt)

    def unread(self, hypothesis: Hypothesis) -> Written:
        """The final words as they are: those of a grammar, or those that the reader failed on."""
        words, languages = self._spelled(hypothesis.words), self._options.languages
        if words and hypothesis.digit_string:
            words = (merged(words, DigitString(words).digits),)
        return Written(words, languages[0] if len(languages) == 1 else None)

    def _probe(self, segment: Segment, from_s: float, to_s: float) -> list[Word]:
        start_s = max(segment.start_s, from_s - AROUND_S)
        samples = segment.samples[
            to_samples(start_s - segment.start_s) : to_samples(to_s + AROUND_S - segment.start_s)
        ]
        reader = SecondReader(load_second_reader(self._options))
        return reader.under_noise(samples, start_s, self._rng, segment.readings.level)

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
        recent = [*self._recent, *words][-RECENT_WORDS:]
        if is_clear:
            self._recent = recent
        return identify(join(words if len(words) >= TELLING_WORDS else recent), self._options.languages)


def _cased(words: Sequence[Word], mark_before: str) -> list[Word]:
    """The words with a capital at the start of each sentence, and only of a sentence.

    This holds also where words or marks have been changed.
    """
    marks = [mark_before, *(split_mark(word.text)[1] for word in words)]
    cased = [
        capitalised(word) if ends_sentence(mark) else word for word, mark in zip(words, marks, strict=False)
    ]
    if cased and not ends_sentence(mark_before):
        cased[0] = continued(cased[0])
    return cased
