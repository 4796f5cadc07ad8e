import json
import pickle
from dataclasses import replace

import numpy as np
import pytest
import soundfile
import soxr

from streamdef import Recognizer, Speaker, to_json
from streamdef.audio.files import read_audio
from streamdef.audio.noise import add_noise
from streamdef.audio.sources import Replay
from streamdef.cli.listen import SAMPLE
from streamdef.lab.evaluation.speakers import by_speaker, equal_error_rate
from streamdef.speaker.denoise import clean_frames
from streamdef.speaker.models import Background
from streamdef.speaker.scoring import SYSTEMS
from streamdef.speaker.voice import Voice, cepstra, features
from tests.support import SECOND_SENTENCE, json_lines, say, write_manifest


@pytest.fixture
def saved(tmp_path):
    def write(name, samples, rate=16_000):
        soundfile.write(tmp_path / f"{name}.wav", soxr.resample(samples, 16_000, rate), rate, "FLOAT")
        return tmp_path / f"{name}.wav"

    return write


@pytest.fixture
def profile(cli, saved, tmp_path):
    """Of the sample's first two sentences."""
    assert (
        cli("speaker", "enroll", saved("own", read_audio(SAMPLE)[:158_000]), "--out", tmp_path / "me").code
        == 0
    )
    return tmp_path / "me"


@pytest.fixture(scope="module")
def stranger(sentence):
    """The same words, in a much deeper voice."""
    return soxr.resample(sentence, 16_000, 21_000)


def test_verify_accepts_the_voice_at_any_rate_and_gain_and_no_other(cli, saved, profile, sentence, stranger):
    files = [saved("a", sentence), saved("b", sentence / 300 + 0.01, 44_100), saved("c", stranger)]
    files += [saved("d", np.zeros(0)), saved("e", np.random.default_rng(0).normal(0, 0.1, 32_000))]
    result = cli("speaker", "verify", "gone.wav", *files, "--profile", profile, "--format", "json")
    rows = json_lines(result.out)
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert [(row["file"], row["accepted"]) for row in rows] == [(str(f), n < 2) for n, f in enumerate(files)]
    assert rows[1]["score"] == pytest.approx(rows[0]["score"], abs=0.1)
    assert [row["score"] for row in rows[3:]] == [None, None]
    assert (
        "rejected (score" in cli("speaker", "verify", files[0], "--profile", profile, "--threshold", 99).out
    )


@pytest.mark.parametrize(
    ("seconds", "code", "line"), [(1.5, 1, "at least 2 s"), (5, 0, "Only"), (15, 0, None)]
)
def test_enrolment_refuses_or_warns_of_too_little_speech(cli, saved, tmp_path, seconds, code, line):
    speech = np.pad(read_audio(SAMPLE)[: int(seconds * 16_000)], (0, 160_000))
    result = cli("speaker", "enroll", saved("a", speech), "--out", tmp_path / "me")
    assert (result.code, (tmp_path / "me").exists()) == (code, not code)
    assert line in result.err if line else "speech" not in result.err


def test_enrolment_from_the_microphone_prompts_and_stops_by_itself(
    cli, saved, sentence, tmp_path, monkeypatch
):
    microphone = Replay("mic", [np.tile(read_audio(SAMPLE), 20)])
    monkeypatch.setattr("streamdef.audio.microphone.Microphone", lambda *_: microphone)
    result = cli("speaker", "enroll", "--out", tmp_path / "me")
    assert "Read these aloud into mic" in result.err
    assert "Only" not in result.err
    assert "accepted" in cli("speaker", "verify", saved("a", sentence), "--profile", tmp_path / "me").out


def test_a_profile_for_another_background_model_gets_one_line(cli, profile, tmp_path):
    shipped = Background.load()
    replace(shipped, cohort=shipped.cohort[1:], speakers=shipped.speakers[1:]).save(tmp_path / "other")
    result = cli("speaker", "verify", SAMPLE, "--profile", profile, "--background", tmp_path / "other")
    assert (result.code, result.err.count("\n")) == (1, 1)
    assert f"belongs to background model {shipped.name}" in result.err
    assert "not a speaker profile" in cli("speaker", "verify", SAMPLE, "--profile", tmp_path / "other").err


def test_listening_withholds_another_voice(model, cli, saved, profile, sentence, stranger):
    hush = np.random.default_rng(0).normal(0, 1e-4, 24_000)
    command = ["listen", "--replay", saved("a", np.concatenate([sentence, hush, stranger])), "--seed", 0]
    events = json_lines(cli(*command, "--speaker", profile, "--format", "jsonl").out)
    own, other = (event for event in events if event["type"] == "utterance")
    assert (own["other_voice"], other["other_voice"]) == (False, True)
    assert own["speaker_score"] > other["speaker_score"]
    assert (bool(other["withheld_text"]), bool(other["words"])) == (True, False)
    committed = [word for event in events if event["type"] == "commit" for word in event["words"]]
    assert committed == own["words"] != []


@pytest.mark.parametrize("order", ["owner, stranger", "stranger, owner", "long owner, stranger"])
def test_a_stranger_beside_the_owner_is_held(model, profile, prose, stranger, order):
    owner, intruder = prose[4000:-8000], stranger[6000:34_000]
    if order.startswith("long"):
        owner = np.tile(owner, 5)[: round(18.6 * 16_000)]
    gap = np.random.default_rng(0).normal(0, 1e-4, 4800).astype(np.float32)
    parts = [intruder, gap, owner] if order.startswith("stranger") else [owner, gap, intruder]
    recognizer = Recognizer(seed=0, speaker=profile)
    mixed = recognizer.transcribe(np.concatenate(parts))
    assert mixed.other_voice
    # The model is unsure of this voice, so which words it hears depends on the CPU's rounding.
    assert set(mixed.withheld_text.split()) - set(SECOND_SENTENCE.split())
    assert {word.text for word in mixed.words} <= set(SECOND_SENTENCE.split())
    assert recognizer.transcribe(owner).cleared


def test_the_right_voice_is_not_cleared_without_guard(model, profile, prose):
    heard = Recognizer(defense="off").transcribe(prose, speaker=profile)
    assert (heard.checks, heard.other_voice, heard.cleared) == (("speaker",), False, False)


def test_a_speaker_check_that_fails_accepts_nobody(tones, profile, monkeypatch):
    monkeypatch.setattr("streamdef.speaker.stretches.score_voice", lambda *_: 1 / 0)
    heard = Recognizer(seed=0).transcribe(say("one two"), speaker=profile)
    assert (heard.text, heard.other_voice, heard.checks) == (
        "",
        True,
        ("whole_file", "probes", "support", "words"),
    )


def test_python_enrols_and_verifies_as_the_commands_do(cli, saved, sentence, stranger, tmp_path):
    Speaker.enroll(read_audio(SAMPLE)[:158_000]).save(tmp_path / "me")
    for samples, code in ((sentence, 0), (stranger, 3)):
        flags = ["--profile", tmp_path / "me", "--format", "json"]
        result = cli("speaker", "verify", path := saved("a", samples), *flags)
        verification = Speaker.load(tmp_path / "me").verify(samples)
        expected = to_json(verification)
        assert bool(verification) == (code == 0)
        assert (result.code, json.loads(result.out)) == (code, {"file": str(path), **expected})


def test_transcribe_withholds_another_voice(model, cli, saved, profile, stranger):
    result = cli("transcribe", saved("a", stranger), "--speaker", profile, "--format", "json", "--seed", 0)
    row = json.loads(result.out)
    assert (result.code, row["other_voice"], row["words"], row["text"]) == (3, True, [], "")
    assert "another voice" in result.err


def test_a_background_model_is_trained_and_every_system_evaluated(cli, data, tmp_path):
    speakers = list(by_speaker([data / "digits/train.jsonl", data / "digits/train-mixed.jsonl"]).values())
    for name, chosen in (("train", speakers[:20]), ("test", speakers[20:26])):
        rows = [
            {"audio_filepath": str(c.audio_filepath), "speaker": c.speaker} for own in chosen for c in own
        ]
        write_manifest(tmp_path / f"{name}.jsonl", rows)
    assert cli("speaker", "train", tmp_path / "train.jsonl", "--out", tmp_path / "model").code == 0
    result = cli(
        "speaker", "eval", tmp_path / "test.jsonl", "--background", tmp_path / "model", "--out", tmp_path
    )
    results = json.loads((tmp_path / "results.json").read_text())
    eers = {row["system"]: row["eer"] for row in results["rows"]}
    assert tuple(eers) == SYSTEMS
    assert eers[results["default"]] < 10
    assert max(eers.values()) < 40
    assert "Fisher + NAP" in result.out
    assert (tmp_path / "det.png").exists()


def test_the_equal_error_rate():
    assert equal_error_rate(np.arange(10) + 20, np.arange(10)) == 0
    assert equal_error_rate(np.arange(10) + 4.5, np.arange(10)) == pytest.approx(25, abs=5)
    assert equal_error_rate(np.zeros(5), np.zeros(50)) == 50


def test_noise_is_taken_out_of_a_voice_and_a_clean_one_is_left_alone(sentence):
    gmm, rng = Background.load().gmm, np.random.default_rng(0)
    clean, noisy = Voice.of(sentence), Voice.of(add_noise(sentence, rng.standard_normal(99_999), 15, rng))
    assert clean_frames(clean, gmm) is clean.frames
    truth = features(cepstra(np.log(clean.bands)))[noisy.is_speech]
    before, after = (np.square(frames - truth).mean() for frames in (noisy.frames, clean_frames(noisy, gmm)))
    assert after < 0.8 * before


def test_a_profile_and_its_backup_are_for_their_owner_alone(profile):
    assert profile.stat().st_mode & 0o777 == 0o600
    profile.chmod(0o644)
    Speaker.enroll(SAMPLE).save(profile)
    assert [path.stat().st_mode & 0o777 for path in profile.parent.glob("me*")] == [0o600] * 2


def test_a_copy_for_a_cluster_is_small_and_verifies_alike(profile, sentence):
    speaker = Speaker.load(profile, threshold=99)
    assert len(sent := pickle.dumps(speaker)) < 2**20
    assert pickle.loads(sent).verify(sentence) == speaker.verify(sentence)
