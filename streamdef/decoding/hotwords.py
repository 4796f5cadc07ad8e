"""A user's names and jargon: what each sounds like, where a text may have one, and its spelling."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Self

from rapidfuzz import process
from rapidfuzz.distance import Indel

from streamdef.common.userfiles import read_items, unquoted
from streamdef.decoding.differences import Change
from streamdef.decoding.lexicon import is_common, is_known
from streamdef.decoding.marks import bare, merged, split_mark
from streamdef.decoding.sounds import sound_of
from streamdef.decoding.spoken import plain, said
from streamdef.decoding.words import Word
from streamdef.errors import StreamdefError

MAX_HOTWORDS, MAX_LETTERS, MAX_WORDS = 5000, 100, 8
LEAST_LIKENESS = 0.65
"""The least similarity, in letters or in sounds, at which a hot word is proposed for a stretch.

So silence and noise propose nothing.
"""
MOST_PROPOSALS = 2
EXTRA_WORDS = 2
"""A hot word may have been heard as so many more words than it has."""
PHRASE_GAP_S = 0.8
"""Words that lie further apart are not one hot word."""
ENDINGS = ("'s", "s", "es", "d", "ed", "ing")
SEPARATOR = re.compile(r"\t|[;|→]|->|:(?!\S)|(?<!\d)[:,]|,(?!\d)|\s[-\u2013\u2014]\s|\s[(\[]")
"""The signs that are ambiguous in a file of hot words.

Each may part two hot words, or one from its sound, or else belong to a name.
"""

Sound = tuple[str, ...]


@dataclass(frozen=True)
class Proposal:
    change: Change
    likeness: float
    """How like the stretch the hot word is, from 0 to 1."""


class Hotwords:
    def __init__(self, lines: Iterable[tuple[str, str]], own: Iterable[str] = ()) -> None:
        """`lines` are pairs of a place, for messages, and a line. Our `own` words are added to the user's."""
        self._lines: list[tuple[str, str]] = []
        self._spellings: dict[Sound, str] = {}
        for count, (place, line) in enumerate(lines, 1):
            if count > MAX_HOTWORDS:
                raise StreamdefError(f"{place}: there may be at most {MAX_HOTWORDS} hot words")
            try:
                spelling, sounds = _entry(line)
            except ValueError as error:
                raise StreamdefError(f"{place}: {error}") from None
            self._lines.append((place, line))
            for sound in sounds:
                self._spellings.setdefault(sound, spelling)
        self._own = tuple(own)
        for word in self._own:
            self._spellings.setdefault(tuple(word.split()), word)
        self._sounds = list(self._spellings)
        self._letters = [_letters(sound) for sound in self._sounds]
        self._phones = [sound_of(sound) for sound in self._sounds]
        self._longest = max(map(len, self._sounds), default=0)
        self._beginnings = {sound[:n] for sound in self._sounds for n in range(1, len(sound))}
        self._like = lru_cache(maxsize=2**12)(self._search)  # a stream asks about a stretch at every step

    @classmethod
    def load(cls, path: Path) -> Self:
        """Read a file that has a hot word on each line."""
        return cls((place, _as_meant(place, item)) for place, item in read_items(path))

    @property
    def lines(self) -> list[str]:
        return [line for _, line in self._lines]

    def adding(self, own: Iterable[str]) -> "Hotwords":
        return Hotwords(self._lines, own)

    def __reduce__(self) -> tuple[object, ...]:
        """Pickle only the lines, from which a cluster's workers build the rest."""
        return Hotwords, (self._lines, self._own)

    def __len__(self) -> int:
        return len(self._sounds)

    def proposals(self, words: Sequence[Word], first: int = 0) -> Iterator[list[Proposal]]:
        """The hot words that each stretch from word `first` on is like, as they sound: a list for each."""
        keys = tuple(_key(word.text) for word in words)
        for start in range(first, len(words)):
            for end in range(start + 1, _reach(words, start, self._longest + EXTRA_WORDS) + 1):
                if like := self._like(keys[start:end]):
                    yield [Proposal(Change(start, end, sound), likeness) for sound, likeness in like]

    def matches(self, words: Sequence[Word]) -> Iterator[Change]:
        """Where the words say a hot word, with its spelling. The longest counts."""
        keys, start = tuple(_key(word.text) for word in words), 0
        while start < len(words):
            for end in range(_reach(words, start, self._longest), start, -1):
                if spelling := self._spelling(keys[start:end]):
                    if words[start].text[0].isupper() and spelling.islower() and is_ordinary(spelling):
                        spelling = spelling.capitalize()  # it may begin a sentence
                    yield Change(start, end, (spelling,))
                    start = end - 1
                    break
            start += 1

    def spelled(self, words: Sequence[Word]) -> tuple[Word, ...]:
        """The words, with each hot word merged into one word in the user's spelling."""
        result = list(words)
        for match in reversed(list(self.matches(words))):
            result[match.first : match.end] = [merged(words[match.first : match.end], *match.words)]
        return tuple(result)

    def may_go_on(self, words: Sequence[Word], following: Sequence[Word]) -> bool:
        """Whether the last `words` and all that follow them are the beginning of a longer hot word."""
        keys, rest = (tuple(_key(word.text) for word in run) for run in (words[-self._longest :], following))
        return any((*keys[n:], *rest) in self._beginnings for n in range(len(keys)))

    def _spelling(self, keys: Sound) -> str | None:
        """The user's spelling of the hot word that `keys` say, if any.

        It is also found with "'s", and as a plural that is no common word: "iPhones", but not "Bills".
        """
        for ending in ("", "'s", "s"):
            spelling = self._spellings.get((*keys[:-1], keys[-1].removesuffix(ending)))
            if spelling and not (ending == "s" and is_common(keys[-1])):
                return spelling + ending
        return None

    def _may_replace(self, keys: Sound, sound: Sound) -> bool:
        """Whether the hot word `sound` may replace the heard words `keys`.

        The model needs no help with an ordinary word, or to tell one form of a word from another.
        """
        for heard in (_letters(keys), *keys):
            short, long = sorted((heard, _letters(sound)), key=len)
            if any(long == short + ending for ending in ENDINGS):
                return False
        is_ours = " ".join(sound) in self._own
        return is_ours or not (is_ordinary(self._spellings[sound]) and all(map(is_known, keys)))

    def _search(self, keys: Sound) -> list[tuple[Sound, float]]:
        likeness: dict[int, float] = {}
        for query, choices in ((_letters(keys), self._letters), (sound_of(keys), self._phones)):
            for _, score, n in process.extract(
                query,
                choices,
                scorer=Indel.normalized_similarity,
                score_cutoff=LEAST_LIKENESS,
                limit=MOST_PROPOSALS,
            ):
                likeness[n] = max(score, likeness.get(n, 0.0))
        best = sorted(likeness, key=likeness.__getitem__, reverse=True)[:MOST_PROPOSALS]
        return [(self._sounds[n], likeness[n]) for n in best if self._may_replace(keys, self._sounds[n])]


def is_ordinary(spelling: str) -> bool:
    """Whether a spelling has only common words, and no capital but perhaps its first letter."""
    return all(map(is_common, (spelling[:1].lower() + spelling[1:]).split()))


def is_hotword(line: str) -> bool:
    try:
        _entry(line)
    except ValueError:
        return False
    return True


def _as_meant(place: str, item: str) -> str:
    """A file's item as `spelling` or `spelling = sound`, without its comment and its quotes."""
    item = unquoted(re.sub(r"\s#.*", "", item))
    spelling, has_sound, how = (unquoted(part) for part in item.partition("="))
    if not has_sound and (separator := SEPARATOR.search(item)):
        raise StreamdefError(
            f"{place}: the {separator.group().strip() or 'tab'!r} in {item[:MAX_LETTERS]!r} is ambiguous: "
            "put each hot word on a line of its own, and write this one as `spelling = how it sounds`"
        )
    return f"{spelling} = {how}".strip() if has_sound else item


def _entry(line: str) -> tuple[str, list[Sound]]:
    """Parse a hot word's line into its spelling and the ways to say it."""
    spelling, has_sound, how = (" ".join(part.split()) for part in line.partition("="))
    if len(line) > 2 * MAX_LETTERS or max(len(spelling), len(how)) > MAX_LETTERS:
        raise ValueError(f"a hot word, and its sound, may each have at most {MAX_LETTERS} letters")
    if not has_sound and spelling.count(",") > 1:
        raise ValueError("put each hot word on a line of its own, not in a list with commas")
    if not (spelling + how).isprintable():
        raise ValueError("a hot word may not hold control characters")
    sound = said(re.sub(r"(?<=\w)#", " sharp", how if has_sound else spelling))
    if not any(map(str.isalnum, spelling)) or not sound:
        raise ValueError(f"{line!r} cannot be said: write a word, or `spelling = how it sounds`")
    if len(sound) > MAX_WORDS:
        raise ValueError(f"{spelling!r} is said in more than {MAX_WORDS} words")
    as_written = tuple(map(_key, spelling.split()))  # the second reader may know the word
    return spelling, [sound, as_written] if all(as_written) and len(as_written) <= MAX_WORDS else [sound]


@lru_cache(maxsize=2**14)
def _key(text: str) -> str:
    return plain(bare(text))


def _letters(words: Sequence[str]) -> str:
    return "".join(words)


def _reach(words: Sequence[Word], start: int, most: int) -> int:
    """The end of the longest run from `start` that no mark and no pause divides."""
    end = start + 1
    while end < min(len(words), start + most):
        if split_mark(words[end - 1].text)[1] or words[end].start - words[end - 1].end > PHRASE_GAP_S:
            break
        end += 1
    return end
