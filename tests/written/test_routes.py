"""A stream that has switched to another language, on the toy models. "four" makes a sentence German."""

import pytest

from streamdef import Language, Recognizer, Utterance
from streamdef.stream.commit import find_seam
from streamdef.written import evidence
from tests.support import say, timed


@pytest.fixture
def abroad(tone_reader, monkeypatch):
    def foreign(written, _):
        return [written] if any("four" in word.text.lower() for word in written) else []

    monkeypatch.setattr(evidence, "foreign_sentences", foreign)
    monkeypatch.setattr(evidence, "is_surer", lambda *_: True)
    stream = Recognizer(seed=0).stream(written=True, language="en,de")
    assert Language("de") in stream.push(say("four one four one four,,"))
    return stream


def utterances(events):
    return [event for event in events if isinstance(event, Utterance)]


def test_an_update_that_acts_reaches_speech_that_has_not_been_read(abroad):
    abroad.push(say("five"))
    abroad.update(phrases=["one two"], language="en")
    assert [one.text for one in utterances(abroad.push(say("five four four,")) + abroad.close())] == [""]


def test_after_any_update_the_next_language_is_announced(abroad):
    abroad.update(hotwords=["Zwei = two"])
    assert Language("en") in abroad.push(say("one two three,"))


def test_a_reader_that_fails_loses_no_words(abroad, tone_reader, monkeypatch):
    monkeypatch.setattr(tone_reader, "read", None)
    (utterance,) = utterances(abroad.push(say("one two,")))
    assert (utterance.text, utterance.verdict) == ("one two", "check_failed")


def test_english_that_the_reader_passes_over_is_kept(abroad, tone_reader, monkeypatch):
    monkeypatch.setattr(tone_reader, "read", lambda samples, read=tone_reader.read: read(0 * samples))
    assert [one.written for one in utterances(abroad.push(say("one two three,")))] == ["One two three"]


def test_a_seam_announces_no_language(tone_reader):
    stream = Recognizer(defense="off").stream(written=True)
    events = stream.push(say("one two three " * 45)) + stream.close()
    assert (len(utterances(events)), [one for one in events if isinstance(one, Language)]) == (3, [])


def test_a_seam_between_the_models_is_found_though_one_writes_numerals():
    words, numeral = timed("in nineteen eighty four we went home"), timed("in 1984 . . we went home")
    numeral[1:4] = [type(words[0])("1984", words[1].start, words[3].end, 0.9)]
    assert (find_seam(words[:4], numeral), find_seam(numeral[:2], words)) == (2, 4)
