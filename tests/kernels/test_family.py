from collections import Counter
from itertools import groupby, product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import quad
from scipy.stats import norm
from sklearn.svm import SVC

from streamdef import kernels as k


def sequences(seed, count):
    """Of two classes in turn, which differ in their first dimension."""
    rng = np.random.default_rng(seed)
    return [rng.normal([2 * (n % 2), 0], 1, (rng.integers(12, 20), 2)) for n in range(count)]


TRAIN, LABELS = sequences(0, 24), [0, 1] * 12
GMM = k.fit_gmm(TRAIN, 3)
HMMS = [k.fit_hmm(TRAIN[n::2], 2) for n in (0, 1)]
MEANS = k.mean_supervector(GMM, 4)
FAMILY = {
    "supervector": k.linear(MEANS),
    "polynomial": k.polynomial(MEANS, 3),
    "gaussian": k.gaussian(MEANS, 2),
    "mllr": k.linear(k.mllr_transform(GMM, 10)),
    "clusters": k.linear(k.cluster_weights(GMM, [TRAIN[::2], TRAIN[1::2]])),
    "fisher": k.linear(k.fisher(GMM)),
    "ratio": k.linear(k.likelihood_ratio(*HMMS)),
    "second derivatives": k.linear(k.likelihood_ratio(*HMMS, second_derivatives=True)),
    "non-committal": k.linear(k.non_committal(k.fisher(GMM), TRAIN)),
    "nap": k.linear(k.nap(MEANS, TRAIN, LABELS, 1)),
    "wccn": k.linear(k.wccn(MEANS, TRAIN, LABELS)),
    "bhattacharyya": k.bhattacharyya(),
    "sum": k.weighted_sum([(2, k.linear(MEANS)), (0.5, k.bhattacharyya())]),
    "kl": k.symmetric_kl(0.3),
}


def assert_is_a_kernel(kernel, items, is_definite=True):
    gram = kernel(items)
    assert gram == pytest.approx(gram.T)
    assert kernel(items[:1], items[1:]) == pytest.approx(gram[:1, 1:])
    assert not is_definite or np.linalg.eigvalsh(gram).min() >= -1e-9 * max(1, gram.max())


@pytest.mark.parametrize("name", FAMILY)
@given(seed=st.integers(0, 2**32), count=st.integers(2, 6))
def test_gram_matrices_are_symmetric_and_positive_semi_definite(name, seed, count):
    assert_is_a_kernel(FAMILY[name], sequences(seed, count), is_definite=name != "kl")


@given(st.lists(st.text("abc", max_size=7), min_size=2, max_size=6), st.integers(1, 3), st.floats(0, 1))
def test_so_are_those_of_strings(strings, n, decay):
    assert_is_a_kernel(k.gappy(n, decay), strings)


@pytest.mark.parametrize("name", FAMILY)
def test_scikit_learn_classifies_with_each(name):
    svm = SVC(C=10, kernel="precomputed").fit(FAMILY[name](TRAIN), LABELS)
    assert svm.score(FAMILY[name](sequences(1, 24), TRAIN), LABELS) >= 0.9


def test_static_kernels_follow_their_formulas():
    x, y = [[1.0, 2.0]], [[3.0, 1.0]]
    kernels = [k.linear(), k.polynomial(degree=3), k.gaussian(sigma=2), k.weighted_sum([(2, k.linear())] * 2)]
    assert [kernel(x, y).item() for kernel in kernels] == pytest.approx([5, 6**3, np.exp(-5 / 8), 20])


def test_the_worked_gappy_bigrams():
    gram = k.gappy(2, 0.3)(["cat", "cart"], ["bar", "cart"])
    assert [gram[0, 0], gram[1, 0], gram[0, 1]] == pytest.approx([0, 1, 1 + 0.3 + 0.3**3])


@given(seed=st.integers(0, 2**32), n=st.integers(1, 3))
def test_the_lattice_kernel_is_the_sum_over_all_paths(seed, n):
    tables = np.random.default_rng(seed).dirichlet(np.ones(3), (2, 4))  # [lattices, frames, tokens]
    spelled = [Counter(), Counter()]
    for strings, table in zip(spelled, tables, strict=True):
        for path in product(range(3), repeat=4):
            strings[tuple(token for token, _ in groupby(path) if token)] += table[range(4), path].prod()
    one, two = (np.array(list(strings.values())) for strings in spelled)
    lattices = [k.ctc_lattice(np.log(table), blank=0, floor=0) for table in tables]
    assert k.rational(n, 0.6)(lattices)[0, 1] == pytest.approx(
        one @ k.gappy(n, 0.6)(*map(list, spelled)) @ two
    )


def test_a_lattice_with_a_cycle_is_refused():
    with pytest.raises(ValueError, match="higher number"):
        k.Lattice([(0, 1, "a", 1.0), (1, 0, "b", 1.0)], {1: 1.0})


def test_closed_forms_agree_with_numerical_integration():
    one, two = sequences(2, 2)
    pairs = [(norm(a.mean(), a.std()), norm(b.mean(), b.std())) for a, b in zip(one.T, two.T, strict=True)]

    def integrals(term):
        return [quad(term, -20, 20, args=pair)[0] for pair in pairs]

    affinities = integrals(lambda x, f, g: np.sqrt(f.pdf(x) * g.pdf(x)))
    divergences = integrals(lambda x, f, g: (f.pdf(x) - g.pdf(x)) * (f.logpdf(x) - g.logpdf(x)))
    assert k.bhattacharyya()([one], [two]).item() == pytest.approx(np.prod(affinities))
    assert k.symmetric_kl()([one], [two]).item() == pytest.approx(np.exp(-sum(divergences)))


def test_the_fisher_score_is_the_gradient():
    x, h, shape = TRAIN[0], 1e-6, GMM.means.shape

    def likelihood(step):
        means, logs = step.reshape(2, *shape)
        moved = type(GMM)(
            GMM.weights, GMM.means + means * GMM.variances**0.5, GMM.variances * np.exp(2 * logs)
        )
        return moved.score(x)[0].mean()

    slopes = [(likelihood(step) - likelihood(-step)) / (2 * h) for step in h * np.eye(2 * GMM.means.size)]
    assert k.fisher(GMM)([x])[0] == pytest.approx(slopes, abs=1e-6)


def test_metrics_act_on_the_variation_within_a_class():
    vectors = np.random.default_rng(0).normal(0, [0.1, 5, 1], (400, 3)) + np.outer([0, 1] * 200, [9, 0, 0])
    labels = [0, 1] * 200
    assert k.non_committal(np.asarray, vectors)(vectors).std(0) == pytest.approx(1)
    assert k.nap(np.asarray, vectors, labels, 1)(np.eye(3)) == pytest.approx(np.diag([1, 0, 1]), abs=0.03)
    within = np.cov(k.wccn(np.asarray, vectors, labels, 1e-6)(vectors)[::2].T)
    assert within / within.trace() == pytest.approx(np.eye(3) / 3, abs=0.06)
