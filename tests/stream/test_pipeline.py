import gc
import sys
from dataclasses import replace
from itertools import pairwise
from types import FunctionType, ModuleType

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from streamdef.audio.sources import cut
from streamdef.decoding.words import Word, join
from streamdef.errors import StreamdefError
from streamdef.options import Options
from streamdef.settings import Defense
from streamdef.stream import offline
from streamdef.stream.commit import CommitRule, find_seam
from streamdef.stream.energy import HOP_SAMPLES
from streamdef.stream.pipeline import Pipeline
from tests.support import TONES_HZ, say

SPEECH = "one two five five five three, four one"

pytestmark = pytest.mark.usefixtures("tones")


def events(blocks, **options):
    pipeline = Pipeline(Options(**{"seed": 0} | options))
    return [event for block in blocks for event in pipeline.feed(block)] + list(pipeline.flush())


def of(kind, events):
    return [event for event in events if event.type == kind]


def timed(*words):
    return [Word(text, end - 0.1, end, 1.0) for text, end in words]


@given(st.lists(st.integers(0, len(say(SPEECH))), max_size=12), st.integers(0, 100))
def test_a_seeded_result_does_not_depend_on_the_blocks(cuts, seed):
    assert events(np.split(say(SPEECH), sorted(cuts)), seed=seed) == events([say(SPEECH)], seed=seed)


def test_without_a_seed_the_boundaries_differ():
    runs = [Pipeline(Options()) for _ in range(2)]
    for pipeline in runs:
        list(pipeline.feed(say(SPEECH)))
    assert runs[0].segmenter.chunks_s != runs[1].segmenter.chunks_s


@pytest.mark.parametrize("defense", Defense)
def test_utterances_end_at_pauses_and_hold_the_commits(defense):
    found = events([say(SPEECH)], defense=defense)
    assert [event.text for event in of("utterance", found)] == SPEECH.split(", ")
    assert [w for e in of("commit", found) for w in e.words] == [
        w for e in of("utterance", found) for w in e.words
    ]


def test_drafts_come_before_their_commits():
    found = events([say(SPEECH)])
    assert (found[0].type, found[0].words[0].text) == ("draft", "one")


@pytest.mark.parametrize("seed", range(3))
def test_speech_without_a_pause_loses_nothing_and_keeps_the_microphones_time(seed):
    text = " ".join(np.random.default_rng(seed).choice(list(TONES_HZ), 180))
    utterances = of("utterance", events([say(text)], seed=seed))
    words = [word for utterance in utterances for word in utterance.words]
    assert join(words) == text
    np.testing.assert_allclose([word.start for word in words], 0.25 + 0.5 * np.arange(180), atol=0.13)
    assert all(one.end <= two.start for one, two in pairwise(words))
    assert all(u.end - u.start <= 20 and u.score is not None and not u.suspect for u in utterances)


@pytest.mark.parametrize(
    ("at_s", "flags"), [(16.5, [True, False]), (19.0, [True, True]), (21.0, [False, True])]
)
def test_words_that_are_read_again_after_a_seam_are_not_judged_again(at_s, flags):
    audio = say("one two three four " * 12)
    other, second = audio.copy(), slice(round(at_s * 16_000), round((at_s + 1) * 16_000))
    other[second] = say("five " * 48)[second]
    heard_again = offline._undefended(Options(), [other])
    attacked = replace(heard_again, samples=audio)  # a warp undoes what the plain reading hears

    def judged(whole_file):
        pipeline = Pipeline(Options(seed=0), whole_file=whole_file)
        return of("utterance", [*pipeline.feed(audio), *pipeline.flush()])

    assert [u.suspect for u in judged(attacked)] == flags
    assert [u.verdict for u in judged(heard_again)] == [
        "not_cleared" if flag else "cleared" for flag in flags
    ]


def bytes_held_by(root):
    """Of all that can be reached from it, with the memory behind arrays and tensors."""
    seen, waiting, total = set(), [root], 0
    while waiting:
        if id(one := waiting.pop()) in seen or isinstance(one, type | ModuleType | FunctionType):
            continue
        seen.add(id(one))
        total += one.untyped_storage().nbytes() if isinstance(one, torch.Tensor) else sys.getsizeof(one)
        waiting += [one.base] if isinstance(one, np.ndarray) else gc.get_referents(one)
    return total


def test_memory_does_not_grow_with_the_audio(tones):
    audio, held = say("one two three four " * 8), []
    pipeline = Pipeline(Options(seed=0))
    for _ in range(10):
        assert sum(1 for block in cut([audio], 1) for _ in pipeline.feed(block))
        tones.reads.clear()
        held.append(bytes_held_by(pipeline))
    assert max(held[5:]) < 1.2 * max(held[:5])
    pipeline.leak = [torch.zeros(len(audio) * 5)[:1]]
    assert bytes_held_by(pipeline) > 1.2 * max(held[:5])


@pytest.mark.parametrize("level", [0, 1e-4, 0.2])
def test_silence_and_steady_noise_never_wake_the_model(tones, level):
    noise = np.random.default_rng(0).standard_normal(20 * 16_000, np.float32)
    assert events([level * noise]) == []
    assert tones.reads == []


@pytest.mark.parametrize("seconds", [8, 29])
def test_off_reads_a_short_file_in_one_piece_untrimmed(tones, seconds):
    audio = np.pad(say(SPEECH), (20_000, seconds * 16_000))[: seconds * 16_000 + 7]
    list(offline.run(Options(defense="off"), [audio], []))
    assert tones.reads == [len(audio)]


def test_withholding_gives_words_only_with_their_verdict():
    assert [event.type for event in events([say(SPEECH)], withhold=True)] == ["commit", "utterance"] * 2


def test_a_file_that_breaks_off_keeps_its_words():
    def blocks():
        yield say("one two")
        raise StreamdefError("damaged")

    found = []
    with pytest.raises(StreamdefError, match="damaged"):
        found.extend(offline.run(Options(), blocks(), []))
    assert found[-1].text == "one two"


def test_the_seam_follows_the_text_when_spikes_drift():
    assert find_seam(timed(("the", 0.5), ("cat", 0.8)), timed(("the", 0.8), ("cat", 1.2), ("sat", 1.4))) == 2
    assert find_seam(timed(("ice", 0.5), ("cream", 0.8)), timed(("icecream", 0.9), ("is", 1.2))) == 1


def test_the_seam_keeps_a_true_repeat():
    assert find_seam(timed(("five", 0.5)), timed(("five", 0.7), ("five", 1.1), ("five", 1.5))) == 1


def test_digital_silence_before_speech_is_not_read(tones):
    speech = say("one two")[4000:]
    found = events([np.zeros(32000, np.float32), speech], defense="off")
    assert [event.text for event in of("utterance", found)] == ["one two"]
    assert max(tones.reads) <= len(speech) + HOP_SAMPLES


def test_a_fairly_sure_word_is_committed_early_only_if_the_reading_before_had_it():
    word, last = Word("one", 0.0, 0.2, 0.95), Word("two", 0.5, 0.7, 1.0)
    befores = [[word], [], [replace(word, text="won")], [word.shifted(-2)]]
    counts = [CommitRule(1.28, True).count([word, last], lambda _: 0.95, 0.9, before) for before in befores]
    assert counts == [1, 0, 0, 0]
