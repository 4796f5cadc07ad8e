"""When a word becomes final, and where the final words end in each new reading."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from rapidfuzz.distance import Levenshtein

from streamdef.decoding.biasing import biased
from streamdef.decoding.differences import Change
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.stakes import CARDINALS, may_become_at_stake
from streamdef.decoding.words import Word

SURE, SURE_AGE_S = 0.99, 0.24
STEADY, STEADY_AGE_S = 0.9, 0.64
"""A less certain word is final early too, if the reading before had it, within SAME_WORD_S."""
SAME_WORD_S = 0.5
SURE_LAST, SURE_LAST_AGE_S, LAST_WORD_AGE_S = 0.995, 0.32, 0.96
"""The certainty and the ages at which a word with nothing after it is final.

It may still grow by another piece, so it needs more certainty, or waits longer.
"""
HOTWORD_AGE_S = 1.28
"""The age up to which a word may yet turn out to be the beginning of a hot word."""
LETTERS_PER_S = 2.0
"""What a second's distance from the expected seam costs, in edits."""


@dataclass(frozen=True)
class CommitRule:
    age_s: float
    early: bool
    early_last: bool = True
    """Whether a word with nothing after it may be final early too."""

    def count(
        self, pending: Sequence[Word], certainty: Callable[[int], float], now_s: float, before: Sequence[Word]
    ) -> int:
        """How many of the leading words are final. `before` is the previous reading."""
        for n, word in enumerate(pending):
            is_last, age_s = n == len(pending) - 1, now_s - word.end
            if age_s >= (max(self.age_s, LAST_WORD_AGE_S) if is_last else self.age_s):
                continue
            if is_last and (not self.early_last or may_become_at_stake(word.text)):
                return n
            if not self.early or age_s < _early_age_s(certainty(n), is_last, _is_in(word, before)):
                return n
        return len(pending)


def _early_age_s(certainty: float, is_last: bool, is_repeated: bool) -> float:
    if is_last:
        return SURE_LAST_AGE_S if certainty >= SURE_LAST else math.inf
    if certainty >= SURE:
        return SURE_AGE_S
    return STEADY_AGE_S if certainty >= STEADY and is_repeated else math.inf


def _is_in(word: Word, reading: Sequence[Word]) -> bool:
    return any(other.text == word.text and abs(other.end - word.end) < SAME_WORD_S for other in reading)


def count_with_hotwords(
    hotwords: Hotwords, reading: Sequence[Word], changes: Sequence[Change], final: range, now_s: float
) -> int:
    """How many of the words that would be `final` still are. None may be only a part of a hot word."""
    end = final.stop
    if end > final.start and now_s - reading[end - 1].end < HOTWORD_AGE_S:
        end = min(end, len(reading) - 2)  # it may be one with the next word, which is not whole yet
    while end > final.start:
        if parted := [change for change in changes if change.first < end < change.end]:
            end = parted[0].first
            continue
        words = biased(reading[:end], [change for change in changes if change.end <= end])
        whole, cut = biased(reading, changes), len(words) - final.start
        is_parted = any(match.first < cut < match.end for match in hotwords.matches(whole[final.start :]))
        has_stopped = now_s - reading[-1].end >= HOTWORD_AGE_S
        # The last word may still grow.
        if not is_parted and (has_stopped or not hotwords.may_go_on(words, whole[len(words) : -1])):
            break
        end -= 1
    return max(0, end - final.start)


def find_seam(committed: Sequence[Word], reading: Sequence[Word]) -> int:
    """How many of the reading's words stand for the committed ones.

    The model's spikes drift as more audio arrives, so a cut by time doubles words. The cut is made by
    text, without spaces since readings disagree on them; time only settles repeats and near ties.
    """
    if not committed:
        return 0
    # One model may have written as a numeral what the other has in words. Time then settles the numbers.
    has_numeral = any(sign.isdigit() for word in (*committed, *reading) for sign in word.text)

    def letters(words: Sequence[Word]) -> str:
        return "".join(word.text for word in words if not (has_numeral and _is_number(word.text)))

    own = letters(committed)

    def cost(count: int) -> float:
        edits = Levenshtein.distance(own, letters(reading[:count]))
        end_s = reading[count - 1].end if count else committed[0].start
        return edits + LETTERS_PER_S * abs(end_s - committed[-1].end)

    return min(range(len(reading) + 1), key=cost)


def _is_number(text: str) -> bool:
    return text in CARDINALS or any(map(str.isdigit, text))
