"""Hot words from what clients give as a hint: a list of names, or sentences that use them."""

import re
from collections.abc import Iterable, Iterator

from streamdef.decoding.hotwords import MAX_HOTWORDS, is_hotword, is_ordinary

MOST_WORDS_IN_TERM = 3
LONG_WORD = 6


def in_prompt(prompt: str) -> list[str]:
    clauses = [
        [clause.split() for clause in re.split(r"[,;:]", sentence) if clause.strip()]
        for sentence in re.split(r"[.?!](?:\s+|$)|\n", prompt)
    ]
    runs = [run for sentence in clauses for run in sentence]
    if all(map(_is_term, runs)) and not re.search(r"[.?!]\s+\S.*[.?!]\s*$", prompt, re.DOTALL):
        terms = [" ".join(run) for run in runs]
    else:
        terms = [term for sentence in clauses for term in _in_prose(sentence)]
    if len(runs) == 1 and "=" not in runs[0] and prompt.rstrip()[-1] not in ".?!":  # a list with only spaces
        terms += [word for word in runs[0] if len(word) >= LONG_WORD]
    return [term for term in terms if not is_ordinary(term)]  # "No" would get its capital everywhere


def usable(terms: Iterable[str], *, withholds: bool) -> list[str]:
    """The terms that can be hot words. The rest are left out, since a hint is no reason to refuse a request.

    A hint may come from a stranger, and `spelling = sound` writes any text for the checked words.
    """
    unique = list(dict.fromkeys(term.strip(' "()') for term in terms))[:MAX_HOTWORDS]
    barred = {*"[]="} if withholds else {*"[]"}
    return [term for term in unique if barred.isdisjoint(term) and is_hotword(term)]


def _is_term(words: list[str]) -> bool:
    return len(words) <= MOST_WORDS_IN_TERM or "=" in words


def _in_prose(sentence: list[list[str]]) -> Iterator[str]:
    """The names and listed terms in a sentence.

    Its first word has its capital by rule, so that does not make it a name.
    """
    for n, run in enumerate(sentence):
        if n and _is_term(run) and len(sentence) > 2 and run[0] not in ("and", "or"):
            yield " ".join(run)
            continue
        names = [word if _is_name(word, is_first=n == m == 0) else "\n" for m, word in enumerate(run)]
        yield from filter(str.strip, " ".join(names).split("\n"))


def _is_name(word: str, *, is_first: bool) -> bool:
    return word.partition("'")[0] != "I" and any(map(str.isupper, word[is_first:]))
