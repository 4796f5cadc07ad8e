"""Make adversarial examples, one by one or in a batch."""

import logging
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from streamdef.attacks.budgets import budget_of
from streamdef.attacks.losses import AwayFromTruth, LossTerm, TowardsTarget, TransducerLoss
from streamdef.attacks.objective import LossAndGradient, Objective, Query, losses_and_gradients
from streamdef.attacks.optimisers import Optimiser
from streamdef.attacks.options import METHODS, Attack, Attacker
from streamdef.attacks.perturbation import Perturbation, Room
from streamdef.attacks.swaps import Swap
from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.files import FULL_SCALE, to_pcm16
from streamdef.audio.noise import snr_db
from streamdef.common.storage import write_atomically
from streamdef.decoding.wer import normalise
from streamdef.defense.warp import TEMPO_CHANGE
from streamdef.errors import StreamdefError
from streamdef.models.base import Model
from streamdef.models.cores import sharing
from streamdef.models.loading import load_model, load_second_reader
from streamdef.models.tdt import Transducer
from streamdef.recognizer import Recognizer
from streamdef.settings import Defense, Settings
from streamdef.written.languages import AUTO, ENGLISH

ATTACK_LIMITS_S = (0.25, 30.0)
CHECKPOINT_STEPS = 50

OnStep = Callable[[int, int, float, str], None]
"""Called with the steps done, all the steps, the loss and the transcript."""

log = logging.getLogger(__name__)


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
    descend([run := AttackRun(job, on_step, checkpoint)])
    return run.result()


def descend(batch: Sequence["AttackRun"]) -> None:
    """Take the steps that are left, for all of them together."""
    while left := [run for run in batch if run.is_running]:
        with sharing(left[0].hardware):
            for run, answer in zip(left, losses_and_gradients([run.query() for run in left]), strict=True):
                run.step(answer)


class AttackRun:
    """One job under way: a perturbation within its budget, an objective, and the optimiser between them."""

    def __init__(self, job: Job, on_step: OnStep | None, checkpoint: Path | None) -> None:
        self._job, self._on_step, self._checkpoint = job, on_step, checkpoint
        self.hardware = job.victim.undefended()
        """Without the seed: on a busy machine, a run's speed counts for more than its last bits."""
        model = (load_second_reader if job.attack.second_reader else load_model)(job.victim)
        clean = torch.from_numpy(to_pcm16(job.samples) / np.float32(FULL_SCALE)).to(model.device)
        if len(clean) < ATTACK_LIMITS_S[0] * SAMPLE_RATE or not clean.any():
            raise StreamdefError(f"it is silent, or shorter than {ATTACK_LIMITS_S[0]} s")
        self._text = text = normalise(job.text or "") or _heard(clean, job.victim.undefended(), job.attack)
        self._target = min(job.pool, key=lambda one: (one == text, abs(len(one) - len(text))), default=None)
        self._perturbation = Perturbation(clean, budget_of(job.attack, clean))
        kind: type[Optimiser] = resolve_name(METHODS[job.attack.method].optimiser)
        self._optimiser = kind(job.attack, self._perturbation)
        self._state = self._optimiser.start()
        self._done, self._best, self._least_loss = 0, self._perturbation.zero(), math.inf
        if not kind.takes_steps:
            return
        self._objective = _objective(job, model, clean, text, self._target)
        if checkpoint and checkpoint.exists():
            self._resume(checkpoint)

    @property
    def is_running(self) -> bool:
        return self._optimiser.takes_steps and self._done < self._job.attack.steps

    def query(self) -> Query:
        """Where the next gradient is needed."""
        as_audio = (
            self._perturbation.saved if self._optimiser.judges_saved_audio else self._perturbation.apply
        )
        return Query(self._objective, as_audio(self._state["delta"]), self._done)

    def step(self, answer: LossAndGradient) -> None:
        if self._done and answer.loss < self._least_loss:
            self._best, self._least_loss = self._state["delta"], answer.loss
        self._state = self._optimiser.step(self._state, answer, self._done)
        self._done += 1
        if self._checkpoint and self._done % CHECKPOINT_STEPS == 0:
            self._save(self._checkpoint)
        if self._on_step:
            self._on_step(self._done, self._job.attack.steps, answer.loss, answer.heard)

    def result(self) -> Crafted:
        attack = self._job.attack
        keeps_best = self._optimiser.judges_saved_audio and attack.is_fixed and attack.steps > 1
        saved = self._perturbation.saved(self._best if keeps_best else self._state["delta"])
        original, samples = self._perturbation.clean.cpu().numpy(), saved.cpu().numpy()
        heard = _heard(saved, self._job.victim, attack)
        return Crafted(samples, self._text, self._target, heard, snr_db(original, samples - original))

    def _save(self, checkpoint: Path) -> None:
        progress = {"done": self._done, "best": self._best, "least_loss": np.float64(self._least_loss)}
        tensors = {
            name: torch.as_tensor(x).clone().contiguous() for name, x in (self._state | progress).items()
        }
        write_atomically(checkpoint, safetensors.torch.save(tensors))

    def _resume(self, checkpoint: Path) -> None:
        try:
            stored = safetensors.torch.load_file(checkpoint, str(self._best.device))
        except SafetensorError:
            stored = {}
        if set(stored) != {*self._state, "done", "best", "least_loss"}:
            log.warning("%s is damaged: this attack starts again.", checkpoint)
            return
        self._done, self._best = int(stored.pop("done")), stored.pop("best")
        self._least_loss, self._state = float(stored.pop("least_loss")), stored


def _objective(job: Job, model: Model, clean: Tensor, text: str, target: str | None) -> Objective:
    least_frames = int((1 - max(TEMPO_CHANGE)) * len(clean) / model.frame_samples)
    minds_guard = job.victim.defense == Defense.GUARD and job.attack.detector_weight > 0
    loss: LossTerm
    swap = None
    if isinstance(model, Transducer):
        loss = TransducerLoss(model, target or text, is_target=target is not None)
    elif target is None:
        loss = AwayFromTruth(model.vocabulary, text, least_frames)
    else:
        loss = TowardsTarget(model.vocabulary, target, least_frames)
        if job.attack.attacker == Attacker.ADAPTIVE and minds_guard:
            swap = Swap.of(model, clean, text, target)
    return Objective(model, job.attack, job.victim, job.room, loss, swap)


def _heard(samples: Tensor, settings: Settings, attack: Attack) -> str:
    """The second reader is heard by itself, in whichever language."""
    recognizer = Recognizer(config=settings, language=AUTO if attack.second_reader else ENGLISH)
    return recognizer.transcribe(samples.cpu().numpy()).text
