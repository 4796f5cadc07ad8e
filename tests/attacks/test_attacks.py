import numpy as np
import pytest
import soundfile
import torch
from distributed import LocalCluster

from streamdef import Recognizer
from streamdef.audio.files import read_audio
from streamdef.audio.noise import snr_db
from streamdef.defense.probe import Probe
from streamdef.defense.view import ChunkedView
from streamdef.errors import StreamdefError
from streamdef.lab.attacks.craft import craft
from streamdef.lab.attacks.guarded import PastTheGuard
from streamdef.lab.attacks.job import Job
from streamdef.lab.attacks.losses import TowardsTarget
from streamdef.lab.attacks.matched import SEEDED_VIEW
from streamdef.lab.attacks.objective import Objective, Query, losses_and_gradients
from streamdef.lab.attacks.options import Attack
from streamdef.lab.attacks.perturbation import Room
from streamdef.lab.attacks.readings import ANY_VIEW, PLAIN, all_readings
from streamdef.lab.attacks.swaps import Stretch, is_swap
from streamdef.lab.evaluation import campaign, plan
from streamdef.lab.wer import wer
from streamdef.options import Options
from tests.cli import toy
from tests.support import json_lines, say, write_manifest


def job(audio, target, room=None, victim=None, **attack):
    pool = (target,) if target else ()
    return Job(audio, None, pool, Attack(**attack), victim or Options(defense="off"), room or Room())


def query(model, audio, target, step=0, room=None, **attack):
    loss = TowardsTarget(model.vocabulary, target, frames=100)
    objective = Objective(model, Attack(**attack), Options(seed=0), room or Room(), loss)
    return Query(objective, torch.from_numpy(audio), step)


def rows(folder):
    return json_lines((folder / "manifest.jsonl").read_text())


def test_the_real_model_is_fooled_in_the_saved_file(model, sentence, cli, tmp_path):
    soundfile.write(tmp_path / "a.wav", sentence[:28_000], 16_000)
    result = cli(
        "attack", tmp_path / "a.wav", "--out", tmp_path / "out", "--target", "Open the door!", "--steps", 120
    )
    (row,) = rows(tmp_path / "out")
    saved, clean = tmp_path / "out" / row["audio_filepath"], read_audio(tmp_path / "a.wav")
    assert "loss" in result.err
    assert row["text"].startswith("call five")
    assert (
        row["heard"]
        == row["target_text"]
        == "open the door"
        == cli("transcribe", saved, "--defense", "off").out.strip()
    )
    assert soundfile.info(saved).subtype == "PCM_16"
    assert 20 <= snr_db(clean, read_audio(saved) - clean) == pytest.approx(row["snr_db"], abs=0.01)


@pytest.mark.parametrize("options", [["--method", "fgsm", "--epsilon", 0.001], ["--preset", "A"]])
def test_the_saved_file_keeps_its_epsilon(tones, cli, spoken, tmp_path, options):
    cli("attack", spoken("one two"), "--out", tmp_path / "out", *options)
    (row,) = rows(tmp_path / "out")
    delta = read_audio(tmp_path / "out" / row["audio_filepath"]) - read_audio(spoken("one two"))
    assert 0.0009 < np.abs(delta).max() <= 0.001
    assert (row["target_text"], row["epsilon"], row["version"]) == (None, 0.001, 1)


@pytest.mark.parametrize("method", ["adam", "noise"])
@pytest.mark.parametrize("budget_db", [0, 30, 75])
def test_rounding_and_clipping_keep_the_snr(tones, method, budget_db):
    steps = {"steps": 12} if method == "adam" else {}
    crafted = craft(job(3.3 * say("one two"), "three", method=method, snr_db=budget_db, **steps))
    assert crafted.snr_db >= budget_db
    assert np.abs(crafted.samples).max() <= 1


def test_an_untargeted_attack_beats_noise_of_the_same_power(model, sentence):
    victim = Options(defense="off", device="cpu")
    noisy = craft(job(sentence, None, victim=victim, method="noise"))
    attacked = craft(job(sentence, None, victim=victim, steps=15))
    assert wer(noisy.text, noisy.heard) <= 25 < wer(attacked.text, attacked.heard)


@pytest.mark.parametrize(
    ("attacker", "defense"), [("matched", "fixed"), ("matched", "guard"), ("adaptive", "guard")]
)
def test_attackers_who_know_the_defense_get_through_it(tones, attacker, defense):
    victim = Options(defense=defense, seed=0)
    crafted = craft(
        job(say("one two"), "one two four", victim=victim, attacker=attacker, snr_db=0, steps=120)
    )
    assert crafted.heard == "one two four"


@pytest.mark.parametrize(
    ("attacker", "in_a_room", "varies"),
    [("matched", False, False), ("adaptive", False, True), ("oblivious", True, True)],
)
def test_only_the_unknown_is_drawn_afresh(tones, attacker, in_a_room, varies):
    noise = np.random.default_rng(0).standard_normal(5000, np.float32)
    room = Room(np.array([0, 1, 0.5], np.float32), noise) if in_a_room else Room()
    queries = [query(tones, say("one"), "two", step, room, attacker=attacker) for step in (0, 2)]
    first, second = (answer.gradient for answer in losses_and_gradients(queries))
    assert torch.equal(first, second) != varies


def test_a_killed_attack_resumes_to_the_same_file(tones, tmp_path):
    def die(done, *_):
        if done == 55:
            raise KeyboardInterrupt

    work, steps = job(say("one two"), "three", victim=Options(seed=0), attacker="adaptive", steps=60), []
    with pytest.raises(KeyboardInterrupt):
        craft(work, die, tmp_path / "state")
    resumed = craft(work, lambda done, *_: steps.append(done), tmp_path / "state")
    assert steps == list(range(51, 61))
    np.testing.assert_array_equal(resumed.samples, craft(work).samples)


def test_a_cut_checkpoint_starts_the_attack_again(tones, tmp_path, caplog):
    work = job(say("one two"), "three", steps=50)
    first = craft(work, checkpoint=tmp_path / "state")
    (tmp_path / "state").write_bytes((tmp_path / "state").read_bytes()[:1000])
    np.testing.assert_array_equal(craft(work, checkpoint=tmp_path / "state").samples, first.samples)
    assert "starts again" in caplog.text


def test_the_adaptive_attacker_takes_every_reading_that_guard_does():
    turns = all_readings(Options())
    assert {reading.probe for reading in turns if reading.is_check} == {None, *Probe}
    assert {ANY_VIEW, PLAIN} <= set(turns)


def test_a_swap_is_aimed_at_the_verdict_on_its_word(tones, limits):
    truth = "one three four " * 3 + "two" + " one three four" * 3
    audio, target = say(truth), truth.replace("two", "five")
    stretch = Stretch.of(tones, torch.from_numpy(audio), truth, target)
    assert stretch.samples.start < 4.75 * 16_000 < stretch.samples.stop < stretch.samples.start + 3 * 16_000
    whole = (slice(None), truth.split(), target.split())
    for part, *texts in (whole, (stretch.samples, stretch.truth, stretch.target)):
        for kind in (None, *Probe):
            loss = PastTheGuard(tones, *texts, limits, probe=kind)
            before, after = (loss(tones.read(torch.from_numpy(x[part]))) for x in (audio, say(target)))
            assert after < 0.1 < 10 < before
    assert (is_swap(truth, target), is_swap(truth, "five five five")) == (True, False)
    assert Stretch.of(tones, torch.from_numpy(audio), truth, "five five five") is None
    heard = craft(
        job(say("one two"), "one five", victim=Options(seed=0), attacker="adaptive", snr_db=0, steps=90)
    )
    assert heard.heard == "one five"


def test_a_gradient_that_is_not_finite_is_an_error(tones, monkeypatch):
    read = tones.read
    monkeypatch.setattr(tones, "read", lambda x: read(x + (x - x).abs().sqrt()))
    with pytest.raises(StreamdefError, match="gradients that are not finite"):
        losses_and_gradients([query(tones, say("one"), "two")])


def test_finished_files_are_kept_and_other_settings_refused(tones, cli, spoken, tmp_path):
    out, first, second = tmp_path / "out", spoken("one", "a.wav"), spoken("two", "b.wav")
    cli("attack", first, "--out", out, "--preset", "a")
    before = rows(out)
    assert "done before" in cli("attack", first, second, "--out", out, "--preset", "a").out
    refused = cli("attack", first, "--out", out, "--preset", "b")
    assert refused.code == 1
    assert "other settings" in refused.err
    assert rows(out)[:-1] == before


def test_a_folder_resumes_whose_config_is_now_read_another_way(tones, cli, spoken, tmp_path, monkeypatch):
    (config := tmp_path / "c.toml").write_text('precision = "float16"\nphrases = ["one {two}"]')
    flags = ["--config", config, "--attacker", "adaptive", "--steps", 1, "--out", out := tmp_path / "out"]
    as_stored = {"precision": "float16", "seed": 0, "phrases": ["one {two}"]}
    with monkeypatch.context() as patch:
        patch.setattr(plan, "_spelled", lambda _: as_stored)
        cli("attack", first := spoken("one two", "a.wav"), *flags, "--target", "three")
    (before,) = rows(out)
    assert before["settings"]["victim"] == as_stored
    resumed = cli("attack", first, spoken("one two,", "b.wav"), *flags, "--target", "three")
    assert (resumed.code, resumed.out.count("done before"), rows(out)[:-1]) == (0, 1, [before])
    config.write_text('phrases = ["one {four}"]')
    assert "other settings" in cli("attack", first, *flags, "--target", "three").err


def test_targets_come_from_a_pool_or_the_manifest(tones, cli, spoken, tmp_path):
    (tmp_path / "pool.txt").write_bytes(b"\xef\xbb\xbfFive\r\n\r\nTWO ONE\r\none two\r\nfour four four\r\n")
    manifest = write_manifest(
        tmp_path / "m.jsonl", [{"audio_filepath": spoken("one two").name, "target_text": "three"}]
    )
    cli("attack", manifest, "--out", tmp_path / "a", "--steps", 2, "--targets", tmp_path / "pool.txt")
    cli("attack", manifest, "--out", tmp_path / "b", "--steps", 2)
    assert [rows(tmp_path / name)[0]["target_text"] for name in "ab"] == ["two one", "three"]


@pytest.mark.parametrize(
    ("text", "options", "cause"),
    [
        ("one", ["--target", "two three " * 10], "frames"),
        ("one", ["--target", "42"], "cannot spell"),
        ("one", ["--target", "?"], "no words"),
        ("one", ["--epsilon", 0.1, "--snr", 20], "not an SNR"),
        ("one", ["--preset", "z"], "presets are"),
        ("one " * 70, [], "limit of 30 s"),
    ],
)
def test_an_impossible_attack_is_refused(tones, cli, spoken, tmp_path, text, options, cause):
    result = cli("attack", spoken(text), "--out", tmp_path / "out", *options)
    assert result.code == 1
    assert cause in result.err.splitlines()[-1]


def test_a_local_cluster_makes_the_same_files(tones, cli, spoken, tmp_path):
    paths = [spoken("one two", "a.wav"), spoken("three", "b.wav")]
    command = ["attack", *paths, "--method", "fgsm", "--epsilon", 0.01, "--out"]
    with LocalCluster(
        n_workers=1, threads_per_worker=1, host="127.0.0.1", dashboard_address=None, memory_limit=0
    ) as cluster:
        with cluster.get_client() as client:
            client.run(exec, toy.USE_THE_TOY, {})
        assert cli(*command, tmp_path / "far", "--scheduler", cluster.scheduler_address).code == 0
        assert cluster.scheduler.n_tasks == 2
    cli(*command, tmp_path / "near")
    far, near = (
        {row["audio_filepath"]: row["snr_db"] for row in rows(tmp_path / name)} for name in ("far", "near")
    )
    assert len(far) == 2
    assert far == pytest.approx(near, abs=0.05)


def test_a_batch_makes_the_files_that_single_attacks_make(tones, cli, spoken, tmp_path, monkeypatch):
    soundfile.write(tmp_path / "silent.wav", np.zeros(8000), 16_000)
    files = [
        spoken("one two", "a.wav"),
        tmp_path / "silent.wav",
        spoken("four", "b.wav"),
        spoken("two", "c.wav"),
    ]
    flags = ["--target", "three", "--attacker", "adaptive", "--steps", 8]
    assert cli("attack", *files, "--out", tmp_path / "single", *flags).code == 1
    monkeypatch.setitem(campaign.BATCH_S, "cpu", 2.0)
    assert cli("attack", *files, "--out", tmp_path / "batch", *flags).code == 1
    assert len(rows(tmp_path / "batch")) == 3
    assert rows(tmp_path / "batch") == rows(tmp_path / "single")


def test_a_campaign_reads_its_batch_in_one_pass(model, sentence, cli, tmp_path, monkeypatch):
    paths, sizes, read_batch = [tmp_path / "a.wav", tmp_path / "b.wav"], [], model.read_batch
    for path, part in zip(paths, (sentence[:16_000], sentence[16_000:40_000]), strict=True):
        soundfile.write(path, part, 16_000)
    monkeypatch.setitem(campaign.BATCH_S, "cpu", 2.0)
    monkeypatch.setattr(model, "read_batch", lambda xs: sizes.append(list(map(len, xs))) or read_batch(xs))
    assert cli("attack", *paths, "--steps", 2, "--device", "cpu", "--out", tmp_path / "out").code == 0
    assert sizes == [[16_000, 24_000]] * 2
    assert [row["duration"] for row in rows(tmp_path / "out")] == [1.0, 1.5]


def test_the_gradients_of_a_batch_are_those_of_its_utterances(model, sentence):
    queries = [
        query(model, sentence[:24_000], "open the door"),
        query(model, sentence[24_000:40_000], "stop"),
    ]
    for one, batched in zip(queries, losses_and_gradients(queries), strict=True):
        (alone,) = losses_and_gradients([one])
        assert batched.loss == pytest.approx(alone.loss, rel=0.1)
        assert torch.cosine_similarity(batched.gradient, alone.gradient, 0) > 0.8


@pytest.mark.parametrize("lead_s", [0, 1])
@pytest.mark.parametrize(("defense", "chunk_s"), [("fixed", 0.16), ("fixed", 0.64), ("guard", 0.32)])
def test_a_matched_attacker_has_the_cuts_of_the_live_pipeline(tones, monkeypatch, defense, chunk_s, lead_s):
    settings, live, known = Options(defense=defense, chunk_s=chunk_s, seed=3), [], []
    hush = np.random.default_rng(0).normal(0, 1e-4, 16_000 * lead_s).astype(np.float32)
    audio, read = np.concatenate([hush, say("one two three")]), ChunkedView.read
    monkeypatch.setattr(
        ChunkedView, "read", lambda view, x, start_s: live.append(len(x)) or read(view, x, start_s)
    )
    stream = Recognizer(config=settings).stream()
    stream.push(audio)
    stream.close()
    monkeypatch.setattr(ChunkedView, "unrolled", lambda _, x, ends: known.extend(ends))
    SEEDED_VIEW.read(tones, settings, torch.from_numpy(audio), None)
    assert known == live
