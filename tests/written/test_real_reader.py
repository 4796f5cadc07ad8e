"""The real second reader, against transformers and inside the product. One process loads it."""

import shutil

import numpy as np
import pytest
import soundfile
import torch
import transformers

from bench.make_languages import SENTENCES, synthesise
from streamdef import Recognizer
from streamdef.audio import to_samples
from streamdef.audio.files import read_audio
from streamdef.decoding.lattice import transducer_costs
from streamdef.decoding.marks import join_written
from streamdef.decoding.transducer import TransducerReading, search
from streamdef.lab.wer import wer
from streamdef.models import loading, weights
from streamdef.models.hardware import CPU
from streamdef.models.tdt import PARAKEET_TDT
from streamdef.written.reader import SecondReader
from tests.support import SECOND_SENTENCE, json_lines

OTHERS = ["de", "es", "ru"]


@pytest.fixture(scope="module")
def clips(sentence, tmp_path_factory):
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    folder = tmp_path_factory.mktemp("languages")
    for language in OTHERS:
        synthesise(language, SENTENCES[language][0], folder / f"{language}.wav")
    return {"en": sentence} | {language: read_audio(folder / f"{language}.wav") for language in OTHERS}


@pytest.fixture(scope="module")
def oracle(clips):
    """For each clip: transformers' tokens with their durations, and its text."""
    where = {"pretrained_model_name_or_path": PARAKEET_TDT.name, "revision": PARAKEET_TDT.revision}
    processor = transformers.AutoProcessor.from_pretrained(**where)
    network = transformers.ParakeetForTDT.from_pretrained(**where, dtype=torch.float32).eval()
    results = {}
    for language, samples in clips.items():
        out = network.generate(
            max_new_tokens=500,
            **processor(samples - samples.mean(), sampling_rate=16_000, return_tensors="pt"),
        )
        steps = zip(out.sequences[0].tolist(), out.durations[0].tolist(), strict=True)
        tokens = [step for step in steps if step[0] != network.config.blank_token_id]
        results[language] = tokens, processor.batch_decode(out.sequences, skip_special_tokens=True)[0].strip()
    return results


def test_in_float32_it_gives_the_tokens_and_durations_of_transformers(clips, oracle):
    exact = weights.load_transducer(PARAKEET_TDT, CPU, "float32")
    for language, samples in clips.items():
        frames = exact.read(torch.from_numpy(samples))
        assert [(one.token, one.duration) for one in search(exact, frames)] == oracle[language][0] != []
        assert join_written(TransducerReading(exact, frames).words()) == oracle[language][1]


@pytest.mark.parametrize("language", OTHERS)
def test_another_language_is_read_without_the_first_model(reader, clips, oracle, language, monkeypatch):
    monkeypatch.setattr(loading.ENGINE, "model", None)
    transcript = Recognizer(defense="off", language="auto").transcribe(clips[language])
    assert wer(oracle[language][1], transcript.written) <= 15
    assert wer(SENTENCES[language][0], transcript.written) <= 15
    assert (transcript.language, transcript.written[0].isupper(), transcript.text.islower()) == (
        language,
        True,
        True,
    )


def test_guard_runs_on_another_language(reader, clips):
    transcript = Recognizer(seed=0, language="es", withhold=True).transcribe(clips["es"])
    assert (transcript.checks, transcript.cleared) == (("plain", "probes", "support", "words"), True)
    assert wer(SENTENCES["es"][0], transcript.written) == 0


def test_english_is_kept_to_its_letters(reader, clips):
    written = join_written(
        SecondReader(reader, is_warped=False).write(clips["ru"], 0.0, np.random.default_rng(0)).words
    )
    assert written.isascii()
    assert written


def test_a_breath_leaves_no_full_stop_and_hot_words_are_spelled(model, reader, prose):
    words = Recognizer(defense="off").transcribe(prose).words
    before = next(word for word in words if word.text == "before")
    at = to_samples(before.start - 0.06)
    audio = np.concatenate([prose[:at], np.zeros(to_samples(1.2), np.float32), prose[at:]])
    transcript = Recognizer(seed=0, defense="random", written=True).transcribe(
        audio, hotwords=["MODL = model"]
    )
    assert len(transcript.utterances) == 2
    assert transcript.text == SECOND_SENTENCE.replace("model", "MODL")
    assert transcript.written.replace(",", "") == f"T{transcript.text[1:]}."


def test_a_number_is_written_in_digits(model, reader, sentence):
    transcript = Recognizer(seed=0, defense="random", written=True).transcribe(sentence)
    assert transcript.written.replace("-", "").replace(" ", "") == "Call5551212."


@pytest.mark.parametrize("written", [False, True])
def test_a_hot_word_biases_each_model_by_itself(model, reader, data, written):
    samples = read_audio(data / "librispeech/test-other/7902/96591/7902-96591-0007.flac")[: to_samples(2.5)]
    recognizer = Recognizer(defense="off", written=written)
    assert "then as archie stood" in recognizer.transcribe(samples).text
    assert "then as Archy stood" in recognizer.transcribe(samples, hotwords=["Archy", "Stoat"]).text


def test_no_hot_word_appears_in_noise(model, reader, data):
    listed = json_lines((data / "librispeech/hotwords.jsonl").read_text())[0]["hotwords"] + [
        "yeah",
        "mm",
        "oh",
    ]
    for path in sorted(data.glob("noise/b/*.flac")):
        for written in (False, True) if "airport" not in path.name else ():
            recognizer = Recognizer(defense="off", written=written, hotwords=listed)
            assert (path.name, recognizer.transcribe(read_audio(path)[: to_samples(3)]).text) == (
                path.name,
                "",
            )


def test_the_loss_prefers_what_was_said_and_its_gradient_leads_to_a_target(reader, prose):
    x = torch.from_numpy(prose[: to_samples(2.2)]).requires_grad_()
    said = join_written(TransducerReading(reader, reader.read(x.detach())).words())
    texts = [reader.vocabulary.encode(text) for text in (said, "Open the door.")]
    true, target = transducer_costs(reader, reader.read(x), texts)
    assert true < 5 < 20 < target
    (slope,) = torch.autograd.grad(target, x)
    step = 1e-4 * slope.sign()
    down, up = (
        transducer_costs(reader, reader.read(x.detach() + sign * step), texts[1:]) for sign in (-1, 1)
    )
    assert down < up


def test_the_harness_attacks_it_and_scores_its_text(model, reader, cli, prose, tmp_path):
    soundfile.write(tmp_path / "a.wav", prose[: to_samples(1.6)], 16_000)
    flags = ["--second-reader", "--target", "open", "--steps", 2, "--defense", "off"]
    assert cli("attack", tmp_path / "a.wav", *flags, "--out", tmp_path / "out").code == 0
    (row,) = json_lines((tmp_path / "out/manifest.jsonl").read_text())
    assert row["settings"]["second_reader"]
    (result,) = json_lines(
        cli("replay", tmp_path / "out", "--written", "--defense", "off", "--format", "json").out
    )
    assert result["replays"][0]["undefended"].startswith("the sound")
