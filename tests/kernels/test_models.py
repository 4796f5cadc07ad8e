from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.special import logsumexp

from streamdef import kernels
from streamdef.kernels import mllr
from streamdef.kernels.gmm import Mixtures
from streamdef.kernels.hmm import Hmms, baum_welch, flat_start
from streamdef.kernels.scores import derivatives, path_covariance, score_space
from streamdef.kernels.svm import Augmented, PairwiseSvms, vote


def ramps(rng, count, slope=1.0):
    return [
        slope * np.linspace(-1, 1, n)[:, None] + rng.normal(0, 0.6, (n, 2))
        for n in rng.integers(6, 12, count)
    ]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def hmm(rng):
    return kernels.fit_hmm(ramps(rng, 20), states=3, components=2)


def test_the_recursions_equal_a_sum_and_a_maximum_over_every_path(hmm, rng):
    emissions, logs = rng.normal(size=(5, 3)), np.log(hmm.moves + 1e-300)
    paths = [p for p in product(range(3), repeat=5) if (p[0], p[-1]) == (0, 2) and list(p) == sorted(p)]
    scores = [
        emissions[range(5), p].sum() + sum(logs[a, b - a] for a, b in pairwise(p)) + logs[2, 1] for p in paths
    ]
    total, occupancy, _ = hmm.trellis.forward_backward(emissions)
    assert total == pytest.approx(logsumexp(scores))
    assert occupancy == pytest.approx(np.tensordot(np.exp(np.array(scores) - total), np.eye(3)[paths], 1))
    best, _, states = hmm.chain([0]).decode(emissions)
    assert (best, tuple(states)) == (pytest.approx(max(scores)), paths[np.argmax(scores)])


def test_the_likelihood_never_falls_in_baum_welch(rng):
    examples = [(np.vstack(pair), [0, 1]) for pair in zip(ramps(rng, 15), ramps(rng, 15, -1), strict=True)]
    hmms, totals = flat_start([3, 3], np.vstack([x for x, _ in examples])), []
    hmms = replace(hmms, mixtures=hmms.mixtures.split())
    for _ in range(12):
        hmms, total = baum_welch(hmms, examples, np.full(2, 1e-3))
        totals.append(total)
    assert np.diff(totals).min() > 0
    assert totals[-1] > totals[0] + 50


def test_both_derivatives_match_finite_differences(hmm, rng):
    frames, mixtures, h = ramps(rng, 1)[0], hmm.mixtures, 1e-5

    def central(part):
        steps = h * np.eye(mixtures.means.size).reshape(-1, *mixtures.means.shape) * mixtures.variances**0.5
        moved = [
            [replace(mixtures, means=mixtures.means + sign * step) for sign in (1, -1)] for step in steps
        ]
        values = np.array(
            [[derivatives(replace(hmm, mixtures=m), frames)[part] for m in two] for two in moved]
        )
        return (values[:, 0] - values[:, 1]) / (2 * h)

    _, gradient, triangle = derivatives(hmm, frames, second=True)
    assert gradient == pytest.approx(central(0), abs=1e-6)
    assert triangle == pytest.approx(central(1)[np.triu_indices(len(gradient))], abs=1e-6)


@pytest.mark.parametrize(
    ("string", "first", "across"),
    [("AAAA", 0.5, -0.17), ("BBBB", -0.5, -0.17), ("AABB", 0.33, -0.06), ("BBAA", -0.33, -0.06)],
)
def test_only_second_derivatives_separate_the_worked_example(string, first, across):
    trellis = Hmms(np.array([2]), np.array([[0.5, 0.5, 0]] * 2), None).trellis
    emissions = np.full((4, 2), np.log(0.5))
    slopes = np.array([[[1.0 if letter == "A" else -1.0]] * 2 for letter in string])
    likelihood, occupancy, _ = trellis.forward_backward(emissions)
    assert round(likelihood / 4, 2) == -1.11
    assert round(occupancy[:, 0] @ slopes[:, 0, 0] / 4, 2) == first
    assert round(path_covariance(trellis, emissions, slopes)[0, 0, 1, 0] / 4, 2) == across


def test_a_sequence_too_short_for_its_model_is_refused(hmm):
    with pytest.raises(ValueError, match="too few"):
        kernels.likelihood_ratio(hmm, hmm)([np.zeros((1, 2))])


def test_both_kinds_of_mllr_find_a_known_transform(rng):
    means = rng.normal(0, 20, (1, 6, 2))
    gmm, true = (
        Mixtures(np.full((1, 6), 1 / 6), means, np.ones_like(means)),
        np.array([[1.1, 0.1, 1], [0, 0.9, -1]]),
    )
    chosen, noise = rng.integers(6, size=20_000), rng.normal(size=(20_000, 2))
    statistics = type(gmm.no_statistics()).of(
        mllr.apply(true, means[0, chosen]) + noise, np.eye(6)[chosen][:, None]
    )
    assert mllr.mllr(gmm, statistics) == pytest.approx(true, abs=0.03)
    distorted = (means[0, chosen] + noise - true[:, 2]) @ np.linalg.inv(true[:, :2]).T
    assert mllr.constrained_mllr(distorted, means[0, chosen], np.ones_like(noise)) == pytest.approx(
        true, abs=0.03
    )


def test_the_rescorers_learn_classes_that_the_hmms_cannot_tell_apart(hmm, rng):
    def segments():
        sequences = [x + shift for shift in ([-1, 0], [1, 0], [0, 1.5]) for x in ramps(rng, 30)]
        return score_space(triplets, sequences)

    thrice = np.tile(np.arange(3), 3)
    triplets, labels = Hmms(np.full(3, 3), hmm.moves[thrice], hmm.mixtures[thrice]), np.repeat(range(3), 30)
    seen, unseen = segments(), segments()
    margins = PairwiseSvms.fit(seen, labels, 1.0, lambda: None).margins(unseen)
    assert np.mean([vote(m, np.zeros(3), 0, 0) for m in margins] == labels) > 0.9
    assert np.mean(Augmented.fit(seen, labels, 1e-3).log_posteriors(unseen).argmax(1) == labels) > 0.9


def tournament(*wins):
    margins = np.zeros((4, 4))
    for winner, loser in wins:
        margins[winner, loser], margins[loser, winner] = 1, -1
    return margins


@pytest.mark.parametrize(
    ("wins", "winner"),
    [
        pytest.param([(2, 0), (2, 1), (2, 3), (0, 1), (0, 3), (1, 3)], 2, id="most votes"),
        pytest.param([(1, 0), (1, 2), (0, 2), (0, 3), (3, 1), (2, 3)], 1, id="two-way, to the later"),
        pytest.param([(0, 1), (0, 2), (1, 2), (1, 3), (3, 0), (2, 3)], 0, id="two-way, to the earlier"),
        pytest.param([(0, 1), (1, 2), (2, 0), (0, 3), (1, 3), (2, 3)], 3, id="three-way, to the HMMs"),
    ],
)
def test_each_tie_rule(wins, winner):
    assert vote(tournament(*wins), np.zeros(4), 0, incumbent=3) == winner


def test_epsilon_weighs_the_hmms_against_the_svms():
    margins, likelihoods = np.array([[0, 1], [-1, 0]]), np.array([0, 2])
    assert [vote(margins, likelihoods, epsilon, 1) for epsilon in (0, 0.4, 0.6)] == [0, 0, 1]
