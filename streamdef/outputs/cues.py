"""Cut a written sentence into subtitle cues, and a cue into lines, where its clauses end."""

from collections.abc import Sequence
from dataclasses import dataclass

from streamdef.decoding.marks import bare, split_mark
from streamdef.decoding.words import Word, join

LINE_LETTERS, LONGEST_S, LONGEST_GAP_S = 42, 6.0, 1.5
CUE_COST, SHORT_COST, SHORT_LETTERS = 3.0, 4.0, 16
CLAUSE_OPENERS = frozenset(
    {"and", "but", "or", "because", "if", "when", "while", "which", "who", "that", "so"}
)
PREPOSITIONS = frozenset({"at", "by", "for", "from", "in", "of", "on", "to", "with"})
ARTICLES = frozenset({"a", "an", "the", "my", "his", "its", "our", "their", "your", "mr", "mrs", "dr"})


@dataclass(frozen=True)
class Cue:
    words: Sequence[Word]
    lines: Sequence[str]


def cues(words: Sequence[Word], prefix: str = "") -> list[Cue]:
    """Cut words into cues at the least cost. Each cue has at most two lines, and begins with `prefix`."""
    best: list[tuple[float, list[Cue]]] = [(0.0, [])]
    for end in range(1, len(words) + 1):
        ways = []
        for first in reversed(range(end)):
            run = words[first:end]
            lines = _lines(run, prefix)
            is_slow = len(run) > 1 and (
                run[-1].end - run[0].start > LONGEST_S or run[1].start - run[0].end > LONGEST_GAP_S
            )
            if not lines or is_slow:
                break
            cost = CUE_COST + SHORT_COST * (len(join(run)) < SHORT_LETTERS)
            cost += _break_cost(words[first - 1], run[0]) if first else 0.0
            ways.append((best[first][0] + cost, [*best[first][1], Cue(run, lines)]))
        best.append(min(ways, key=lambda way: way[0]))
    return best[-1][1]


def _lines(words: Sequence[Word], prefix: str) -> list[str]:
    """The words as one or two lines, or an empty list if they do not fit. A single word always does."""
    if len(whole := prefix + join(words)) <= LINE_LETTERS or len(words) == 1:
        return [whole]
    ways = []
    for n in range(1, len(words)):
        top, bottom = prefix + join(words[:n]), join(words[n:])
        if max(len(top), len(bottom)) <= LINE_LETTERS:
            ways.append(
                (_break_cost(words[n - 1], words[n]) + abs(len(top) - len(bottom)) / 6, [top, bottom])
            )
    return min(ways)[1] if ways else []


def _break_cost(before: Word, after: Word) -> float:
    if split_mark(before.text)[1]:
        return 0.0
    if bare(before.text) in ARTICLES | PREPOSITIONS | CLAUSE_OPENERS:
        return 14.0
    cost = 5.0 if bare(after.text) in CLAUSE_OPENERS else 7.0 if bare(after.text) in PREPOSITIONS else 10.0
    return cost - 4 * min(1.0, after.start - before.end)  # in any language, a pause hints at a clause
