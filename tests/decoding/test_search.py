"""The search for the likeliest sentences."""

from itertools import groupby, product

import numpy as np
import pytest

from streamdef.decoding.ctc import CtcReading
from streamdef.decoding.grammar import phrases
from streamdef.decoding.search import Search
from streamdef.models.base import Vocabulary
from tests.support import ToneModel


@pytest.mark.parametrize("seed", range(5))
def test_it_gives_every_sentence_with_its_best_path_and_the_best_first(seed):
    lines, vocabulary = ("one one", "one two", "three", "two one two"), ToneModel.vocabulary
    table = np.log(np.random.default_rng(seed).dirichlet(np.ones(6), 5)).astype(np.float32)
    regrets = dict.fromkeys(lines, np.inf)
    for path in product(range(6), repeat=5):
        if (text := "".join(vocabulary.pieces[token] for token, _ in groupby(path)).strip()) in lines:
            regrets[text] = min(regrets[text], table.max(1).sum() - table[range(5), path].sum())
    found = list(Search(CtcReading(table, vocabulary, float), phrases(lines).start)(100))
    assert [" ".join(one.words) for one in found] == sorted(lines, key=regrets.get)
    assert [one.regret for one in found] == pytest.approx(sorted(regrets.values()), abs=1e-4)


def test_it_says_where_a_sentence_lies():
    table = np.where(np.eye(6)[[2, 5, 0, 5, 1, 1, 5, 3]], 0, -12).astype(np.float32)
    search = Search(CtcReading(table, ToneModel.vocabulary, float), phrases(("one two",)).start)
    free = np.zeros(9, np.float32)
    (found,) = search(1, free, free)
    assert search.place(found, free, free) == (2, 5)


@pytest.mark.parametrize(
    ("heard", "is_found"),
    [
        ("said hall eight", True),
        ("set whole eight", True),
        ("set hall ate", True),
        ("set hill eight", False),
        ("set hall eighty", False),
        ("don't set hall eight", False),
    ],
)
def test_a_word_that_only_sounds_the_same_is_forgiven(heard, is_found):
    words = list(dict.fromkeys(["set", "hall", "eight", *heard.split()]))
    vocabulary = Vocabulary(
        [*(f" {word}" for word in words), ""],
        len(words),
        lambda text: [words.index(word) for word in text.split() if word in words],
    )
    table = np.where(np.eye(len(words) + 1)[[words.index(word) for word in heard.split()]], 0, -15)
    search = Search(
        CtcReading(table.astype(np.float32), vocabulary, float), phrases(("set hall eight",)).start
    )
    assert any(search(4)) == is_found
