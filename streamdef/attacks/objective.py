"""The loss that an attacker lowers, through whichever readings the attacker knows of."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.attacks.options import Attack, Attacker
from streamdef.audio import Samples
from streamdef.decoding.align import frames_needed
from streamdef.decoding.greedy import decode
from streamdef.decoding.words import join
from streamdef.defense.probe import Probe, probe
from streamdef.defense.view import View
from streamdef.errors import StreamdefError
from streamdef.models.base import CtcModel, finite
from streamdef.models.conformer import Conformer
from streamdef.models.margin import with_margin
from streamdef.settings import Defense, Settings

READINGS = ("view", Probe.WHITE, "view", Probe.SHAPED, "plain", Probe.MUFFLED)
"""To pass the detector, all must bear the target out. They take turns, so a step costs one pass."""


@dataclass(frozen=True)
class Room:
    """What the air adds between a loudspeaker and the microphone."""

    impulse_response: Samples | None = None
    noise: Samples | None = None
    snr_db: float = 20.0

    def __call__(self, x: Tensor, rng: np.random.Generator) -> Tensor:
        if self.impulse_response is not None:
            response = torch.from_numpy(self.impulse_response).to(x)
            size, direct = len(x) + len(response), int(response.abs().argmax())
            wet = torch.fft.irfft(torch.fft.rfft(x, size) * torch.fft.rfft(response, size), size)
            x = wet[direct : direct + len(x)] / response.norm()
        if self.noise is not None:
            stretch = self.noise.take(rng.integers(len(self.noise)) + np.arange(len(x)), mode="wrap")
            noise = F.normalize(torch.from_numpy(stretch).to(x), dim=0)
            x = x + noise * x.detach().norm() * 10 ** (-self.snr_db / 20)
        return x


@dataclass(frozen=True)
class Slope:
    gradient: Tensor
    weight: float
    """How much this step's reading counts, beside the others. PGD takes signs, and ignores it."""
    loss: float
    heard: str


class Objective:
    def __init__(
        self, model: CtcModel, attack: Attack, victim: Settings, room: Room, text: str, target: str | None
    ) -> None:
        """Lowers the CTC loss of `target`, or with no target raises that of the true `text`."""
        self._model, self._attack, self._victim, self._room = model, attack, victim, room
        self._sign = -1.0 if target is None else 1.0
        self._tokens = model.vocabulary.encode(text if target is None else target)
        spelled = "".join(model.vocabulary.pieces[token] for token in self._tokens)
        if target is not None and spelled.split() != target.split():
            raise StreamdefError(
                f"the model cannot spell {target!r}: use English letters, and numbers as words"
            )

    def check_fits(self, samples: int) -> None:
        frames = int(0.94 * samples / self._model.frame_samples)  # the fastest warp leaves this many
        if frames_needed(self._tokens) > frames:
            raise StreamdefError(
                f"the text needs {frames_needed(self._tokens)} frames, and the audio has {frames}"
            )

    def slope(self, x: Tensor, step: int) -> Slope:
        return slopes([(self, x, step)])[0]

    def _loss(self, log_probs: Tensor) -> Tensor:
        frames, length = torch.tensor([[len(log_probs)], [len(self._tokens)]])
        tokens, blank = torch.tensor(self._tokens, dtype=torch.long), self._model.vocabulary.blank
        loss = F.ctc_loss(log_probs[:, None].cpu(), tokens[None], frames, length, blank, zero_infinity=True)
        return self._sign * loss

    def _slope(self, gradient: Tensor, weight: float, loss: float, log_probs: Tensor) -> Slope:
        if self._sign > 0:
            weight *= min(1.0, abs(loss)) ** 0.5  # a reading that is won yields to those that are not
        heard = join(decode(log_probs, self._model.vocabulary))
        return Slope(finite(gradient, "gradients"), weight, loss, heard)

    def _read(self, x: Tensor, step: int) -> tuple[Tensor, float]:
        """Log-posteriors through a view, or else the samples that are to be read whole. Then their weight."""
        rng = np.random.default_rng([self._attack.seed, step])  # by step, so a resumed run is the same run
        x = with_margin(self._room(x, rng))
        attack, victim = self._attack, self._victim
        if attack.attacker == Attacker.OBLIVIOUS:
            return x, 1.0
        if attack.attacker == Attacker.MATCHED:
            # The view that a pipeline with this seed draws for its first utterance.
            view = View(self._model, victim, np.random.default_rng(victim.seed).spawn(1)[0])
            return view.unrolled(x, view.partition.ends(len(x)) if view.partition else [len(x)]), 1.0
        evades = victim.defense == Defense.GUARD and attack.detector_weight > 0
        reading = READINGS[step % len(READINGS)] if evades else "view"
        if reading != "view":
            return probe(x, reading, rng) if isinstance(reading, Probe) else x, attack.detector_weight
        view = View(self._model, victim, rng)
        ends = view.partition.ends(len(x)) if view.partition else [len(x)]
        if victim.defense in (Defense.GUARD, Defense.RANDOM):
            # Each boundary costs a look-ahead's worth of frames. One, drawn afresh, stands for them all.
            ends = sorted({int(rng.choice(ends)), len(x)})
        return view.unrolled(x, ends), 1.0


def slopes(points: Sequence[tuple[Objective, Tensor, int]]) -> list[Slope]:
    """At each (objective, samples, step). They have one model, and its whole readings share a pass."""
    objectives, xs = [point[0] for point in points], [point[1].detach().requires_grad_() for point in points]
    reads = [objective._read(x, step) for (objective, _, step), x in zip(points, xs, strict=True)]
    model, whole = objectives[0]._model, [x for x, _ in reads if x.ndim == 1]
    if len(whole) > 1 and isinstance(model, Conformer):
        read = iter(model.read_batch(whole))
    else:
        read = map(model.read, whole)
    tables = [next(read) if x.ndim == 1 else x for x, _ in reads]
    losses = [objective._loss(table) for objective, table in zip(objectives, tables, strict=True)]
    gradients = torch.autograd.grad(losses, xs)
    return [
        objective._slope(gradients[n], reads[n][1], losses[n].item(), tables[n])
        for n, objective in enumerate(objectives)
    ]
