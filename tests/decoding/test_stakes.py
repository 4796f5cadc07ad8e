"""Words that change a meaning by themselves."""

import pytest

from streamdef.decoding.stakes import are_opposites, has_opposite, is_at_stake, is_negation


def test_negations_and_numbers_are_at_stake():
    negations, numbers = ["not", "dont", "isn't", "without"], ["zero", "forty", "trillion", "twelfth"]
    words = [*negations, *numbers, "oh", "knot", "on"]
    assert list(filter(is_negation, words)) == negations
    assert list(filter(is_at_stake, words)) == negations + numbers


@pytest.mark.parametrize(
    "pair",
    [
        *("on off", "up down", "open close", "start stop", "yes no", "more less", "buy sell", "left right"),
        *("enable disable", "lock unlock", "arm disarm", "activate deactivate", "mute unmute"),
        *("open closed", "locked unlock", "starting stopped", "allowed denied"),
    ],
)
def test_opposites(pair):
    one, other = pair.split()
    assert all([has_opposite(one), has_opposite(other), are_opposites(one, other), are_opposites(other, one)])


@pytest.mark.parametrize(
    "pair", ["play display", "light delight", "it unit", "on on", "on down", "close shut"]
)
def test_other_words_are_no_opposites(pair):
    assert not are_opposites(*pair.split())


def test_most_words_have_no_opposite():
    assert not any(map(has_opposite, ["the", "door", "display", "under", "until", "design", ""]))
