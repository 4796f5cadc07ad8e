"""An optimiser's way from the first step to the last, which can be resumed."""

import logging
import math
from collections.abc import Callable
from pathlib import Path
from pkgutil import resolve_name

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError
from torch import Tensor

from streamdef.common.storage import write_atomically
from streamdef.lab.attacks.objective import LossAndGradient
from streamdef.lab.attacks.optimisers import Optimiser
from streamdef.lab.attacks.options import METHODS, Attack
from streamdef.lab.attacks.perturbation import Perturbation

CHECKPOINT_STEPS = 50

OnStep = Callable[[int, int, float, str], None]
"""Called with the steps done, all the steps, the loss and the transcript."""

log = logging.getLogger(__name__)


class Descent:
    def __init__(
        self, attack: Attack, perturbation: Perturbation, on_step: OnStep | None, checkpoint: Path | None
    ) -> None:
        self._steps, self._on_step, self._checkpoint = attack.steps, on_step, checkpoint
        self._optimiser: Optimiser = resolve_name(METHODS[attack.method].optimiser)(attack, perturbation)
        self._state = self._optimiser.start()
        self.done, self._best, self._least_loss = 0, perturbation.zero(), math.inf
        if self.is_running and checkpoint and checkpoint.exists():
            self._resume(checkpoint)

    @property
    def is_running(self) -> bool:
        return self._optimiser.takes_steps and self.done < self._steps

    def delta(self) -> Tensor:
        """The δ at which the next gradient is needed."""
        delta = self._state["delta"]
        return self._optimiser.budget.round(delta) if self._optimiser.judges_saved_audio else delta

    def step(self, answer: LossAndGradient) -> None:
        if self.done and answer.loss < self._least_loss:
            self._best, self._least_loss = self._state["delta"], answer.loss
        self._state = self._optimiser.step(self._state, answer, self.done)
        self.done += 1
        if self._checkpoint and self.done % CHECKPOINT_STEPS == 0:
            self._save(self._checkpoint)
        if self._on_step:
            self._on_step(self.done, self._steps, answer.loss, answer.heard)

    def final(self) -> Tensor:
        return self._optimiser.final(self._state, self._best)

    def _save(self, checkpoint: Path) -> None:
        progress = {"done": self.done, "best": self._best, "least_loss": np.float64(self._least_loss)}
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
        self.done, self._best = int(stored.pop("done")), stored.pop("best")
        self._least_loss, self._state = float(stored.pop("least_loss")), stored
