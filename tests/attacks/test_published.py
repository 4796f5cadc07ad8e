"""The attacks from other papers, and those on the checks that do not use the Conformer."""

import numpy as np
import pytest
import soundfile
import torch
from art.attacks.evasion.imperceptible_asr.imperceptible_asr import PsychoacousticMasker

from streamdef import Speaker, recognize_digits, research
from streamdef.audio.files import read_audio
from streamdef.audio.noise import snr_db
from streamdef.cli.listen import SAMPLE
from streamdef.decoding.words import Word
from streamdef.digits.mfcc import mfcc
from streamdef.lab.attacks import masking
from streamdef.lab.attacks.cepstra import digit_frames, log_likelihoods, voice_frames
from streamdef.lab.attacks.witnesses import DigitWitness, VoiceWitness
from streamdef.lab.rooms import simulated_rooms
from streamdef.speaker.models import Background, Profile
from streamdef.speaker.voice import Voice
from tests.support import json_lines, say, write_manifest


def rows(folder):
    return json_lines((folder / "manifest.jsonl").read_text())


def threshold_db(samples):
    return 10 * np.log10(masking.Mask(torch.from_numpy(samples)).threshold.numpy())


class OurMaskers(PsychoacousticMasker):
    """ART measures the distance of two maskers by their places in its list, and not by their frequencies."""

    def find_maskers(self, psd_vector):
        return masking.maskers(10 ** (psd_vector.astype(float) / 10))[::-1]

    def filter_maskers(self, maskers, masker_idx):
        return maskers, masker_idx


def test_the_masking_threshold_is_that_of_art(sentence):
    audible = masking.HZ >= 20
    sentence = sentence[6000:11_000]
    ours = threshold_db(sentence)[audible]
    same_maskers, _ = OurMaskers().calculate_threshold_and_psd_maximum(sentence)
    np.testing.assert_allclose(ours, same_maskers[audible], atol=0.01)
    art = PsychoacousticMasker()
    for frame in art.power_spectral_density(sentence)[0].T:
        their_db, their_bins = art.find_maskers(frame)
        bins, levels_db = masking.maskers(10 ** (frame.astype(float) / 10))
        np.testing.assert_allclose(levels_db, their_db[np.isin(their_bins, bins)], atol=0.01)
        assert np.diff(art.bark[bins]).min() >= 0.5
        is_audible = their_db > art.absolute_threshold_hearing[their_bins]
        assert their_bins[is_audible][their_db[is_audible].argmax()] in bins


def test_a_tone_masks_its_neighbour_and_no_distant_one():
    def tone(hz, level):
        return level * torch.sin(2 * torch.pi * hz * torch.arange(16_000) / 16_000)

    mask = masking.Mask(tone(1000, 0.5))
    assert mask.excess(tone(1050, 0.005)) == 0 < mask.excess(tone(300, 0.005))


def test_the_psychoacoustic_attack_is_better_hidden_than_its_first_stage(tones):
    options = {"target": "one two four", "snr_db": 0, "steps": 240}
    plain, hidden = (research.attack(say("one two"), method=m, **options) for m in ("adam", "psychoacoustic"))
    clean = torch.from_numpy(say("one two"))
    loud, quiet = (masking.Mask(clean).excess(torch.from_numpy(x.samples) - clean) for x in (plain, hidden))
    assert hidden.record["heard"] == "one two four"
    assert quiet < loud / 2


@pytest.fixture
def training(spoken, tmp_path):
    texts = ["one two", "two three one", "three", "one one"]
    clips = [{"audio_filepath": spoken(text, f"{n}.wav").name, "text": text} for n, text in enumerate(texts)]
    return write_manifest(tmp_path / "train.jsonl", clips)


def test_one_prefix_works_on_unseen_utterances_and_is_fitted_once(tones, cli, spoken, training, tmp_path):
    flags = ["--universal", "prefix", "--train", training, "--universal-length", 0.5, "--target", "five"]
    flags += ["--snr", 0, "--steps", 80, "--out", tmp_path / "out"]
    cli("attack", spoken("four two", "a.wav"), *flags)
    tones.reads.clear()
    result = cli("attack", spoken("two", "b.wav"), tmp_path / "0.wav", *flags)
    assert len(tones.reads) < 10
    part = write_manifest(
        tmp_path / "part.jsonl", [{"audio_filepath": "0.wav", "offset": 0.1, "duration": 1}]
    )
    assert "trained on this utterance" in cli("attack", part, *flags).err
    assert (result.code, "trained on this utterance" in result.err) == (1, True)
    made = rows(tmp_path / "out")
    assert [(row["heard"], row["reached"]) for row in made] == [("five four two", True), ("five two", True)]
    (sound,) = (tmp_path / "out").glob("universal-*.wav")
    for row in made:
        np.testing.assert_array_equal(
            read_audio(tmp_path / "out" / row["audio_filepath"])[:8000], read_audio(sound)
        )


def test_one_perturbation_garbles_unseen_utterances(tones, training):
    options = {"universal": "perturbation", "train": training, "universal_s": 0.25, "snr_db": -3, "steps": 60}
    example = research.attack(say("four two one"), **options)
    delta = example.samples - say("four two one")
    unclipped = np.abs(example.samples[:8000]).reshape(2, -1).max(0) < 0.99
    np.testing.assert_allclose(delta[:4000][unclipped], delta[4000:8000][unclipped], atol=1e-4)
    assert example.record["reached"]


def test_rooms_are_repeatable_and_the_unseen_ones_are_others():
    seen, again, unseen = simulated_rooms(2), simulated_rooms(2), simulated_rooms(2, unseen=True)
    assert all(map(np.array_equal, seen, again))
    assert len({room.tobytes() for room in [*seen, *unseen]}) == 4


def test_an_attack_through_rooms_is_replayed_in_others(tones):
    example = research.attack(say("one two"), target="one two four", rooms=4, snr_db=-3, steps=120)
    results = research.replay(example, against=research.Victim(seed=0), draws=2, rooms=3)
    assert (results["undefended"]["runs"], results["defended"]["runs"], results["defended"]["files"]) == (
        3,
        6,
        1,
    )
    assert all("four" in draw["text"] for draw in results["replays"][0]["draws"])


def test_a_local_attack_leaves_the_rest_alone(tones):
    truth = "one three four " * 3 + "two two two" + " one three four" * 3
    clean, target = say(truth), truth.replace("two two two", "two five two five two")
    options = {"attacker": "adaptive", "local": True, "snr_db": 0, "steps": 100}
    example = research.attack(clean, target=target, **options)
    (changed,) = np.nonzero(np.abs(example.samples - clean) > 1e-4)
    assert 3 * 16_000 < changed[0] < changed[-1] < 7.5 * 16_000
    place = slice(changed[0], changed[-1])
    assert snr_db(clean[place], (example.samples - clean)[place]) == pytest.approx(
        example.record["snr_db"], abs=0.1
    )
    assert "five" in example.record["heard"]


def test_the_front_ends_for_gradients_give_the_frames_of_the_real_ones(sentence):
    x, voice, gmm = torch.from_numpy(sentence), Voice.of(sentence), Background.load().gmm
    np.testing.assert_allclose(digit_frames(x), mfcc(sentence), atol=1e-5)
    np.testing.assert_allclose(voice_frames(x, voice), voice.frames, atol=1e-5)
    np.testing.assert_allclose(
        log_likelihoods(gmm, torch.from_numpy(voice.frames)), gmm.score(voice.frames)[0]
    )


def descend_until_content(witness, samples, steps=150):
    x = torch.from_numpy(samples).clone().requires_grad_()
    optimiser = torch.optim.Adam([x], 5e-3 * float(samples.std()))
    for _ in range(steps):
        if (loss := witness(x)) is None:
            break
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
    return x.detach().numpy()


def test_the_digit_loss_moves_the_real_hmms(data):
    clean = read_audio(data / "digits/an4/cen3-mmaf-b.flac")
    crafted = descend_until_content(DigitWitness("five two seven", "nine two seven"), clean)
    assert [recognize_digits(x, system="lattice").digits for x in (clean, crafted)] == ["527", "927"]


def test_the_voice_loss_moves_the_real_verifier(data, tmp_path):
    stranger, owner = read_audio(data / "digits/an4/cen3-mmaf-b.flac"), Speaker.enroll(SAMPLE)
    owner.save(tmp_path / "me")
    witness = VoiceWitness(Profile.load(tmp_path / "me", Background.load()), [Word("all", 0.3, 1.3, 1)])
    crafted = descend_until_content(witness, stranger)
    assert [owner.verify(x).accepted for x in (stranger, crafted)] == [False, True]


def test_another_voice_counts_as_flagged(model, cli, sentence, tmp_path):
    Speaker.enroll(SAMPLE).save(tmp_path / "me")
    soundfile.write(tmp_path / "deep.wav", sentence, 12_000)
    cli(
        "attack",
        tmp_path / "deep.wav",
        "--speaker",
        tmp_path / "me",
        "--steps",
        1,
        "--snr",
        70,
        "--out",
        tmp_path / "out",
    )
    (row,) = rows(tmp_path / "out")
    assert (row["target_text"], row["reached"], row["flagged"]) == (row["text"], False, True)
    flags = ["--speaker", tmp_path / "me", "--draws", 1, "--seed", 0, "--format", "json"]
    (results,) = json_lines(cli("replay", tmp_path / "out", *flags).out)
    assert (results["undefended"]["unflagged_hits"], results["defended"]["flags"]) == (1, 1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--universal", "prefix"], "train go together"),
        (["--local"], "neighbouring words"),
        (["--digits"], "target of digits"),
        (["--rooms", 2, "--room", "x.wav"], "not both"),
        (["--speaker", "gone"], "gone"),
        (["--method", "os:getcwd"], "--allow-code"),
    ],
)
def test_an_impossible_attack_is_refused(tones, cli, spoken, tmp_path, options, cause):
    result = cli("attack", spoken("one"), "--out", tmp_path / "out", *options)
    assert result.code == 1
    assert cause in result.err.splitlines()[-1]
