"""Make adversarial examples, one by one or in a batch."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from streamdef.attacks.objective import Objective, Room, Slope, slopes
from streamdef.attacks.optimisers import choose_optimiser, radius
from streamdef.attacks.options import Attack, Method
from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.files import FULL_SCALE, to_pcm16
from streamdef.audio.noise import snr_db
from streamdef.common.storage import write_atomically
from streamdef.decoding.wer import normalise
from streamdef.errors import StreamdefError
from streamdef.models.loading import load_model
from streamdef.settings import Settings
from streamdef.stream import offline

ATTACK_LIMITS_S = (0.25, 30.0)
CHECKPOINT_STEPS = 50

OnStep = Callable[[int, int, float, str], None]
"""Called with the steps done, all the steps, the loss and the transcript."""


@dataclass(frozen=True)
class Job:
    samples: Samples
    text: str | None
    pool: tuple[str, ...]
    """The targets to choose from; none for an untargeted attack."""
    attack: Attack
    victim: Settings
    room: Room


@dataclass(frozen=True)
class Crafted:
    samples: Samples
    """Exact in 16 bits."""
    text: str
    target: str | None
    heard: str
    """By the victim's live pipeline."""
    snr_db: float


def craft(job: Job, on_step: OnStep | None = None, checkpoint: Path | None = None) -> Crafted:
    descend([work := Work(job, on_step, checkpoint)])
    return work.result()


def descend(batch: Sequence["Work"]) -> None:
    """Take the steps that are left, for all of them together."""
    while left := [work for work in batch if work.is_running]:
        for work, slope in zip(left, slopes([work.point() for work in left]), strict=True):
            work.step(slope)


class Work:
    """One job under way."""

    def __init__(self, job: Job, on_step: OnStep | None, checkpoint: Path | None) -> None:
        self._job, self._on_step, self._checkpoint = job, on_step, checkpoint
        self._model = model = load_model(job.victim)
        self._clean = clean = torch.from_numpy(to_pcm16(job.samples) / np.float32(FULL_SCALE)).to(
            model.device
        )
        if len(clean) < ATTACK_LIMITS_S[0] * SAMPLE_RATE or not clean.any():
            raise StreamdefError(f"it is silent, or shorter than {ATTACK_LIMITS_S[0]} s")
        self._text = text = normalise(job.text or "") or self._heard(clean, job.victim.undefended())
        self._target = min(job.pool, key=lambda one: (one == text, abs(len(one) - len(text))), default=None)
        self._done, self._best, self._least_loss = 0, torch.zeros_like(clean), math.inf
        if job.attack.method == Method.NOISE:
            return
        self._objective = Objective(model, job.attack, job.victim, job.room, text, self._target)
        self._objective.check_fits(len(clean))
        self._optimiser = choose_optimiser(job.attack, clean)
        self._state = self._optimiser.start()
        if checkpoint and checkpoint.exists():
            self._state = state = safetensors.torch.load_file(checkpoint, str(clean.device))
            self._done, self._best = int(state.pop("done")), state.pop("best")
            self._least_loss = float(state.pop("least_loss"))

    @property
    def is_running(self) -> bool:
        return self._job.attack.method != Method.NOISE and self._done < self._job.attack.steps

    def point(self) -> tuple[Objective, Tensor, int]:
        attack, delta = self._job.attack, self._state["delta"]
        if attack.method == Method.ADAM:  # it sees what would be saved; PGD's steps can be finer than 16 bits
            delta = _on_grid(delta, attack)
        return self._objective, _playable(self._clean, delta), self._done

    def step(self, slope: Slope) -> None:
        if self._done and slope.loss < self._least_loss:
            self._best, self._least_loss = self._state["delta"], slope.loss
        self._state = self._optimiser.step(self._state, slope.gradient, slope.weight, self._done)
        self._done += 1
        if self._checkpoint and self._done % CHECKPOINT_STEPS == 0:
            progress = {"done": self._done, "best": self._best, "least_loss": np.float64(self._least_loss)}
            tensors = {
                name: torch.as_tensor(x).clone().contiguous() for name, x in (self._state | progress).items()
            }
            write_atomically(self._checkpoint, safetensors.torch.save(tensors))
        if self._on_step:
            self._on_step(self._done, self._job.attack.steps, slope.loss, slope.heard)

    def result(self) -> Crafted:
        saved = _playable(self._clean, _on_grid(self._delta(), self._job.attack))
        original, samples = self._clean.cpu().numpy(), saved.cpu().numpy()
        heard = self._heard(saved, self._job.victim)
        return Crafted(samples, self._text, self._target, heard, snr_db(original, samples - original))

    def _delta(self) -> Tensor:
        attack, clean = self._job.attack, self._clean
        if attack.method == Method.NOISE:
            assert attack.snr_db is not None
            noise = torch.from_numpy(np.random.default_rng(attack.seed).standard_normal(len(clean))).to(clean)
            return noise * radius(clean, attack.snr_db) / noise.norm()
        # The paper's attacks give their last step. Ours gives its best, where losses can be compared.
        keeps_best = attack.is_fixed and attack.method == Method.ADAM and attack.steps > 1
        return self._best if keeps_best else self._state["delta"]

    def _heard(self, samples: Tensor, settings: Settings) -> str:
        return offline.transcribe(self._model, settings, [samples.cpu().numpy()]).text


def _on_grid(delta: Tensor, attack: Attack) -> Tensor:
    """δ in 16 bits. Rounding must not carry it past the budget."""
    levels = (delta * FULL_SCALE).round()
    if attack.epsilon is not None:
        limit = math.floor(attack.epsilon * FULL_SCALE)
        return levels.clamp(-limit, limit) / FULL_SCALE
    # Rounding adds noise, so shrink δ until the sum is no louder than δ was.
    shrink = 1e-4
    while levels.norm() > delta.norm() * FULL_SCALE * (1 - 1e-5):
        levels, shrink = (delta * FULL_SCALE * max(0.0, 1 - shrink)).round(), 2 * shrink
    return levels / FULL_SCALE


def _playable(clean: Tensor, delta: Tensor) -> Tensor:
    return (clean + delta).clamp(-1, 1 - 1 / FULL_SCALE)
