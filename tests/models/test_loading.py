import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

import streamdef
from streamdef.audio import to_samples
from streamdef.audio.files import read_audio
from streamdef.cli.listen import SAMPLE
from streamdef.errors import StreamdefError
from streamdef.lab.wer import wer
from streamdef.models import hardware, loading
from streamdef.settings import DEFAULT_MODEL, Device, Precision, Settings
from tests.support import SECOND_SENTENCE, ToneModel, run

WAV2VEC2 = "facebook/wav2vec2-base-960h"


def test_a_downloaded_model_needs_no_network(model):
    result = run(
        "transcribe", SAMPLE, "--defense", "off", "--no-written", env=os.environ | {"HF_HUB_OFFLINE": "1"}
    )
    assert SECOND_SENTENCE in result.stdout


def test_a_failed_download_gets_one_line(tmp_path):
    result = run(
        "transcribe", SAMPLE, env=os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path)}
    )
    assert result.returncode == 1
    assert result.stderr.count("\n") == 1
    assert "cannot download" in result.stderr


@pytest.fixture(autouse=True)
def nothing_said_yet():
    for remembering in (hardware.gpu_fault, hardware.say_cpu_is_used):
        remembering.cache_clear()


@pytest.fixture
def gpu(monkeypatch):
    """Torch says that it has one."""
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: True)
    monkeypatch.setattr(torch.cuda, "empty_cache", lambda: None)


def test_every_cpu_gets_int8_and_only_the_cpu_gets_int4(gpu):
    assert hardware.choose_precision(Precision.AUTO, hardware.CPU) == "int8"
    assert hardware.choose_device(Device.AUTO, Precision.INT4) == hardware.CPU
    assert hardware.choose_precision(Precision.INT4, hardware.CPU) == "int4"
    with pytest.raises(StreamdefError, match="int4 is not available"):
        hardware.choose_precision(Precision.INT4, hardware.CUDA)


def test_a_gpu_never_gets_float16(gpu, monkeypatch):
    assert hardware.choose_precision(Precision.AUTO, hardware.CUDA) == "bfloat16"
    monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    assert hardware.choose_precision(Precision.AUTO, hardware.CUDA) == "float32"


def test_a_gpu_that_is_too_old_gives_way_to_the_cpu_in_one_line(gpu, monkeypatch, caplog):
    def no_kernel(*_, **__):
        raise RuntimeError("CUDA error: no kernel image is available\nand advice on debugging")

    monkeypatch.setattr(torch, "ones", no_kernel)
    assert [hardware.choose_device(Device.AUTO) for _ in range(2)] == [hardware.CPU] * 2
    assert caplog.messages == [
        "The GPU cannot be used (CUDA error: no kernel image is available): running on the CPU."
    ]
    with pytest.raises(StreamdefError, match="no kernel image"):
        hardware.choose_device(Device.CUDA)


def test_a_gpu_that_is_too_full_gives_way_to_the_cpu_in_one_line(gpu, monkeypatch, caplog):
    tried = []

    def load(spec, device, precision):
        tried.append(device.type)
        if device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20 MiB")
        return ToneModel()

    monkeypatch.setattr(hardware, "gpu_fault", lambda: None)
    monkeypatch.setattr(loading, "load_conformer", load)
    engine = loading.Engine()
    one, two = (engine.model(DEFAULT_MODEL, Device.AUTO, Precision.FLOAT32) for _ in range(2))
    assert one is two
    assert tried == ["cuda", "cpu"]
    assert caplog.messages == ["The GPU cannot be used (CUDA out of memory): running on the CPU."]
    with pytest.raises(StreamdefError, match="out of memory"):
        engine.model(DEFAULT_MODEL, Device.CUDA, Precision.FLOAT32)


def test_two_models_load_side_by_side_and_each_once(monkeypatch):
    loads, both = [], threading.Barrier(2, timeout=60)

    def load(name, device):
        loads.append(name)
        both.wait()
        return ToneModel()

    monkeypatch.setattr(loading, "HuggingFaceCtc", load)
    engine = loading.Engine()
    with ThreadPoolExecutor(8) as pool:
        models = list(pool.map(lambda name: engine.model(name, Device.CPU, Precision.AUTO), "abababab"))
    assert sorted(loads) == ["a", "b"]
    assert models == models[:2] * 4
    assert models[0] is not models[1]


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


@pytest.mark.parametrize(("kind", "cause"), [("whisper", "has no CTC head"), ("wav2vec2", "pickles")])
def test_a_model_that_cannot_be_used_says_why(tmp_path, kind, cause):
    (tmp_path / "config.json").write_text(json.dumps({"model_type": kind}))
    (tmp_path / "pytorch_model.bin").touch()
    with pytest.raises(StreamdefError, match=cause):
        loading.load_model(Settings(model=str(tmp_path)))
