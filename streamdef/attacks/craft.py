"""Make one adversarial example."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from torch import Tensor

from streamdef.attacks.objective import Objective, Room
from streamdef.attacks.optimisers import choose_optimiser, radius
from streamdef.attacks.options import Attack, Method
from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.files import FULL_SCALE, to_pcm16
from streamdef.audio.noise import snr_db
from streamdef.decoding.wer import normalise
from streamdef.errors import StreamdefError
from streamdef.models.loading import load_model
from streamdef.settings import Settings
from streamdef.storage import write_atomically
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
    model, attack = load_model(job.victim), job.attack
    clean = torch.from_numpy(to_pcm16(job.samples) / np.float32(FULL_SCALE)).to(model.device)
    if len(clean) < ATTACK_LIMITS_S[0] * SAMPLE_RATE or not clean.any():
        raise StreamdefError(f"it is silent, or shorter than {ATTACK_LIMITS_S[0]} s")
    original = clean.cpu().numpy()
    text = normalise(job.text or "") or offline.transcribe(model, job.victim.undefended(), [original]).text
    target = min(job.pool, key=lambda target: (target == text, abs(len(target) - len(text))), default=None)
    if attack.method == Method.NOISE:
        assert attack.snr_db is not None
        noise = torch.from_numpy(np.random.default_rng(attack.seed).standard_normal(len(clean))).to(clean)
        delta = noise * radius(clean, attack.snr_db) / noise.norm()
    else:
        objective = Objective(model, attack, job.victim, job.room, text, target)
        objective.check_fits(len(clean))
        delta = _descend(objective, attack, clean, on_step, checkpoint)
    saved = _playable(clean, _on_grid(delta, attack)).cpu().numpy()
    heard = offline.transcribe(model, job.victim, [saved]).text
    return Crafted(saved, text, target, heard, snr_db(original, saved - original))


def _descend(
    objective: Objective, attack: Attack, clean: Tensor, on_step: OnStep | None, checkpoint: Path | None
) -> Tensor:
    optimiser = choose_optimiser(attack, clean)
    state, done, best, least_loss = optimiser.start(), 0, torch.zeros_like(clean), math.inf
    if checkpoint and checkpoint.exists():
        state = safetensors.torch.load_file(checkpoint, str(clean.device))
        done, best, least_loss = int(state.pop("done")), state.pop("best"), float(state.pop("least_loss"))
    # The paper's attacks give their last step. Ours gives its best, where losses can be compared.
    keeps_best = attack.is_fixed and attack.method == Method.ADAM and attack.steps > 1
    for number in range(done, attack.steps):
        # Adam sees what would be saved. PGD's steps can be far smaller than 16 bits resolve.
        delta = _on_grid(state["delta"], attack) if attack.method == Method.ADAM else state["delta"]
        slope = objective.slope(_playable(clean, delta), number)
        if number and slope.loss < least_loss:
            best, least_loss = state["delta"], slope.loss
        state = optimiser.step(state, slope.gradient, slope.weight, number)
        if checkpoint and (number + 1) % CHECKPOINT_STEPS == 0:
            progress = {"done": number + 1, "best": best, "least_loss": np.float64(least_loss)}
            tensors = {
                name: torch.as_tensor(x).clone().contiguous() for name, x in (state | progress).items()
            }
            write_atomically(checkpoint, safetensors.torch.save(tensors))
        if on_step:
            on_step(number + 1, attack.steps, slope.loss, slope.heard)
    return best if keeps_best else state["delta"]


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
