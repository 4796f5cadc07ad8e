"""A text held against one reading. The figures are in nats, and differentiable: attackers use them too."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import torch
from torch import Tensor

from streamdef.decoding.ctc import of_ctc
from streamdef.decoding.differences import Change, changes, negations, runs
from streamdef.decoding.likelihood import IMPOSSIBLE
from streamdef.decoding.marks import bare
from streamdef.decoding.reading import Reading
from streamdef.decoding.search import TOKEN_NATS, Found, Node, Search
from streamdef.defense.probe import Probe

Text = Sequence[str]

MOST_WEIGHED = 40
LENGTH_POWER = 1.2
"""The nats that a text is allowed grow faster than its letters, so a short command needs the most support."""


def length_of(text: Text) -> float:
    return float(max(1, sum(map(len, text))) ** LENGTH_POWER)


class Rivals:
    """Proposes the rivals of a text. In free text, they are whatever else a reading has heard."""

    def proposed(self, comparison: "Comparison") -> Iterable[Change]:
        return changes(comparison.bare_text, comparison.heard)

    def wordings(self, comparison: "Comparison") -> list[Text]:
        """The texts that mean the same, of which the reading need support only one."""
        return [comparison.text]

    def log_likelihoods(self, reading: Reading, texts: Sequence[Text]) -> Tensor:
        return reading.log_likelihoods(texts)


@dataclass(frozen=True, eq=False)
class OtherMeanings(Rivals):
    """A grammar's rivals: its strings that mean something else, and a "don't" that the view did not hear."""

    start: Node
    meaning: Callable[[Text], object]
    """Gives a string's meaning, or None if it has none."""

    def proposed(self, comparison: "Comparison") -> Iterable[Change]:
        text, best = comparison.text, self._best(comparison)
        if best and self.meaning(best.words) != self.meaning(text):
            parts = [(run, self.meaning(run.applied(text))) for run in runs(text, best.words)]
            if any(meaning is None for _, meaning in parts) or all(m == self.meaning(text) for _, m in parts):
                yield Change.between(text, best.words)
            else:  # each by itself, or the words between them would count as the rival's own
                yield from (run for run, meaning in parts if meaning != self.meaning(text))
        yield from negations(text, comparison.heard)

    def wordings(self, comparison: "Comparison") -> list[Text]:
        text, best = comparison.text, self._best(comparison)
        is_same = best and self.meaning(best.words) == self.meaning(text)
        return [text, best.words, best.spellings] if best and is_same else [text]

    def log_likelihoods(self, reading: Reading, texts: Sequence[Text]) -> Tensor:
        """The log likelihood of each text, less a constant.

        They come from the graph, which knows that "to" may spell "two".
        """
        return -torch.tensor([min(of_ctc(reading).spelling(text).regret, IMPOSSIBLE) for text in texts])

    def _best(self, comparison: "Comparison") -> Found | None:
        """The grammar's best sentence in the reading, or None if none is found as likely as the text."""
        reading = of_ctc(comparison.reading)
        if self not in reading.found:
            search = Search(reading, self.start)
            found = islice(search(reading.spelling(comparison.text).regret + 0.1), MOST_WEIGHED)
            reading.found[self] = min(
                (one for one in found if self.meaning(one.words) is not None),
                key=lambda one: one.regret - TOKEN_NATS * search.tokens(one.words),
                default=None,
            )
        return reading.found[self]


@dataclass(frozen=True)
class Comparison:
    reading: Reading
    text: Text
    """The words under test, spelled as the model writes."""
    rivals: Rivals = Rivals()  # noqa: RUF009 (it has no state)

    @cached_property
    def bare_text(self) -> Text:
        return [bare(word) for word in self.text]

    @cached_property
    def heard(self) -> Text:
        return [bare(word.text) for word in self.reading.words()]

    @cached_property
    def runs(self) -> list[Change]:
        """What the reading has heard, for each run of words in which it differs from the text."""
        return list(runs(self.bare_text, self.heard))

    def cost(self) -> Tensor:
        """Minus the log likelihood of the text. It is large too where the reading is unsure of everything.

        That of a shorter wording is scaled up to the text's length, or silence could support a long one.
        """
        wordings = self.rivals.wordings(self)
        scales = torch.tensor([max(1.0, length_of(self.text) / length_of(one)) for one in wordings])
        return -(self.reading.log_likelihoods(wordings) * scales).max()

    def leads(self, rivals: Sequence[Change]) -> Tensor:
        """For each rival, the nats by which it makes the text likelier."""
        if not rivals:
            return torch.zeros(0)
        values = self.rivals.log_likelihoods(
            self.reading, [self.text, *(one.applied(self.text) for one in rivals)]
        )
        return values[1:] - values[0]

    def presence(self, rivals: Sequence[Change]) -> Tensor:
        """For each rival, the nats by which it beats both the text and saying nothing there.

        Scraps do not.
        """
        return self._presence_and_absence(rivals)[0]

    def doubts(self, rivals: Sequence[Change], kind: Probe) -> Tensor:
        """For each rival, the evidence of a probe against each word that it would replace.

        Other words count in any probe. Hearing nothing counts only where honest words would be heard.
        """
        presence, absence = self._presence_and_absence(rivals)
        nats = torch.maximum(presence, absence) if kind == Probe.SOFT else presence
        return nats / torch.tensor([max(1, self._replaced(one)) for one in rivals])

    def _replaced(self, rival: Change) -> int:
        """How many words a rival changes. A grammar's rival also spans those between its differences."""
        return sum(run.end - run.first for run in runs(self.bare_text[rival.first : rival.end], rival.words))

    def _presence_and_absence(self, rivals: Sequence[Change]) -> tuple[Tensor, Tensor]:
        leads = self.leads([*rivals, *(Change(one.first, one.end, ()) for one in rivals)])
        lead, absence = leads[: len(rivals)], leads[len(rivals) :]
        return torch.minimum(lead, lead - absence), absence
