"""The segments of a decoding in the score-space, and the noisy ones that the rescorers learn from."""

from collections.abc import Iterator, Sequence

import numpy as np

from streamdef.audio import Samples
from streamdef.audio.noise import add_noise
from streamdef.common.stages import Stage
from streamdef.decoding.grammar import digit_strings
from streamdef.digits.acoustic import DIGIT_STATES, SPEEDS, Spoken, big_talkers
from streamdef.digits.mfcc import mfcc
from streamdef.digits.search import SILENCE, Decoding, decode_in_noise, digit_network
from streamdef.kernels.arrays import Ints
from streamdef.kernels.hmm import Hmms, Span
from streamdef.kernels.scores import Scores, score_space

SHORTEST_FRAMES = DIGIT_STATES // 2 + 1
"""A shorter pause cannot be a digit, even with every skip."""
EAGER_PENALTY = 0.0
"""The rescorers follow a search that inserts freely: they can take a digit out, but seldom put one in."""
COPIES, BIG_TALKER_COPIES = 8, 1
SNRS_DB = (-2.0, 25.0)
PAUSES_KEPT = 0.3


def scored(decoding: Decoding, spans: Sequence[Span]) -> Scores:
    return score_space(decoding.hmms, [decoding.frames[span.start : span.end] for span in spans])


def noisy_segments(
    hmms: Hmms, strings: Sequence[Spoken], noises: Sequence[Samples], stage: Stage
) -> tuple[Scores, Ints]:
    """Labelled segments from copies of `strings`, each at its own speed and in its own noise."""
    rng, network = np.random.default_rng(0), digit_network(hmms, digit_strings(), EAGER_PENALTY)
    talkers = big_talkers(strings)
    copies = [one for one in strings for _ in range(BIG_TALKER_COPIES if one.speaker in talkers else COPIES)]
    tick, parts, labels = stage("scoring segments in noise", len(copies)), [], []
    for one in copies:
        samples = one.at_speed(rng.uniform(min(SPEEDS), max(SPEEDS))).samples
        if noises:
            samples = add_noise(samples, noises[int(rng.integers(len(noises)))], rng.uniform(*SNRS_DB), rng)
        decoding = decode_in_noise(hmms, network, mfcc(samples), 1)
        spans = list(_labelled(decoding, decoding.forced(one.digits).spans, rng))
        parts.append(scored(decoding, spans))
        labels += [span.model for span in spans]
        tick()
    return Scores.joined(parts), np.array(labels)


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
