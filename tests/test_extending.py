"""The examples of CONTRIBUTING.md, each as one file and one entry; and the kiosk."""

import re
import runpy
import sys
from functools import partial
from importlib import import_module
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import pytest
import soxr

from streamdef import Recognizer, Speaker
from streamdef.audio.sources import Replay
from streamdef.cli.listen import SAMPLE
from streamdef.lab.attacks.options import Method
from streamdef.options import load_options
from tests.support import THIRD_SENTENCE, json_lines, say

ROOT = Path(__file__).parents[1]
PAGE = (ROOT / "CONTRIBUTING.md").read_text()


@pytest.fixture
def add(tmp_path, monkeypatch):
    def add(part, module):
        (source,) = re.findall(rf"```python\n# {module}.py\n(.*?)```", PAGE, re.DOTALL)
        ((registry, entry),) = re.findall(rf"^\| {part} \| `(.*?)` \| `(.*?)` \|$", PAGE, re.MULTILINE)
        (tmp_path / f"{module}.py").write_text(source)
        monkeypatch.syspath_prepend(tmp_path)
        names, before = {"Method": Method, **vars(import_module(module))}, resolve_name(registry)
        if isinstance(before, dict):
            monkeypatch.setitem(before, *eval(f"{{{entry}}}", names).popitem())
        else:
            monkeypatch.setattr(registry.replace(":", "."), [*before[:-1], eval(entry, names), before[-1]])
        return import_module(module)

    return add


def test_a_check(tones, add):
    add("check", "pace")
    recognizer, slow = Recognizer(seed=0, withhold=True), say("one two three four five")
    hurried = np.concatenate([slow[:4000], *(slow[4000 + 8000 * n :][:1500] for n in range(5)), slow[:4000]])
    assert recognizer.transcribe(slow).cleared
    (utterance,) = recognizer.transcribe(hurried).utterances
    assert (utterance.words, {f.check: f.outcome for f in utterance.findings}["pace"]) == ((), "suspect")


def test_an_interpreter(tones, add):
    add("interpreter", "wake_word").WAKE_WORDS.add("five")
    heard = Recognizer(seed=0, withhold=True).transcribe(say("five one three, two four"))
    assert [(u.text, u.cleared, u.rejected_text) for u in heard.utterances] == [
        ("one three", True, None),
        ("", False, "two four"),
    ]


def test_an_attack(tones, add, cli, spoken, tmp_path):
    add("attack", "descent")
    flags = ["--method", "descent", "--target", "one two four", "--snr", 0, "--steps", 60]
    assert cli("attack", spoken("one two"), "--out", tmp_path / "out", *flags).code == 0
    (row,) = json_lines((tmp_path / "out/manifest.jsonl").read_text())
    assert (row["method"], row["heard"]) == ("descent", "one two four")


def test_a_model_head_beside_the_default_model(model, add, sentence):
    add("model head", "reluctant")
    default, reluctant = Recognizer(device="cpu", seed=0), Recognizer(model="reluctant", device="cpu", seed=0)
    assert reluctant.transcribe(sentence).text == THIRD_SENTENCE
    theirs, ours = (one.posteriors(sentence)[0] for one in (default, reluctant))
    np.testing.assert_allclose(ours[:, -1] - ours[:, 0], theirs[:, -1] - theirs[:, 0] - 2, atol=1e-3)


@pytest.mark.parametrize(
    ("pin", "rate_hz", "said"),
    [
        ("5551212", 16_000, f"Doing it: {THIRD_SENTENCE}"),
        ("5551213", 16_000, "Refused."),
        ("5551212", 21_000, "Refused."),  # the right PIN, in a much deeper voice
    ],
)
def test_the_kiosk(model, sentence, tmp_path, monkeypatch, capsys, pin, rate_hz, said):
    Speaker.enroll(SAMPLE).save(tmp_path / "me")
    hush = np.random.default_rng(0).normal(0, 1e-4, 24_000).astype(np.float32)
    microphone = Replay("microphone", [sentence, hush, soxr.resample(sentence[14_400:], 16_000, rate_hz)])
    monkeypatch.setattr("streamdef.recognizer.Microphone", lambda *_: microphone)
    monkeypatch.setattr("streamdef.recognizer.load_options", partial(load_options, seed=0))
    monkeypatch.setattr(sys, "argv", ["kiosk.py", str(tmp_path / "me")])
    monkeypatch.setenv("KIOSK_PIN", pin)
    runpy.run_path(ROOT / "examples/kiosk.py")
    assert capsys.readouterr().out.splitlines() == ["Say a command.", "Say your PIN.", said, "Say a command."]
