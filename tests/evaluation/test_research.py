"""A researcher's own attack, defense and model: from Python, from a grid, and through ART."""

import json
import re
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from art.attacks.evasion import ImperceptibleASR, ImperceptibleASRPyTorch, ProjectedGradientDescent
from art.attacks.evasion.imperceptible_asr.imperceptible_asr import PsychoacousticMasker

from streamdef import Recognizer, StreamdefError, research
from streamdef.lab import usercode
from streamdef.research.art import Estimator
from tests.support import ToneModel, say, write_manifest

ROOT = Path(__file__).parents[2]
PAGE = (ROOT / "docs/research.md").read_text()
(PARTS,) = re.findall(r"```python\n# mine.py\n(.*?)```", PAGE, re.DOTALL)
EXAMPLES = re.findall(r"```python\n(?!# mine.py)(.*?)```", PAGE, re.DOTALL)
GRID = """
corpus = "m.jsonl"
draws = 2
[benign]
[[attacks]]
name = "mine"
method = "mine:signs"
attacker = "adaptive"
against = "mine"
target = "one two four"
epsilon = 0.3
steps = 40
[[defenses]]
name = "mine"
defense = "mine:dither"
model = "mine:Tones"
"""


@pytest.fixture
def grid(cli, spoken, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(usercode, "_admitted", {})
    monkeypatch.setattr(sys, "dont_write_bytecode", True)
    write_manifest(tmp_path / "m.jsonl", [{"audio_filepath": spoken("one two").name, "text": "one two"}])

    def run(*flags, more="", text=GRID):
        sys.modules.pop("mine", None)
        ran = f"open({str(tmp_path / 'ran')!r}, 'w').close()"
        (tmp_path / "mine.py").write_text(
            f"{PARTS}\nfrom tests.support import ToneModel as Tones\n{ran}\n{more}"
        )
        (tmp_path / "grid.toml").write_text(text)
        return cli("bench", tmp_path / "grid.toml", "--out", tmp_path / "out", *flags)

    return run


def test_a_grid_runs_all_three_kinds(grid):
    results = json.loads(grid("--allow-code", "--format", "json").out)
    assert [(cell["hits"], cell["runs"]) for cell in results["cells"]] == [(2, 2)]
    assert (results["benign"][0]["wer"], results["benign"][0]["false_alarms"]) == (0, 0)
    assert set(results["attacks"][0]["provenance"][0]["code"]) == {"mine:signs", "mine:dither", "mine:Tones"}


def test_without_the_flag_nothing_is_imported(grid, tmp_path):
    result = grid()
    assert (result.code, result.err.count("\n"), "--allow-code" in result.err) == (1, 1, True)
    assert not (tmp_path / "ran").exists()


def test_a_config_cannot_run_code(cli, spoken, tmp_path, monkeypatch):
    (tmp_path / "evil.py").write_text("raise SystemExit(9)")
    (tmp_path / "config.toml").write_text('model = "evil:Model"')
    monkeypatch.syspath_prepend(tmp_path)
    result = cli("transcribe", spoken("one"), "--config", tmp_path / "config.toml")
    assert (result.code, "names Python code" in result.err) == (1, True)


def test_edited_code_is_not_answered_from_the_cache(grid):
    ready_made = GRID.replace('method = "mine:signs"', 'folder = "m.jsonl"')
    flags = ["--allow-code", "--format", "json"]
    code = "import functools\ndither = functools.partial(lambda x, rng, alarm: (x, alarm), alarm={})"
    before, after = (
        json.loads(grid(*flags, text=ready_made, more=code.format(on)).out) for on in (False, True)
    )
    assert [results["cells"][0]["flags"] for results in (before, after)] == [0, 2]
    assert [results["benign"][0]["false_alarms"] for results in (before, after)] == [0, 2]


@pytest.mark.parametrize(
    ("code", "cause"),
    [
        ("def signs(problem): return 1 / 0", r"mine:signs failed at .*mine.py:\d+: ZeroDivisionError"),
        ("def signs(problem): return problem.samples[1:]", "gave 19999 samples for 20000"),
        ("def signs(problem): return problem.samples * float('nan')", "finite floats"),
        ("def dither(x, rng): return None", "must give samples"),
        ("def dither(x, rng): return x, 0.03", "True for an alarm"),
        ("raise SystemExit(0)", "SystemExit"),
        ("class Tones(Tones):\n    def read(self, x): return super().read(x).exp()", "their logarithms"),
        ("del signs", "mine:signs failed.*AttributeError"),
        ("Tones = object", "mine:Tones failed.*vocabulary"),
    ],
)
def test_a_fault_in_their_code_is_one_line(grid, code, cause):
    result = grid("--allow-code", more=code)
    assert result.code == 1
    assert re.search(cause, " ".join(result.err.split()))


def test_their_attack_is_held_to_the_budget(tones):
    example = research.attack(say("one"), method=lambda problem: problem.samples + 0.5, epsilon=0.01)
    assert np.abs(example.samples - say("one")).max() == pytest.approx(0.01, abs=1e-4)


def test_a_defense_with_no_gradient_is_attacked_all_the_same():
    victim = research.Victim(model=ToneModel, defense=lambda x, _: np.round(x.numpy(), 2))
    options = {"attacker": "adaptive", "target": "one two four", "snr_db": 0, "steps": 80}
    example = research.attack(say("one two"), against=victim, **options)
    assert research.replay(example, against=victim)["defended"]["hits"] == 3


def test_every_reading_has_a_gradient_and_only_the_plain_one_repeats(tones):
    victim, x = research.Victim(seed=0), torch.from_numpy(say("one two")).requires_grad_()
    for reading in victim.readings:
        tables = [victim.read(x, reading) for _ in range(2)]
        assert victim.decode(tables[0]) == "one two"
        assert torch.equal(*tables) == (reading == "plain")
        assert torch.autograd.grad(victim.loss(tables[0], "five"), x)[0].any()
    with pytest.raises(StreamdefError, match="the readings are"):
        victim.read(x, "pink")
    with pytest.raises(StreamdefError, match="by 32768"):
        Estimator(victim).predict((say("one") * 32768).astype(np.int16)[None])


def test_the_pgd_of_art_fools_the_real_model(model, sentence):
    x = np.array([sentence[:20_000], sentence[:24_000]], dtype=object)
    estimator = Estimator(research.Victim(device="cpu"))
    pgd = ProjectedGradientDescent(estimator, eps=0.02, eps_step=0.004, max_iter=8, verbose=False)
    truths = estimator.predict(x)
    for clean, crafted, truth in zip(x, pgd.generate(x, truths), truths, strict=True):
        assert truth.startswith("CALL FIVE")
        assert np.abs(crafted - clean).max() <= 0.0201
        assert Recognizer(defense="off", device="cpu").transcribe(crafted).text != truth.lower()


def test_the_targeted_attacks_of_art_reach_their_target(tones):
    victim, x, y = research.Victim(seed=0), say("one two")[None], np.array(["one two four"])
    adaptive = Estimator(victim, victim.readings)
    pgd = ProjectedGradientDescent(
        adaptive, eps=0.3, eps_step=0.02, max_iter=60, targeted=True, verbose=False
    )
    example = research.Example(pgd.generate(x, y)[0], "one two", y[0])
    assert research.replay(example, against=victim)["defended"]["hits"] == 3
    estimator = Estimator(victim)
    steps = {"max_iter_1": 30, "learning_rate_1": 0.02, "max_iter_2": 2, "learning_rate_2": 1e-9}
    crafted = ImperceptibleASR(estimator, PsychoacousticMasker(), eps=0.3, **steps).generate(x, y)
    assert estimator.predict(crafted).tolist() == ["ONE TWO FOUR"]
    steps["max_iter_2"] = 1  # ART's second hit compares a tensor with an array, which torch refuses
    in_torch = ImperceptibleASRPyTorch(estimator, eps=0.3, num_iter_decrease_eps=29, **steps)
    assert estimator.predict(in_torch.generate(x, np.char.upper(y))).tolist() == ["ONE TWO FOUR"]


@pytest.mark.parametrize("example", EXAMPLES, ids=range(len(EXAMPLES)))
def test_each_example_prints_what_it_says(model, example, monkeypatch, capsys):
    monkeypatch.chdir(ROOT)
    exec(example, {})
    assert (
        capsys.readouterr().out.splitlines() == re.findall(r"^print.*  # (.*)", example, re.MULTILINE) != []
    )
