"""The segments of a decoding in the score-space, and the noisy ones that the rescorers learn from."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice

import numpy as np

from streamdef.audio import Samples
from streamdef.common.stages import Stage
from streamdef.decoding.grammar import digit_strings
from streamdef.digits.acoustic import DIGIT_STATES, Spoken, big_talkers
from streamdef.digits.lattice import likely_spans
from streamdef.digits.mfcc import mfcc
from streamdef.digits.search import SAME_DIGIT, SILENCE, Decoding, decode_in_noise, digit_network
from streamdef.digits.variations import VARIATIONS, Variation
from streamdef.digits.verifiers import Claim
from streamdef.kernels.arrays import Ints
from streamdef.kernels.hmm import Hmms, Span
from streamdef.kernels.scores import Scores, score_space

SHORTEST_FRAMES = DIGIT_STATES // 2 + 1
"""A shorter pause cannot be a digit, even with every skip."""
EAGER_PENALTY = 0.0
"""The penalty of the search before a vote, which can take a digit out but seldom put one in."""
COPIES, BIG_TALKER_COPIES = 16, 2
PAUSES_KEPT = 0.3
SPANS_PER_DIGIT = 4
"""So many spans of a lattice are drawn to train the verifiers, for each digit that is said."""
CLAIM_NOISE = 5.0
"""Nats of Gumbel noise on the choice of a span's digit, so that near misses are learned too."""


def scored(decoding: Decoding, spans: Sequence[Span]) -> Scores:
    return score_space(decoding.hmms, [decoding.frames[span.start : span.end] for span in spans])


def noisy_segments(
    strings: Sequence[tuple[Spoken, Hmms]], noises: Sequence[Samples], stage: Stage
) -> tuple[Scores, Ints, list[Claim]]:
    """Segments, their labels, and claims, from noisy copies of each string under its own HMMs."""
    rng, talkers = np.random.default_rng(0), big_talkers([one for one, _ in strings])
    counts = [BIG_TALKER_COPIES if one.speaker in talkers else COPIES for one, _ in strings]
    tick, labels, claims = stage("scoring segments in noise", sum(counts)), list[int](), list[Claim]()

    def scored_copy(one: Spoken, hmms: Hmms, variation: Variation) -> Scores:
        network = digit_network(hmms, digit_strings(), EAGER_PENALTY)
        decoding = decode_in_noise(hmms, network, mfcc(variation.copy(one.samples, noises, rng)), 1)
        truth = decoding.forced(one.digits)
        spans = list(_labelled(decoding, truth.spans, rng))
        labels.extend(span.model for span in spans)
        claims.extend(_claims(decoding, truth.digits, rng))
        tick()
        return scored(decoding, spans)

    scores = Scores.joined(
        scored_copy(one, hmms, variation)
        for (one, hmms), count in zip(strings, counts, strict=True)
        for variation in islice(cycle(VARIATIONS), count)
    )
    return scores, np.array(labels), claims


def _claims(decoding: Decoding, truth: Sequence[Span], rng: np.random.Generator) -> Iterator[Claim]:
    """Some spans of the lattice, each as a likely digit. A span holds each digit that it mostly covers."""
    spans = rng.permutation(likely_spans(decoding))[: SPANS_PER_DIGIT * len(truth)]
    scores = score_space(decoding.hmms, [decoding.frames[start:end] for start, end in spans])
    for n, (start, end) in enumerate(spans):
        likelihoods = scores.likelihoods[n, :SILENCE] * (end - start)
        digit = int(np.argmax(likelihoods + rng.gumbel(scale=CLAIM_NOISE, size=SILENCE)))
        held = [one for one in truth if min(end, one.end) - max(start, one.start) > (one.end - one.start) / 2]
        is_true = len(held) == 1 and SAME_DIGIT[digit, held[0].model]
        yield digit, scores.pair(digit, SILENCE, slice(n, n + 1))[0], bool(is_true)


def _labelled(decoding: Decoding, truth: Sequence[Span], rng: np.random.Generator) -> Iterator[Span]:
    """The true spans, and each wrong one of the search under the word that it mostly covers."""
    for span in truth:
        if span.end - span.start >= SHORTEST_FRAMES and (span.model < SILENCE or rng.random() < PAUSES_KEPT):
            yield span
    for span in decoding.spans if truth else ():
        true = max(truth, key=lambda other: min(span.end, other.end) - max(span.start, other.start))
        if true.model != span.model and span.end - span.start >= SHORTEST_FRAMES:
            covers = min(span.end, true.end) - max(span.start, true.start) > (true.end - true.start) / 2
            if (label := true.model if covers else SILENCE) != span.model and span not in truth:
                yield Span(label, span.start, span.end)
