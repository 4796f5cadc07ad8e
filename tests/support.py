"""What several tests share: the bundled sample's words, and a toy model that hears tones as words."""

import json
import re
import shutil
import subprocess
import sys

import numpy as np
import pytest
import soxr
import torch

from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.decoding.words import Word
from streamdef.defense.guard import Evidence
from streamdef.defense.limits import Statistic
from streamdef.events import Released
from streamdef.models.base import Vocabulary
from streamdef.models.tdt import Prediction
from streamdef.verdict import Verdict

STREAMDEF = [sys.executable, "-m", "streamdef"]
SECOND_SENTENCE = "the sound is cut at secret places before the model hears it"
THIRD_SENTENCE = "call five five five one two one two"
SMALL_VOCABULARY = Vocabulary([""] * 33, 32, list)
TONES_HZ = {"one": 400, "two": 650, "three": 1000, "four": 1600, "five": 2500}
TOY_LIMITS = {
    Statistic.PLAIN: 15.0,
    Statistic.PROBES: 25.0,
    Statistic.MISFIT: 0.65,
    Statistic.STRETCH: 45.0,
    Statistic.WORD: 5.0,
}
"""The shipped limits are fitted to the real models, and change with each calibration."""


class ToneModel:
    """Fast, exact and differentiable, so that tests of the pipeline need not wait for the Conformer."""

    frame_samples = 1280
    device = torch.device("cpu")
    precision = "float32"
    vocabulary = Vocabulary(
        [*(f" {word}" for word in TONES_HZ), ""],
        blank=len(TONES_HZ),
        encode=lambda text: [list(TONES_HZ).index(word) for word in text.split() if word in TONES_HZ],
    )

    def __init__(self):
        self.reads = []

    def read(self, samples):
        self.reads.append(len(samples))
        size = self.frame_samples
        frames = torch.nn.functional.pad(samples, (0, -len(samples) % size)).reshape(-1, size)
        power = torch.view_as_real(torch.fft.rfft(frames)).square().sum(2) / size**2
        hz = torch.fft.rfftfreq(size, 1 / SAMPLE_RATE)
        bands = torch.stack(
            [power[:, (hz - tone).abs() < 0.1 * tone].sum(1) for tone in TONES_HZ.values()], 1
        )
        return (8 * torch.cat([bands + 1e-7, torch.full((len(frames), 1), 3e-3)], 1).log()).log_softmax(1)


class ToneReader:
    """A toy second reader. "three" ends a sentence, and so does the end of its audio, as for the real one."""

    frame_samples = 1280
    device = torch.device("cpu")
    precision = "float32"
    pieces = (*(f" {word}" for word in TONES_HZ), *(f" {word.title()}" for word in TONES_HZ), ".", "")
    stop, blank = len(pieces) - 2, len(pieces) - 1

    def __init__(self):
        self.vocabulary = Vocabulary(self.pieces, self.blank, self._encode)
        self.mishears = {}
        self.reads = []

    def _encode(self, text):
        return [self.pieces.index(part) for part in re.findall(r" \w+|\.", f" {text}") if part in self.pieces]

    def read(self, samples):
        """For each frame: the word that begins in it or -1, and whether it is the last."""
        self.reads.append(len(samples))
        heard, names = ToneModel().read(samples).argmax(1).tolist(), list(TONES_HZ)
        onsets = [
            names.index(self.mishears.get(names[now], names[now])) if before != now < len(names) else -1
            for before, now in zip([-1, *heard], heard, strict=False)
        ]
        return torch.tensor([[onset, n == len(onsets) - 1] for n, onset in enumerate(onsets)]).float()

    def predict(self, tokens, memory=None):
        last = torch.tensor(tokens).float()[:, None]
        return Prediction(last, last)

    def joint(self, frames, outputs):
        chosen = []
        for (onset, is_last), (last,) in zip(frames.long().tolist(), outputs.long().tolist(), strict=True):
            if onset >= 0:
                chosen.append(onset + len(TONES_HZ) * (last >= self.stop))
            else:
                ends = last < self.stop and (is_last or self.pieces[last].lower() == " three")
                chosen.append(self.stop if ends else self.blank)
        tokens = 10.0 * torch.nn.functional.one_hot(torch.tensor(chosen), len(self.pieces))
        return tokens.log_softmax(1), torch.tensor([[0.0, 10, 0, 0, 0]] * len(chosen)).log_softmax(1)


def say(text):
    """ToneModel's speech: half a second for each word, and two seconds of silence for each comma."""
    t = np.arange(to_samples(0.25)) / SAMPLE_RATE
    parts = [np.zeros(to_samples(0.25))]
    for word in text.replace(",", " ,").split():
        if word == ",":
            parts.append(np.zeros(to_samples(2)))
        else:
            parts += [0.3 * np.sin(2 * np.pi * TONES_HZ[word] * t), np.zeros(len(t))]
    audio = np.concatenate(parts)
    return (audio + 1e-4 * np.random.default_rng(0).standard_normal(len(audio))).astype(np.float32)


def espeak(text, voice="en-us"):
    """Synthetic speech for the real model, with a quiet room around it."""
    if not shutil.which("espeak-ng"):
        pytest.skip("espeak-ng is not installed")
    wav = subprocess.run(
        ["espeak-ng", "-v", voice, "-s", "150", "--stdout", text], capture_output=True, check=True
    )
    speech = soxr.resample(
        np.frombuffer(wav.stdout[44:], "<i2").astype(np.float32) / 2**16, 22_050, SAMPLE_RATE
    )
    speech = np.pad(np.trim_zeros(speech), to_samples(0.2))
    return speech + np.float32(1e-4) * np.random.default_rng(0).standard_normal(len(speech), np.float32)


def hush(seconds):
    return np.float32(1e-4) * np.random.default_rng(1).standard_normal(to_samples(seconds), np.float32)


def reworded(samples, **instead):
    """Some words said as others, in place. One that becomes "" is silence."""
    size, names = ToneModel.frame_samples, list(TONES_HZ)
    frames = torch.nn.functional.pad(samples, (0, -len(samples) % size)).reshape(-1, size).clone()
    heard = ToneModel().read(samples).argmax(1)
    for word, other in instead.items():
        frames[heard == names.index(word)] = torch.from_numpy(say(other)[4000 : 4000 + size]) if other else 0
    return frames.flatten()


def weighed(score):
    """What a check for contradiction weighs, if it is to give this score."""
    return Evidence(score), 1.0, ""


def timed(text, step_s=0.4):
    return [
        Word(word, round(n * step_s, 3), round((n + 0.75) * step_s, 3), 0.9)
        for n, word in enumerate(text.split(" "))
    ]


def released(words, *findings, **fields):
    """As the gate would give these words, for tests of what comes after it."""
    verdict = Verdict.of(findings, has_words=True, is_guarded=True)
    return Released(words=tuple(words), start=words[0].start, end=words[-1].end, judgement=verdict, **fields)


def run(*arguments, **options):
    """The real command, in a process of its own."""
    options = {"capture_output": True, "text": True, "timeout": 600} | options
    return subprocess.run([*STREAMDEF, *map(str, arguments)], **options)


def json_lines(text):
    return [json.loads(line) for line in text.splitlines()]


def write_manifest(path, rows):
    path.write_text("".join(json.dumps(row) + "\n" for row in rows))
    return path
