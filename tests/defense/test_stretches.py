"""Live free text is probed from one short pause to the next, on the toy model."""

import numpy as np
import pytest

from streamdef import Recognizer, Utterance
from streamdef.defense import readings
from streamdef.stream.energy import HOP_SAMPLES, EnergyGate
from tests.support import hush, reworded, say

CLAUSE = "one three one three one three one"


def clauses(*texts, gains=(1, 1, 1)):
    return np.concatenate([*(gain * say(text) for text, gain in zip(texts, gains, strict=False)), hush(1)])


def heard(audio, **options):
    (utterance,) = (
        one for one in Recognizer(seed=0).stream(**options).push(audio) if isinstance(one, Utterance)
    )
    return utterance


@pytest.fixture
def probed(tones, monkeypatch):
    """The seconds and the level of each probe."""
    found, probe = [], readings.probe

    def noted(samples, kind, rng, warp, level):
        found.append((len(samples) / 16_000, level))
        return probe(samples, kind, rng, warp, level)

    monkeypatch.setattr(readings, "probe", noted)
    return found


def test_nothing_is_left_to_probe_when_the_pause_ends(probed):
    audio, stream = clauses(CLAUSE, CLAUSE, CLAUSE), Recognizer(seed=0).stream()
    assert not any(isinstance(one, Utterance) for one in stream.push(audio[:-13_000]))
    before = list(probed)
    (utterance,) = (one for one in stream.push(audio[-13_000:]) if isinstance(one, Utterance))
    assert (utterance.cleared, utterance.plain_text, probed) == (True, " ".join([CLAUSE] * 3), before)
    assert sum(seconds for seconds, _ in probed) < 2 * len(audio) / 16_000


@pytest.mark.parametrize("place", range(3))
def test_a_swap_in_any_stretch_is_caught_and_only_that_is_probed_again(only_words, tones, monkeypatch, place):
    lengths = []

    def probe(samples, *_):
        lengths.append(len(samples))
        return reworded(samples, two="five")

    monkeypatch.setattr(readings, "probe", probe)
    texts = [CLAUSE] * 3
    texts[place] = "one three one two one three one"
    utterance = heard(audio := clauses(*texts))
    assert [(word.text, word.rival) for word in utterance.words if word.doubted] == [("two", "five")]
    assert not utterance.cleared
    assert sum(lengths) < 3 * len(audio)


def test_speech_after_the_last_pause_is_probed_too(only_words, probes_hear):
    probes_hear(two="five")
    stream = Recognizer(seed=0).stream(withhold=True)
    (utterance,) = stream.push(np.concatenate([say(CLAUSE), say("one two")[:-4000]])) + stream.close()
    assert (utterance.text, utterance.withheld_text) == ("", f"{CLAUSE} one two")


def test_a_quiet_stretch_gains_nothing_by_coming_first(probed):
    heard(clauses(CLAUSE, CLAUSE, gains=(0.6, 2)))
    (first_s, quiet), *_ = probed
    assert max(level for seconds, level in probed if seconds == first_s) > 2 * quiet


def test_a_breath_does_not_hold_the_verdict_up(tones):
    breath = np.random.default_rng(0).normal(0, 0.004, 10_000).astype(np.float32)
    audio = np.concatenate([say(CLAUSE), breath, hush(0.3)])
    assert heard(audio).text == CLAUSE
    assert Recognizer(seed=0).stream(withhold=True).push(audio) == []


def test_what_is_acted_on_is_probed_to_its_end(probed):
    utterance = heard(clauses(CLAUSE), withhold=True)
    assert utterance.cleared
    assert [seconds for seconds, _ in probed[2:]] == [3.0, 3.0]


@pytest.mark.parametrize("after_s", [0.1, 0.25, 0.4, 0.55])
@pytest.mark.parametrize("options", [{}, {"chunk_s": 2, "pause_s": 1.5}])
def test_a_soft_word_that_passes_for_a_breath_is_given_once(tones, after_s, options):
    audio = np.concatenate([12 * say(CLAUSE)[:-4000], hush(after_s), 0.48 * say("two")[4000:8000], hush(3)])
    events = Recognizer(seed=0, **options).stream().push(audio)
    assert " ".join(one.text for one in events if isinstance(one, Utterance) and one.words) == f"{CLAUSE} two"


def test_a_stretch_by_itself_raises_no_alarm_and_clears_nothing(tones, monkeypatch):
    def probe(samples, *_):
        return reworded(samples, one="five", three="four") if len(samples) < 80_000 else samples

    monkeypatch.setattr(readings, "probe", probe)
    assert heard(clauses(CLAUSE, CLAUSE)).verdict == "not_cleared"
    assert heard(clauses(CLAUSE)).verdict == "suspect"


def test_the_gate_hears_the_same_in_batches_of_any_size():
    audio = clauses(CLAUSE, "two,", "four")[5000:]
    hops = audio[: len(audio) - len(audio) % HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
    results = []
    for size in (1, 7, 25):
        gate = EnergyGate()
        results.append([one for n in range(0, len(hops), size) for one in gate.activity(hops[n : n + size])])
    assert results[0] == results[1] == results[2]
    assert {*results[0]} == {True, False}
