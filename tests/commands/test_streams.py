"""Commands from audio to events."""

import json
import runpy
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import numpy as np
import pytest

from streamdef import Recognizer, StreamdefError, to_json
from streamdef.audio import to_samples
from streamdef.audio.sources import Replay
from streamdef.checks.words import WordVerdicts
from streamdef.commands import dialogue
from streamdef.commands.pin import Pin
from streamdef.digits.crosscheck import CrossCheck
from streamdef.options import load_options
from streamdef.stream.pipeline import Pipeline
from tests.support import SECOND_SENTENCE, json_lines, say

FILE = """
language: en
intents:
  Level: {data: [{sentences: ["one {level} [five]"]}]}
  Unlock: {data: [{sentences: ["two two", "%s"], metadata: %s}]}
lists:
  level: {range: {from: 2, to: 4}}
"""
CODE, ANSWER = "three four five three", "three five four three"


@pytest.fixture
def write(tmp_path):
    def write(metadata="{confirm: true}"):
        (tmp_path / "c.yaml").write_text(FILE % (SECOND_SENTENCE, metadata))
        return tmp_path / "c.yaml"

    return write


@pytest.fixture
def commands(tones, agreeing_hmms, write, monkeypatch):
    monkeypatch.setattr(dialogue.secrets, "randbelow", lambda _: 3453)
    return write()


def outcomes(events):
    return [getattr(e, "reason", e.type) for e in events if e.type in ("intent", "challenge", "refused")]


def test_only_what_is_released_has_words(commands):
    stream = Recognizer(seed=0).stream(commands=commands)
    events = stream.push(say(f"one three, five one, two two, {ANSWER}, two two")) + stream.close()
    assert outcomes(events) == ["intent", "not_a_command", "challenge", "intent", "challenge", "cancelled"]
    assert [(e.type, e.text) for e in events if getattr(e, "words", ())] == [
        ("commit", "one three"),
        ("utterance", "one three"),
    ]
    intents = [to_json(event) for event in events if event.type == "intent"]
    assert [(row["name"], row["slots"]) for row in intents] == [("Level", {"level": 3}), ("Unlock", {})]


@pytest.mark.parametrize("times", [1, 2])
@pytest.mark.parametrize("delay_s", [0.3, 0.8, 3.0])
def test_a_device_that_speaks_the_code_never_confirms_it(commands, delay_s, times):
    stream, hush = Recognizer(seed=0).stream(commands=commands), say(", ,")
    audio = np.concatenate(
        [say("two two"), hush[:11_200], *[hush[: to_samples(delay_s)], say(CODE)] * times, hush]
    )
    assert outcomes(stream.push(audio)) == ["challenge"]
    assert outcomes(stream.push(say(f"{ANSWER},"))) == ["intent"]


def test_a_seed_does_not_give_the_code_away(tones, write):
    recognizer = Recognizer(seed=0, commands=write())
    assert len({recognizer.transcribe(say("two two")).outcomes[0].code for _ in range(4)}) > 1


def test_an_answer_goes_through_the_cross_check(commands, monkeypatch):
    monkeypatch.setattr(CrossCheck, "hmms_deny", lambda *_: True)
    heard = Recognizer(seed=0).transcribe(say(f"two two, {ANSWER}"), commands=commands)
    assert outcomes(heard.outcomes) == ["challenge", "suspect"]


def test_a_check_that_cannot_run_gives_no_intent(commands, monkeypatch):
    monkeypatch.setattr(WordVerdicts, "__call__", lambda *_: 1 / 0)
    assert outcomes(Recognizer().transcribe(say("one two"), commands=commands).outcomes) == ["check_failed"]


def test_a_challenge_expires_in_silence_and_ends_with_its_file(commands):
    stream = Recognizer(seed=0).stream(commands=commands)
    assert outcomes(stream.push(say("two two" + " ," * 11))) == ["challenge", "expired"]
    stream.push(say("two two,"))
    stream.update(commands=commands)
    assert outcomes(stream.push(say(f"{ANSWER},"))) == ["cancelled", "not_a_command"]


def test_with_push_to_talk_a_challenge_outlasts_the_break(commands):
    pipeline, events = Pipeline(load_options(seed=0, commands=commands)), []
    for said in ("two two", ANSWER):
        events += [*pipeline.feed(say(said)), *pipeline.flush()]
    assert outcomes(events) == ["challenge", "intent"]


def test_a_new_recognizer_is_no_way_round_a_lock(commands):
    guess = say("two two, one one one one")
    heard = [outcomes(Recognizer(seed=0).transcribe(guess, commands=commands).outcomes) for _ in range(4)]
    assert heard == [["challenge", "wrong_code"]] * 3 + [["locked", "not_a_command"]]


@pytest.mark.parametrize(
    "said", [f"two two, {CODE}", f"two two {CODE}", CODE, "two two, three four, five three"]
)
def test_a_pin_is_in_no_event_and_no_message(commands, write, cli, spoken, said):
    file = write(f"{{pin: {Pin.of('3453').stored()}}}")
    result = cli("listen", "--replay", spoken(said), "--commands", file, "--format", "jsonl", "--seed", 0)
    lines = cli("transcribe", spoken(said), "--commands", file, "--seed", 0)
    assert lines.out == ("Unlock\n" if "," in said else "\n")
    shown = result.out + result.err + lines.err
    assert "utterance" in shown
    assert not [part for part in ("three", "four", "five", '"3453', '"34') if part in shown]


def test_the_checks_run_during_the_pause_and_later_words_void_them(commands, tones):
    stream, audio = Recognizer(seed=0).stream(commands=commands), say("one two,")
    assert stream.push(audio[:24_000]) == []  # half a second after the last word
    tones.reads.clear()
    assert (outcomes(stream.push(audio[24_000:])), tones.reads) == (["intent"], [])
    events = stream.push(audio[:22_000]) + stream.push(say("three,"))
    assert [event.rejected_text for event in events if event.type == "utterance"] == ["one two three"]
    assert outcomes(events) == ["not_a_command"]


@pytest.mark.parametrize(
    ("said", "printed", "code"),
    [
        (f"one four, two two, {ANSWER}", "Level level=4\nUnlock\n", 0),
        ("two two", "", 3),
        ("one four, five", "Level level=4\n", 3),
    ],
)
def test_text_output_has_only_intents(commands, cli, spoken, tmp_path, said, printed, code):
    flags = ["--commands", commands, "--seed", 0, "--exit-status"]
    result = cli("listen", "--replay", spoken(said), "--output", tmp_path / "out.txt", *flags)
    assert (result.out, (tmp_path / "out.txt").read_text(), result.code) == (printed, printed, code)
    assert ("to confirm Unlock, say 3 4 5 3 backwards" in result.err) == ("two two" in said)
    result = cli("transcribe", spoken(said), "--format", "json", *flags)
    assert (len(json_lines(result.out)[0]["intents"]), result.code) == (printed.count("\n"), code)


@pytest.mark.parametrize("options", [{"defense": "off"}, {"digits": True}, {"phrases": ["one"]}])
def test_commands_need_guard_and_no_other_interpreter(commands, options):
    with pytest.raises(StreamdefError, match=r"needs the verdict|not both"):
        Recognizer(commands=commands, **options)


def test_a_real_voice_confirms(model, write, prose, sentence, monkeypatch):
    monkeypatch.setattr(dialogue.secrets, "randbelow", lambda _: 2155)
    hush = np.random.default_rng(0).normal(0, 3e-4, 32_000).astype(np.float32)
    words = Recognizer(defense="off").transcribe(sentence).words
    answer = sentence[slice(*(int(8000 * (words[n].end + words[n + 1].start)) for n in (1, 5)))]  # 5 5 1 2
    heard = Recognizer(seed=0).transcribe(np.concatenate([prose, hush, answer]), commands=write())
    assert outcomes(heard.outcomes) == ["challenge", "intent"]
    assert "cross_check" in heard.utterances[1].checks


def test_the_home_example_posts_intents_and_nothing_else(commands, monkeypatch, capsys):
    posted = []

    class Home(BaseHTTPRequestHandler):
        def do_POST(self):
            posted.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

    microphone = Replay("microphone", [say(f"one two, two two, one one one one, two two, {ANSWER},")])
    monkeypatch.setattr("streamdef.recognizer.Microphone", lambda *_: microphone)
    monkeypatch.setattr("streamdef.recognizer.load_options", partial(load_options, seed=0))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Home) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(
            sys, "argv", ["home.py", str(commands), f"http://127.0.0.1:{server.server_port}/"]
        )
        runpy.run_path(Path(__file__).parents[2] / "examples/home.py")
        server.shutdown()
    assert posted == [{"name": "Level", "slots": {"level": 2}}, {"name": "Unlock", "slots": {}}]
    assert "not the right digits" in capsys.readouterr().out
