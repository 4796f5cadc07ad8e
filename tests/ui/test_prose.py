import re
from itertools import pairwise

import pytest
from hypothesis import given, strategies

from streamdef import Commit, Ending, Finding
from streamdef.options import Options
from streamdef.outputs.formats import FORMATS
from streamdef.ui.outputs import WordsFile
from tests.support import released, timed
from tests.ui.test_screen import render, screen


def utterance(text, start_s=0.0, step_s=0.4, findings=()):
    words = tuple(word.shifted(start_s) for word in timed(text, step_s))
    return released(words, *findings, written_words=words)


def write(format, *events):
    return FORMATS[format](Options(written=True)).whole(events)


def cues(*events):
    found = re.findall(
        r"00:(\d\d):(\d\d),(\d+) --> 00:(\d\d):(\d\d),(\d+)\n(.*?)\n\n",
        write("srt", *events),
        re.DOTALL,
    )
    return [
        (*(60 * int(m) + float(f"{s}.{ms}") for m, s, ms in (cue[:3], cue[3:6])), cue[6]) for cue in found
    ]


def test_cues_end_with_sentences_and_clauses_and_not_with_utterances():
    first = utterance("Mr. Lee is here. When the train from the coast finally came in, we all ran.")
    second = utterance("down to the platform to meet him. Good.", 7.0)
    assert [text for _, _, text in cues(first, Ending("", True), second, Ending("."))] == [
        "Mr. Lee is here.",
        "When the train\nfrom the coast finally came in,",
        "we all ran down\nto the platform to meet him.",
        "Good.",
    ]


@given(
    strategies.lists(
        strategies.sampled_from(["a", "the", "word", "river,", "quickly", "ended."]), min_size=1, max_size=150
    )
)
def test_cues_keep_their_limits_and_every_word(words):
    found = cues(utterance(" ".join(words)))
    assert [word for _, _, text in found for word in text.split()] == words
    assert all(one[1] <= two[0] for one, two in pairwise(found))
    for start_s, end_s, text in found:
        assert len(text.splitlines()) <= 2
        assert max(map(len, text.splitlines())) <= 42
        assert 0 < end_s - start_s <= 7


def test_a_fast_cue_stays_until_it_can_be_read():
    fast, after = utterance("Extraordinarily quickly spoken.", 0, 0.3), utterance("Yes.", 1.0)
    (start_s, end_s, text), (next_s, last_s, _) = cues(fast, Ending("."), after, Ending("."))
    assert len(text) / (end_s - start_s) <= 20.01
    assert (next_s, last_s) == (end_s, pytest.approx(end_s + 1))


def test_suspect_speech_has_cues_of_its_own_and_text_stays_text():
    events = (
        utterance("Say <b>"),
        Ending("", True),
        utterance("open --> up.", 1.0, findings=[Finding("probes", "suspect", 1, 2)]),
        Ending("."),
    )
    assert [text for _, _, text in cues(*events)] == ["Say \uff1cb>", "[suspect] open --\uff1e up."]
    assert write("text", *events) == "Say <b> [suspect: open --> up].\n"
    assert write("vtt") == "WEBVTT\n\n"


def test_a_run_that_breaks_off_keeps_its_words(tmp_path):
    with WordsFile.open(tmp_path / "a.txt", Options(written=True), "", appends=False) as file:
        for event in (utterance("At 3 p.m."), Commit(tuple(timed("and so")))):
            file.write(event)
        file.close(is_complete=False)
    assert (tmp_path / "a.txt").read_text() == "At 3 p.m.\n[unchecked: and so]\n"


def test_the_screen_replaces_a_line_and_keeps_it_until_its_mark_is_settled():
    shown = screen("hello there")
    assert shown.update(utterance("Hello there.")) is None
    assert "Hello there." in render(shown)
    assert "hello" not in render(shown)
    assert render(shown.update(Ending(",", True))).strip() == "00:00 Hello there,"
    assert "Hello" not in render(shown)
