"""When a command ends, and how it is found among other sound. The toy model's words are tones."""

import numpy as np
import pytest

from streamdef import Recognizer
from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.checks.guard import Support
from streamdef.defense import readings
from streamdef.verdict import Finding
from tests.support import hush, reworded, say

FILE = """
language: en
intents:
  Short: {data: [{sentences: ["two three two"]}]}
  Long: {data: [{sentences: ["one two [three {n}]"]}]}
  Note: {data: [{sentences: ["three one {text}"]}]}
lists:
  n: {range: {from: 1, to: 4}}
  text: {wildcard: true}
"""


@pytest.fixture
def hear(tones, tmp_path):
    def hear(*parts, more=""):
        """Texts, samples, and seconds of silence. Gives each outcome with its time."""
        (tmp_path / "c.yaml").write_text(FILE + more)
        stream = Recognizer(seed=0).stream(commands=tmp_path / "c.yaml")
        audio = np.concatenate([hush(0.5), *map(sound, parts), hush(2.5)])
        blocks = range(0, len(audio), 320)
        timed = [
            (start / SAMPLE_RATE, e) for start in blocks for e in stream.push(audio[start : start + 320])
        ]
        hear.delays = [at_s - event.end for at_s, event in timed if event.type == "intent"]
        return [named(e) for _, e in timed if e.type in ("intent", "refused", "wake", "challenge")]

    return hear


def sound(part):
    if isinstance(part, str):
        return say(part)[to_samples(0.25) : -to_samples(0.25)]
    return hush(part) if isinstance(part, float) else part


def named(event):
    if event.type == "intent":
        return " ".join([event.name, *map(str, event.slots.values())])
    return getattr(event, "reason", event.type)


def test_a_command_that_nothing_can_extend_ends_sooner_than_one_that_may_go_on(hear):
    assert hear("two three two") == ["Short"]
    assert hear.delays[0] < 0.5
    assert hear("one two") == ["Long"]
    assert 1.4 < hear.delays[0] < 1.8


@pytest.mark.parametrize(
    "parts", [("one two", "three four"), ("one", "two three four"), ("one two three", "four")]
)
def test_a_hesitation_never_runs_half_a_command(hear, parts):
    assert hear(parts[0], 1.0, parts[1]) == ["Long 4"]


def test_an_ending_that_the_file_lacks_is_no_command(hear):
    assert hear("one two", 1.0, "three five") == ["not_a_command"]


def test_other_speech_after_a_pause_is_an_utterance_of_its_own(hear):
    assert hear("one two", 1.0, "two three two") == ["Long", "Short"]
    assert hear("one two", 1.0, "five five") == ["Long", "not_a_command"]


def test_a_clatter_that_may_hide_its_end_makes_a_command_unclear(hear):
    clatter = 0.2 * np.random.default_rng(0).standard_normal(to_samples(0.9), np.float32)
    assert hear("one two", 0.1, clatter) == ["unclear"]


def test_a_reading_that_gives_another_meaning_makes_it_unclear(hear, only_words, monkeypatch):
    def plain(self):
        return self._read(reworded(self._samples, four="one"), readings.Warp())

    monkeypatch.setattr(readings.Readings, "plain", property(plain))
    assert hear("one two three four") == ["unclear"]


def test_a_command_is_found_over_a_voice_that_never_pauses(hear, tones, monkeypatch):
    def read(samples, read=tones.read):
        """The real model hears a faint voice too."""
        frames = samples.new_zeros(-len(samples) % 1280 + len(samples))
        frames[: len(samples)] = samples
        peaks = frames.reshape(-1, 1280).abs().amax(1, keepdim=True)
        return read((frames.reshape(-1, 1280) * (1 + 7 * ((peaks > 0.02) & (peaks < 0.045)))).flatten())

    monkeypatch.setattr(tones, "read", read)
    voice = sound("five four " * 10) / 8
    voice[to_samples(4.0) :][: len(sound("two three two"))] = sound("two three two")
    assert [one for one in hear(voice) if one != "not_a_command"] == ["Short"]
    assert hear.delays[0] < 2


def test_a_clause_before_a_command_is_left_out_unless_the_command_is_too_short(hear):
    assert hear("five five two three two") == ["Short"]
    assert hear("five five one two") == ["not_a_command"]


def test_a_wildcard_takes_any_words_and_they_are_checked(hear, probes_hear):
    assert hear("three one five four") == ["Note five four"]
    probes_hear(five="two")
    assert not hear("three one five four")[0].startswith("Note")


WAKE = "wake_words: [five four]"


def test_with_wake_words_a_command_counts_only_after_one(hear):
    assert hear("two three two", more=WAKE) == ["not_a_command"]
    assert hear("five four two three two", more=WAKE) == ["Short"]
    assert hear("five four", 1.0, "two three two", more=WAKE) == ["Short"]
    assert hear("five four", 3.0, "two three two", 3.0, "two three two", more=WAKE) == [
        "wake",
        "Short",
        "not_a_command",
    ]
    assert hear("five four", 9.0, "two three two", more=WAKE) == ["wake", "not_a_command"]


def test_a_wake_word_that_fails_a_check_wakes_nothing(hear, monkeypatch):
    def support(self, segment, hypothesis):
        return Finding("support", "unsupported" if hypothesis.meaning.wakes else "clear", 0, 0)

    monkeypatch.setattr(Support, "__call__", support)
    assert hear("five four", 3.0, "two three two", more=WAKE) == ["unclear", "not_a_command"]


def test_an_echo_neither_delays_a_command_nor_repeats_its_last_word(hear):
    echo = 0.02 * np.random.default_rng(0).standard_normal(to_samples(0.8), np.float32)
    assert hear("two three two", echo) == ["Short"]
    assert hear.delays[0] < 0.5
    assert hear("two three two", 0.36, "two three two") == ["Short", "Short"]


@pytest.mark.parametrize(("defense", "verdict"), [("guard", "suspect"), ("random", "not_cleared")])
def test_a_phrase_that_only_the_plain_reading_hears_is_not_taken(tones, monkeypatch, defense, verdict):
    def plain(self):
        return self._read(reworded(self._samples, five="one", four="two"), readings.Warp())

    monkeypatch.setattr(readings.Readings, "plain", property(plain))
    stream = Recognizer(seed=0, defense=defense).stream(phrases=["one two one"])
    (utterance,) = stream.push(say("five four five,"))
    assert (utterance.words, utterance.verdict) == ((), verdict)
