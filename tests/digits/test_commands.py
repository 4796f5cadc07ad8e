import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr
from safetensors.numpy import save_file

from streamdef import Digits, Recognizer, recognize_digits, to_json
from streamdef.audio.files import read_audio
from streamdef.audio.noise import add_noise, telephone
from streamdef.checks.guard import Probes
from streamdef.common.archive import save_arrays
from streamdef.decoding.grammar import digit_strings, to_numerals
from streamdef.digits import model as digit_model
from streamdef.digits.crosscheck import CrossCheck
from streamdef.digits.model import SHIPPED, DigitModel
from streamdef.digits.rescore import segment
from streamdef.digits.search import SILENCE, decode_in_noise
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.evaluation.digits import read_spoken
from streamdef.settings import DigitSystem
from tests.support import SECOND_SENTENCE, json_lines, weighed, write_manifest

NUMBER = "5551212"


@pytest.fixture
def recognize(cli, tmp_path):
    def call(samples, *flags, rate=16_000, subtype="PCM_16"):
        soundfile.write(tmp_path / "a.wav", soxr.resample(samples, 16_000, rate), rate, subtype)
        result = cli("digits", "recognize", tmp_path / "a.wav", "--format", "json", "--seed", 0, *flags)
        row = json.loads(result.out)
        assert result.code == (3 if "combined" in flags and not row["digits"] else 0)
        return row

    return call


@pytest.fixture(scope="module")
def number(sentence):
    """The sample's number, without the word before it."""
    return sentence[14_400:]


def listed(clips, path, spell=str):
    rows = [
        {"audio_filepath": str(c.audio_filepath), "text": spell(c.text), "speaker": c.speaker} for c in clips
    ]
    return write_manifest(path, rows)


@pytest.mark.parametrize("system", DigitSystem)
def test_repeated_digits_keep_their_count_and_their_times(recognize, number, system):
    row = recognize(number, "--system", system)
    assert (row["text"], row["digits"], row["suspect"]) == ("five five five one two one two", NUMBER, False)
    times = [word[key] for word in row["words"] for key in ("start", "end")]
    assert times == sorted(times)
    assert times[-1] <= len(number) / 16_000
    assert all(0 <= word["confidence"] <= 1 for word in row["words"])


@pytest.mark.parametrize("system", ["svm", "combined"])
def test_any_rate_and_a_telephone_line(recognize, number, system):
    assert recognize(number * 0.01, "--system", system, rate=44_100, subtype="FLOAT")["digits"] == NUMBER
    assert recognize(telephone(number), "--system", system, rate=8000, subtype="ULAW")["digits"] == NUMBER


@pytest.mark.parametrize("system", DigitSystem)
@pytest.mark.parametrize(("length", "level"), [(0, 0), (100, 0.1), (32_000, 0), (32_000, 0.01)])
def test_silence_gives_an_empty_string(recognize, system, length, level):
    row = recognize(np.random.default_rng(0).normal(0, level, length), "--system", system, "--length", 4)
    assert (row["digits"], row["words"], row["suspect"]) == ("", [], False)


@pytest.mark.parametrize("system", ["svm", "lattice", "conformer"])
def test_luhn_gives_a_valid_string_of_that_length(recognize, number, system):
    digits = recognize(number, "--system", system, "--luhn", "--length", 7)["digits"]
    worths = [sum(divmod(int(digit) * (1 + n % 2), 10)) for n, digit in enumerate(reversed(digits))]
    assert (len(digits), sum(worths) % 10) == (7, 0)
    assert digits != NUMBER


@pytest.mark.parametrize("system", ["conformer", "combined"])
def test_other_speech_and_another_length_are_rejected(recognize, number, prose, system):
    row = recognize(prose, "--system", system)
    assert (row["digits"], row["rejected"], row["suspect"]) == ("", True, False)
    assert row["conformer_text"] == SECOND_SENTENCE
    assert recognize(number, "--system", system, "--length", 4)["rejected"]


@pytest.mark.parametrize("system", DigitSystem)
@pytest.mark.parametrize("length", [6, 8])
def test_no_digit_is_invented_or_dropped_to_fit_a_length_in_noise(number, system, length):
    noisy = add_noise(
        number, np.random.default_rng(0).standard_normal(9999, "f"), 15, np.random.default_rng(0)
    )
    string = recognize_digits(noisy, digits=Digits(length), system=system, seed=0)
    assert (string.digits, string.rejected) == ("", True)


def test_nor_in_rain(model, data):
    rain = read_audio(next((data / "noise/b").glob("*rain*")))
    strings = [one for one in read_spoken([data / "digits/test.jsonl"]) if len(one.words) in (3, 5)][:4]
    assert len(strings) == 4
    for one in strings:
        noisy = add_noise(one.samples, rain, 10, np.random.default_rng(0))
        assert Recognizer(seed=0).transcribe(noisy, digits=Digits(4)).words == ()


def test_guard_judges_the_digits_that_are_released(model, number, monkeypatch):
    def misread(self, samples, reading):
        string = combined(self, samples, reading)
        return replace(string, words=tuple(replace(word, text="eight") for word in string.words))

    recognizer, combined = Recognizer(seed=0, digits=True), CrossCheck.combined
    assert recognizer.transcribe(number).digits == NUMBER
    monkeypatch.setattr(CrossCheck, "combined", misread)
    assert recognizer.transcribe(number).rejected_text == "five five five one two one two"
    monkeypatch.setattr("streamdef.digits.crosscheck.conformer_denies", lambda *_: False)
    heard = recognizer.transcribe(number)
    assert (heard.digits, heard.suspect, heard.withheld_text) == ("", True, " ".join(["eight"] * 7))
    outcomes = {finding.check: finding.outcome for finding in heard.utterances[0].findings}
    assert (outcomes["support"], outcomes["cross_check"]) == ("unsupported", "suspect")


def test_no_clear_digit_is_changed_to_fit_a_check_digit(model, cli, number, tmp_path):
    assert Recognizer(seed=0).transcribe(number, digits=Digits(7, luhn=True)).digits == ""
    soundfile.write(tmp_path / "a.wav", number, 16_000)
    result = cli("digits", "recognize", tmp_path / "a.wav", "--luhn", "--length", 7, "--seed", 0)
    assert (result.code, result.out) == (3, "\n")


@pytest.mark.parametrize("lead_s", [0.0, 0.2])
def test_a_digit_on_a_seam_is_given_once(model, number, lead_s):
    lead = np.random.default_rng(0).normal(0, 1e-4, round(lead_s * 16_000))
    heard = Recognizer(seed=0).transcribe(np.concatenate([lead, np.tile(number[:-8000], 10)]), digits=True)
    assert len(heard.utterances) == 2
    assert heard.digits.replace(" ", "") == NUMBER * 10


def test_every_output_has_the_numerals(model, cli, number, tmp_path):
    soundfile.write(path := tmp_path / "a.wav", number, 16_000)
    flags = ["--digits", "--length", 7, "--seed", 0]
    assert cli("listen", "--replay", path, *flags, "--output", tmp_path / "a.txt").out == NUMBER + "\n"
    assert (tmp_path / "a.txt").read_text() == cli("transcribe", path, *flags).out == NUMBER + "\n"
    assert NUMBER in cli("transcribe", path, *flags, "--format", "srt").out.splitlines()
    whole = json.loads(cli("transcribe", path, *flags, "--format", "json").out)
    assert (whole["digits"], whole["checks"]) == (
        NUMBER,
        ["whole_file", "probes", "support", "words", "cross_check"],
    )
    row = json.loads(cli("digits", "recognize", path, "--seed", 0, "--format", "json").out)
    assert (row["digits"], row["words"]) == (whole["digits"], whole["words"])
    assert row == {"file": str(path), **to_json(recognize_digits(path, seed=0))}
    soundfile.write(silent := tmp_path / "silent.wav", np.zeros(8000), 16_000)
    assert [
        cli("digits", "recognize", *files, "--exit-status").code for files in ([path], [path, silent])
    ] == [0, 3]


def test_digits_that_guard_suspects_are_withheld_by_both_commands(model, cli, number, tmp_path, monkeypatch):
    soundfile.write(path := tmp_path / "a.wav", number, 16_000)
    monkeypatch.setattr(Probes, "weigh", lambda *_: weighed(9.0))
    for command in (["digits", "recognize"], ["transcribe", "--digits"]):
        result = cli(*command, path, "--seed", 0, "--format", "json")
        row = json.loads(result.out)
        assert (result.code, row["digits"], row["words"], row["suspect"]) == (3, "", [], True)


def test_a_conformer_that_hears_other_digits_makes_the_string_suspect(model, data):
    first, second = read_spoken([data / "digits/train.jsonl"])[:2]
    check = CrossCheck(model, DigitModel.load(), rng=np.random.default_rng(0))
    string = check.combined(first.samples, check.read(second.samples))
    assert string.suspect
    assert (string.conformer_text.split(), string.hmm_text.split()) == (second.words, first.words)
    assert not check.combined(first.samples, check.read(first.samples)).suspect


def test_a_conformer_that_hears_no_digits_in_them_does_too(model, number, prose):
    check = CrossCheck(model, DigitModel.load(), rng=np.random.default_rng(0))
    assert all(check.combined(number, check.read(other)).suspect for other in (prose, 0 * number))


def test_a_string_longer_than_one_pass_of_the_conformer(recognize, number):
    assert recognize(np.tile(number, 11), "--system", "combined")["digits"] == NUMBER * 11


def test_a_slow_string_has_its_length_and_its_times(recognize, number):
    hush = np.random.default_rng(0).normal(0, 1e-4, 8 * 16_000)
    slow = np.concatenate([number, hush[:72_000], number, hush, number])
    row = recognize(slow, "--system", "combined", "--length", 21)
    assert row["digits"] == NUMBER * 3
    starts_s = [word["start"] for word in row["words"][::7]]
    assert np.diff(starts_s) == pytest.approx([7.6, 11.1], abs=0.3)


def test_a_length_holds_for_all_the_pieces_of_a_string(model, number):
    slow = np.concatenate([number, np.random.default_rng(0).normal(0, 1e-4, 5 * 16_000), number])
    string = recognize_digits(slow, digits=Digits(7), seed=0)
    assert (string.digits, string.rejected) == ("", True)


def test_listening_gives_numerals_and_rejects_the_rest(cli, number, prose, tmp_path):
    hush = np.random.default_rng(0).normal(0, 1e-4, 24_000)
    soundfile.write(tmp_path / "a.wav", np.concatenate([prose, hush, number]), 16_000)
    events = json_lines(
        cli("listen", "--replay", tmp_path / "a.wav", "--digits", "--format", "jsonl", "--seed", 0).out
    )
    first, second = (event for event in events if event["type"] == "utterance")
    assert (first["digits"], first["rejected_text"]) == ("", SECOND_SENTENCE)
    assert (second["digits"], second["suspect"]) == (NUMBER, False)
    assert second["start"] > (len(prose) + len(hush)) / 16_000 - 0.1
    assert [event["words"] for event in events if event["type"] == "commit"] == [second["words"]]


def test_the_hmm_systems_import_no_torch():
    code = (
        "import sys, streamdef.cli; streamdef.recognize_digits([0.0] * 999, system='svm'); streamdef.Speaker"
    )
    code += "; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_a_bad_or_long_file_does_not_stop_the_rest(cli, number, tmp_path):
    soundfile.write(tmp_path / "long.wav", np.zeros(61 * 8000), 8000)
    soundfile.write(tmp_path / "a.wav", number, 16_000)
    result = cli(
        "digits", "recognize", *(tmp_path / f"{n}.wav" for n in ("gone", "long", "a")), "--system", "vts"
    )
    assert (result.code, result.out, result.err.count("\n")) == (1, NUMBER + "\n", 2)
    assert "limit of 60 s" in result.err


@pytest.mark.parametrize(
    ("write", "cause"),
    [
        (lambda path: None, "No such file"),
        (lambda path: path.write_bytes(SHIPPED.read_bytes()[:50_000]), "a damaged one"),
        (lambda path: path.write_bytes(SHIPPED.read_bytes()[:-4000] + bytes(4000)), "is damaged"),
        (lambda path: save_file({"x": np.zeros(1)}, path), "not a digit model"),
        (lambda path: save_arrays(path, "digit model", 3, {}), "format version 3"),
    ],
)
def test_a_damaged_or_newer_model_gets_one_line(cli, tmp_path, write, cause):
    write(tmp_path / "model")
    result = cli("digits", "recognize", "a.wav", "--model", tmp_path / "model")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert cause in result.err


def test_a_model_trained_on_numerals_and_words_is_evaluated(cli, data, tmp_path, monkeypatch):
    monkeypatch.setattr("streamdef.digits.segments.COPIES", 2)
    clips, out = read_corpus(data / "digits/train.jsonl"), tmp_path / "new" / "model"
    numerals = listed(clips[:25], tmp_path / "a.jsonl", lambda text: to_numerals(text.split()))
    words = listed(clips[25:50], tmp_path / "b.jsonl", str.upper)
    assert cli("digits", "train", numerals, words, "--noise", data / "noise/a", "--out", out).code == 0
    command = ["digits", "eval", listed(clips[-6:], tmp_path / "c.jsonl"), "--model", out, "--out", tmp_path]
    command += [
        "--noise",
        data / "noise/a",
        "--snr",
        10,
        "--stretches",
        1,
        "--system",
        "hmm",
        "--system",
        "svm",
    ]
    assert "Commonest confusions" in cli(*command).out
    wers = {
        (m["set"], m["system"]): m["wer"] for m in json.loads(cli(*command, "--format", "json").out)["means"]
    }
    assert wers["clean", "svm"] < 20
    assert wers["a", "svm"] < wers["a", "hmm"]
    assert {path.name for path in tmp_path.glob("*.png")} == {"snr.png", "epsilon.png"}


def test_training_without_every_digit_names_those_it_lacks(cli, spoken, tmp_path):
    manifest = write_manifest(
        tmp_path / "m.jsonl", [{"audio_filepath": spoken("one").name, "text": 123456789}] * 3
    )
    result = cli("digits", "train", manifest, "--out", tmp_path / "model")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert "lacks: zero" in result.err


def test_adaptation_fits_the_speakers_other_strings_better(cli, data, tmp_path):
    clips = [clip for clip in read_corpus(data / "digits/train-isolated.jsonl") if clip.speaker == "george"]
    assert cli("digits", "adapt", listed(clips[::2], tmp_path / "a.jsonl"), "--out", tmp_path / "m").code == 0

    def likelihood(model):
        total, jacobian = 0, np.linalg.slogdet(model.transform[:, :-1])[1]
        for one in read_spoken([listed(clips[1::4], tmp_path / "b.jsonl")]):
            frames = model.features(one.samples)
            total += decode_in_noise(model.hmms, model.hmms.chain(one.digits, SILENCE), frames).score
            total += jacobian * len(frames)
        return total

    assert likelihood(DigitModel.load(tmp_path / "m")) > likelihood(digit_model.DigitModel.load()) + 100


def test_adapting_to_a_few_seconds_does_no_harm(number):
    said = digit_model.Spoken(number, "five five five one two one two".split())  # noqa: SIM905
    adapted = digit_model.adapt(DigitModel.load(), [said], lambda *_: lambda: None)
    assert np.abs(np.diag(adapted.transform) - 1).max() < 0.5
    words = segment(adapted, number, digit_strings(), DigitSystem.LATTICE).words(DigitSystem.LATTICE)
    assert [word.text for word in words] == said.words


@pytest.mark.parametrize("length", [None, 3])
def test_the_luhn_grammar_holds_just_the_valid_strings(length):
    names = "zero one two three four five six seven eight nine".split()  # noqa: SIM905
    for a, b, c in np.ndindex(10, 10, 10):
        is_valid = (a + sum(divmod(2 * b, 10)) + c) % 10 == 0
        assert digit_strings(length, True).accepts(names[n] for n in (a, b, c)) == is_valid
