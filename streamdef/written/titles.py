"""English titles, which the reader writes in several ways, and often takes for the end of a sentence."""

from collections.abc import Sequence
from dataclasses import replace

from streamdef.decoding.lexicon import is_common
from streamdef.decoding.marks import bare, capitalised, split_mark, with_mark
from streamdef.decoding.words import Word
from streamdef.written.dictation import DETERMINERS, OPENERS, PREPOSITIONS

TITLES = {
    "mr": "Mr.",
    "mister": "Mr.",
    "mrs": "Mrs.",
    "missus": "Mrs.",
    "ms": "Ms.",
    "dr": "Dr.",
    "doctor": "Dr.",
}
NOUNS_TOO = ("doctor", "ms")


def with_titles(words: Sequence[Word]) -> list[Word]:
    """The words, with each title before a name in its usual short form, and with "U.S." for "US"."""
    result = list(words)
    for n, word in enumerate(words):
        stem, mark = split_mark(word.text)
        said, before = bare(stem), words[n - 1].text.lower() if n else "."
        if said == "misses" and (
            split_mark(before)[1] or before in {*PREPOSITIONS, "to", "with"}
        ):  # no verb there
            said = "missus"
        is_noun = before in DETERMINERS or before.isdigit() or (mark and before.endswith(","))
        if stem == "US":
            result[n] = with_mark(replace(word, text="U.S."), mark)
        elif (
            said in TITLES
            and mark in ("", ".")
            and not is_noun
            and any(_is_name(one, said, mark) for one in words[n + 1 : n + 2])
        ):
            result[n], result[n + 1] = replace(word, text=TITLES[said]), capitalised(words[n + 1])
    return result


def _is_name(word: Word, title: str, mark: str) -> bool:
    """Whether the word after a title and its mark is a name. A capital says nothing after a full stop."""
    text = bare(word.text)
    if not text[:1].isalpha() or text.partition("'")[0] in {*OPENERS, "i"}:
        return False
    has_capital = word.text[0].isupper()
    if title in NOUNS_TOO:
        return has_capital and not (mark and is_common(text))
    return has_capital or not is_common(text) or title in ("mr", "mrs")
