"""Score a voice against profiles: by the GMMs' likelihood ratio, or by an SVM on one of the kernels."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from streamdef import kernels
from streamdef.kernels.arrays import FeatureMap, Floats
from streamdef.kernels.gmm import Mixtures, Statistics
from streamdef.speaker.denoise import clean_frames
from streamdef.speaker.models import Background, Profile
from streamdef.speaker.voice import Voice

RATIO = "likelihood ratio"
MAPS = ("supervector", "Fisher", "MLLR", "cluster weights")
SUMMED = ("supervector", "Fisher")
METRICS = ("", " + NAP", " + WCCN")
KERNELS = ("KL", "Bhattacharyya", *(name + metric for name in (*MAPS, "sum") for metric in METRICS))
DEFAULT_SYSTEM = f"{RATIO} and supervector"
"""The default: the mean of two systems' scores.

On held-out speakers it was the best over quiet and noise together.
"""
SYSTEMS = (RATIO, *KERNELS, DEFAULT_SYSTEM)
THRESHOLD = 2.5
RELEVANCE = 4.0
NAP_RANK = 10
KL_SCALE = 0.05
SVM_COST = 10.0
LEAST_FRAMES = 10
BLOCK_FRAMES = 500

Claims = Callable[[Floats], Floats]
"""A function from a voice's frames to its raw score for each of some speakers."""


class Verifier:
    def __init__(
        self, background: Background, profiles: Sequence[Profile], system: str = DEFAULT_SYSTEM
    ) -> None:
        self._count, self._gmm = len(profiles), background.gmm
        self._claims = [
            _ratios(background, profiles) if name == RATIO else _svms(name, background, profiles)
            for name in system.split(" and ")
        ]

    def scores(self, voice: Voice) -> Floats | None:
        """A voice's scores [profiles], in deviations above the cohort's models (T-norm).

        None without speech.
        """
        if len(voice.frames) < LEAST_FRAMES:
            return None
        frames = clean_frames(voice, self._gmm)
        halves = [np.split(claims(frames), [self._count]) for claims in self._claims]
        return np.mean([(claimed - cohort.mean()) / cohort.std() for claimed, cohort in halves], 0)


def _by_speaker(background: Background) -> list[list[Statistics]]:
    speakers = background.speakers
    return [[background.cohort[n] for n in np.flatnonzero(speakers == one)] for one in np.unique(speakers)]


def adapted_models(background: Background, profiles: Sequence[Profile]) -> Mixtures:
    """The MAP-adapted GMMs: a state for each profile, and then for each speaker of the cohort."""
    gmm, everyone = background.gmm, [profile.pieces for profile in profiles] + _by_speaker(background)
    means = np.concatenate([gmm.adapted(gmm.pooled(own), RELEVANCE).means for own in everyone])
    return Mixtures(gmm.weights.repeat(len(means), 0), means, gmm.variances.repeat(len(means), 0))


def _ratios(background: Background, profiles: Sequence[Profile]) -> Claims:
    gmm, models = background.gmm, adapted_models(background, profiles)

    def claims(frames: Floats) -> Floats:
        blocks = np.array_split(frames, len(frames) // BLOCK_FRAMES + 1)
        return np.sum([(models.score(x)[0] - gmm.score(x)[0]).sum(0) for x in blocks], 0) / len(frames)

    return claims


def _svms(system: str, background: Background, profiles: Sequence[Profile]) -> Claims:
    """Train an SVM for each profile against the cohort, and one for each cohort speaker against the rest."""
    from sklearn.svm import SVC

    embed, kernel = _kernel(system, background)
    support = embed([*background.cohort, *(piece for profile in profiles for piece in profile.pieces)])
    own = np.repeat(np.arange(len(profiles)), [len(profile.pieces) for profile in profiles])
    owners, gram = np.append(background.speakers + len(profiles), own), kernel(support, support)
    duals, biases = np.zeros((owners.max() + 1, len(owners))), np.zeros(owners.max() + 1)
    for owner in range(len(duals)):
        rows = np.flatnonzero((owners == owner) | (owners >= len(profiles)))
        svm = SVC(C=SVM_COST, kernel="precomputed").fit(gram[np.ix_(rows, rows)], owners[rows] == owner)
        duals[owner, rows[svm.support_]], biases[owner] = svm.dual_coef_[0], svm.intercept_[0]
    return lambda frames: duals @ kernel(embed([background.gmm.statistics(frames)]), support)[0] + biases


def _kernel(system: str, background: Background) -> tuple[Callable[[Any], Any], Callable[[Any, Any], Floats]]:
    """A system's kernel, as an embedding and a kernel on that, so that support vectors are mapped once."""
    if system in ("KL", "Bhattacharyya"):
        return list, kernels.symmetric_kl(KL_SCALE) if system == "KL" else kernels.bhattacharyya()
    name, _, metric = system.partition(" + ")
    maps = [_feature_map(one, metric, background) for one in (SUMMED if name == "sum" else [name])]
    return lambda pieces: np.hstack([one(pieces) for one in maps]), lambda a, b: a @ b.T / len(maps)


def _feature_map(name: str, metric: str, background: Background) -> FeatureMap:
    """The named feature map, centred on the cohort.

    Its vectors have unit length, so that the length of the speech does not count.
    """
    gmm, cohort, speakers = background.gmm, background.cohort, background.speakers.tolist()
    makers: dict[str, Callable[[], FeatureMap]] = {
        "supervector": partial(kernels.mean_supervector, gmm, RELEVANCE),
        "Fisher": lambda: kernels.non_committal(kernels.fisher(gmm), cohort, 1.0),
        "MLLR": lambda: kernels.non_committal(kernels.mllr_transform(gmm), cohort),
        "cluster weights": partial(kernels.cluster_weights, gmm, _by_speaker(background)),
    }
    raw = makers[name]()
    vectors = raw(cohort)
    centre = vectors.mean(0)
    examples = list(_unit(vectors - centre))
    measured: FeatureMap = np.asarray
    if metric:
        learn = partial(kernels.nap, rank=NAP_RANK) if metric == "NAP" else kernels.wccn
        measured = learn(measured, examples, speakers)
    return lambda pieces: _unit(measured(list(raw(pieces) - centre)))


def _unit(x: Floats) -> Floats:
    return x / np.linalg.norm(x, axis=1, keepdims=True)
