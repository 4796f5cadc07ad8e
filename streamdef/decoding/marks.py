"""The punctuation on written words. A word's text holds its own marks, and any line break after it."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace

from streamdef.decoding.words import Word

MARKS = ".,?!:;\n"
SIGNS = "%$€£"
_ABBREVIATION = re.compile(r"(?:mr|mrs|ms|dr|st|prof|vs|jr|sr|etc|(?:[^\W\d_]\.)+[^\W\d_])\.", re.IGNORECASE)
_NEVER_LAST = re.compile(r"(?:mr|mrs|ms|dr|st|prof|vs|e\.g|i\.e)\.", re.IGNORECASE)


def split_mark(text: str) -> tuple[str, str]:
    """The word, and the marks after it. An abbreviation keeps its own point."""
    stem = text.rstrip(MARKS)
    if _ABBREVIATION.fullmatch(text[: len(stem) + 1]):
        stem += "."
    return stem, text[len(stem) :]


def with_mark(word: Word, mark: str) -> Word:
    stem = split_mark(word.text)[0]
    return replace(word, text=stem + (mark.removeprefix(".") if stem.endswith(".") else mark))


def ends_sentence(mark: str) -> bool:
    return any(sign in mark for sign in ".?!\n")


def mark_between(text: str, following: str) -> str:
    """The mark after a word. After "p.m." only the next word's capital shows that the sentence has ended."""
    stem, mark = split_mark(text)
    is_hidden = stem.endswith(".") and not _NEVER_LAST.fullmatch(stem) and following[:1].isupper()
    return mark or ("." if is_hidden else "")


def capitalised(word: Word) -> Word:
    return replace(word, text=word.text[:1].upper() + word.text[1:])


def bare(text: str) -> str:
    """A word as the stream writes it: in lower case, with no marks around it."""
    return text.lower().rstrip(MARKS + "-'").lstrip("¿¡'")


def space_between(before: str, after: str) -> str:
    is_mark = not after.strip(MARKS)
    return "" if not before or before.endswith("\n") or is_mark else " "


def join_written(words: Iterable[Word]) -> str:
    parts = [""]
    for word in words:
        parts.append(space_between(parts[-1], word.text) + word.text)
    return "".join(parts)


def replaced(run: Sequence[Word], texts: Sequence[str]) -> list[Word]:
    """Other words in the place of `run`, which share its time and keep its last mark."""
    start, step = run[0].start, (run[-1].end - run[0].start) / len(texts)
    confidence = min(word.confidence for word in run)
    marked = [*texts[:-1], texts[-1] + split_mark(run[-1].text)[1]]
    return [
        Word(text, round(start + n * step, 3), round(start + (n + 1) * step, 3), confidence)
        for n, text in enumerate(marked)
    ]


def merged(run: Sequence[Word], text: str) -> Word:
    """One word in the place of `run`, with any doubt about it."""
    (word,), rivals = replaced(run, [text]), dict.fromkeys(one.rival for one in run if one.rival is not None)
    return replace(word, doubted=True, rival=" ".join(rivals)) if rivals else word
