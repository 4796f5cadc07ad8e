"""Pair the written words with the checked words that say the same."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate

from streamdef.decoding.marks import bare, split_mark
from streamdef.decoding.spoken import DIGITS, SCALES, TENS
from streamdef.decoding.stakes import CARDINALS
from streamdef.decoding.words import Word
from streamdef.written.saying import CURRENCIES, letters, pattern

MOST_WRITTEN = 3
"""The most written words that may stand for one that was heard: "any one", "$5 million"."""
MOST_HEARD = 32
"""The most heard words that may stand for one that is written: a card number."""
NEAR_S = 1.5
"""How far apart two words may start and still be paired.

The two readers' times of one word differ by far less.
"""


@dataclass(frozen=True)
class Pair:
    """A run of written words and a run of heard ones, by their indices.

    Where they do not agree, either may be empty.
    """

    written: range
    heard: range
    agrees: bool


def pair_up(written: Sequence[Word], heard: Sequence[Word]) -> list[Pair]:
    """Pair all the written and heard words, in order, with as many of them in agreement as can be."""
    chains: list[tuple[float, tuple[Pair, ...]]] = [(0.0, ())]
    for pair in _agreements(written, heard):
        # Of two ways to pair a repeated word, the nearer in time wins.
        apart_s = abs(written[pair.written.start].start - heard[pair.heard.start].start)
        worth = len(pair.written) + len(pair.heard) - apart_s / (10 * NEAR_S)
        score, chain = max((one for one in chains if _precedes(one[1], pair)), key=lambda one: one[0])
        chains.append((score + worth, (*chain, pair)))
    pairs, done = [], (0, 0)
    end = Pair(range(len(written), len(written)), range(len(heard), len(heard)), True)
    for pair in (*max(chains, key=lambda one: one[0])[1], end):
        if done != (pair.written.start, pair.heard.start):
            pairs.append(Pair(range(done[0], pair.written.start), range(done[1], pair.heard.start), False))
        pairs.append(pair)
        done = (pair.written.stop, pair.heard.stop)
    return _with_whole_numbers(pairs[:-1], written, heard)


def _with_whole_numbers(pairs: Sequence[Pair], written: Sequence[Word], heard: Sequence[Word]) -> list[Pair]:
    """Merge the pairs that divide a number into one that does not agree.

    A part of a number agrees with nothing: "$5" is not the end of "twenty five dollars".
    """

    def divides_a_number(one: Pair, two: Pair) -> bool:
        at = two.heard.start
        if not 0 < at < len(heard) or not (one.heard or two.heard):
            return False
        before, after = heard[at - 1].text, heard[at].text
        if before == "and" and at > 1:
            before = heard[at - 2].text
        has_numeral = any(sign.isdigit() for n in (*one.written, *two.written) for sign in written[n].text)
        is_one_number = (
            (before in TENS and after in DIGITS[1:-1])
            or (before in CARDINALS and after in ("hundred", "thousand"))
            or (before in SCALES and after in CARDINALS)
        )
        is_run = before in CARDINALS and after in CARDINALS
        return has_numeral and (is_one_number or (is_run and not (one.agrees and two.agrees)))

    joined: list[Pair] = []
    for pair in pairs:
        while joined and divides_a_number(joined[-1], pair):
            last = joined.pop()
            pair = Pair(
                range(last.written.start, pair.written.stop), range(last.heard.start, pair.heard.stop), False
            )
        joined.append(pair)
    return joined


def _precedes(chain: Sequence[Pair], pair: Pair) -> bool:
    return not chain or (
        chain[-1].written.stop <= pair.written.start and chain[-1].heard.stop <= pair.heard.start
    )


def _agreements(written: Sequence[Word], heard: Sequence[Word]) -> Iterator[Pair]:
    """The smallest runs that agree, in the order of the written ones."""
    spelled = [letters(word.text) for word in heard]
    text, edges = "".join(spelled), list(accumulate(map(len, spelled), initial=0))
    for first, word in enumerate(written):
        for start in (n for n, other in enumerate(heard) if abs(other.start - word.start) < NEAR_S):
            if bare(word.text) == heard[start].text:
                yield Pair(range(first, first + 1), range(start, start + 1), True)
                continue
            for end in range(first + 1, min(len(written), first + MOST_WRITTEN) + 1):
                said = pattern(" ".join(split_mark(one.text)[0] for one in written[first:end]))
                if said.match(text, edges[start]):
                    stops = range(start + 1, min(len(heard), start + MOST_HEARD) + 1)
                    if found := [stop for stop in stops if said.fullmatch(text, edges[start], edges[stop])]:
                        yield from (Pair(range(first, end), range(start, stop), True) for stop in found)
                        break
                elif word.text[0] not in CURRENCIES:  # whose name comes last, so that a longer run may fit
                    break
                if split_mark(written[end - 1].text)[1]:
                    break
