"""The guard's two questions, on the toy models: are the words contradicted, and are they supported?"""

from dataclasses import replace

import numpy as np
import pytest
import torch

from streamdef import Recognizer
from streamdef.decoding import transducer
from streamdef.defense import readings
from streamdef.defense.comparison import Comparison
from streamdef.defense.limits import Statistic, limits_for
from streamdef.defense.probe import Probe, speech_level
from streamdef.defense.readings import BELOW_VOICES_DB, Voices
from streamdef.events import collect
from tests.support import TOY_LIMITS, say

LANGUAGES = pytest.mark.parametrize("language", ["en", "de"])
"""Each has a model of its own."""


def heard(text, **options):
    (utterance,) = Recognizer(seed=0).transcribe(say(text), **options).utterances
    return utterance


def outcomes(utterance):
    return {finding.check: finding.outcome for finding in utterance.findings}


def streamed(audio):
    stream = Recognizer(seed=0).stream()
    return collect(stream.push(audio) + stream.close()).utterances


@LANGUAGES
def test_words_that_survive_the_probes_are_cleared(tone_reader, language):
    utterance = heard("one two three", language=language)
    assert (utterance.verdict, outcomes(utterance)["support"]) == ("cleared", "clear")


@LANGUAGES
def test_probes_that_hear_nothing_accuse_nobody_and_clear_nothing(tone_reader, drowned, language):
    shown, acted = (heard("one two three", language=language, withhold=acts) for acts in (False, True))
    assert (outcomes(shown)["probes"], outcomes(shown)["support"]) == ("clear", "unsupported")
    assert (shown.verdict, shown.suspect, shown.text) == ("not_cleared", False, "one two three")
    assert (acted.verdict, acted.words, acted.withheld_text) == ("not_cleared", (), "one two three")


@pytest.mark.parametrize("text", ["one", "one two"])
def test_the_shortest_speech_is_too_hard_in_the_same_way(drowned, text):
    transcript = Recognizer(seed=0).transcribe(say(text))
    assert (transcript.verdict, transcript.text) == ("not_cleared", text)


def test_hard_speech_need_not_survive_the_harsh_probe(probes_hear):
    probes_hear([Probe.HARSH], one="", two="", three="")
    assert heard("one two three").cleared


@LANGUAGES
@pytest.mark.parametrize("kinds", [[Probe.SOFT], [Probe.HARSH], [*Probe]])
def test_other_words_are_an_alarm_only_in_both_probes(tone_reader, probes_hear, language, kinds):
    probes_hear(kinds, one="four", two="five", three="four")
    utterance = heard("one two three one two", language=language)
    assert (utterance.suspect, utterance.cleared) == (len(kinds) == 2, False)
    assert outcomes(utterance)["probes"] == ("suspect" if len(kinds) == 2 else "clear")


def test_a_short_command_needs_more_support_for_each_letter_than_long_text(probes_hear):
    def score(repeats):
        return heard("one two " * repeats).judgement.finding("support").score

    probes_hear(two="")
    assert score(1) > 1.3 * score(8) > 0


def test_long_text_does_not_dilute_a_run_of_words_that_has_no_support(probes_hear, limits):
    probes_hear(five="")
    limits[Statistic.MISFIT] *= 10
    text = "one two " * 5 + "five five " + "three four " * 5
    assert outcomes(heard(text))["support"] == "unsupported"
    limits[Statistic.STRETCH] = 100 * TOY_LIMITS[Statistic.STRETCH]
    assert outcomes(heard(text))["support"] == "clear"


@pytest.mark.parametrize(
    ("intents", "support"),
    [
        ("Go: {data: [sentences: ['one (two|five)']]}", "clear"),
        ("Go: {data: [sentences: [one two]]}, Stop: {data: [sentences: [one five]]}", "unsupported"),
        ("Go: {data: [sentences: [one two]]}", "unsupported"),
    ],
    ids=["the same meaning", "another meaning", "no command"],
)
def test_with_a_grammar_support_is_for_the_meaning(probes_hear, tmp_path, intents, support):
    probes_hear([Probe.SOFT], two="five")
    (commands := tmp_path / "c.yaml").write_text(f"{{language: en, intents: {{{intents}}}}}")
    transcript = Recognizer(seed=0).transcribe(say("one two"), commands=commands)
    assert outcomes(transcript.utterances[0])["support"] == support
    assert [intent.name for intent in transcript.intents] == (["Go"] if support == "clear" else [])


def test_a_small_change_counts_where_the_second_reader_has_to_estimate_it(tone_reader, monkeypatch):
    monkeypatch.setattr(transducer, "MOST_CELLS", 0)  # as with a long numeral, or much noise after a word
    pieces = [{" two": " 900"}.get(piece.lower(), piece) for piece in tone_reader.pieces]
    tone_reader.vocabulary = replace(tone_reader.vocabulary, pieces=pieces)
    reading = transducer.TransducerReading(tone_reader, tone_reader.read(torch.from_numpy(say("three two"))))
    probe = Comparison(reading, ["three", "500"])
    (doubt,) = probe.doubts(probe.runs, Probe.SOFT)
    assert probe.heard == ["three", "900"]
    assert doubt > limits_for("transducer", 0.01)[Statistic.WORD]


def test_a_long_wording_does_not_lend_its_allowance_to_a_short_one(drowned, tmp_path):
    long = "three four " * 8 + "one"
    (commands := tmp_path / "c.yaml").write_text(
        f"{{language: en, intents: {{Go: {{data: [sentences: [one, {long}]]}}}}}}"
    )
    transcript = Recognizer(seed=0).transcribe(say(long), commands=commands)
    assert (outcomes(transcript.utterances[0])["support"], [*transcript.intents]) == ("unsupported", [])


def test_the_level_of_a_streams_voices_is_its_loudest_and_fades():
    voices, loud = Voices(), say("one two")
    assert voices.least_level(0.0) == 0
    voices.hear(loud, 1.0)
    voices.hear(0.1 * loud, 1.0)
    expected = float(speech_level(torch.from_numpy(loud))) * 10 ** (-BELOW_VOICES_DB / 20)
    assert voices.least_level(1.0) == pytest.approx(expected)
    assert voices.least_level(3600.0) < 0.01 * expected < 0.9 * expected < voices.least_level(6.0) < expected


def test_a_sound_far_below_the_voices_is_probed_at_their_level(tones, monkeypatch):
    def probe(samples, kind, rng, warp, least_level, probe=readings.probe):
        noisy = probe(samples, kind, rng, warp, least_level)
        if kind == Probe.SOFT:
            noises.append(float((noisy - warp(samples)).std()))
        return noisy

    noises, loud, quiet = [], 10 * say("one two,"), say("three four")
    monkeypatch.setattr(readings, "probe", probe)
    assert [utterance.text for utterance in streamed(np.concatenate([loud, quiet]))] == [
        "one two",
        "three four",
    ]
    of_the_voice, after_it = noises[0], noises[-1]
    streamed(quiet)
    assert 20 * np.log10(of_the_voice / after_it) == pytest.approx(BELOW_VOICES_DB, abs=0.5)
    assert 20 * np.log10(of_the_voice / noises[-1]) == pytest.approx(20, abs=0.5)


@pytest.mark.parametrize(("below_db", "verdict"), [(10, "cleared"), (14, "not_cleared")])
def test_a_faint_sound_is_not_cleared_even_if_it_survives_the_probes(tones, monkeypatch, below_db, verdict):
    monkeypatch.setattr(readings, "probe", lambda samples, *_: samples)
    audio = np.concatenate([10 ** (below_db / 20) * say("one two,"), say("three four")])
    assert [utterance.verdict for utterance in streamed(audio)] == ["cleared", verdict]


@LANGUAGES
@pytest.mark.parametrize("silence_s", [0, 31])
def test_in_a_file_that_holds_for_a_sound_before_the_voices_too(
    tone_reader, monkeypatch, language, silence_s
):
    def probe(samples, kind, rng, warp, level):
        shares.append(level / float(speech_level(samples)))
        return samples

    shares = []
    monkeypatch.setattr(readings, "probe", probe)
    audio = np.concatenate([say("three four,"), 10 * say("one two")])
    Recognizer(seed=0, language=language).transcribe(np.pad(audio, (0, silence_s * 16_000)))
    assert (shares[0] > 5, shares[-1]) == (True, pytest.approx(1))


@pytest.mark.parametrize("command", [["transcribe"], ["listen", "--replay"]])
def test_stderr_says_why_hard_speech_was_withheld_and_what_helps(drowned, cli, spoken, command):
    result = cli(*command, spoken("one two three"), "--withhold", "--seed", 0)
    told = " ".join(result.err.split())
    assert (result.code, result.out) == (3, "[withheld]\n")
    assert all(part in told for part in ("too hard to check", "come closer", "turn other sound down"))
    assert not any(word in told.lower() for word in ("suspect", "crafted", "attack"))


def test_a_transcript_has_hard_speech_as_plain_text_and_counts_it_on_stderr(probes_hear, cli, spoken):
    probes_hear(one="", two="", three="")
    result = cli("transcribe", spoken("one two three, four five"), "--seed", 0)
    assert (result.code, result.out) == (0, "one two three four five\n")
    assert "1 of 2 utterances were too hard to check" in " ".join(result.err.split())
    assert "suspect" not in result.err
    assert cli("transcribe", spoken("four five"), "--seed", 0).err == ""
