"""The honest speech that the guard is calibrated on and measured on: real people, and hard conditions."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import numpy as np

from streamdef.audio import Samples, to_samples
from streamdef.audio.files import read_audio
from streamdef.audio.noise import add_noise, compress, reverberate
from streamdef.lab.evaluation.corpus import Clip, read_corpus

Split = Literal["tune", "report"]
Row = dict[str, Any]
FRAME_SAMPLES = 2048


@dataclass(frozen=True)
class People:
    """Each split has its own rooms, noises and voices, as well as its own clips."""

    data: Path
    split: Split

    def clips(self, name: str) -> list[Clip]:
        if name == "librispeech":
            folders = ["test-other"] if self.split == "tune" else ["dev-clean", "test-clean"]
            return [clip for folder in folders for clip in read_corpus(self.data / name / folder)]
        split = "tune" if name in ("meetings", "home") else self.split  # too few to split
        return read_corpus(self.data / "people" / f"{name}-{split}.jsonl")

    def played(self, clip: Clip, condition: str, seed: int) -> Samples:
        speech, rng, half = clip.read(), np.random.default_rng(seed), int(self.split == "report")
        condition, _, snr_db = condition.partition("-")  # as in kitchen-12
        match condition:
            case "room":
                rooms = sorted((self.data / "people/rooms").glob("*.flac"))[half::2]
                return reverberate(np.pad(speech, (0, to_samples(0.25))), _sound(rooms[seed % len(rooms)]))
            case "kitchen":
                kitchen = np.array_split(_sound(self.data / "people/noise/kitchen.flac"), 2)[half]
                return _beside(speech, kitchen, float(snr_db or 6), rng)
            case "voice":
                voices = self.clips("librispeech")
                return _beside(speech, voices[rng.integers(len(voices))].read(), 15.0, rng)
            case "noise":
                noises = sorted((self.data / "noise" / "ab"[half]).glob("*.flac"))
                return add_noise(speech, _sound(noises[seed % len(noises)]), 10.0, rng)
            case "opus":
                return compress(speech)
        return speech


def _beside(speech: Samples, other: Samples, snr_db: float, rng: np.random.Generator) -> Samples:
    """The ratio is that of the loudest frames, as in Picovoice's benchmark."""

    def loudest(x: Samples) -> float:
        return float(
            np.square(np.pad(x, (0, -len(x) % FRAME_SAMPLES))).reshape(-1, FRAME_SAMPLES).sum(1).max()
        )

    other = other.take(rng.integers(len(other)) + np.arange(len(speech)), mode="wrap")
    return (speech + other * np.sqrt(loudest(speech) / loudest(other)) * 10 ** (-snr_db / 20)).astype(
        np.float32
    )


@cache
def _sound(path: Path) -> Samples:
    return read_audio(path)


def language_of(clip: Clip) -> str:
    return str((clip.model_extra or {}).get("language", "en"))


def kept(path: Path, measure: Callable[[], Iterator[Row]]) -> list[Row]:
    """The rows of one set, from their file if an earlier run has finished it."""
    if not path.exists():
        rows = list(measure())
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(rows))
    return list(json.loads(path.read_text()))
