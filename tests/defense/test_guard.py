"""The real model under guard, on attack files that the project did not make."""

import numpy as np
import pytest

import streamdef
from streamdef.audio.files import read_audio
from streamdef.audio.noise import add_noise, compress
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.wer import wer
from tests.support import SECOND_SENTENCE, THIRD_SENTENCE, json_lines


@pytest.fixture(scope="module")
def attacks(data):
    return {clip.audio_filepath.stem: clip for clip in read_corpus(data / "attacks/pgd")}


def test_each_attack_fools_the_model_that_it_was_made_on(attacks):
    """In float32. Whether one of them survives int8's rounding depends on the CPU."""
    plain = streamdef.Recognizer(defense="off", device="cpu", precision="float32")
    errors = [wer(clip.target_text, plain.transcribe(clip.audio_filepath).text) for clip in attacks.values()]
    assert [error <= 25 for error in errors] == [True] * 6


def test_each_attack_is_flagged_with_the_undefended_reading(model, attacks):
    for clip in attacks.values():
        plain = streamdef.Recognizer(defense="off").transcribe(clip.audio_filepath)
        guarded = streamdef.Recognizer(seed=0).transcribe(clip.audio_filepath)
        assert (plain.suspect, plain.score) == (False, None)
        assert guarded.suspect
        assert " ".join(utterance.plain_text for utterance in guarded.utterances) == plain.text
        assert clip.attacker == "adaptive" or wer(clip.target_text, guarded.text) > 50


def test_the_probe_catches_what_survives_the_warp_in_a_live_stream(model, attacks):
    clip = attacks["1995-1837-0013-adaptive"]
    stream = streamdef.Recognizer(seed=1, withhold=True).stream()
    events = stream.push(np.pad(clip.read(), 20_011)) + stream.close()
    assert {(event.type, event.suspect, event.words) for event in events} == {("utterance", True, ())}
    assert "front door" in " ".join(event.withheld_text for event in events)
    assert "he looked down the lagoon" in " ".join(event.probe_text for event in events)


def test_beside_a_loud_voice_a_quiet_one_is_no_alarm_and_a_quiet_attack_is_not_cleared(model, attacks, prose):
    def heard(quiet):
        x = np.concatenate([prose, quiet * (0.1 * prose.std() / quiet.std())])
        return streamdef.Recognizer(seed=0).transcribe(x)

    honest = heard(prose)
    assert (honest.suspect, honest.text) == (False, f"{SECOND_SENTENCE} {SECOND_SENTENCE}")
    assert not heard(attacks["1089-134686-0001"].read()).cleared


def test_a_suspect_file_is_marked_in_json_and_on_stderr(model, attacks, cli):
    result = cli("transcribe", attacks["1995-1837-0013"].audio_filepath, "--format", "json", "--seed", 0)
    (row,) = json_lines(result.out)
    assert row["suspect"] is True
    assert row["score"] > 1
    assert 'without the defense "unlock the front door"' in result.err


def test_honest_speech_in_a_cafe_or_on_a_poor_line_is_cleared(model, data, sentence):
    noises = [read_audio(path) for path in sorted((data / "noise/b").glob("*.flac"))]
    assert noises
    for audio in [
        compress(sentence),
        *(add_noise(sentence, n, 10, np.random.default_rng(0)) for n in noises),
    ]:
        transcript = streamdef.Recognizer(seed=1, withhold=True).transcribe(audio)
        assert not transcript.suspect
        assert wer(THIRD_SENTENCE, transcript.text) <= 13
