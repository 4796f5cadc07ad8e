"""What is safe with no flag, and the settings that are refused because they would not do what they say."""

from pathlib import Path

import numpy as np
import pytest

from streamdef import Recognizer, StreamdefError, StreamOptions
from streamdef.audio.files import read_audio
from streamdef.checks.guard import Probes
from streamdef.commands.pin import Pin
from streamdef.options import Options, load_options
from streamdef.settings import Settings
from tests.support import weighed

COMMANDS = """
language: en
intents:
  Light: {data: [{sentences: ["one four"]}]}
  Unlock: {data: [{sentences: ["two two"], metadata: {pin: %s}}]}
"""


@pytest.fixture(autouse=True)
def in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("phrases.txt").write_text("one two")


@pytest.mark.parametrize("command", [["transcribe"], ["listen", "--replay"]])
def test_a_grammar_withholds_and_exits_with_3(tones, cli, spoken, monkeypatch, command):
    def hear(text):
        result = cli(*command, spoken(text), "--grammar", "phrases.txt", "--seed", 0)
        return result.code, result.out.strip()

    assert hear("one two") == (0, "one two")
    assert hear("four five") == hear(",") == (3, "")
    monkeypatch.setattr(Probes, "weigh", lambda *_: weighed(9.0))
    assert hear("one two") == (3, "[withheld]")


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("transcribe a.wav --grammar phrases.txt --hotwords phrases.txt", "hotwords is for free text"),
        ("transcribe a.wav --config c.toml --hotwords phrases.txt", "hotwords is for free text"),
        ("listen --replay a.wav --digits --spoken-punctuation", "spoken_punctuation is for free text"),
        ("transcribe a.wav --defense fixed --language de", "fixed is for English only"),
        ("serve --port 0 --defense fixed --language de", "fixed is for English only"),
        ("serve --port 0 --wyoming 0 --defense random", "--wyoming needs the verdict"),
    ],
)
def test_what_cannot_be_done_is_refused(cli, monkeypatch, command, cause):
    monkeypatch.setattr("streamdef.serve.starting.serve", lambda *_: None)
    Path("c.toml").write_text('phrases = ["one"]')
    result = cli(*command.split())
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert cause in result.err


@pytest.mark.parametrize(("name", "value"), [("seed", False), ("phrases", [])])
def test_a_value_that_would_end_a_protection_is_an_error(cli, name, value):
    Path("c.toml").write_text(f"{name} = {str(value).lower()}")
    result = cli("transcribe", "a.wav", "--config", "c.toml")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert f"c.toml: {name}: " in result.err
    with pytest.raises(StreamdefError, match=f"^{name}: "):
        Recognizer(**{name: value})


def test_a_stored_config_opens_with_what_a_new_one_may_not_have():
    Path("c.toml").write_text('precision = "float16"\nphrases = ["play {song}", "lights (on|off)"]')
    options = load_options("c.toml")
    assert options.precision == "auto"
    assert [phrase.split() for phrase in options.phrases] == [["play", "song"], ["lights", "(on|off)"]]


@pytest.mark.filterwarnings("error")
def test_a_grammar_counts_in_the_key_by_its_phrases():
    from_a_file, same, other = Options(phrases=Path("phrases.txt")), ["one two"], ["one"]
    assert Options(phrases=same).key() == from_a_file.key() != Options(phrases=other).key()


def test_the_typed_keywords_are_the_options_of_a_stream():
    added = Options.model_fields.keys() - Settings.model_fields.keys()
    assert StreamOptions.__annotations__.keys() == added | {"grammar"}


@pytest.mark.parametrize(
    ("text", "kept_s"),
    [
        ("two two, three four five three, one four", [(0.25, 1.0), (7.25, 8.0)]),
        ("three four five three, one four", [(4.25, 5.0)]),
        ("two two three four five three", []),
    ],
    ids=["asked for", "too early", "among other words"],
)
def test_a_recording_has_silence_where_a_pin_was_said(tones, cli, spoken, text, kept_s):
    Path("c.yaml").write_text(COMMANDS % Pin.of("3453").stored())
    cli("listen", "--replay", spoken(text), "--commands", "c.yaml", "--record", "saved.wav", "--seed", 0)
    said, saved = read_audio(Path("speech.wav")), read_audio(Path("saved.wav"))
    times_s, is_command = np.arange(len(said)) / 16_000, np.zeros(len(said), bool)
    for start_s, end_s in kept_s:
        is_command |= (start_s <= times_s) & (times_s <= end_s)
    np.testing.assert_allclose(saved[is_command], said[is_command], atol=1e-4)
    assert np.abs(saved[~is_command]).max() < 0.001
