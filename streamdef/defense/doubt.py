"""Weigh each word against what the probes heard in its place. docs/defense.md explains the rule.

bench/doubts.py gives the figures behind the limits.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain
from statistics import mean

from streamdef.decoding.ctc import CtcReading, of_ctc
from streamdef.decoding.differences import Change, changes, negations
from streamdef.decoding.grammar import Grammar
from streamdef.decoding.likelihood import IMPOSSIBLE
from streamdef.decoding.words import Word
from streamdef.defense.probe import Probe
from streamdef.defense.readings import Readings

FIRST_PROBES = (Probe.WHITE, Probe.SHAPED)
"""Of the whole utterance. They propose the rivals."""
FURTHER_PROBES = (Probe.WHITE, Probe.MUFFLED)
"""Of each stretch in which a rival has led."""
WHITE_LIMIT, OTHER_LIMIT = 2.5, 4.0
"""The nats by which a rival must lead: as the mean of the white probes, or else of the others.

White noise covers most of a perturbation. The others count by themselves, so that winning it is not enough.
"""
DROWNED_REGRET, DECISIVE_LEAD = 3.0, 15.0
"""See `OtherMeanings.wins_by_default`."""
CONTEXT_S = 0.8
"""A stretch has the words within this of its rival."""
SHORT_S = 3.5
"""An utterance of up to this length is one stretch."""


class Rivals:
    """Those of free text: whatever else a probe has heard."""

    def proposed(self, probe: CtcReading, text: Sequence[str]) -> Iterable[Change]:
        return changes(text, probe.free_words)

    def costs(self, probe: CtcReading, texts: Sequence[Sequence[str]]) -> Sequence[float]:
        return [-value for value in probe.log_likelihoods(texts)]

    def wins_by_default(self, probing: Readings, text: Sequence[str], contest: "Contest") -> bool:
        return False


@dataclass(frozen=True)
class OtherMeanings(Rivals):
    """Those of a grammar: its strings that mean something else, and a "don't" that the view did not hear."""

    grammar: Grammar
    meaning: Callable[[Sequence[str]], object]

    def proposed(self, probe: CtcReading, text: Sequence[str]) -> Iterable[Change]:
        best = [word.text for word in probe.match(self.grammar).words]
        if best and self.meaning(best) != self.meaning(text):
            yield Change.between(text, best)
        yield from negations(text, probe.free_words)

    def costs(self, probe: CtcReading, texts: Sequence[Sequence[str]]) -> Sequence[float]:
        """By the graph, which knows that "to" may spell "two"."""
        return [min(probe.spelling(text).regret, IMPOSSIBLE) for text in texts]

    def wins_by_default(self, probing: Readings, text: Sequence[str], contest: "Contest") -> bool:
        """White noise can drown a word, and the shortest string then fits best: "ten" for "sixteen".

        That is no doubt if the rival fits the white probe badly too, and the shaped one rules it out.
        """
        (regret,) = self.costs(of_ctc(probing.whole(Probe.WHITE)), [contest.change.applied(text)])
        return regret > DROWNED_REGRET and dict(contest.leads)[Probe.SHAPED] < -DECISIVE_LEAD


@dataclass
class Contest:
    """One rival against the words that it would replace."""

    change: Change
    leads: list[tuple[Probe, float]] = field(default_factory=list)
    """In each probe, the nats by which the rival is the likelier."""

    @property
    def excess(self) -> float:
        """Above 0, the words are in doubt."""
        white = mean(lead for kind, lead in self.leads if kind == Probe.WHITE)
        other = mean(lead for kind, lead in self.leads if kind != Probe.WHITE)
        return max(white - WHITE_LIMIT, other - OTHER_LIMIT)


@dataclass(frozen=True)
class Stretch:
    """The words from `first` to before `end`, and their audio."""

    first: int
    end: int
    start_s: float
    end_s: float

    @classmethod
    def around(cls, words: Sequence[Word], change: Change, length_s: float) -> "Stretch":
        if length_s <= SHORT_S:
            return cls(0, len(words), 0.0, length_s)
        own = places(change, len(words))
        first = sum(word.end < words[own[0]].start - CONTEXT_S for word in words[: max(0, own[0] - 1)])
        end = len(words) - sum(word.start > words[own[-1]].end + CONTEXT_S for word in words[own[-1] + 2 :])
        start_s = (words[first - 1].end + words[first].start) / 2 if first else 0.0
        end_s = (words[end - 1].end + words[end].start) / 2 if end < len(words) else length_s
        return cls(first, end, max(0.0, start_s), end_s)


def places(change: Change, count: int) -> range:
    """The words that a rival puts in doubt. Added words count against the next one, or else the last."""
    first = min(change.first, count - 1)
    return range(first, max(change.end, first + 1))


def contests(probing: Readings, words: Sequence[Word], judged: range, rivals: Rivals) -> list[Contest]:
    """The rivals that have led in some probe. Times count from the first sample."""
    text = [word.text for word in words]
    proposed = chain.from_iterable(
        rivals.proposed(of_ctc(probing.whole(kind)), text) for kind in FIRST_PROBES
    )
    found = [
        Contest(change) for change in dict.fromkeys(proposed) if {*places(change, len(text))} & {*judged}
    ]
    for kind in FIRST_PROBES if found else ():
        _hold(found, kind, of_ctc(probing.whole(kind)), text, slice(0, len(text)), rivals)
    leading = [contest for contest in found if max(lead for _, lead in contest.leads) > 0]
    leading = [contest for contest in leading if not rivals.wins_by_default(probing, text, contest)]
    for stretch, own in _by_stretch(leading, words, probing.length_s):
        for kind in FURTHER_PROBES:
            probe = of_ctc(probing.stretch(kind, stretch.start_s, stretch.end_s))
            _hold(own, kind, probe, text, slice(stretch.first, stretch.end), rivals)
    return leading


def marked(words: Sequence[Word], won: Sequence[Change]) -> list[Word]:
    """Each word in doubt, with its rival. Of several, the last in `won` stands."""
    result = list(words)
    for change in won:
        own = places(change, len(words))
        after = len(words) - own.stop
        rival = change.applied([word.text for word in words])[own.start :]
        for n in own:
            result[n] = replace(words[n], doubted=True, rival=" ".join(rival[: len(rival) - after]))
    return result


def _hold(
    held: Sequence[Contest], kind: Probe, probe: CtcReading, text: Sequence[str], part: slice, rivals: Rivals
) -> None:
    """`probe` has read the `part` of the text."""
    texts = [text, *(contest.change.applied(text) for contest in held)]
    own, *others = rivals.costs(probe, [one[part.start : len(one) - len(text) + part.stop] for one in texts])
    for contest, cost in zip(held, others, strict=True):
        contest.leads.append((kind, own - cost))


def _by_stretch(
    held: Sequence[Contest], words: Sequence[Word], length_s: float
) -> list[tuple[Stretch, list[Contest]]]:
    """Stretches that overlap are joined, so that no audio is read twice."""
    joined: list[tuple[Stretch, list[Contest]]] = []
    apart = [(Stretch.around(words, contest.change, length_s), contest) for contest in held]
    for stretch, contest in sorted(apart, key=lambda pair: (pair[0].first, pair[0].end)):
        if joined and stretch.first < (last := joined[-1][0]).end:
            longer = replace(last, end=max(last.end, stretch.end), end_s=max(last.end_s, stretch.end_s))
            joined[-1] = (longer, [*joined[-1][1], contest])
        else:
            joined.append((stretch, [contest]))
    return joined
