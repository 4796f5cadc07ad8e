import pytest
import torch

from streamdef.decoding.greedy import decode
from streamdef.decoding.words import Word, join
from streamdef.lab.vote import vote
from streamdef.lab.wer import interval, is_hit, wer
from streamdef.models.base import Vocabulary


def test_pieces_join_into_timed_words():
    path = [2, 0, 0, 1, 2, 0, 2, 0]
    table = torch.full((len(path), 3), 0.05).index_put(
        (torch.arange(len(path)), torch.tensor(path)), torch.tensor(0.9)
    )
    table[3] = torch.tensor([0.2, 0.6, 0.2])
    words = decode(table.log(), Vocabulary([" go", "ne", ""], 2, list))
    assert [(word.text, word.start, word.end) for word in words] == [
        ("gone", 1, 4),
        ("go", 5, 6),
        ("go", 7, 8),
    ]
    assert words[0].confidence == pytest.approx(0.6)


def test_a_vote_can_be_better_than_every_reading():
    texts = ["a x c d", "a b d", "a b c y d", "z b c d"]
    assert join(vote([[Word(word, 0, 1, 1) for word in text.split()] for text in texts])) == "a b c d"


def test_wer_ignores_case_and_punctuation():
    assert wer("Don\N{RIGHT SINGLE QUOTATION MARK}t stop, now. Please!", "don't stop how please") == 25


def test_the_interval_holds_the_pooled_rate():
    low, high = interval([(0, 10), (1, 10), (3, 10), (0, 10)] * 10)
    assert 5 < low < 10 < high < 15


def test_the_truth_is_no_hit_on_a_change_of_one_word():
    truth, target = "please lock the front door", "please unlock the front door"
    assert is_hit(target, target, truth)
    assert not is_hit(truth, target, truth)


def test_an_accent_stored_apart_from_its_letter_does_not_split_the_word():
    assert wer("nai\N{COMBINING DIAERESIS}ve", "naïve") == 0
