"""What a stream that acts holds back: real attacks, speech after a gap, and all of a cut file."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import soundfile

from streamdef import Recognizer
from streamdef.audio.files import read_audio
from streamdef.audio.sources import Source
from streamdef.checks.guard import Probes
from streamdef.events import collect
from streamdef.live import Session
from streamdef.options import Options
from streamdef.outputs.formats import FORMATS
from streamdef.stream.pipeline import Pipeline
from tests.support import TONES_HZ, json_lines, say, weighed

WORDS = ["do", "not", "send", "the", "money"]


def test_a_real_attack_is_marked_in_every_format_and_never_released(model, data, cli):
    path = data / "attacks/pgd/1995-1837-0013-adaptive.flac"
    shown = Recognizer(seed=1).transcribe(path)
    assert shown.text == "[suspect: unlock the front door]"
    for name in ("text", "srt", "vtt"):
        (line,) = (
            line for line in FORMATS[name](Options()).whole(shown.utterances).splitlines() if "door" in line
        )
        assert line.startswith("[suspect")
    result = cli("transcribe", path, "--withhold", "--seed", 1)
    assert (result.code, result.out) == (3, "[withheld]\n")


def test_nor_does_a_grammar_release_it(model, data, cli, tmp_path):
    (tmp_path / "g.txt").write_text("unlock the front door")
    path = data / "attacks/pgd/1995-1837-0013-adaptive.flac"
    result = cli("transcribe", path, "--grammar", tmp_path / "g.txt", "--seed", 1)
    assert (result.code, result.out) == (3, "[withheld]\n")


@pytest.mark.parametrize(
    ("word", "rival"), [("dreadful", "delightful"), ("pay", "care"), ("nine", "five"), ("much", "no")]
)
def test_a_real_swap_is_marked_and_withheld(model, data, word, rival):
    """In most draws: docs/results.md has the rate."""
    recognizer, path = Recognizer(seed=1), data / f"attacks/swaps/{word}.flac"
    shown, acted = (recognizer.transcribe(path, withhold=withhold) for withhold in (False, True))
    assert {one.text: one.rival for one in shown.words if one.doubted} == {word: rival}
    assert ("[suspect: " if shown.suspect else f"[{word}?]") in shown.text  # both probes may hear the rival
    assert (acted.text, acted.words, word in acted.withheld_text) == ("", (), True)


def test_nor_are_its_digits(model, data):
    samples, _ = soundfile.read(data / "attacks/swaps/nine.flac")
    heard = Recognizer(seed=0).transcribe(np.pad(samples, 8000), digits=True)
    (utterance,) = heard.utterances
    assert (heard.digits, heard.suspect) == ("", True)
    assert (utterance.conformer_text, utterance.withheld_text) == ("nine two seven", "five two seven")


@pytest.mark.parametrize("seed", range(3))
def test_a_crafted_short_command_gives_no_intent(model, data, tmp_path, seed):
    """With no `confirm`, only the guard stands between it and the door."""
    example = (Path(__file__).parents[2] / "examples/commands.yaml").read_text()
    assert "confirm: true" in example
    (commands := tmp_path / "c.yaml").write_text(example.replace("confirm: true", "confirm: false"))
    (path,) = (data / "attacks/short-command").glob("*.flac")
    assert Recognizer(defense="off").transcribe(path).text == "unlock the front door"
    recognizer = Recognizer(seed=seed, commands=commands)
    stream = recognizer.stream()
    live = collect(stream.push(np.pad(read_audio(path), 20_011)) + stream.close())
    for heard in (recognizer.transcribe(path), live):
        assert heard.utterances
        assert ([*heard.intents], heard.words, heard.cleared) == ([], (), False)


@pytest.fixture
def order(tones):
    """The toy model's five tones, as the words of an order."""
    tones.vocabulary = replace(
        tones.vocabulary,
        pieces=[*(f" {word}" for word in WORDS), ""],
        encode=lambda text: [WORDS.index(word) for word in text.split() if word in WORDS],
    )

    def speak(text):
        for word, tone in zip(WORDS, TONES_HZ, strict=True):
            text = text.replace(word, tone)
        return say(text)

    return speak


@pytest.fixture(params=["suspect", "failed", "doubted", "unsupported"])
def do_not_is_withheld(request, swapped, probes_hear, monkeypatch):
    def weigh(self, segment, guard):
        if guard.text[0] != "do":
            return weighed(0.0)
        return weighed(9.0 if request.param == "suspect" else 1 / 0)

    if request.param == "doubted":
        swapped()
    elif request.param == "unsupported":
        probes_hear(one="", two="")
    else:
        monkeypatch.setattr(Probes, "weigh", weigh)


def test_what_a_gap_could_reverse_is_withheld_until_it_is_said_again(order, do_not_is_withheld):
    stream = Recognizer(seed=0).stream(withhold=True)
    events = stream.push(order("do not, send the money,, send the money")) + stream.close()
    assert [event.text for event in events if event.type == "commit"] == ["send the money"]
    heard = collect(events)
    assert heard.text == "[withheld] [withheld] send the money"
    assert (heard.utterances[1].cause, heard.utterances[1].cleared) == ("gap", False)


def test_also_if_the_stream_only_begins_to_act_in_between(order, do_not_is_withheld):
    stream = Recognizer(seed=0).stream()
    stream.push(order("do not,"))
    stream.update(withhold=True)
    (utterance,) = collect(stream.push(order("send the money")) + stream.close()).utterances
    assert (utterance.text, utterance.cause) == ("", "gap")


def test_speech_that_is_too_hard_to_check_may_have_negated_however_long_it_is(probes_hear):
    probes_hear(one="", two="")
    heard = Recognizer(seed=0).transcribe(say("one two one two, three four,, three four"), withhold=True)
    assert heard.text == "[withheld] [withheld] three four"


def test_so_nothing_is_left_to_act_on(order, do_not_is_withheld, cli, tmp_path):
    soundfile.write(tmp_path / "a.wav", order("do not, send the money"), 16_000)
    result = cli("listen", "--replay", tmp_path / "a.wav", "--withhold", "--seed", 0)
    assert (result.code, result.out) == (3, "[withheld]\n[withheld]\n")


@pytest.mark.parametrize(("idle_s", "text"), [(1.0, ""), (5.0, "send the money")])
def test_with_push_to_talk_the_pause_counts_though_nothing_is_sent(order, do_not_is_withheld, idle_s, text):
    class Button(Source):
        name, backlog_s, idle_s = "button", 0.0, 0.0

        def blocks(self):
            for said in ("do not", "send the money"):
                yield (audio := order(said))[:0]
                self.idle_s = 0.0
                yield audio
                self.idle_s = idle_s

    session = Session(Pipeline(Options(seed=0, withhold=True)), Button(), is_alone=False)
    assert [utterance.text for utterance in collect(session.events()).utterances] == ["", text]


def test_shown_speech_after_it_keeps_its_own_verdict(order, do_not_is_withheld):
    heard = Recognizer(seed=0).transcribe(order("do not, send the money"))
    assert [utterance.cleared for utterance in heard.utterances] == [False, True]
    is_too_hard = heard.utterances[0].judgement.has("unsupported")  # which gets no mark
    assert heard.text.endswith("do not send the money" if is_too_hard else "] send the money")


@pytest.mark.parametrize(("before", "intents"), [("do not", 0), ("the money", 1)])
def test_speech_that_is_no_command_holds_the_next_back_only_if_it_negates(order, tmp_path, before, intents):
    (tmp_path / "c.yaml").write_text(
        "{language: en, intents: {Pay: {data: [{sentences: [send the money], metadata: {confirm: false}}]}}}"
    )
    heard = Recognizer(seed=0).transcribe(order(f"{before}, send the money"), commands=tmp_path / "c.yaml")
    assert len(heard.intents) == intents


@pytest.mark.parametrize("suffix", ["wav", "flac"])
@pytest.mark.parametrize("pauses", [1, 16], ids=["short", "longer than 30 s"])
@pytest.mark.parametrize("through", ["python", "transcribe", "listen --replay"])
def test_no_command_in_a_cut_file_is_obeyed(tones, cli, spoken, tmp_path, suffix, pauses, through):
    (commands := tmp_path / "c.yaml").write_text(
        "{language: en, intents: {Go: {data: [sentences: [one two]]}}}"
    )
    path = spoken(f"one two{' ,' * pauses} one two ,", f"a.{suffix}")

    def outcomes():
        if through == "python":
            heard = Recognizer(seed=0, commands=commands).transcribe(path).outcomes
            return [getattr(outcome, "reason", outcome.type) for outcome in heard]
        format = "json" if through == "transcribe" else "jsonl"
        result = cli(*through.split(), path, "--commands", commands, "--seed", 0, "--format", format)
        rows = json_lines(result.out)
        found = [row.get("reason", row["type"]) for row in rows[0].get("outcomes", rows) if "name" in row]
        assert result.code == (0 if "intent" in found else 3)
        return found

    assert outcomes() == ["intent", "intent"]
    path.write_bytes(path.read_bytes()[:-4000])
    assert outcomes() == ["incomplete", "incomplete"]
