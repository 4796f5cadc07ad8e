"""The verdict on each word."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from streamdef.checks.base import Marked
from streamdef.checks.guard import GuardCheck, guard_of
from streamdef.decoding.differences import Change, negations
from streamdef.decoding.stakes import has_opposite, is_at_stake
from streamdef.decoding.words import Word
from streamdef.defense.limits import Statistic
from streamdef.segment import Hypothesis, Segment
from streamdef.verdict import Finding

SHORT_REQUEST_WORDS = 10
"""The most words in a short request, in which any one word may decide what is done."""
CLAUSE_WORDS = 3
"""The fewest words in a row that may be a command of their own."""


class WordVerdicts(GuardCheck):
    """Marks each word for which, under noise, something else is much likelier.

    That matters if it changes what is done.
    """

    name = "words"

    def concerns(self, segment: Segment, hypothesis: Hypothesis) -> bool:
        """Whether the utterance is anything but an answer to a challenge.

        An answer is held against the secret itself, which no changed digit can help to guess.
        """
        return not hypothesis.is_answer

    def __call__(self, segment: Segment, hypothesis: Hypothesis) -> Marked | None:
        if not hypothesis.words:
            return None
        options, limit = self.options, self.limits[Statistic.WORD]
        text = [word.text for word in hypothesis.context]
        doubts = guard_of(segment, hypothesis).doubts(limit)
        won = [doubt.change for doubt in doubts if doubt.change and doubt.nats > limit]
        if not options.is_free_text and len(hypothesis.own) == len(text):
            won += negations(text, segment.plain_text.split())  # a "don't" that noise would drown
        most_lost = min(CLAUSE_WORDS, len(text)) if options.is_free_text else math.inf
        lost = [one for one in won if one.end - one.first - len(one.words) >= most_lost]
        won = [change for change in won if change not in lost]

        marked = _marked(hypothesis.context, won)
        words = tuple(marked[hypothesis.own.start : hypothesis.own.stop])
        score = round(doubts[-1].nats - limit, 3) if doubts else None
        finding = Finding(self.name, "unsupported" if lost else "clear", words[0].start, words[-1].end, score)
        if any(word.doubted for word in words):
            finding = replace(finding, heard=" ".join(won[-1].applied(text)))
        # We know which words are at stake in English only.
        is_strict = options.strict or not options.is_free_text or not options.begins_in_english
        is_any_decisive = is_strict or len(words) <= SHORT_REQUEST_WORDS
        deciding = _deciding(marked, 1 if is_any_decisive else CLAUSE_WORDS)
        if decisive := [marked[n] for n in hypothesis.own if n in deciding]:
            finding = replace(finding, outcome="doubted", start=decisive[0].start, end=decisive[-1].end)
        return Marked(finding, words)


def _marked(words: Sequence[Word], won: Sequence[Change]) -> list[Word]:
    """The words, with each that a change in `won` touches marked as doubted, and given its rival.

    Of several changes, the last stands, unless another decides.
    """
    result = list(words)
    for change in won:
        own = change.places(len(words))
        rival = change.applied([word.text for word in words])[own.start :]
        for n in own:
            word = replace(
                words[n], doubted=True, rival=" ".join(rival[: len(rival) - len(words) + own.stop])
            )
            if _decides(word) or not _decides(result[n]):
                result[n] = word
    return result


def _deciding(words: Sequence[Word], in_a_row: int) -> set[int]:
    """The places of the doubted words that decide by themselves, or by being so many `in_a_row`."""
    places = {n for n, word in enumerate(words) if _decides(word)}
    for is_doubted, group in groupby(range(len(words)), lambda n: words[n].doubted):
        if is_doubted and len(run := list(group)) >= in_a_row:
            places.update(run)
    return places


def _decides(word: Word) -> bool:
    """Whether a number, a negation, an opposite or a clause lies between a word and its rival."""
    if word.rival is None:
        return False
    own, rival = Counter([word.text]), Counter(word.rival.split())
    differing = (own - rival) + (rival - own)
    return len(differing) > CLAUSE_WORDS or any(is_at_stake(text) or has_opposite(text) for text in differing)
