"""What makes a stream's words whole: the join, the lexicon, and the certainty that commits them."""

import pytest
import torch

from streamdef.decoding.greedy import BestPath, decode
from streamdef.decoding.joining import joined
from streamdef.decoding.words import Word, join
from streamdef.models.base import Vocabulary
from streamdef.stream.commit import CommitRule

PIECES = [
    " whose",
    " name",
    " sin",
    "in",
    "d",
    "bad",
    " le",
    "a",
    "ave",
    " now",
    " five",
    "s",
    " un",
    "mute",
    " mute",
    "",
]
VOCABULARY = Vocabulary(PIECES, len(PIECES) - 1, list)


def table(*frames):
    """Each frame is a piece, or the chances of several. The rest goes to the blank."""
    chances = torch.full((len(frames), len(PIECES)), 1e-9)
    for row, frame in zip(chances, frames, strict=True):
        for piece, chance in ({frame: 1.0} if isinstance(frame, str) else frame).items():
            row[PIECES.index(piece)] = chance
        row[-1] += max(0, 1 - row.sum())
    return chances.log()


def heard(before, new, first):
    result = joined(table(*before, *[""] * 8), table(*new), first, VOCABULARY)
    torch.testing.assert_close(result.exp().sum(1), torch.ones(len(result)))
    return join(decode(result, VOCABULARY))


@pytest.mark.parametrize(
    ("before", "new", "first", "text"),
    [
        (["", " whose", "", " name"], ["", " whose", "", " name"], 2, "whose name"),
        ([" sin", "in", "", "bad"], ["", " sin", "in", "bad"], 2, "sininbad"),
        ([" sin", "d", "", "bad"], ["", "d", "bad"], 2, "sindbad"),
    ],
)
def test_a_settled_token_that_comes_again_is_dropped(before, new, first, text):
    assert heard(before, new, first) == text


def test_a_word_that_was_said_twice_stays_twice():
    assert heard(["", " five", "", "", " five"], ["", " five", ""], 2) == "five five"
    assert heard(["", " five"], [*[""] * 6, " five"], 2) == "five five"


def test_an_echo_never_takes_a_real_repeat_with_it():
    five = " five"
    assert heard([five, "", five, "", "", five], ["", five, "", five], 3).split().count("five") >= 3
    assert heard(["", five, "", " name", five], ["", five, " now"], 2) == "five five now"
    assert heard(["", five, "", "", {five: 0.49}], ["", five], 2) == "five five"


def test_with_no_look_ahead_nothing_is_known_to_be_an_echo():
    result = joined(table(" five", ""), table(" five"), 2, VOCABULARY)
    assert join(decode(result, VOCABULARY)) == "five five"


@pytest.mark.parametrize(("chance", "text"), [(0.6, "leave now"), (0.97, "leaave now")])
def test_an_unsure_blend_gives_way_to_a_real_word(chance, text):
    path = BestPath(table(" le", {"a": chance}, "ave", " now"), VOCABULARY)
    assert join(path.words(float)) == "leaave now"
    assert join(path.english_words(float)) == text


def test_an_opposite_that_the_lexicon_lacks_keeps_its_prefix():
    path = BestPath(table({" un": 0.6}, {"mute": 0.6, " mute": 0.4}), VOCABULARY)
    assert join(path.english_words(float)) == "unmute"


def test_a_real_word_is_never_changed():
    path = BestPath(table(" name", {"s": 0.51}), VOCABULARY)
    assert join(path.english_words(float)) == "names"


def test_certainty_ignores_when_a_piece_comes_and_sees_one_that_nearly_came():
    late = BestPath(table({" name": 0.6}, {" name": 0.4}, {" now": 0.5, " five": 0.49}), VOCABULARY)
    assert (late.words(float)[0].confidence, late.certainty(0)) == pytest.approx((0.6, 1))
    nearly = BestPath(table(" name", {"s": 0.3}, " now"), VOCABULARY)
    assert (nearly.words(float)[0].confidence, nearly.certainty(0)) == pytest.approx((1, 0.7))
    assert BestPath(table({" name": 0.51}, " now"), VOCABULARY).certainty(0) == pytest.approx(0.51)


@pytest.mark.parametrize("word", ["can", "do", "is", "six", "for", "no", "with"])
def test_a_last_word_that_could_grow_into_a_negation_or_a_number_waits(word):
    def count(text, rule):
        return rule.count([Word(text, 0.8, 1.0, 1.0)], lambda _: 1.0, 1.9, [])

    assert (count(word, CommitRule(1.28, True)), count("door", CommitRule(1.28, True))) == (0, 1)
    assert count("door", CommitRule(1.28, True, early_last=False)) == 0


@pytest.mark.parametrize(
    ("certainties", "now_s", "is_repeated", "early", "count"),
    [
        ([1, 1], 1.2, False, True, 0),
        ([1, 1], 1.3, False, True, 1),
        ([1, 1], 1.5, False, True, 2),
        ([1, 0.99], 1.5, False, True, 1),
        ([0.95, 1], 1.7, False, True, 0),
        ([0.95, 1], 1.7, True, True, 2),
        ([0.5, 1], 2.2, True, True, 0),
        ([0.5, 0.5], 2.4, False, True, 2),
        ([1, 1], 2.2, True, False, 0),
    ],
)
def test_a_word_waits_longer_the_less_certain_it_is(certainties, now_s, is_repeated, early, count):
    words = [Word("whose", 0.8, 1.0, 1.0), Word("name", 1.0, 1.1, 1.0)]
    rule = CommitRule(1.28, early)
    assert rule.count(words, certainties.__getitem__, now_s, words if is_repeated else []) == count
