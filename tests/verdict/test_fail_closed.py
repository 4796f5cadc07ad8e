"""Words get out only when every check has cleared them. None of this needs real recordings."""

import json
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

import streamdef
from streamdef import Finding, Recognizer, StreamdefError, to_json
from streamdef.checks import guard
from streamdef.defense import readings
from streamdef.defense.probe import Probe
from streamdef.defense.warp import Warp
from streamdef.interpreters import text
from streamdef.stream import stages
from tests.support import json_lines, reworded, say, weighed


def streamed(audio, **options):
    stream = Recognizer(seed=0).stream(**options)
    return stream.push(audio) + stream.close()


def broken(*_):
    raise MemoryError("no room")


@pytest.mark.parametrize(("phrases", "of_words"), [(None, "doubted"), (["one two one two"], "clear")])
def test_a_suspect_utterance_gives_no_word_to_anybody(two_faced, phrases, of_words):
    (utterance,) = streamed(say("one two one two"), withhold=True, phrases=phrases)
    assert (utterance.words, utterance.suspect, utterance.cleared) == ((), True, False)
    assert (utterance.withheld_text, utterance.probe_text) == (
        "one two one two",
        "four five four five four five",
    )
    assert {f.check: f.outcome for f in utterance.findings} == {
        "plain": "clear",
        "probes": "suspect",
        "support": "unsupported",
        "words": of_words,
    }


@pytest.mark.parametrize("format", ["text", "srt", "vtt"])
def test_nor_to_a_file(two_faced, cli, spoken, format):
    result = cli("transcribe", spoken("one two one two"), "--withhold", "--format", format, "--seed", 0)
    assert [word for word in result.out.split() if word.islower()] == ["[withheld]"]
    assert 'withheld "one two one two"' in result.err


def test_a_finding_has_its_place(probes_hear):
    probes_hear(five="one")
    utterance = streamed(say("one two " * 5 + "five five five " + "three four " * 3))[-1]
    (finding,) = (finding for finding in utterance.findings if finding.outcome == "suspect")
    assert 4.5 < finding.start < finding.end < 7


@pytest.mark.parametrize(
    ("step", "method", "fault"),
    [
        (guard.Probes, "weigh", broken),
        (guard.PlainReading, "weigh", broken),
        (guard.Support, "__call__", broken),
        (guard.Support, "__call__", lambda *_: None),
        (guard.Probes, "__call__", lambda *_: None),
        (guard.Probes, "__call__", lambda *_: False),
        (text.FreeText, "__call__", broken),
    ],
)
def test_what_could_not_run_clears_nothing_and_the_stream_goes_on(
    tones, monkeypatch, caplog, step, method, fault
):
    stream = Recognizer(seed=0, withhold=True).stream()
    with monkeypatch.context() as patch:
        patch.setattr(step, method, fault)
        (failed,) = stream.push(say("one two,"))
    assert (failed.words, failed.suspect, failed.cleared) == ((), True, False)
    assert [finding.check for finding in failed.findings if finding.outcome == "failed"] == [step.name]
    assert step.name not in failed.checks
    assert step.name in caplog.text
    assert [event.text for event in stream.push(say(", three,"))] == ["three", "three"]


def test_a_failed_check_is_an_error_of_transcribe(tones, cli, spoken, monkeypatch):
    monkeypatch.setattr(guard.Probes, "weigh", broken)
    result = cli("transcribe", spoken("one"), "--withhold")
    assert (result.code, result.out) == (1, "[withheld]\n")
    assert "no room" in result.err


def test_a_score_that_is_no_number_clears_nothing(tones, monkeypatch):
    monkeypatch.setattr(guard.Probes, "weigh", lambda *_: weighed(np.nan))
    assert streamed(say("one"), withhold=True)[-1].withheld_text == "one"


@pytest.mark.parametrize("phrases", [None, ["one two"]])
@pytest.mark.parametrize("spoilt", ["plain", *Probe])
def test_nor_does_a_reading_that_is_no_number(tones, monkeypatch, spoilt, phrases):
    monkeypatch.setattr(readings, "probe", lambda x, kind, *_: x * np.nan if kind == spoilt else x)
    if spoilt == "plain":
        plain = property(lambda self: self._read(self._samples * np.nan, Warp()))
        monkeypatch.setattr(readings.Readings, "plain", plain)
    utterance = streamed(say("one two"), withhold=True, phrases=phrases)[-1]
    held = utterance.withheld_text or utterance.rejected_text
    assert (utterance.verdict, utterance.words, held) == ("check_failed", (), "one two")


@pytest.mark.parametrize("phrase", ["five", "five five five five"])
def test_the_checks_judge_the_final_words_and_not_the_views(tones, monkeypatch, phrase):
    class Inventing(text.Phrases):
        def __call__(self, segment):
            words = [streamdef.Word("five", n / 2, n / 2 + 0.2, 1) for n in range(4)]
            return replace(segment.rewritten(words), rivals=self.rivals)

    monkeypatch.setattr(stages, "INTERPRETERS", [Inventing, text.FreeText])
    utterance = streamed(say("one two one two"), withhold=True, phrases=[phrase])[-1]
    assert (utterance.words, utterance.judgement.finding("support").outcome) == ((), "unsupported")
    assert (utterance.cleared, utterance.withheld_text) == (False, "five five five five")


def test_the_part_of_a_phrase_after_a_seam_is_no_command(tones):
    stream = Recognizer(seed=0).stream()
    audio = say("five " * 32 + "one two three four " * 3)
    events = stream.push(audio[: 19 * 16_000])
    stream.update(phrases=[f"{'five ' * n}{'one two three four ' * 3}" for n in range(3)])
    *_, last = events + stream.push(audio[19 * 16_000 :]) + stream.close()
    assert (last.words, bool(last.rejected_text)) == ((), True)


def test_nor_is_the_tail_of_rejected_speech(tones):
    phrase = "one two three four one two three four"
    utterances = [e for e in streamed(say("five " * 32 + phrase), phrases=[phrase]) if e.type == "utterance"]
    assert [utterance.words for utterance in utterances] == [(), ()]


def test_a_model_that_fails_ends_the_stream_and_loses_no_verdict(tones, monkeypatch):
    def read(samples, read=tones.read):
        return broken() if len(samples) > 3 * 16_000 else read(samples)

    monkeypatch.setattr(tones, "read", read)
    stream = Recognizer(seed=0).stream()
    with pytest.raises(MemoryError):
        stream.push(say("one, " + "two three " * 5))
    with pytest.raises(StreamdefError, match="closed"):
        stream.push(say("four,"))
    assert [event.text for event in stream.close() if event.type == "utterance"] == ["one"]


def test_a_file_that_was_cut_short_is_not_cleared(tones, cli, spoken):
    path = spoken("one two three four")
    path.write_bytes(path.read_bytes()[:40_000])
    result = cli("transcribe", path, "--format", "json", "--seed", 0, "--exit-status")
    row, heard = json.loads(result.out), Recognizer(seed=0).transcribe(path)
    assert (result.code, row["complete"], row["cleared"]) == (3, False, False)
    assert row["text"] == heard.text == "[incomplete: one two]"
    assert (heard.complete, heard.cleared) == (False, False)
    assert cli("listen", "--replay", path, "--seed", 0, "--exit-status").code == 3


def test_forced_colour_draws_no_withheld_words_into_a_pipe(two_faced, cli, spoken, monkeypatch):
    monkeypatch.setattr(
        "streamdef.ui.listening.out", Console(force_terminal=True, _environ={"TERM": "xterm"})
    )
    result = cli("listen", "--replay", spoken("one two one two"), "--withhold", "--seed", 0)
    assert result.out == "[withheld]\n"


def test_an_utterance_names_its_checks(tones):
    recognizer, audio = Recognizer(seed=0), say("one two")
    assert recognizer.transcribe(audio).checks == ("whole_file", "probes", "support", "words")
    assert streamed(audio)[-1].checks == ("plain", "probes", "support", "words")
    assert recognizer.transcribe(np.pad(audio, (0, 31 * 16_000))).checks == (
        "plain",
        "probes",
        "support",
        "words",
    )
    unchecked = Recognizer(defense="off").transcribe(audio)
    assert (unchecked.text, unchecked.checks, unchecked.cleared) == ("one two", (), False)


def test_python_stdout_and_files_give_one_json(tones, cli, spoken, tmp_path):
    path, flags = spoken("one two, three"), ["--seed", 0, "--format", "json"]
    expected = {"file": str(path), **to_json(Recognizer(seed=0).transcribe(path))}
    cli("transcribe", path, *flags, "--out-dir", tmp_path)
    assert json.loads(cli("transcribe", path, *flags).out) == expected
    assert json.loads((tmp_path / "speech.json").read_text()) == expected
    live = cli("listen", "--replay", path, "--seed", 0, "--format", "jsonl", "--output", tmp_path / "a.json")
    saved = json.loads((tmp_path / "a.json").read_text())
    assert saved["utterances"] == [event for event in json_lines(live.out) if event["type"] == "utterance"]
    assert saved.keys() == expected.keys()
    assert Finding(**saved["utterances"][0]["findings"][0]).outcome == "clear"


@pytest.mark.parametrize(
    ("words", "flags", "code"),
    [
        ("one two", [], 0),
        (",", [], 3),
        ("one two, three", ["--grammar", "g.txt"], 3),
        ("one", ["--defense", "off"], 1),
    ],
)
def test_the_verdict_as_an_exit_status(tones, cli, spoken, tmp_path, monkeypatch, words, flags, code):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.txt").write_text("one two")
    assert cli("transcribe", spoken(words), "--seed", 0, *flags).code == 0
    assert cli("transcribe", spoken(words), "--seed", 0, "--exit-status", *flags).code == code


@pytest.mark.parametrize("command", [["transcribe"], ["listen", "--replay"]])
def test_an_attack_as_an_exit_status(two_faced, cli, spoken, command):
    assert cli(*command, spoken("one two one two"), "--exit-status", "--seed", 0).code == 3


def test_an_empty_list_of_phrases_is_refused(tones):
    for make in (Recognizer, Recognizer().stream, Recognizer().stream().update):
        with pytest.raises(StreamdefError, match="empty"):
            make(phrases=[])


def test_a_seed_of_none_overrides_the_config(tones, tmp_path):
    (tmp_path / "c.toml").write_text("seed = 1")

    def twice(**seed):
        return {
            Recognizer(config=tmp_path / "c.toml", **seed).transcribe(say("one two three")) for _ in range(4)
        }

    assert len(twice()) == 1 < len(twice(seed=None))


def test_a_voice_that_the_probes_pass_over_is_no_alarm_and_is_not_cleared(probes_hear):
    probes_hear(five="")
    utterance = streamed(say("one two " * 5 + "five " * 6 + "three four " * 3))[-1]
    assert (utterance.suspect, utterance.verdict) == (False, "not_cleared")


@pytest.mark.parametrize(("in_their_place", "is_suspect"), [("", False), ("four", True)])
def test_a_long_plain_reading_may_skip_words_but_not_change_them(
    tones, monkeypatch, in_their_place, is_suspect
):
    plain = property(lambda self: self._read(reworded(self._samples, five=in_their_place), Warp()))
    monkeypatch.setattr(readings.Readings, "plain", plain)
    utterance = streamed(say("one two " * 5 + "five " * 4 + "one two " * 3))[-1]
    assert (
        utterance.plain_text.split() == f"{'one two ' * 5}{f'{in_their_place} ' * 4}{'one two ' * 3}".split()
    )
    assert (utterance.suspect, utterance.cleared) == (is_suspect, not is_suspect)
