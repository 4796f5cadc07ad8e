import os

import pytest
import torch

import streamdef
from streamdef.audio import to_samples
from streamdef.audio.files import read_audio
from streamdef.cli.listen import SAMPLE
from streamdef.decoding.wer import wer
from streamdef.errors import StreamdefError
from streamdef.models import int8, loading
from streamdef.settings import Precision, Settings
from tests.support import SECOND_SENTENCE, run

WAV2VEC2 = "facebook/wav2vec2-base-960h"


def test_a_downloaded_model_needs_no_network(model):
    result = run("transcribe", SAMPLE, "--defense", "off", env=os.environ | {"HF_HUB_OFFLINE": "1"})
    assert SECOND_SENTENCE in result.stdout


def test_a_failed_download_gets_one_line(tmp_path):
    result = run(
        "transcribe", SAMPLE, env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    )
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "cannot download" in result.stderr


def test_a_cpu_without_int8_gets_float32_and_a_warning(monkeypatch, caplog):
    monkeypatch.setattr(int8, "best_kernel", lambda: None)
    assert loading.choose_precision(Precision.AUTO, torch.device("cpu")) == "float32"
    assert "no fast int8" in caplog.text


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a GPU")
def test_cuda_without_a_gpu_is_refused():
    with pytest.raises(StreamdefError, match="no CUDA device"):
        loading.load_model(Settings(device="cuda"))


@pytest.mark.parametrize("defense", ["off", "isolated", "random"])
def test_another_ctc_model_transcribes(defense):
    recognizer = streamdef.Recognizer(model=WAV2VEC2, defense=defense, chunk_s=2.5, seed=0)
    transcript = recognizer.transcribe(read_audio(SAMPLE)[to_samples(4.6) : to_samples(9.9)])
    assert wer(SECOND_SENTENCE, transcript.text) <= 25
    assert 3 < transcript.words[-1].end <= 5.3


def test_another_ctc_model_has_gradients(sentence):
    other, x = (
        loading.load_model(Settings(model=WAV2VEC2)),
        torch.from_numpy(sentence[:16_000]).requires_grad_(),
    )
    other.read(x)[:, 5].sum().backward()
    assert x.grad.isfinite().all()
    assert x.grad.any()


def test_a_folder_that_is_no_model_is_named(tmp_path):
    with pytest.raises(StreamdefError, match="as a CTC model"):
        loading.load_model(Settings(model=str(tmp_path)))
