"""Hold the second reader's words against the checked ones. docs/defense.md explains the rule."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from rapidfuzz.distance import Levenshtein

from streamdef.decoding.differences import Change
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.marks import SIGNS, bare, capitalised, mark_between, split_mark, with_mark
from streamdef.decoding.reading import Reading
from streamdef.decoding.spoken import said
from streamdef.decoding.stakes import are_opposites, is_at_stake
from streamdef.decoding.words import Word, join
from streamdef.written.dictation import COMMANDS
from streamdef.written.pairing import Pair, pair_up
from streamdef.written.saying import letters, pattern

OVERRULING_LEAD = 6.0
"""The nats by which the view must prefer its own words to put them in the place of the reader's."""
OVERRULING_HOT_WORD = 20.0
"""The same, where the reader's are a hot word: about the largest bonus that one can have."""
MOST_UNSUPPORTED = 3
"""More words in a row than this are another sentence, and no better hearing of the same one."""
MOST_STRAY, SLIGHT = 2, ("a", "an", "the", "and")
TRAILING_S = 0.6
"""What the reader hears later than this after the last checked word may begin the next utterance."""
SHORTEST_S = 0.01


@dataclass(frozen=True)
class Support:
    heard: Sequence[Word]
    """The checked words, with those beyond a seam."""
    own: range
    """Those of them that this utterance gives."""
    view: Reading | None
    """What weighs a disagreement. With none, the checked words always stand."""
    hotwords: Hotwords | None = None
    plain: Sequence[str] | None = None
    """The undefended reading, which decides about words that only one of the two has."""

    def hold(self, written: Sequence[Word]) -> tuple[list[Word], str | None]:
        """The words to give, on the checked words' times; and after a seam, the mark before them."""
        words: list[Word] = []
        last_s = self.heard[-1].end + TRAILING_S
        written = [self._as_time(word) for word in written if word.start < last_s]
        mark_before, listed, left_out = None, self._listed(written), range(0)
        for pair in pair_up(written, self.heard):
            run = written[pair.written.start : pair.written.stop]
            mine = range(max(pair.heard.start, self.own.start), min(pair.heard.stop, self.own.stop))
            if mine and mine != pair.heard:  # the seam lies within a numeral, or within a disagreement
                words += self._checked(mine, run, keeps_mark=mine.stop == pair.heard.stop)
                mark_before = "" if mine.start > pair.heard.start else mark_before
            elif mine and not run and self._is_stray(pair.heard):
                if words:
                    words[-1] = _doubted(
                        words[-1], f"{words[-1].rival or bare(words[-1].text)} {self._text(mine)}"
                    )
                else:
                    left_out = mine
            elif mine or (not pair.heard and self._is_inside(pair.heard.start)):
                held = self._held(pair, run, is_listed=not listed.isdisjoint(pair.written))
                mark = split_mark(words[-1].text)[1] if words else ""
                if words and not held and not mark:  # the mark of a word that is dropped stays
                    words[-1] = with_mark(words[-1], split_mark(run[-1].text)[1])
                elif words and not run and mine.stop == len(self.heard):  # the reader stopped early
                    words[-1], held[-1] = with_mark(words[-1], ""), with_mark(held[-1], mark)
                words += held
            elif run and pair.heard.stop == self.own.start:
                following = written[pair.written.stop].text if pair.written.stop < len(written) else ""
                mark_before = mark_between(run[-1].text, following)
        if left_out:
            words[0] = _doubted(words[0], f"{self._text(left_out)} {words[0].rival or bare(words[0].text)}")
        return _in_order(words), mark_before

    def _text(self, places: range) -> str:
        return join(self.heard[places.start : places.stop])

    def _is_stray(self, places: range) -> bool:
        """The stream now and then commits a word twice, a piece of one, or a slight word that nobody said."""
        text, size = self._text(places), len(places)
        before = self._text(range(max(0, places.start - size), places.start))
        after = self._text(range(places.stop, places.stop + size))
        near = self.heard[max(0, places.start - 1) : places.stop + 1]
        return (
            self.view is not None
            and size <= MOST_STRAY
            and size < len(self.own)
            and (text in SLIGHT or before.endswith(text) or after.startswith(text))
            and self._heard_listed.isdisjoint(places)
            and not any(is_at_stake(word.text) for word in near)
            and self._plain_prefers(places, ())
        )

    def _plain_prefers(self, places: range, sound: tuple[str, ...]) -> bool:
        if not self.plain:
            return False
        text = [word.text for word in self.heard]
        changed = Change(places.start, places.stop, sound).applied(text)
        return Levenshtein.distance(self.plain, changed) < Levenshtein.distance(self.plain, text)

    def _as_time(self, word: Word) -> Word:
        """This reader often writes half past three as 3.30."""
        stem, text = split_mark(word.text)[0], "".join(letters(one.text) for one in self.heard)
        if re.fullmatch(r"([01]?\d|2[0-3])\.[0-5]\d", stem) and not pattern(stem).search(text):
            return replace(word, text=word.text.replace(".", ":", 1))
        return word

    def _is_inside(self, gap: int) -> bool:
        """Of words that only the reader heard. At a seam, nobody can say whose they are."""
        return (
            self.own.start < gap < self.own.stop
            or gap == self.own.start == 0
            or gap == self.own.stop == len(self.heard)
        )

    def _held(self, pair: Pair, run: Sequence[Word], *, is_listed: bool) -> list[Word]:
        heard = self.heard[pair.heard.start : pair.heard.stop]
        if not run or not self._heard_listed.isdisjoint(pair.heard):
            is_within = pair.heard.stop in self._hot_joints
            return self._checked(pair.heard, run, keeps_mark=not is_within)
        if pair.agrees and not _is_respaced(run, heard):
            return _timed(run, heard)
        sound = said(join(run))
        if self.view is None or _is_at_stake(run, heard) or max(len(run), len(heard)) > MOST_UNSUPPORTED:
            return self._checked(pair.heard, run)
        if pair.agrees and {*sound}.isdisjoint(" ".join(COMMANDS).split()):
            return _timed(run, heard)
        if self._lead(self.view, pair.heard, sound) > (OVERRULING_HOT_WORD if is_listed else OVERRULING_LEAD):
            return self._checked(pair.heard, run)
        if not heard and not is_listed and self.plain and not self._plain_prefers(pair.heard, sound):
            return []
        if not heard:
            at_s = self.heard[pair.heard.start - 1].end if pair.heard.start else self.heard[0].start
            return [_doubted(replace(word, start=at_s, end=at_s), "") for word in run]
        return [_doubted(word, join(heard)) for word in _timed(run, heard)]

    def _checked(self, places: range, run: Sequence[Word], *, keeps_mark: bool = True) -> list[Word]:
        """The checked words, with what they can take of the capitals and marks of the reader's `run`."""
        words = list(self.heard[places.start : places.stop])
        is_name = (
            bool(words and run) and run[0].text[0] == words[0].text[0].upper() and bare(run[0].text) != "i"
        )
        words = [
            capitalised(word) if (is_name and not n) or word.text.partition("'")[0] == "i" else word
            for n, word in enumerate(words)
        ]
        if words and run and keeps_mark:
            words[-1] = with_mark(words[-1], split_mark(run[-1].text)[1])
        return words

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


def _is_respaced(run: Sequence[Word], heard: Sequence[Word]) -> bool:
    """The same letters as other words: "notable" for "not able". Letters that are spelled out are not."""
    written, checked = (re.findall(r"[^\W_]+(?:'\w+)*", join(words).lower()) for words in (run, heard))
    is_spelled = max(map(len, checked), default=1) == 1 or max(map(len, written), default=1) == 1
    return written != checked and letters("".join(written)) == letters("".join(checked)) and not is_spelled


def _is_at_stake(run: Sequence[Word], heard: Sequence[Word]) -> bool:
    """A number, a negation or an opposite changes a meaning by itself."""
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
    """A word that only the reader heard has no time of its own, so it takes a moment from the next."""
    ordered: list[Word] = []
    for word in words:
        start = round(max(word.start, ordered[-1].end if ordered else 0.0), 3)
        end = round(max(word.end, start + SHORTEST_S), 3)
        ordered.append(replace(word, start=start, end=end, confidence=round(word.confidence, 3)))
    return ordered
