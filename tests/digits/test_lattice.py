from dataclasses import replace
from itertools import pairwise, product

import numpy as np
import pytest

from streamdef.audio.noise import add_noise
from streamdef.decoding.grammar import DIGITS, digit_strings, to_numerals
from streamdef.digits.combine import texts
from streamdef.digits.crosscheck import DENIAL, _hmm_regret
from streamdef.digits.lattice import SPANS_PER_FRAME, best_string, likely_spans
from streamdef.digits.model import DigitModel
from streamdef.digits.rescore import segment
from streamdef.digits.segments import scored
from streamdef.lab.evaluation.digits import read_spoken
from streamdef.lab.evaluation.noisy import read_noises
from streamdef.lab.wer import count_errors
from streamdef.settings import DigitSystem
from tests.support import timed


@pytest.fixture(scope="module")
def heard(sentence):
    """The HMMs' reading of "five five five one two one two"."""
    return segment(DigitModel.load(), sentence[14_400:], digit_strings(), DigitSystem.LATTICE)


@pytest.mark.parametrize("grammar", [digit_strings(), digit_strings(2), digit_strings(2, luhn=True)])
@pytest.mark.parametrize("seed", range(3))
def test_the_best_string_is_that_of_an_exhaustive_search(grammar, seed):
    spans = np.array([[0, 10], [0, 20], [10, 20], [15, 30]])
    scores = np.random.default_rng(seed).normal(-0.5, 1, (len(spans), len(DIGITS)))
    totals = {(): 0.0}
    for choice in product([None, *range(len(DIGITS))], repeat=len(spans)):
        path = tuple((n, digit) for n, digit in enumerate(choice) if digit is not None)
        is_apart = all(spans[a][1] <= spans[b][0] for (a, _), (b, _) in pairwise(path))
        if is_apart and grammar.accepts(DIGITS[digit] for _, digit in path):
            totals[path] = sum(scores[one] for one in path)
    found = tuple((n, span.model) for n, span in best_string(spans, scores, grammar))
    assert found == max(totals, key=totals.get)


def test_a_length_that_no_path_has_gives_nothing():
    assert best_string(np.array([[0, 10]]), np.ones((1, len(DIGITS))), digit_strings(2)) == []


def test_the_lattice_has_the_best_path_and_others(heard):
    spans = likely_spans(heard.decoding)
    for digit in heard.decoding.digits:
        assert np.abs(spans - [digit.start, digit.end]).max(1).min() <= 5
    assert len(heard.decoding.digits) < len(spans) <= SPANS_PER_FRAME * len(heard.decoding.frames) + 1


def test_a_verifier_prefers_one_whole_digit_to_two(heard):
    digits = heard.decoding.digits
    merged = [replace(one, end=after.end) for one, after in pairwise(digits)]

    def margins(spans):
        own = heard.model.verifiers.margins(scored(heard.decoding, spans))
        return own[range(len(spans)), [span.model for span in spans]]

    assert (margins(digits) > 0).all()
    assert margins(merged).mean() < margins(digits).mean() - 1


def test_in_loud_noise_the_lattice_beats_the_vote_on_other_speakers(data):
    model, noises = DigitModel.load(), list(read_noises(data / "noise/b").values())
    errors = dict.fromkeys((DigitSystem.SVM, DigitSystem.LATTICE), 0)
    for n, one in enumerate(2 * read_spoken([data / "digits/test.jsonl"])):
        noisy = add_noise(one.samples, noises[n % len(noises)], 3, np.random.default_rng(n))
        segments = segment(model, noisy, digit_strings(), DigitSystem.SVM)
        for system in errors:
            said, found = (" ".join(to_numerals(x)) for x in (one.words, texts(segments.words(system))))
            errors[system] += count_errors(said, found)[0]
    assert errors[DigitSystem.LATTICE] < errors[DigitSystem.SVM]


def test_a_poor_string_from_the_lattice_excuses_no_other(heard):
    wrong = ("eight",) * 7
    gap = _hmm_regret(heard, wrong)
    misled = replace(heard)
    vars(misled)["_through_lattice"] = tuple(timed("eight eight eight eight eight eight six"))
    assert _hmm_regret(misled, wrong) == gap > DENIAL
    assert _hmm_regret(heard, texts(heard.words(DigitSystem.LATTICE))) == 0
