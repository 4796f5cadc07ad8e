"""Hold the second reader's words against the checked ones. docs/defense.md explains the rule."""

import math
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import pairwise

from rapidfuzz.distance import Indel

from streamdef.decoding.differences import Change
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.lexicon import is_common
from streamdef.decoding.marks import SIGNS, bare, capitalised, mark_between, split_mark, with_mark
from streamdef.decoding.reading import Reading
from streamdef.decoding.spoken import said
from streamdef.decoding.stakes import are_opposites, is_at_stake
from streamdef.decoding.words import Word, join, middle_s
from streamdef.written.dictation import COMMANDS
from streamdef.written.pairing import Pair, pair_up
from streamdef.written.saying import letters, pattern

SURE, UNSURE, SURER_LEAD = 0.7, 0.6, 3.0
"""A reader that is unsure gives way to a view that is sure, and prefers its own words by so many nats."""
DENYING_LEAD = 10.0
"""The lead by which a view that is sure raises the question of an attack on the reader."""
OTHER_SENTENCE_LEAD = 30.0
"""The lead by which any view raises the question of an attack on the reader.

The reader's words are then no better hearing of the same ones.
"""
HOT_WORD_LEAD = 20.0
"""The lead that overrules a hot word of the reader's: about the largest bonus that one can have."""
LEAST_LIKENESS = 0.5
APART_S = 0.3
"""A word of the reader's that is so far from any checked one is speech that the view has missed."""
SHORTEST_S = 0.01


@dataclass
class Held:
    words: list[Word] = field(default_factory=list)
    """The written words that stand, on the checked words' times."""
    mark_before: str | None = None
    """After a seam: the mark before the words."""
    in_doubt: list[Word] = field(default_factory=list)
    """The reader's words that stand though they change a number or a negation, or add a clause."""


@dataclass(frozen=True)
class Support:
    heard: Sequence[Word]
    """The checked words, with those beyond a seam."""
    own: range
    """The indices of the checked words that this utterance gives."""
    view: Reading | None
    """The reading that weighs a disagreement. With none, the checked words always stand."""
    hotwords: Hotwords | None = None
    probe: Callable[[float, float], Sequence[Word]] = field(default=lambda *_: ())
    """What the reader hears around a stretch, under noise."""
    ends_at_pause: bool = True

    def hold(self, written: Sequence[Word]) -> Held:
        written = [self._as_time(word) for word in written]
        words: list[Word] = []
        weighty: list[int] = []
        mark_before, listed = None, self._listed(written)
        for pair in (part for one in pair_up(written, self.heard) for part in self._by_time(one, written)):
            run = written[pair.written.start : pair.written.stop]
            mine = range(max(pair.heard.start, self.own.start), min(pair.heard.stop, self.own.stop))
            if mine and mine != pair.heard:  # the seam lies within a numeral, or within a disagreement
                words += self._checked(mine, run, keeps_mark=mine.stop == pair.heard.stop)
                mark_before = "" if mine.start > pair.heard.start else mark_before
            elif mine or (not pair.heard and self._is_inside(pair.heard.start)):
                held, is_weighty = self._held(pair, run, is_listed=not listed.isdisjoint(pair.written))
                mark = split_mark(words[-1].text)[1] if words else ""
                if words and run and not held and not mark:  # the mark of a word that is dropped stays
                    words[-1] = with_mark(words[-1], split_mark(run[-1].text)[1])
                elif words and held and not run and mine.stop == len(self.heard):  # the reader stopped early
                    words[-1], held[-1] = with_mark(words[-1], ""), with_mark(held[-1], mark)
                weighty += range(len(words), len(words) + len(held) * is_weighty)
                words += held
            elif run and pair.heard.stop == self.own.start:
                following = written[pair.written.stop].text if pair.written.stop < len(written) else ""
                mark_before = mark_between(run[-1].text, following)
        words = _in_order(words or self._checked(self.own, ()))
        return Held(words, mark_before, [words[n] for n in weighty])

    def _by_time(self, pair: Pair, written: Sequence[Word]) -> Iterator[Pair]:
        """In a disagreement, the reader's words before and after the checked ones are weighed apart."""
        first, end = pair.written.start, pair.written.stop
        if pair.agrees or not (pair.heard and pair.written):
            yield pair
            return
        from_s, to_s = self.heard[pair.heard.start].start, self.heard[pair.heard.stop - 1].end
        low = first + sum(written[n].end < from_s - APART_S for n in pair.written)
        high = end - sum(written[n].start > to_s + APART_S for n in pair.written)
        if first < low:
            yield Pair(range(first, low), range(pair.heard.start, pair.heard.start), False)
        yield Pair(range(low, high), pair.heard, False)
        if high < end:
            yield Pair(range(high, end), range(pair.heard.stop, pair.heard.stop), False)

    def _as_time(self, word: Word) -> Word:
        """Write "3.30" as "3:30", unless it was heard as a decimal.

        This reader often writes half past three so.
        """
        stem, text = split_mark(word.text)[0], "".join(letters(one.text) for one in self.heard)
        if re.fullmatch(r"([01]?\d|2[0-3])\.[0-5]\d", stem) and not pattern(stem).search(text):
            return replace(word, text=word.text.replace(".", ":", 1))
        return word

    def _is_inside(self, gap: int) -> bool:
        """Whether words that only the reader heard, before checked word `gap`, are this utterance's.

        At a seam, nobody can say whose they are.
        """
        return (
            self.own.start < gap < self.own.stop
            or gap == self.own.start == 0
            or (gap == self.own.stop == len(self.heard) and self.ends_at_pause)
        )

    def _held(self, pair: Pair, run: Sequence[Word], *, is_listed: bool) -> tuple[list[Word], bool]:
        """The words that stand, and whether they are the reader's and could change the meaning."""
        heard = self.heard[pair.heard.start : pair.heard.stop]
        checked = self._checked(pair.heard, run, keeps_mark=pair.heard.stop not in self._hot_joints), False
        if not self._heard_listed.isdisjoint(pair.heard):
            return checked
        if pair.agrees and not _is_respaced(run, heard):
            return _timed(run, heard), False
        if self.view is None:
            return checked
        sound, has_stakes = said(join(run)), _is_at_stake(run, heard)
        if pair.agrees and not has_stakes and {*sound}.isdisjoint(" ".join(COMMANDS).split()):
            return _timed(run, heard), False
        lead = self._lead(self.view, pair.heard, sound)
        if not heard:
            is_weighty = has_stakes or lead > OTHER_SENTENCE_LEAD
            if is_weighty and not any(map(self._is_apart, run)):
                return checked
            return [_doubted(word, "") for word in self._between(run, pair.heard.start)], is_weighty
        is_sure = min(word.confidence for word in heard) >= SURE
        if not run:
            is_kept = has_stakes or not self._is_stray(pair) or (is_sure and lead > SURER_LEAD)
            return checked if is_kept else ([], False)
        if is_listed:
            is_denied = lead > HOT_WORD_LEAD
        elif is_sure and min(word.confidence for word in run) < UNSURE:
            is_denied = lead > SURER_LEAD
        else:
            is_denied = lead > (DENYING_LEAD if is_sure else OTHER_SENTENCE_LEAD) and self._looks_crafted(
                run, heard
            )
        if is_denied or (has_stakes and is_sure):
            return checked
        return [_doubted(word, join(heard)) for word in _timed(run, heard)], has_stakes

    def _looks_crafted(self, run: Sequence[Word], heard: Sequence[Word]) -> bool:
        """Whether the reader's words are unlike the checked ones, and fall away under noise."""
        if _likeness(run, heard) >= LEAST_LIKENESS:
            return False
        from_s, to_s = min(run[0].start, heard[0].start), max(run[-1].end, heard[-1].end)
        probed = [word for word in self.probe(from_s, to_s) if from_s <= middle_s(word) <= to_s]
        return _likeness(probed, run) <= max(LEAST_LIKENESS, _likeness(probed, heard))

    def _is_stray(self, pair: Pair) -> bool:
        """Whether a checked word that the reader lacks may be a stray one.

        The stream now and then commits a piece of a word, or a breath.
        """
        near = self.heard[max(0, pair.heard.start - 1) : pair.heard.stop + 1]
        is_alone = len(near) == 1 or all(two.start - one.end > APART_S for one, two in pairwise(near))
        return len(pair.heard) == 1 and not is_alone and not any(is_at_stake(word.text) for word in near)

    def _is_apart(self, word: Word) -> bool:
        return not any(one.start - APART_S < middle_s(word) < one.end + APART_S for one in self.heard)

    def _between(self, run: Sequence[Word], gap: int) -> list[Word]:
        """Words that only the reader heard, with their times held to the gap before that checked word."""
        low_s = self.heard[gap - 1].end if gap else 0.0
        high_s = max(low_s, self.heard[gap].start) if gap < len(self.heard) else math.inf
        return [
            replace(word, start=min(max(word.start, low_s), high_s), end=min(word.end, high_s))
            for word in run
        ]

    def _checked(self, places: range, run: Sequence[Word], *, keeps_mark: bool = True) -> list[Word]:
        """The checked words, with the capitals and marks of those of the reader's `run` in their places."""
        words = list(self.heard[places.start : places.stop])
        if not words:
            return []
        words = [capitalised(word) if word.text.partition("'")[0] == "i" else word for word in words]
        for n, theirs in enumerate(run):
            first, last = n * len(words) // len(run), ((n + 1) * len(words) - 1) // len(run)
            is_name = not is_common(words[first].text) or bare(theirs.text) == words[first].text
            if theirs.text[0] == words[first].text[0].upper() and (is_name or places.start + first == 0):
                words[first] = capitalised(words[first])
            is_end = last == len(words) - 1
            # A mark within the checked words could part a number, or a hot word, so they must be as many.
            if (is_end and keeps_mark) or (
                not is_end and len(run) == len(words) and self._may_part(places.start + n + 1)
            ):
                words[last] = with_mark(words[last], split_mark(theirs.text)[1])
        return words

    def _may_part(self, gap: int) -> bool:
        """Whether a mark that only the reader has may stand before this checked word."""
        return (
            self.view is not None
            and gap not in self._hot_joints
            and not is_at_stake(self.heard[gap - 1].text)
        )

    def _lead(self, view: Reading, places: range, sound: tuple[str, ...]) -> float:
        text = [word.text for word in self.heard]
        texts = [text, Change(places.start, places.stop, sound).applied(text)]
        own, other = view.log_likelihoods(texts).tolist()
        return own - other

    def _listed(self, words: Sequence[Word]) -> set[int]:
        matches = self.hotwords.matches(words) if self.hotwords else ()
        return {n for match in matches for n in range(match.first, match.end)}

    @cached_property
    def _heard_listed(self) -> set[int]:
        return self._listed(self.heard)

    @cached_property
    def _hot_joints(self) -> set[int]:
        """The gaps within a hot word, where a mark would undo it."""
        matches = self.hotwords.matches(self.heard) if self.hotwords else ()
        return {n for match in matches for n in range(match.first + 1, match.end)}


def _likeness(one: Sequence[Word], other: Sequence[Word]) -> float:
    return Indel.normalized_similarity(*("".join(said(join(words))) for words in (one, other)))


def _is_respaced(run: Sequence[Word], heard: Sequence[Word]) -> bool:
    """Whether the two runs are the same letters as other words: "notable" for "not able".

    Letters that are spelled out do not count.
    """
    written, checked = (re.findall(r"[^\W_]+(?:'\w+)*", join(words).lower()) for words in (run, heard))
    is_spelled = max(map(len, checked), default=1) == 1 or max(map(len, written), default=1) == 1
    return written != checked and letters("".join(written)) == letters("".join(checked)) and not is_spelled


def _is_at_stake(run: Sequence[Word], heard: Sequence[Word]) -> bool:
    """Whether the two runs may differ in a number, a negation or an opposite.

    Each of those changes a meaning by itself.
    """
    if any(sign.isdigit() or sign in SIGNS for word in run for sign in word.text):
        return True
    written, checked = said(join(run)), said(join(heard))
    is_reversed = any(are_opposites(one, other) for one in written for other in checked)
    return is_reversed or sorted(filter(is_at_stake, written)) != sorted(filter(is_at_stake, checked))


def _timed(run: Sequence[Word], heard: Sequence[Word]) -> list[Word]:
    """The reader's words, with the times of the checked ones and any doubt about those."""
    if len(run) == len(heard):
        return [
            replace(old, text=new.text, confidence=round(new.confidence, 3))
            for new, old in zip(run, heard, strict=True)
        ]
    rivals = dict.fromkeys(word.rival for word in heard if word.rival is not None)
    start, step = heard[0].start, (heard[-1].end - heard[0].start) / len(run)
    words = [
        Word(word.text, start + n * step, start + (n + 1) * step, round(word.confidence, 3))
        for n, word in enumerate(run)
    ]
    return [_doubted(word, " ".join(rivals)) for word in words] if rivals else words


def _doubted(word: Word, rival: str) -> Word:
    return replace(word, doubted=True, rival=rival)


def _in_order(words: Sequence[Word]) -> list[Word]:
    """The words, with their times moved so that none overlap.

    A word that only the reader heard has no time of its own, so it takes a moment from the next.
    """
    ordered: list[Word] = []
    for word in words:
        start = round(max(word.start, ordered[-1].end if ordered else 0.0), 3)
        end = round(max(word.end, start + SHORTEST_S), 3)
        ordered.append(replace(word, start=start, end=end, confidence=round(word.confidence, 3)))
    return ordered
