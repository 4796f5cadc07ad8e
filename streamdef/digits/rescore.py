"""The systems that need no Conformer: the HMMs, their compensation, and the rescorers."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from streamdef.audio import Samples
from streamdef.audio.cepstra import FRAME_S
from streamdef.decoding.grammar import DIGITS, Grammar
from streamdef.decoding.words import Word
from streamdef.digits.lattice import best_string, likely_spans, silence_scores
from streamdef.digits.mfcc import is_steady
from streamdef.digits.model import DigitModel
from streamdef.digits.search import SAME_DIGIT, SILENCE, Decoding, decode, decode_in_noise, digit_network
from streamdef.digits.segments import EAGER_PENALTY, SHORTEST_FRAMES, scored
from streamdef.kernels.arrays import Floats, Ints
from streamdef.kernels.hmm import Span
from streamdef.kernels.scores import score_space
from streamdef.kernels.svm import vote
from streamdef.settings import DigitSystem

PENALTY = 25.0
"""Nats for each digit, against insertions, where no rescorer follows."""
EPSILON = 0.1
"""The weight of the log-likelihood ratio per frame, beside a pairwise SVM's margin."""
EVIDENCE_WEIGHTS = np.array([-1.4, 0.013, 0.079, 1.1])
"""For `span_evidence`. Fitted by conditional likelihood, to held-out training speakers in noise set A."""


@dataclass(frozen=True)
class Segments:
    """What the HMMs heard, and the rescorers' opinion of each stretch that could hold a digit."""

    model: DigitModel
    decoding: Decoding
    grammar: Grammar
    spans: list[Span]
    likelihoods: Floats  # [spans, classes]
    margins: Floats  # [spans, classes, classes]
    log_posteriors: Floats  # [spans, classes]

    def words(self, system: DigitSystem, epsilon: float = EPSILON) -> tuple[Word, ...]:
        """The system's digits. A vote that breaks the grammar yields to the string of the HMMs."""
        if system == DigitSystem.LATTICE:
            return self._through_lattice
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

    @cached_property
    def _through_lattice(self) -> tuple[Word, ...]:
        if not self.spans:
            return ()
        spans = likely_spans(self.decoding)
        evidence, log_posteriors = span_evidence(self.model, self.decoding, spans)
        return tuple(
            word_at(span, float(np.exp(log_posteriors[n, span.model])))
            for n, span in best_string(spans, evidence @ EVIDENCE_WEIGHTS, self.grammar)
        )


def span_evidence(model: DigitModel, decoding: Decoding, spans: Ints) -> tuple[Floats, Floats]:
    """What speaks for each digit in each span [spans, digits, 4], and the log-posteriors [spans, classes].

    The four are: a constant; the HMM's nats over silence; the pairwise SVMs' margin over the closest rival,
    times the span's length; and the verifier's margin.
    """
    scores = score_space(decoding.hmms, [decoding.frames[start:end] for start, end in spans])
    likelihoods, silence = scores.likelihoods, np.diff(silence_scores(decoding)[spans])
    margins = model.svms.margins(scores) + EPSILON * (likelihoods[:, :, None] - likelihoods[:, None])
    evidence = (
        np.ones((len(spans), SILENCE)),
        likelihoods[:, :SILENCE] * np.diff(spans) - silence,
        np.where(SAME_DIGIT, np.inf, margins)[:, :SILENCE].min(2) * np.diff(spans),
        model.verifiers.margins(scores),
    )
    return np.stack(evidence, 2), model.augmented.log_posteriors(scores)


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
    return Segments(model, decoding, grammar, spans, scores.likelihoods, margins, log_posteriors)
