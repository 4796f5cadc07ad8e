"""The verdict on each word."""

from collections.abc import Sequence
from dataclasses import replace

from streamdef.checks.base import Check, Marked
from streamdef.checks.guard import GuardCheck
from streamdef.decoding.differences import Change, negations
from streamdef.decoding.stakes import has_opposite, is_at_stake
from streamdef.decoding.words import Word
from streamdef.defense.doubt import contests, marked
from streamdef.options import Options
from streamdef.segment import Hypothesis, Segment
from streamdef.verdict import Finding
from streamdef.written.languages import ENGLISH

SHORT_REQUEST_WORDS = 10
"""In an utterance of up to so many words, any one of them may decide what is done."""


class WordVerdicts(Check):
    """Under noise, does a rival lead any word?"""

    name = "words"
    applies = staticmethod(GuardCheck.applies)

    def concerns(self, segment: Segment, hypothesis: Hypothesis) -> bool:
        """An answer is held against the secret itself, which no changed digit can help to guess."""
        return not hypothesis.is_answer

    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Marked | None:
        if not hypothesis.words:
            return None
        words = [word.shifted(-segment.start_s) for word in hypothesis.context]
        held = contests(segment.readings, words, hypothesis.own, hypothesis.rivals)
        held.sort(key=lambda contest: contest.excess)
        won = [contest.change for contest in held if contest.excess > 0]
        if not self.options.is_free_text and len(hypothesis.own) == len(words):
            # A "don't" that noise would drown.
            won += negations([word.text for word in words], segment.plain_text.split())
        return with_doubts(self.options, hypothesis, won, round(held[-1].excess, 3) if held else None)


def with_doubts(
    options: Options, hypothesis: Hypothesis, won: Sequence[Change], score: float | None
) -> Marked:
    """Mark the words that a rival has won. The utterance is in doubt if that could change what is done."""
    words = tuple(marked(hypothesis.context, won)[hypothesis.own.start : hypothesis.own.stop])
    finding = Finding(WordVerdicts.name, "clear", words[0].start, words[-1].end, score)
    if doubted := [word for word in words if word.doubted]:
        finding = replace(
            finding, heard=" ".join(won[-1].applied([word.text for word in hypothesis.context]))
        )
        # We know which words are at stake in English only.
        any_counts = options.strict or not options.is_free_text or options.language != ENGLISH
        if (
            decisive := doubted
            if any_counts or len(words) <= SHORT_REQUEST_WORDS
            else [*filter(_decides, doubted)]
        ):
            finding = replace(finding, outcome="doubted", start=decisive[0].start, end=decisive[-1].end)
    return Marked(finding, words)


def _decides(word: Word) -> bool:
    """Whether a number, a negation or an opposite is among the differences between a word and its rival."""
    differing = {word.text} ^ {*(word.rival or "").split()}
    return any(is_at_stake(text) or has_opposite(text) for text in differing)
