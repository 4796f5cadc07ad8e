"""Bias a reading towards hot words: one takes a stretch where its bonus outweighs the model's dislike.

The posteriors are never changed. The constants were chosen on LibriSpeech test-other with bench/hotwords.py.
"""

import math
from collections.abc import Sequence

from streamdef.decoding.differences import Change
from streamdef.decoding.hotwords import Hotwords, Proposal
from streamdef.decoding.marks import bare, replaced
from streamdef.decoding.reading import Reading
from streamdef.decoding.stakes import is_at_stake
from streamdef.decoding.words import Word

BONUS, BONUS_PER_LETTER, MOST_LETTERS, UNLIKENESS_COST = 7.0, 1.5, 10, 30.0
"""The terms of a hot word's bonus, in nats. A long word is seldom like a stretch by chance."""
SHORT_LIST, LIST_COST = 100, 1.9
"""A list longer than SHORT_LIST loses LIST_COST nats of bonus for each factor of e in its length.

Each of its words is less likely to be said.
"""


def favoured(hotwords: Hotwords, words: Sequence[Word], reading: Reading, first: int = 0) -> list[Change]:
    """The hot words that win, from word `first` on. They are in order, and do not overlap."""
    exact = [Change(first + one.first, first + one.end, one.words) for one in hotwords.matches(words[first:])]
    taken = {n for match in exact for n in range(match.first, match.end)}
    groups = []
    for proposals in hotwords.proposals(words, first):
        stretch = range(proposals[0].change.first, proposals[0].change.end)
        run = [words[n] for n in stretch]
        if taken.issuperset(stretch):  # a hot word that is there already gives way only to a longer one
            continue
        kept = set(filter(is_at_stake, (bare(word.text) for word in run)))
        proposals = [one for one in proposals if kept == set(filter(is_at_stake, one.change.words))]
        # No rival has more than the probability that the model has left over.
        most_lead = math.log(1 + 1e-9 - min(word.confidence for word in run))
        if hopeful := [one for one in proposals if _bonus(one, len(hotwords)) + most_lead > 0]:
            groups.append(hopeful)
    leads = reading.leads([[one.change for one in group] for group in groups]) if groups else []
    held = zip((one for group in groups for one in group), leads, strict=True)
    gains = {one.change: _bonus(one, len(hotwords)) + lead for one, lead in held}
    for match in exact:
        sound = tuple(bare(word.text) for word in words[match.first : match.end])
        own = Change(match.first, match.end, sound)
        gains[own] = _bonus(Proposal(own, 1.0), len(hotwords))
    chosen: list[Change] = []
    for change in sorted(gains, key=gains.__getitem__, reverse=True):
        if gains[change] > 0 and all(one.end <= change.first or change.end <= one.first for one in chosen):
            chosen.append(change)
    return sorted(chosen, key=lambda change: change.first)


def biased(words: Sequence[Word], changes: Sequence[Change]) -> list[Word]:
    """The words with the changes from `favoured` applied.

    The hot words are still spelled as they sound, which is what the checks need.
    """
    result = list(words)
    for change in reversed(changes):
        run = words[change.first : change.end]
        if tuple(bare(word.text) for word in run) != change.words:
            result[change.first : change.end] = replaced(run, change.words)
    return result


def _bonus(proposal: Proposal, listed: int) -> float:
    letters = min(MOST_LETTERS, sum(map(len, proposal.change.words)))
    crowding = math.log(max(1.0, listed / SHORT_LIST))
    return (
        BONUS + BONUS_PER_LETTER * letters - UNLIKENESS_COST * (1 - proposal.likeness) - LIST_COST * crowding
    )
