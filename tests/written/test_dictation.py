from dataclasses import replace

import pytest

from streamdef.decoding.marks import join_written
from streamdef.written.dictation import dictate
from tests.support import timed


@pytest.mark.parametrize(
    ("read", "expected"),
    [
        ("Dear Ann, comma, thanks, full stop.", "Dear Ann, thanks."),
        ("Hello comma. We are late question mark", "Hello, we are late?"),
        ("Done. Full stop. New paragraph. Next", "Done.\n\nNext"),
        ("Done. New line, next", "Done.\nnext"),
        ("Dear Ann comma new paragraph Hello", "Dear Ann,\n\nHello"),
        ("Come at 3 p.m. full stop", "Come at 3 p.m."),
        ("A note period can you come", "A note. can you come"),
        ("I did not know that period We can fix it", "I did not know that. We can fix it"),
        (
            "During that period we grew. That period was hard.",
            "During that period we grew. That period was hard.",
        ),
        ("It ends period", "It ends."),
        ("Put a comma in the trial period report.", "Put a comma in the trial period report."),
    ],
)
def test_spoken_marks_replace_the_readers(read, expected):
    assert join_written(dictate(timed(read)).words) == expected


def test_a_mark_before_any_word_is_for_the_text_before():
    dictated = dictate(timed("Comma, and more"))
    assert (dictated.leading, join_written(dictated.words), dictated.ends_in_command) == (
        ",",
        "and more",
        False,
    )


def test_a_doubted_command_presses_no_key():
    words = timed("go new line")
    words[2] = replace(words[2], doubted=True, rival="lion")
    assert join_written(dictate(words).words) == "go new line"


def test_a_doubted_mark_counts_unless_its_rival_matters():
    for rival, expected in (("commer", "do, go"), ("not", "do comma go")):
        words = timed("do comma go")
        words[1] = replace(words[1], doubted=True, rival=rival)
        assert join_written(dictate(words).words) == expected
