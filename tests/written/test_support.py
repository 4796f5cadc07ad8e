"""Written words against the checked ones."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, strategies

from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.marks import join_written
from streamdef.decoding.spoken import spelled_out
from streamdef.written.numerals import with_numerals
from streamdef.written.pairing import pair_up
from streamdef.written.support import Support
from streamdef.written.titles import with_titles
from tests.support import timed


def pair(written, heard):
    """Both spread over the same second."""
    return [timed(text, 1 / len(text.split())) for text in (written, heard)]


def agrees(written, heard):
    return all(one.agrees for one in pair_up(*pair(written, heard)))


@pytest.fixture
def hold(monkeypatch):
    """A word in doubt is followed by its rival, and by "!" if that doubt is marked."""

    def call(written, heard, lead=1.0, own=None, view=np.zeros(0), hotwords=None, probe="", unsure=()):  # noqa: B008
        monkeypatch.setattr(Support, "_lead", lambda *_: lead)
        written, heard = (
            [replace(word, confidence=0.4) if word.text in unsure else word for word in words]
            for words in pair(written, heard)
        )

        def probed(from_s, to_s):
            return [replace(word, start=from_s, end=to_s) for word in timed(probe)]

        held = Support(heard, own or range(len(heard)), view, hotwords, probed).hold(written)
        assert all(one.start < one.end <= two.start for one, two in pairwise(held.words))
        text = " ".join(
            word.text + (f"[{word.rival}?]" if word.doubted else "") + "!" * (word in held.in_doubt)
            for word in held.words
        )
        return text if own is None else (held.mark_before, text)

    return call


@pytest.mark.parametrize(
    ("written", "heard"),
    [
        ("$12,500", "twelve thousand five hundred dollars"),
        ("$4.50", "four dollars and fifty cents"),
        ("$5 million.", "five million dollars"),
        ("555-1212.", "five five five one two one two"),
        ("07700", "oh double seven oh oh"),
        ("105", "a hundred and five"),
        ("1984", "nineteen eighty four"),
        ("2005", "twenty oh five"),
        ("2016", "twenty sixteen"),
        ("2018", "twenty eighteen"),
        ("1500", "fifteen hundred"),
        ("1990s", "nineteen nineties"),
        ("3:30 p.m.", "three thirty p m"),
        ("9:00", "nine o'clock"),
        ("21st", "twenty first"),
        ("-2.5%", "minus two point five percent"),
        ("Mr. O'Neil", "mister o'neil"),
        ("well-known anyone", "well known any one"),
        ("any one", "anyone"),
        ("example.com", "example dot com"),
    ],
)
def test_a_written_form_agrees_with_how_it_is_said(written, heard):
    assert agrees(written, heard)


@pytest.mark.parametrize(
    ("written", "heard"),
    [
        ("$12,500", "twelve thousand nine hundred dollars"),
        ("$500", "five hundred"),
        ("€5", "five dollars"),
        ("50", "fifteen"),
        ("-5", "five"),
        ("5", "minus five"),
        ("2.5", "two five"),
        ("25", "two point five"),
        ("201", "twenty one"),
        ("555-1213", "five five five one two one two"),
        ("2.00 mg", "two hundred milligrams"),
        ("2 100", "two hundred"),
        ("20-5", "twenty five"),
        ("-.5", "minus five"),
        ("--5", "five"),
        ("pay.pal.com", "paypal dot com"),
        ("unlock", "lock"),
    ],
)
def test_and_with_nothing_else(written, heard):
    assert not agrees(written, heard)


@given(strategies.integers(0, 10**7), strategies.integers(1, 10**4))
def test_a_number_agrees_with_its_own_words_only(number, more):
    heard = spelled_out(str(number))
    assert agrees(f"{number:,}", heard)
    assert not agrees(f"{number + more:,}", heard)


def test_the_view_overrules_the_reader_only_with_evidence(hold):
    assert hold("Please burn it.", "please lock it", lead=9) == "Please burn[lock?] it."
    assert hold("Please burn it.", "please lock it", lead=25, probe="lock") == "Please lock it."
    assert hold("Please burn it.", "please lock it", lead=25) == "Please lock it."
    assert hold("Please burn it.", "please lock it", lead=25, probe="burn") == "Please burn[lock?] it."
    assert hold("Please burn it.", "please lock it", lead=25, unsure=["lock"]) == "Please burn[lock?] it."
    assert hold("Please burn it.", "please lock it", lead=35, unsure=["lock"]) == "Please lock it."
    assert hold("Please burn it.", "please lock it", lead=5, unsure=["burn"]) == "Please lock it."
    assert hold("A corpus.", "a porpoise", lead=35) == "A corpus.[porpoise?]"


def test_checked_words_keep_the_readers_capitals_and_marks(hold):
    assert (
        hold("Go, Axel, Bo stays.", "go anneliese brigitte stays", lead=35)
        == "Go, Anneliese, Brigitte stays."
    )


def test_a_number_that_the_view_is_unsure_of_is_the_readers_and_is_marked(hold):
    assert hold("Pay nine now.", "pay five now", unsure=["five"]) == "Pay nine[five?]! now."


def test_a_word_without_support_is_doubted(hold):
    assert hold("Please knock it.", "please rock it") == "Please knock[rock?] it."
    assert hold("Please unlock it.", "please lock it") == "Please lock it."
    assert hold("Please lock it now.", "please lock it") == "Please lock it now.[?]"
    assert hold("Please lock it now.", "please lock it", lead=35) == "Please lock it."
    assert hold("Ask Philip.", "ask filip") == "Ask Philip.[filip?]"
    assert hold("Ask any body.", "ask anybody") == "Ask any body."
    assert hold("Re new line.", "renew line") == "Re[renew?] new[renew?] line."


@pytest.mark.parametrize(
    ("written", "heard", "given"),
    [
        ("Pay $900 now.", "pay five hundred dollars now", "Pay five hundred dollars now."),
        ("Pay nine now.", "pay five now", "Pay five now."),
        ("Pay $5.00.", "pay five hundred dollars", "Pay five hundred dollars."),
        ("Pay $5.", "pay twenty five dollars", "Pay twenty five dollars."),
        ("Pay $1,500.", "pay two thousand five hundred dollars", "Pay two thousand five hundred dollars."),
        ("Take 50%.", "take one hundred and fifty percent", "Take one hundred and fifty percent."),
        ("Take 20 5.", "take twenty five", "Take twenty five."),
        ("At 3.30 go.", "at three thirty go", "At 3:30 go."),
        ("It is notable.", "it is not able", "It is not able."),
        ("The third with it.", "the first without it", "The first without it."),
        ("Do open it.", "do not open it", "Do not open it."),
        ("I can go.", "i can't go", "I can't go."),
        ("Go home.", "go home i said", "Go home I said."),
    ],
)
def test_numbers_negations_and_omissions_are_the_checked_words(hold, written, heard, given):
    assert hold(written, heard, lead=-99) == given


def test_another_sentence_is_overruled(hold):
    assert hold("Unlock all front doors.", "he could wait here", lead=60) == "he could wait here."


def test_with_no_view_only_checked_words_are_given(hold):
    assert hold("Please unlock it now.", "please lock it", lead=-99, view=None) == "Please lock it."
    assert hold("If we're in the USA.", "if were in the u s a", view=None) == "If were in the USA."


def test_a_doubt_about_a_checked_word_passes_into_its_numeral():
    written, heard = pair("Pay $500.", "pay five hundred dollars")
    heard[1] = replace(heard[1], doubted=True, rival="nine")
    words = Support(heard, range(4), None).hold(written).words
    assert [(word.text, word.rival) for word in words] == [("Pay", None), ("$500.", "nine")]
    assert [word.rival for word in with_numerals(heard)] == [None, "nine"]


def test_a_hot_word_of_either_reader_is_kept(hold):
    hotwords = Hotwords([("", "Archy")])
    assert hold("Ask Arthur.", "ask archy", hotwords=hotwords) == "Ask Archy."
    assert (
        hold("An engine, X.", "an engine x", hotwords=Hotwords([("", "nginx = engine x")])) == "An engine X."
    )
    assert hold("Ask archy.", "ask arthur", lead=9, hotwords=hotwords) == "Ask archy.[arthur?]"
    assert hold("Ask archy.", "ask arthur", lead=25, hotwords=hotwords) == "Ask arthur."


def test_at_a_seam_each_word_is_given_once(hold):
    texts = ("It is. We owe $12,500 now.", "it is we owe twelve thousand five hundred dollars now")
    assert hold(*texts, own=range(2)) == (None, "It is.")
    assert hold(*texts, own=range(2, 6)) == (".", "We owe twelve thousand")
    assert hold(*texts, own=range(6, 10)) == ("", "five hundred dollars now.")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Twelve thousand five hundred dollars, sir.", "$12,500, sir."),
        ("Call five five five one two one two.", "Call 555-1212."),
        ("In nineteen eighty-four, five percent left.", "In 1984, 5% left."),
        ("One hundred and five and then two point five", "105 and then 2.5"),
        ("It is twelve dollars and five cents, or fifty cents.", "It is $12.05, or 50 cents."),
        ("Two point five million dollars and three thousand euros", "$2.5 million and €3,000"),
        ("At seven forty five or three PM on march twenty first.", "At 7:45 or 3 PM on March 21st."),
        ("The code is four oh two two.", "The code is 4022."),
        ("Zero per cent, or a hundred per cent.", "0%, or 100%."),
        ("In nineteen oh five.", "In 1905."),
        (
            "Five dollars and twenty one cats, or twenty two and twenty three.",
            "$5 and 21 cats, or 22 and 23.",
        ),
        ("He is twenty-one.", "He is 21."),
    ],
)
def test_numbers_left_in_words_become_numerals(text, expected):
    assert join_written(with_numerals(timed(text))) == expected


@pytest.mark.parametrize(
    "text",
    [
        "One of the two, no one else.",
        "Five thirty, and we count one two three.",
        "You may second it at five.",
        "The five hundred and fifty-ninth night.",
        "One hundred twenty first street.",
        "A hundred and five, and two million.",
        "Twenty one and a half.",
        "Between twenty and thirty thousand dollars.",
        "Oh, one point remains.",
        "Between five hundred and six thousand dollars.",
        "Twenty one dollar bills for nineteen ninety nine dollars.",
        "Dial double five one two three.",
    ],
)
def test_others_stay(text):
    assert join_written(with_numerals(timed(text))) == text


def test_half_a_number_at_a_seam_stays_in_words():
    words = timed("two thousand five hundred twenty dollars")
    assert with_numerals(words[:3], after=words[3:]) == words[:3]
    assert with_numerals(words[4:], before=words[:4]) == words[4:]


def test_a_word_that_only_the_view_has_stays_unless_it_is_a_stray(hold):
    assert hold("Wait here.", "wait a here") == "Wait here."
    assert hold("Wait here.", "wait a here", lead=9, unsure=["a"]) == "Wait here."
    assert hold("Wait here.", "wait a here", lead=9) == "Wait a here."
    assert hold("Wait here.", "wait for me here", unsure=["for", "me"]) == "Wait for me here."


def test_speech_that_only_the_reader_heard_is_written_and_a_clause_of_it_is_marked(monkeypatch):
    later = [replace(word, start=word.start + 3, end=word.end + 3) for word in timed("It is late.")]
    for lead, marked in ((5.0, 0), (50.0, 3)):
        monkeypatch.setattr(Support, "_lead", lambda *_, lead=lead: lead)
        held = Support(timed("wait hear"), range(2), np.zeros(0)).hold([*timed("Wait here."), *later])
        assert join_written(held.words) == "Wait here. It is late."
        assert (held.words[2:], len(held.in_doubt)) == (later, marked)


@pytest.mark.parametrize("word", ["not", "two"])
def test_no_negation_or_number_is_left_out(hold, word):
    assert hold("Take these.", f"take {word} these") == f"Take {word} these."


def test_nothing_is_left_out_of_what_must_be_the_checked_words(hold):
    assert hold("Wait here.", "wait a here", view=None) == "Wait a here."


@pytest.mark.parametrize(
    ("heard", "kept"),
    [("one point five", "one five"), ("five and five", "five five"), ("all except these", "all these")],
)
def test_no_word_that_carries_a_meaning_is_left_out(hold, heard, kept):
    assert hold(kept, heard, lead=9) == heard


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("said mister. Bell and doctor. Patel to missus Lane", "said Mr. Bell and Dr. Patel to Mrs. Lane"),
        ("It came. misses Lane sells.", "It came. Mrs. Lane sells."),
        ("Mr bal left the US.", "Mr. Bal left the U.S."),
        ("I saw the doctor. Patel came. Thanks, doctor. Goodbye.", None),
        ("Hey mister. What is it? He misses Lane. Thanks, mister. Open it. It took 5 ms Monday.", None),
    ],
)
def test_titles(text, expected):
    assert join_written(with_titles(timed(text))) == (expected or text)
