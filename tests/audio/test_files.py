import av
import numpy as np
import pytest
import soundfile
import soxr

import streamdef
from streamdef.audio.convert import Converter
from streamdef.audio.files import read_audio
from streamdef.errors import StreamdefError
from tests.support import THIRD_SENTENCE


@pytest.fixture(scope="module")
def hear(model):
    recognizer = streamdef.Recognizer(defense="off", device="cpu")
    return lambda audio: recognizer.transcribe(audio).text


@pytest.mark.parametrize(
    ("name", "subtype", "rate"),
    [
        ("a.wav", "PCM_U8", 16_000),
        ("A.WAV", "PCM_16", 44_100),
        ("a.wav", "PCM_24", 96_000),
        ("a.wav", "PCM_32", 8000),
        ("a.wav", "FLOAT", 22_050),
        ("a.wav", "DOUBLE", 48_000),
        ("a.wav", "ULAW", 8000),
        ("a b: [é].flac", "PCM_24", 32_000),
    ],
)
def test_wav_and_flac_as_users_save_them(hear, sentence, tmp_path, name, subtype, rate):
    soundfile.write(tmp_path / name, soxr.resample(sentence, 16_000, rate), rate, subtype)
    assert hear(tmp_path / name) == THIRD_SENTENCE


@pytest.mark.parametrize(
    ("suffix", "codec"), [("mp3", "libmp3lame"), ("m4a", "aac"), ("opus", "libopus"), ("webm", "libopus")]
)
def test_compressed_containers(hear, sentence, tmp_path, suffix, codec):
    path = tmp_path / f"a.{suffix}"
    with av.open(path, "w") as container:
        stream = container.add_stream(codec, 48_000)
        frame = av.AudioFrame.from_ndarray(sentence[None], "flt", "mono")
        frame.sample_rate = 16_000
        container.mux([*stream.encode(frame), *stream.encode()])
    assert hear(path) == THIRD_SENTENCE


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda x: np.stack([0 * x, x], 1), id="speech on the right only"),
        pytest.param(lambda x: np.stack([0 * x] * 5 + [x], 1), id="one of six channels"),
        pytest.param(lambda x: x * 1e-3, id="very quiet"),
        pytest.param(lambda x: x * 0.2 + 0.5, id="DC offset"),
        pytest.param(lambda x: np.clip(x * 8, -1, 1), id="clipped"),
        pytest.param(lambda x: np.where(np.arange(len(x)) % 9000, x, np.nan), id="NaN"),
    ],
)
@pytest.mark.parametrize("defense", ["off", "guard"])
def test_poor_recordings(model, sentence, tmp_path, change, defense):
    soundfile.write(tmp_path / "a.wav", change(sentence), 16_000, "FLOAT")
    transcript = streamdef.Recognizer(defense=defense, device="cpu", seed=0).transcribe(tmp_path / "a.wav")
    assert (transcript.text, transcript.suspect) == (THIRD_SENTENCE, False)


@pytest.mark.parametrize("length", [0, 1, 100, 700])
def test_a_tiny_file_gives_empty_text(hear, sentence, tmp_path, length):
    soundfile.write(tmp_path / "a.wav", sentence[20_000 : 20_000 + length], 16_000)
    assert hear(tmp_path / "a.wav") == ""


def test_a_file_of_no_bytes_is_an_error(tmp_path):
    (tmp_path / "a.wav").touch()
    with pytest.raises(StreamdefError, match=r"a\.wav: the file is empty"):
        read_audio(tmp_path / "a.wav")


def test_a_url_is_only_a_file_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(StreamdefError, match="No such file"):
        read_audio(type(tmp_path)("data:audio/wav;base64,AAAA"))


def test_an_absurd_rate_is_refused(tmp_path):
    soundfile.write(tmp_path / "a.wav", np.zeros(100), 10)
    with pytest.raises(StreamdefError, match="10 Hz is outside the limits"):
        read_audio(tmp_path / "a.wav")


def test_resampling_does_not_depend_on_the_blocks(sentence):
    def convert(blocks):
        converter = Converter(44_100)
        return np.concatenate([*map(converter, blocks), converter.flush()])

    np.testing.assert_array_equal(convert([sentence]), convert(np.split(sentence, [1, 441, 442, 30_000])))
