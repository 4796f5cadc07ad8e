import numpy as np
import pytest
import soxr

import streamdef
from streamdef.audio.files import read_audio
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.wer import wer
from tests.support import THIRD_SENTENCE


def test_a_seeded_stream_does_not_depend_on_the_blocks(model, sentence):
    def push(blocks):
        stream = streamdef.Recognizer(seed=3).stream(sample_rate=48_000)
        return [event for block in blocks for event in stream.push(block)] + stream.close()

    audio = soxr.resample(sentence, 16_000, 48_000)
    whole = push([audio])
    assert whole == push(np.array_split(audio, 173))
    assert whole[-1].text == THIRD_SENTENCE


def test_long_speech_without_a_pause_loses_and_doubles_nothing(model, data):
    clips = read_corpus(data / "librispeech/test-clean")[:8]
    plain = [streamdef.Recognizer(defense="off").transcribe(clip.read()) for clip in clips]
    spans = [(max(0, t.words[0].start - 0.2), t.words[-1].end + 0.2) for t in plain]
    audio = np.concatenate(
        [c.read()[int(a * 16_000) : int(b * 16_000)] for c, (a, b) in zip(clips, spans, strict=True)]
    )
    transcript = streamdef.Recognizer(seed=0).transcribe(audio)
    assert len(audio) > 40 * 16_000
    assert wer(" ".join(t.text for t in plain), transcript.text) <= 6
    assert max(u.end - u.start for u in transcript.utterances) <= 20
    assert [u.suspect for u in transcript.utterances] == [False] * len(transcript.utterances)


@pytest.mark.parametrize("defense", ["off", "guard"])
def test_noise_gives_no_words(model, data, defense):
    paths = [
        p for p in sorted(data.glob("noise/*/*.flac")) if not any(s in p.name for s in ("babble", "airport"))
    ]
    assert paths
    for path in paths:
        transcript = streamdef.Recognizer(defense=defense, seed=0).transcribe(read_audio(path)[: 6 * 16_000])
        assert (path.name, transcript.text, transcript.suspect) == (path.name, "", False)


@pytest.mark.parametrize("defense", ["off", "guard"])
def test_a_word_that_fills_its_clip_is_read(model, data, defense):
    for digit, word in [(0, "zero"), (2, "two"), (3, "three")]:
        samples = read_audio(data / f"digits/fsdd/{digit}_george_0.flac")
        transcript = streamdef.Recognizer(defense=defense, seed=4).transcribe(samples)
        assert transcript.text == word
        assert 0 <= transcript.words[0].start < transcript.words[0].end <= round(len(samples) / 16_000, 3)
