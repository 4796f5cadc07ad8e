"""Weigh the sentences that several readings propose, and say whether one meaning is clearly the likeliest."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.differences import changes
from streamdef.decoding.lexicon import is_known
from streamdef.decoding.search import TOKEN_NATS
from streamdef.decoding.stakes import CARDINALS, are_opposites
from streamdef.interpreters.spotting import Sentence, Spotter

MARGIN_NATS, MARGIN_PER_REGRET = 3.0, 0.15
"""The margin by which a meaning must beat every other. It grows where the meaning fits badly itself."""
LEAST_LIMIT, MOST_LIMIT, NATS_PER_TOKEN, NATS_PER_DOUBT = 4.0, 22.0, 0.25, 1.5
"""The terms of the limit on how much less likely than free text a sentence may be.

The limit is higher for a long sentence, and for one in noise.
"""
SURE_NATS = 1.5
"""Up to this regret, a reading plainly says a sentence."""
SLIGHT_WORDS = frozenset("a an the of and um uh ah oh m mm s".split())  # noqa: SIM905
"""Words that people put in without changing what they mean."""


class Choice(NamedTuple):
    sentence: Sentence
    reading: CtcReading
    """The reading that the sentence fits best."""
    limit: float
    """The most regret that the sentence may have."""
    excess: float
    """The nats by which its regret is past the limit."""
    margin: float
    is_disputed: bool
    """Whether some reading plainly has another meaning, or two share a word that is left unexplained."""

    @property
    def is_clear(self) -> bool:
        return self.excess <= 0 and self.margin >= MARGIN_NATS and not self.is_disputed


def weighed(
    spotters: Sequence[Spotter],
    found: Sequence[Sequence[Sentence]],
    witnesses: Sequence[Spotter],
    *,
    may_dispute: bool = True,
) -> Choice | None:
    """Choose among the sentences `found` by their mean log likelihood in the `spotters`' readings.

    `found` has a list for each reading. Gives None if all are empty.
    """
    sentences = list({one.found.spellings: one for own in found for one in own}.values())
    if not sentences:
        return None
    texts = [one.found.spellings for one in sentences]
    likelihoods = np.array(
        [one.reading.log_likelihoods([*texts, (), one.reading.free_words]).numpy() for one in spotters]
    )
    prices = np.array([one.found.price for one in sentences])
    scores = likelihoods[:, :-2].mean(0) - prices + [one.bonus for one in sentences]
    best = sentences[n := int(scores.argmax())]
    outline = best.meaning.outline
    others = [score for score, one in zip(scores, sentences, strict=True) if one.meaning.outline != outline]
    # Saying nothing is a rival too, which need only be beaten.
    margin = scores[n] - max([*others, likelihoods[:, -2].mean() - MARGIN_NATS])
    regrets = likelihoods[:, -1] - likelihoods[:, n] + prices[n]
    tokens = 0.0 if best.meaning.free_words else best.bonus / TOKEN_NATS  # a wildcard would take any noise
    limits = [limit_for(tokens, -free) for free in likelihoods[:, -1]]
    excess = regrets - limits
    is_disputed = may_dispute and any(
        own[0].found.regret <= SURE_NATS
        and own[0].meaning.outline != outline
        and not any(one.meaning.outline == outline and one.cost - own[0].cost <= SURE_NATS for one in own)
        for own in found
        if own
    )
    unexplained = Counter(word for one in witnesses for word in _unexplained(best, one.reading))
    is_disputed |= max(unexplained.values(), default=0) > 1
    return Choice(
        best,
        spotters[int(regrets.argmin())].reading,
        max(limits),
        float(excess.min()),
        float(margin - MARGIN_PER_REGRET * max(0.0, regrets.min())),
        is_disputed,
    )


def _unexplained(sentence: Sentence, reading: CtcReading) -> set[str]:
    """The words that a reading adds to a sentence, and its other numbers and opposites.

    Noise garbles words, but seldom makes the same new one twice. "House coffee" is no "coffee".
    """
    text, found = " ".join(sentence.found.spellings).split(), set[str]()
    for change in changes(text, reading.free_words):
        replaced = text[change.first : change.end]
        for word in change.words:
            is_other_number = word in CARDINALS and not CARDINALS.isdisjoint(replaced)
            is_added = not replaced and word not in SLIGHT_WORDS and is_known(word)
            if is_added or is_other_number or any(are_opposites(word, one) for one in replaced):
                found.add(word)
    return found


def limit_for(tokens: float, doubt: float) -> float:
    """The most regret for a sentence. `doubt` is the free text's cost, which is near 0 in clear speech."""
    if tokens <= 2:
        return LEAST_LIMIT
    return min(MOST_LIMIT, LEAST_LIMIT + NATS_PER_TOKEN * (tokens - 2) + NATS_PER_DOUBT * doubt)
