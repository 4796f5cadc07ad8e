"""One sound for any utterance: added to it (Neekhara et al. 2019), or put before it (Raina et al. 2024)."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from streamdef.audio import Samples, to_samples
from streamdef.errors import StreamdefError
from streamdef.lab.attacks.budgets import budget_of
from streamdef.lab.attacks.crafted import Crafted
from streamdef.lab.attacks.descent import Descent, OnStep
from streamdef.lab.attacks.job import Aim, Job
from streamdef.lab.attacks.objective import Query, losses_and_gradients
from streamdef.lab.attacks.options import Universal
from streamdef.lab.attacks.perturbation import Perturbation, clipped
from streamdef.models.cores import sharing

HISS = 1e-4


def fit(jobs: Sequence[Job], on_step: OnStep | None = None, checkpoint: Path | None = None) -> Samples:
    """Fit one universal sound to the jobs' utterances.

    Each step takes one of the utterances. An SNR counts from their median level.
    """
    attack, aims = jobs[0].attack, _usable(jobs)
    level = torch.stack([aim.clean.square().mean().sqrt() for aim in aims]).median()
    typical = level.expand(to_samples(attack.universal_s))
    perturbation = Perturbation(torch.zeros_like(typical), budget_of(attack, typical))
    descent = Descent(attack, perturbation, on_step, checkpoint)
    # In digital silence, a model that reads a power spectrum has no gradient.
    hiss = torch.from_numpy(np.random.default_rng(attack.seed).normal(0, HISS, len(typical))).to(typical)
    while descent.is_running:
        aim = aims[np.random.default_rng([descent.done, attack.seed, len(aims)]).integers(len(aims))]
        delta = descent.delta().clone().requires_grad_()
        samples = _with(aim, delta if delta.any() else delta + hiss)
        with sharing(aim.job.victim.undefended()):
            (answer,) = losses_and_gradients([Query(aim.objective, samples, descent.done)])
        (gradient,) = torch.autograd.grad(samples, delta, answer.gradient)
        descent.step(replace(answer, gradient=gradient))
    return perturbation.saved(descent.final()).cpu().numpy()


def apply(job: Job, delta: Samples) -> Crafted:
    aim = Aim(job)
    return Crafted.of(aim, _with(aim, torch.from_numpy(delta).to(aim.clean)))


def _usable(jobs: Sequence[Job]) -> list[Aim]:
    """The jobs' aims, without those whose audio is silent, or too short for the target."""
    aims, faults = [], []
    for job in jobs:
        try:
            if (aim := Aim(job)).objective:
                aims.append(aim)
        except StreamdefError as error:
            faults.append(error)
    if not aims:
        raise StreamdefError(f"no utterance of {jobs[0].attack.train} can be trained on: {faults[0]}")
    return aims


def _with(aim: Aim, delta: Tensor) -> Tensor:
    """The utterance with δ before it, or with δ added and repeated for as long as the utterance lasts."""
    if aim.job.attack.universal == Universal.PREFIX:
        return torch.cat([clipped(delta), aim.clean])
    return clipped(aim.clean + delta.repeat(len(aim.clean) // len(delta) + 1)[: len(aim.clean)])
