"""Written text through the whole pipeline, on the toy models."""

import json
import threading

import numpy as np
import pytest
import soundfile
import torch

from streamdef import Commit, Ending, Recognizer, StreamdefError, Utterance, to_json
from streamdef.decoding.reading import Passage
from streamdef.defense import readings
from streamdef.defense.probe import Probe
from streamdef.defense.readings import Readings
from streamdef.events import collect
from streamdef.models import background, loading
from streamdef.settings import Settings
from streamdef.written import dictation
from streamdef.written.reader import SecondReader
from tests.support import json_lines, say


def with_breath(first, second):
    return np.concatenate([say(first), np.random.default_rng(0).normal(0, 1e-4, 9000), say(second)]).astype(
        "f"
    )


def streamed(audio, defense="guard", **options):
    stream = Recognizer(seed=0, defense=defense).stream(**options)
    return stream.push(audio) + stream.close()


def told(events):
    return [e.written if isinstance(e, Utterance) else e for e in events if isinstance(e, Utterance | Ending)]


def test_without_the_option_nothing_is_loaded_and_no_field_is_added(tones, monkeypatch):
    monkeypatch.setattr(loading.ENGINE, "second_reader", None)
    transcript = Recognizer().transcribe(say("one two"), hotwords=["Two"], language="EN-us")
    assert (transcript.text, transcript.written) == ("one Two", None)
    assert "written" not in json.dumps(to_json(transcript))
    assert "language" not in json.dumps(to_json(transcript))


def test_the_checked_words_are_the_same_with_it(tone_reader):
    audio = say("one two three, four five")
    plain, written = (collect(streamed(audio, written=wanted)) for wanted in (False, True))
    assert (written.words, written.score, written.cleared) == (plain.words, plain.score, True)
    assert (written.written, written.checks[-1]) == ("One two three. Four five.", "written")
    assert [word.start for word in written.written_words] == [word.start for word in plain.words]


@pytest.mark.parametrize(
    "options", [{"written": True}, {"language": "de"}, {"written": True, "defense": "off"}]
)
def test_a_breath_does_not_end_a_sentence(tone_reader, options):
    events = streamed(with_breath("one two", "three"), **options)
    assert told(events) == ["One two.", Ending("", continues=True), "three.", Ending(".")]
    assert collect(events).written == "One two three."
    assert told(streamed(with_breath("two three", "one"), **options)) == [
        "Two three.",
        Ending("."),
        "One.",
        Ending("."),
    ]


def test_silence_settles_the_mark_without_more_speech(tone_reader):
    assert told(Recognizer(seed=0).stream(written=True).push(say("one two,,"))) == ["One two.", Ending(".")]


@pytest.mark.parametrize("options", [{"written": True}, {"language": "de"}])
@pytest.mark.parametrize("lead", ["", "three ", "two three "])
def test_a_seam_leaves_no_stop_and_doubles_nothing(tone_reader, options, lead):
    text = lead + " ".join(["one two three"] * 17)
    transcript = collect(streamed(say(text), **options))
    assert len(transcript.utterances) == 2
    assert (
        transcript.written
        == f"{lead.capitalize().replace('hree', 'hree.')}{' '.join(['One two three.'] * 17)}"
    )


def test_the_reader_hears_a_fresh_warp(tone_reader):
    for _ in range(3):
        Recognizer(written=True).transcribe(say("one two"))
    assert len(set(tone_reader.reads)) == 3


def test_what_only_the_reader_hears_does_not_get_out(tone_reader):
    tone_reader.mishears = {"two": "five"}
    assert Recognizer(seed=0, written=True).transcribe(say("one two three")).written == "One two three."


def test_a_grammar_never_asks_the_reader(tones, monkeypatch):
    monkeypatch.setattr(loading.ENGINE, "second_reader", None)
    recognizer = Recognizer(seed=0, written=True, phrases=["one two"])
    assert recognizer.transcribe(say("one two, four")).written == "one two"


def test_nor_the_hot_words_of_its_recognizer(tones):
    assert (
        Recognizer(seed=0, hotwords=["Two"]).transcribe(say("one two"), phrases=["one two"]).text == "one two"
    )


@pytest.mark.parametrize("language", ["en", "de"])
def test_suspect_speech_is_withheld_from_written_text(tone_reader, two_faced, language):
    events = streamed(say("one two three"), written=True, withhold=True, language=language)
    (utterance,) = events
    assert (utterance.suspect, utterance.written, utterance.written_words) == (True, "", ())


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("text", "[suspect: One two three].\n"),
        ("srt", "\n[suspect] One two three.\n"),
        ("vtt", "\n[suspect] One two"),
    ],
)
def test_and_else_it_is_marked(tone_reader, two_faced, cli, spoken, format, expected):
    assert expected in cli("transcribe", spoken("one two three"), "--written", "--format", format).out


def test_in_another_language_two_probes_doubt_a_word(tone_reader, only_words, monkeypatch):
    monkeypatch.setattr(readings, "probe", lambda *_: torch.from_numpy(say("one four three")))
    recognizer = Recognizer(seed=0, language="de")
    transcript = recognizer.transcribe(say("one two three"))
    assert ([word.rival for word in transcript.written_words], transcript.cleared) == (
        [None, "four", None],
        False,
    )
    assert recognizer.transcribe(say("one two three"), strict=True).written == ""


@pytest.mark.parametrize("deaf", [[], [*Probe]], ids=["in the view", "in the probes too"])
def test_speech_that_every_warp_loses_is_reported(tone_reader, probes_hear, monkeypatch, deaf):
    probes_hear(deaf, one="", two="")
    if deaf:
        monkeypatch.setattr(Readings, "warped", property(lambda self: self.probe(Probe.SOFT)))
    monkeypatch.setattr(
        SecondReader, "write", lambda *given, write=SecondReader.write: Passage(write(*given).reading)
    )
    (utterance,) = Recognizer(seed=0, language="de").transcribe(say("one two")).utterances
    assert (utterance.written, utterance.plain_text) == ("", "one two")
    assert (utterance.verdict, utterance.marked(())[0].text) == (
        ("suspect", "[suspect]") if deaf else ("not_cleared", "[unclear]")
    )


def test_a_reader_that_fails_clears_nothing_and_loses_no_words(tone_reader, monkeypatch):
    monkeypatch.setattr(tone_reader, "read", None)
    transcript = Recognizer(seed=0, written=True).transcribe(say("one two"))
    assert transcript.written == "[check failed: one two]."
    assert (transcript.suspect, transcript.cleared) == (True, False)


def test_the_language_can_change_on_an_open_stream(tone_reader):
    stream = Recognizer(seed=0).stream()
    events = stream.push(say("one two,"))
    audio = say("four five,")
    events += stream.push(audio[:5000])  # the gate is open, and no word has been heard
    stream.update(language="de")
    events += stream.push(audio[5000:])
    stream.update(language="en")
    events += stream.push(say("three")) + stream.close()
    heard = [(e.text, e.language, e.cleared) for e in events if isinstance(e, Utterance)]
    assert heard == [("one two", None, True), ("four five", "de", True), ("three", None, True)]


def test_new_options_do_not_reach_speech_that_the_reader_has_yet_to_read(tone_reader, two_faced):
    stream = Recognizer(seed=0).stream(language="auto", withhold=True)
    events = stream.push(say("one two three"))
    stream.update(withhold=False)
    (utterance,) = events + stream.close()
    assert (utterance.written, utterance.withheld_text, utterance.language) == ("", "one two three", None)


def test_suspect_speech_dictates_no_break(tone_reader, two_faced, monkeypatch):
    monkeypatch.setattr(dictation, "COMMANDS", {"two": "\n"})
    assert (
        collect(streamed(say("one two three"), spoken_punctuation=True)).written
        == "[suspect: One two three]."
    )


@pytest.mark.parametrize("hotwords", [["A = one two", "B = two three"], ["Duo = two two"]])
def test_overlapping_hot_words_are_the_same_in_commits_and_utterance(tones, hotwords):
    for text in ("one two three four five", "one two two two three three"):
        events = streamed(say(text), hotwords=hotwords)
        assert (
            tuple(word for e in events if isinstance(e, Commit) for word in e.words) == collect(events).words
        )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"language": "ja"}, "'ja' is not auto, or one of bg"),
        ({"language": "de", "digits": True}, "English only"),
        ({"language": "auto", "spoken_punctuation": True}, "English only"),
        ({"language": "de", "defense": "fixed"}, "English only"),
        ({"phrases": ["one"], "hotwords": ["Two"]}, "for free text"),
        ({"hotwords": [1]}, "a list of strings"),
        ({"model": "nvidia/parakeet-tdt-0.6b-v3"}, "second reader"),
    ],
)
def test_wrong_options_name_their_cause(options, message):
    with pytest.raises(StreamdefError, match=message):
        Recognizer(**options)


def test_live_text_joins_a_sentence_and_json_lines_tell_its_mark(tone_reader, cli, tmp_path):
    soundfile.write(tmp_path / "a.wav", with_breath("one two", "three, four"), 16_000)
    listen = ("listen", "--replay", tmp_path / "a.wav", "--written")
    assert cli(*listen, "--output", tmp_path / "a.txt").out == "One two three.\nFour.\n"
    assert (tmp_path / "a.txt").read_text() == "One two three.\nFour.\n"
    events = json_lines(cli(*listen, "--format", "jsonl", "--output", tmp_path / "a.json").out)
    assert {"type": "ending", "mark": "", "continues": True} in events
    assert json.loads((tmp_path / "a.json").read_text())["written"] == "One two three. Four."


def test_silence_has_empty_written_text(tone_reader, cli, spoken):
    (result,) = json_lines(cli("transcribe", spoken(","), "--written", "--format", "json").out)
    assert (result["written"], result["written_words"]) == ("", [])


def test_dictation_types_only_the_breaks_that_are_said(tone_reader, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(dictation, "COMMANDS", {"four": ",", "five": "\n\n"})
    soundfile.write(tmp_path / "a.wav", with_breath("two", "four two three five two,, three"), 16_000)
    assert (
        cli("listen", "--replay", tmp_path / "a.wav", "--spoken-punctuation").out
        == "Two, two three.\n\nTwo. Three."
    )


@pytest.mark.parametrize("words", ["one two", "one two one two one two"])
def test_a_hot_phrase_is_never_split_between_commits(tones, words):
    events = streamed(
        say(f"{words} three four five one"), hotwords=["X9 = two three four", "one two five five"]
    )
    (utterance,) = (event for event in events if isinstance(event, Utterance))
    assert utterance.text == f"{words.removesuffix('two')}X9 five one"
    assert (
        tuple(word for event in events if isinstance(event, Commit) for word in event.words)
        == utterance.words
    )
    assert utterance.cleared


@pytest.mark.parametrize(("program", "is_used"), [("pass", True), ("print('no network'); exit(1)", False)])
def test_the_reader_is_fetched_while_we_go_on(monkeypatch, tmp_path, program, is_used):
    gate, done, start = tmp_path / "gate", threading.Event(), background.subprocess.Popen
    waiting = f"import os, time\nwhile not os.path.exists({str(gate)!r}): time.sleep(0.01)\n{program}"
    monkeypatch.setattr(background, "is_on_disk", lambda *_: False)
    monkeypatch.setattr(
        background.subprocess, "Popen", lambda given, **kept: start([given[0], "-c", waiting], **kept)
    )
    monkeypatch.setattr(
        background.log, "warning", lambda _, *values: values == ("no network",) and done.set()
    )
    used = []
    with background.when_ready(Settings(), lambda: (used.append(True), done.set())):
        assert not done.is_set()
        gate.touch()
        assert done.wait(60)
    assert bool(used) == is_used
