"""All that the digit recogniser has learned: how it is trained, adapted and stored."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import comb
from pathlib import Path

import numpy as np

from streamdef.audio import Samples
from streamdef.common.archive import Arrays, load_arrays, save_arrays
from streamdef.common.stages import Stage
from streamdef.decoding.grammar import DIGITS
from streamdef.digits.acoustic import Spoken, train_hmms
from streamdef.digits.mfcc import CEPSTRA, mfcc
from streamdef.digits.search import SILENCE, along, decode_in_noise
from streamdef.digits.segments import noisy_segments
from streamdef.digits.verifiers import Verifiers
from streamdef.errors import StreamdefError
from streamdef.kernels import mllr
from streamdef.kernels.arrays import Floats
from streamdef.kernels.gmm import Mixtures
from streamdef.kernels.hmm import Hmms
from streamdef.kernels.svm import Augmented, PairwiseSvms

KIND, VERSION = "digit model", 2
SHIPPED = Path(__file__).parent.parent / "data" / "digits.safetensors"
SVM_COST = 1.0
AUGMENTED_DECAY = 1e-4
LEAST_EXAMPLES = 3
ADAPTATION_ROUNDS = 2
PRIOR_FRAMES = 500.0


@dataclass(frozen=True)
class DigitModel:
    hmms: Hmms
    svms: PairwiseSvms
    augmented: Augmented
    verifiers: Verifiers
    transform: Floats
    """Constrained MLLR of the features, to one speaker. The identity until the model is adapted."""

    def features(self, samples: Samples) -> Floats:
        return mllr.apply(self.transform, mfcc(samples))

    def arrays(self) -> Arrays:
        mixtures = self.hmms.mixtures
        return {
            "hmm.sizes": self.hmms.sizes,
            "hmm.moves": self.hmms.moves,
            "hmm.weights": mixtures.weights,
            "hmm.means": mixtures.means,
            "hmm.variances": mixtures.variances,
            "svm.weights": self.svms.weights,
            "svm.biases": self.svms.biases,
            "augmented.weights": self.augmented.weights,
            "augmented.biases": self.augmented.biases,
            "augmented.scale": self.augmented.scale,
            "verifier.weights": self.verifiers.weights,
            "verifier.biases": self.verifiers.biases,
            "transform": self.transform,
        }

    def save(self, path: Path) -> None:
        save_arrays(path, KIND, VERSION, self.arrays())

    @classmethod
    def load(cls, path: Path | None = None) -> "DigitModel":
        stored = load_arrays(path or SHIPPED, KIND, VERSION)
        mixtures = Mixtures(
            *(stored[f"hmm.{name}"].astype(float) for name in ("weights", "means", "variances"))
        )
        # Version 1 has no verifiers. Those in their place have no opinion.
        dimensions = 1 + (stored["hmm.sizes"][0] + stored["hmm.sizes"][SILENCE]) * mixtures.means[0].size
        verifiers = Verifiers(
            stored.get("verifier.weights", np.zeros((SILENCE, dimensions), np.float32)),
            stored.get("verifier.biases", np.zeros(SILENCE, np.float32)),
        )
        return cls(
            Hmms(stored["hmm.sizes"], stored["hmm.moves"].astype(float), mixtures),
            PairwiseSvms(stored["svm.weights"], stored["svm.biases"]),
            Augmented(*(stored[f"augmented.{name}"] for name in ("weights", "biases", "scale"))),
            verifiers,
            stored["transform"],
        )


def train(corpus: Sequence[Spoken], noises: Sequence[Samples], stage: Stage) -> DigitModel:
    said = [word for one in corpus for word in one.words]
    if rare := [digit for digit in DIGITS if said.count(digit) < LEAST_EXAMPLES]:
        raise StreamdefError(
            f"training needs each digit at least {LEAST_EXAMPLES} times, and lacks: {', '.join(rare)}"
        )
    hmms, strings = train_hmms(corpus, stage)
    scores, labels, claims = noisy_segments(strings, noises, stage)
    if len(set(labels)) <= SILENCE:
        raise StreamdefError("the recordings lack pauses or some digits: check that they match their texts")
    tick = stage("training the rescorers", comb(SILENCE + 1, 2))
    svms = PairwiseSvms.fit(scores, labels, SVM_COST, tick)
    augmented, verifiers = Augmented.fit(scores, labels, AUGMENTED_DECAY), Verifiers.fit(claims, SVM_COST)
    return DigitModel(hmms, svms, augmented, verifiers, mllr.identity(3 * CEPSTRA))


def adapt(model: DigitModel, strings: Sequence[Spoken], stage: Stage) -> DigitModel:
    """Adapt to the speaker of `strings`, under models that are compensated for each one's noise."""
    tick = stage("adapting to the speaker", ADAPTATION_ROUNDS * len(strings))
    for _ in range(ADAPTATION_ROUNDS):
        parts = []
        for one in strings:
            network = model.hmms.chain(one.digits, SILENCE)
            decoding = decode_in_noise(model.hmms, network, model.features(one.samples))
            if decoding.spans:
                used, path = np.unique(decoding.states, return_inverse=True)
                noisy = decoding.hmms.mixtures[used]
                gamma = along(path, noisy, decoding.frames)
                sums = (np.tensordot(gamma, x / noisy.variances) for x in (noisy.means, 1))
                parts.append((mfcc(one.samples), *sums))
            tick()
        if not parts:
            raise StreamdefError("the recordings are too short for the digits in their texts")
        frames, means, precisions = map(np.concatenate, zip(*parts, strict=True))
        model = replace(model, transform=mllr.constrained_mllr(frames, means, precisions, PRIOR_FRAMES))
    return model
