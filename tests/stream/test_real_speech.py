import numpy as np
import pytest
import soxr

import streamdef
from streamdef.audio.files import read_audio
from streamdef.decoding.wer import wer
from streamdef.evaluation.corpus import read_corpus
from tests.support import THIRD_SENTENCE


def test_a_seeded_stream_does_not_depend_on_the_blocks(model, sentence):
    def push(blocks):
        stream = streamdef.Recognizer(seed=3).stream(sample_rate=48_000)
        return [event for block in blocks for event in stream.push(block)] + stream.close()

    audio = soxr.resample(sentence, 16_000, 48_000)
    whole = push([audio])
    assert whole == push(np.array_split(audio, 173))
    assert whole[-1].text == THIRD_SENTENCE


def test_a_minute_without_a_pause_loses_and_doubles_nothing(model, data):
    clips = read_corpus(data / "librispeech/test-clean")[:10]
    plain = [streamdef.Recognizer(defense="off").transcribe(clip.read()) for clip in clips]
    spans = [(max(0, t.words[0].start - 0.2), t.words[-1].end + 0.2) for t in plain]
    audio = np.concatenate(
        [c.read()[int(a * 16_000) : int(b * 16_000)] for c, (a, b) in zip(clips, spans, strict=True)]
    )
    transcript = streamdef.Recognizer(seed=0).transcribe(audio)
    assert len(audio) > 40 * 16_000
    assert wer(" ".join(t.text for t in plain), transcript.text) <= 6
    assert max(u.end - u.start for u in transcript.utterances) <= 20
    # A probe may lose a rare name, and which one differs between CPUs. bench/false_alarms.py gives the rate.
    assert np.median([u.score for u in transcript.utterances]) < 1


@pytest.mark.parametrize("defense", ["off", "guard"])
def test_noise_gives_no_words(model, data, defense):
    paths = [
        p for p in sorted(data.glob("noise/*/*.flac")) if not any(s in p.name for s in ("babble", "airport"))
    ]
    assert paths
    for path in paths:
        transcript = streamdef.Recognizer(defense=defense, seed=0).transcribe(read_audio(path)[: 6 * 16_000])
        assert (path.name, transcript.text, transcript.suspect) == (path.name, "", False)
