"""The systems that need no Conformer: the HMMs, their compensation, and the two rescorers."""

from dataclasses import dataclass, replace

import numpy as np

from streamdef.audio import Samples
from streamdef.audio.cepstra import FRAME_S
from streamdef.decoding.grammar import DIGITS, Grammar
from streamdef.decoding.words import Word
from streamdef.digits.mfcc import is_steady
from streamdef.digits.model import DigitModel
from streamdef.digits.search import SILENCE, Decoding, decode, decode_in_noise, digit_network
from streamdef.digits.segments import EAGER_PENALTY, SHORTEST_FRAMES, scored
from streamdef.kernels.arrays import Floats
from streamdef.kernels.hmm import Span
from streamdef.kernels.svm import vote
from streamdef.settings import DigitSystem

PENALTY = 25.0
"""Nats for each digit, against insertions, where no rescorer follows."""
EPSILON = 0.15


@dataclass(frozen=True)
class Segments:
    """What the HMMs heard, and the rescorers' opinion of each stretch that could hold a digit."""

    decoding: Decoding
    grammar: Grammar
    spans: list[Span]
    likelihoods: Floats  # [spans, classes]
    margins: Floats  # [spans, classes, classes]
    log_posteriors: Floats  # [spans, classes]

    def words(self, system: DigitSystem, epsilon: float = EPSILON) -> tuple[Word, ...]:
        """A rescored string that breaks the grammar yields to that of the HMMs."""
        labels = heard = [span.model for span in self.spans]
        if system == DigitSystem.SVM:
            labels = [vote(self.margins[n], self.likelihoods[n], epsilon, was) for n, was in enumerate(heard)]
        elif system == DigitSystem.AUGMENTED:
            labels = self.log_posteriors.argmax(1).tolist()
        said = [DIGITS[label] for label in labels if label != SILENCE]
        if said and not self.grammar.accepts(said):
            labels = heard
        return tuple(
            word_at(replace(span, model=label), float(np.exp(logs[label])))
            for span, label, logs in zip(self.spans, labels, self.log_posteriors, strict=True)
            if label != SILENCE
        )


def word_at(span: Span, confidence: float) -> Word:
    start, end = round(span.start * FRAME_S, 3), round(span.end * FRAME_S, 3)
    return Word(DIGITS[span.model], start, end, round(confidence, 3))


def segment(model: DigitModel, samples: Samples, grammar: Grammar, system: DigitSystem) -> Segments:
    penalty = PENALTY if system in (DigitSystem.HMM, DigitSystem.VTS) else EAGER_PENALTY
    search = decode if system == DigitSystem.HMM else decode_in_noise
    decoding = search(model.hmms, digit_network(model.hmms, grammar, penalty), model.features(samples))
    spans = [] if is_steady(samples) else [s for s in decoding.spans if s.end - s.start >= SHORTEST_FRAMES]
    scores = scored(decoding, spans)
    margins, log_posteriors = model.svms.margins(scores), model.augmented.log_posteriors(scores)
    return Segments(decoding, grammar, spans, scores.likelihoods, margins, log_posteriors)
