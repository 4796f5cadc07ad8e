"""Spoken punctuation: "comma", "full stop", "new paragraph"."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from streamdef.decoding.marks import bare, ends_sentence, split_mark, with_mark
from streamdef.decoding.stakes import is_at_stake
from streamdef.decoding.words import Word

COMMANDS = {
    "comma": ",",
    "full stop": ".",
    "period": ".",
    "question mark": "?",
    "exclamation mark": "!",
    "exclamation point": "!",
    "colon": ":",
    "semicolon": ";",
    "semi colon": ";",
    "new line": "\n",
    "newline": "\n",
    "new paragraph": "\n\n",
}
DETERMINERS = frozenset({"a", "the", "one", "each", "every", "another", "my", "your", "his", "our", "their"})
"""Words after which the name of a mark is an ordinary noun."""
PREPOSITIONS = frozenset(
    "after at before by during for from in of over since through throughout until within".split()  # noqa: SIM905
)
BEFORE_A_PERIOD = frozenset({"long", "short", "same", "time", "trial", "grace", "notice", "waiting"})
OPENERS = frozenset(
    """a after all also an and any are as at be because before but by can could did do does for from had
    has have he hello her here his hope how if in is it just let many maybe my no not now of on one or
    our please she should since so some thank thanks that the their then there these they this those to
    until was we were what when where which while who why will with would yes you your""".split()  # noqa: SIM905
)
"""Words that are known to be no names, and so lose their capital after a dictated comma."""


@dataclass(frozen=True)
class Dictated:
    words: list[Word]
    leading: str = ""
    """The marks that were said before any word."""
    ends_in_command: bool = False


def dictate(words: Sequence[Word]) -> Dictated:
    """Turn spoken punctuation into marks.

    Each command takes the place of the reader's own marks around it.
    """
    result: list[Word] = []
    leading, spoken, n = "", "", 0
    while n < len(words):
        if not (count := _command_at(words, n)):
            result.append(continued(words[n]) if spoken and not ends_sentence(spoken) else words[n])
            spoken, n = "", n + 1
            continue
        mark, n = COMMANDS[_name(words[n : n + count])], n + count
        if result:
            spoken = combined(spoken or _sentence_end(result[-1]), mark)
            result[-1] = with_mark(result[-1], spoken)
        else:
            leading = spoken = combined(spoken, mark)
    return Dictated(result, leading, bool(spoken))


def combined(before: str, mark: str) -> str:
    """Combine two marks: a line break follows the one `before`, and any other takes its place."""
    return before + mark if mark.startswith("\n") or "\n" in before else mark


def continued(word: Word) -> Word:
    """Take the capital off a word that the reader took for the first of a sentence, if it is no name."""
    is_common = bare(word.text).partition("'")[0] in OPENERS
    return replace(word, text=word.text[:1].lower() + word.text[1:]) if is_common else word


def _sentence_end(word: Word) -> str:
    """The word's mark if that ends a sentence, or else nothing.

    The reader puts commas around a command, as it would around any aside.
    """
    mark = split_mark(word.text)[1]
    return mark if ends_sentence(mark) else ""


def _name(words: Sequence[Word]) -> str:
    return " ".join(bare(word.text).replace("-", " ") for word in words)


def _is_in_doubt(run: Sequence[Word], mark: str) -> bool:
    """Whether a command is doubted, and too risky to follow.

    A doubted one must not press a key, or hide that a negation or a number may have been said.
    """
    rivals = [word.rival for word in run if word.rival is not None]
    return bool(rivals) and ("\n" in mark or any(map(is_at_stake, " ".join(rivals).split())))


def _command_at(words: Sequence[Word], n: int) -> int:
    """How many words the command at word `n` has, or 0 if there is none."""
    before = words[n - 1].text.lower() if n else ""
    for count in (2, 1):
        run = words[n : n + count]
        if len(run) < count or (name := _name(run)) not in COMMANDS or _is_in_doubt(run, COMMANDS[name]):
            continue
        following = _name(words[n + count :][:1])
        is_noun = before in DETERMINERS or (name == "period" and _is_a_time(words[:n], following))
        return 0 if is_noun else count
    return 0


def _is_a_time(before: Sequence[Word], following: str) -> bool:
    """Whether "period" means a span of time here, and not the mark.

    A sentence can end in "that" too, as in "I did not know that period we can fix it".
    """
    earlier, last = ["", "", *(word.text.lower() for word in before)][-2:]
    if last not in ("this", "that"):
        return last in BEFORE_A_PERIOD or following == "of"
    begins_clause = not earlier or bool(split_mark(earlier)[1]) or earlier in ("and", "but")
    may_open = following.partition("'")[0] in {*OPENERS, "i", ""} - {"of", "as", "when"}
    return begins_clause or earlier in PREPOSITIONS or not may_open
