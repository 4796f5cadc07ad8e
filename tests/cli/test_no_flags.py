"""What `transcribe` and `listen` do with no flags, on the toy models."""

import io
import json
import sys

import numpy as np
import pytest
import soundfile

from streamdef import Recognizer, Utterance
from streamdef.audio.sides import find_sides
from streamdef.audio.sources import Replay
from streamdef.live import Session
from streamdef.models import loading
from streamdef.options import Options
from streamdef.stream.pipeline import Pipeline
from tests.support import hush, say


@pytest.fixture
def stereo(tmp_path):
    def write(left, right):
        length = max(len(left), len(right))
        both = [np.concatenate([x, hush(length / 16_000)])[:length] for x in (left, right)]
        soundfile.write(tmp_path / "call.wav", np.stack(both, 1), 16_000)
        return tmp_path / "call.wav"

    return write


@pytest.fixture
def call(stereo):
    return stereo(say("one two three,,, two three"), np.concatenate([hush(0.9), say("four five, five four")]))


def test_text_is_written_and_has_paragraphs_at_long_pauses(tone_reader, cli, spoken):
    file = spoken("one three two three,, four")
    assert cli("transcribe", file).out == "One three. Two three.\n\nFour.\n"
    assert cli("transcribe", file, file).out == "One three. Two three. Four.\n" * 2
    assert cli("listen", "--replay", file).out == "One three. Two three.\nFour.\n"
    result = json.loads(cli("transcribe", file, "--format", "json").out)
    assert result["text"] == "one three two three four"


def test_a_long_talk_gets_paragraphs_at_shorter_ones(tone_reader, cli, spoken):
    assert cli("transcribe", spoken("one two three " * 90)).out.count("\n\n") == 1


@pytest.mark.parametrize("command", [["transcribe"], ["listen", "--replay"]])
def test_some_runs_never_ask_for_the_second_model(tone_reader, cli, spoken, tmp_path, monkeypatch, command):
    monkeypatch.setattr(loading.ENGINE, "second_reader", None)
    (tmp_path / "g.txt").write_text("one two")
    for flags in (["--no-written"], ["--grammar", tmp_path / "g.txt"], ["--model", "mine"]):
        assert cli(*command, spoken("one two"), *flags).out == "one two\n"
    assert "--no-written" in cli(*command, spoken("one"), "--no-written", "--language", "de").err


def test_a_file_with_no_speech_says_so(tone_reader, cli, spoken):
    assert "no speech" in cli("transcribe", spoken(",")).err


def test_a_file_is_read_in_few_chunks_unless_it_is_acted_on(tones):
    audio, reads = say("one two four " * 6), []
    for withhold in (False, True):
        tones.reads.clear()
        assert Recognizer(seed=0).transcribe(audio, withhold=withhold).text == ("one two four " * 6).strip()
        reads.append(len(tones.reads))
    assert 2 * reads[0] < reads[1]


@pytest.mark.parametrize("defense", ["guard", "off"])
def test_each_speakers_channel_is_read_and_labelled(tone_reader, cli, call, defense):
    turns = ["1: One two three.", "2: Four five five four.", "1: Two three."]
    result = cli("transcribe", call, "--defense", defense)
    assert (result.out, result.err) == ("\n\n".join(f"Speaker {turn}" for turn in turns) + "\n", "")


def test_in_every_format(tone_reader, cli, call):
    utterances = json.loads(cli("transcribe", call, "--format", "json").out)["utterances"]
    assert [one["channel"] for one in utterances] == [1, 2, 2, 1]
    for format in ("srt", "vtt"):
        lines = cli("transcribe", call, "--format", format).out.splitlines()
        assert [line[8] for line in lines if line.startswith("Speaker ")] == [*"1221"]
        assert (times := [line for line in lines if "-->" in line]) == sorted(times)
    assert cli("transcribe", call, "--channel", 2, "--no-written").out == "four five five four\n"


def test_a_voice_that_leaks_into_the_other_channel_is_written_once(tones, stereo):
    left, right = say("one two,,"), np.roll(say("four five,,"), 40_000)
    transcript = Recognizer(seed=0).transcribe(stereo(3 * left + 0.6 * right, 3 * right + 0.6 * left))
    assert [(one.channel, one.text) for one in transcript.utterances] == [(1, "one two"), (2, "four five")]


def test_a_caller_who_only_answers_over_the_other_is_read(tones, stereo):
    call = stereo(say("one two three " * 4), np.concatenate([hush(2), say("five"), hush(1), say("four")]))
    assert [one.text for one in Recognizer(seed=0).transcribe(call).utterances if one.channel == 2] == [
        "five",
        "four",
    ]


def test_ordinary_stereo_stays_one_stream(stereo):
    voice, effects = say("one two three four five " * 3), say("five four,")
    for left, right in [
        (voice, voice),
        (voice, 0.05 * np.roll(voice, 9)),
        (voice, -voice),
        (voice, hush(1)),
        (np.concatenate([effects, 0 * effects, voice]), np.concatenate([0 * effects, effects, voice])),
    ]:
        assert find_sides(stereo(left, right)) == []


def test_a_pause_is_neither_heard_nor_recorded(tones):
    session, recorded = Session(Pipeline(Options(seed=0)), Replay("", [say("one, two, four,")])), []

    def record(block):
        recorded.append(block)
        if len(recorded) in (100, 200):
            session.toggle_pause()

    session.record = record
    assert [event.text for event in session.events() if isinstance(event, Utterance)] == ["one", "four"]
    assert not np.concatenate(recorded[110:200]).any()


def test_redirected_output_is_utf8_in_any_locale(tones, cli, spoken, tmp_path, monkeypatch):
    (tmp_path / "names.txt").write_text("Иж = one\nR&D = two", "utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(saved := io.BytesIO(), "cp1252"))
    cli("transcribe", spoken("one two"), "--hotwords", tmp_path / "names.txt", "--format", "srt")
    assert "\nИж R&D\n" in saved.getvalue().decode()
