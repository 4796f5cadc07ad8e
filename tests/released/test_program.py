"""What a program written against commit 2db7c56 relies on. If this fails, mend the product, not the test.

One break is deliberate: the keyword `threshold` has become `false_alarm_rate`.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

import pytest
import soundfile

import streamdef
from streamdef import Commit, Draft, Ready, Recognizer, Stream, StreamdefError, Word
from tests.audio.test_microphone import plug  # noqa: F401
from tests.support import THIRD_SENTENCE, json_lines

HERE = Path(__file__).parent
SURFACE = json.loads((HERE / "surface.json").read_text())
WORD = {"text", "start", "end", "confidence"}
UTTERANCE = [
    *("words", "start", "end", "suspect", "score", "plain_text", "probe_text", "withheld_text"),
    *("rejected_text", "digits", "conformer_text", "hmm_text", "speaker_score", "other_voice"),
]


@pytest.fixture
def speech(sentence, tmp_path):
    soundfile.write(tmp_path / "a.wav", sentence, 16_000)
    return tmp_path / "a.wav"


def test_the_names():
    import streamdef.kernels

    assert set(SURFACE["streamdef"]) <= set(streamdef.__all__)
    assert set(SURFACE["streamdef.kernels"]) <= set(streamdef.kernels.__all__)


@pytest.mark.parametrize("command", SURFACE["flags"])
def test_the_flags_and_their_choices(cli, command):
    shown = set(re.findall(r"[\w-]+", cli(*command.split(), "--help").out))
    assert set(SURFACE["flags"][command]) - shown == set()


def test_words_and_early_events_can_be_made_by_position():
    word = Word("one", 0.1, 0.2, 0.9)
    assert asdict(Ready("a", "b", "c")) == {"source": "a", "device": "b", "defense": "c"}
    assert [Draft((word,)).type, Commit(words=(word,)).type] == ["draft", "commit"]


def test_a_recognizer_takes_every_setting(model, sentence, speech):
    recognizer = Recognizer(
        config=None,
        **{"model": "nvidia/parakeet-ctc-0.6b", "device": "cpu", "precision": "auto", "threads": None},
        **{"defense": "guard", "seed": 0, "withhold": True, "false_alarm_rate": 0.01, "decoder": "kaldi"},
        **{"smoothing_sigma": 0.01, "smoothing_passes": 2, "phrases": ["call 555 1212"], "pause_s": 0.7},
        **{"chunk_s": 0.64, "max_chunk_s": 3, "lookahead_s": 1.28, "context_s": 7.68, "early_commit": True},
    )
    for transcript in (
        recognizer.transcribe(speech),
        recognizer.transcribe(audio=sentence, sample_rate=16_000),
    ):
        (utterance,) = transcript.utterances
        assert all(hasattr(utterance, name) for name in UTTERANCE)
        assert len({utterance, replace(utterance)}) == 1
        assert (transcript.text, transcript.suspect) == (THIRD_SENTENCE, False)
        assert (utterance.plain_text, utterance.score) == (THIRD_SENTENCE, transcript.score)
    log_probs, blank = recognizer.posteriors(audio=sentence, sample_rate=16_000)
    assert (log_probs.shape, blank) == ((50, 1025), 1024)
    with pytest.raises(StreamdefError):
        Recognizer(chunks=1)


def test_a_stream_and_a_microphone(model, sentence, plug):  # noqa: F811
    recognizer = Recognizer(seed=0, device="cpu")
    stream = recognizer.stream(sample_rate=16_000)
    events = stream.push(samples=sentence) + stream.close()
    assert isinstance(stream, Stream)
    assert all(isinstance(event, streamdef.Event) for event in events)
    assert " ".join(event.text for event in events if isinstance(event, Commit)) == THIRD_SENTENCE

    device = plug(sentence)
    heard = recognizer.listen(input="usb", duration=3.9)
    assert isinstance(heard, Iterator)
    assert next(heard).defense == "guard"
    assert [event.text for event in heard if event.type == "utterance"] == [THIRD_SENTENCE]
    for _ in recognizer.listen(0, 10):
        break
    assert [stream.closed for stream in device.streams] == [True, True]


def test_the_json_of_listen(model, cli, speech):
    events = json_lines(cli("listen", "--replay", speech, "--format", "jsonl", "--seed", 0).out)
    by_type = {event["type"]: event for event in events}
    assert set(by_type) == {"ready", "draft", "commit", "utterance"}
    assert {"source", "device", "defense"} <= set(by_type["ready"])
    assert {"text", "words"} <= set(by_type["draft"]) & set(by_type["commit"])
    assert set(UTTERANCE) <= set(by_type["utterance"])
    assert set(by_type["utterance"]["words"][0]) >= WORD
    assert by_type["utterance"]["text"] == THIRD_SENTENCE


def test_the_output_of_transcribe(model, cli, speech):
    assert cli("transcribe", speech, "--seed", 0).out == THIRD_SENTENCE + "\n"
    row = json.loads(cli("transcribe", speech, "--seed", 0, "--format", "json").out)
    assert {"file", "text", "words", "suspect", "score", "rejected_text"} <= set(row)
    assert set(row["words"][0]) >= WORD


def test_the_json_of_digits_and_speaker(cli):
    number, profile = HERE / "files/number.flac", HERE / "files/shipped-background.profile"
    row = json.loads(cli("digits", "recognize", number, "--system", "svm", "--format", "json").out)
    assert {"file", "text", "digits", "words", "suspect", "conformer_text", "hmm_text", "rejected"} <= set(
        row
    )
    result = cli("speaker", "verify", number, "--profile", profile, "--threshold", 99, "--format", "json")
    assert result.code == 3
    assert {"file", "score", "accepted"} <= set(json.loads(result.out))
