"""What an attack is played to: a recogniser, the options of its stream, and perhaps a user's own defense."""

import random
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import torch
from torch import Tensor

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.inputs import blocks_of
from streamdef.errors import StreamdefError
from streamdef.events import Transcript, Utterance, collect
from streamdef.lab import usercode
from streamdef.options import Options
from streamdef.settings import Defense
from streamdef.stream import offline


@dataclass(frozen=True)
class System:
    options: Options
    own_defense: str | None = None
    """The `module:name` of a function that the audio passes through first."""

    def hear(self, samples: Samples) -> tuple[Transcript, bool]:
        """Play the audio to the system.

        Gives the transcript, and whether the user's defense raised an alarm.
        """
        samples, is_flagged = self.through_own_defense(samples)
        events = offline.run(self.options, blocks_of(samples, SAMPLE_RATE), [])  # in a live stream's chunks
        return collect(events, is_written=self.options.writes), is_flagged

    def through_own_defense(self, samples: Samples) -> tuple[Samples, bool]:
        if not self.own_defense:
            return samples, False
        rng = np.random.default_rng(self.options.seed)
        x, is_flagged = defended(self.own_defense, torch.tensor(samples), rng)
        return x.detach().cpu().numpy(), is_flagged

    def undefended(self) -> Self:
        """The recogniser that gives the words, with no check."""
        options = self.options
        return type(self)(options.undefended().replace(written=options.written, language=options.language))

    def draws(self, count: int, clip: int) -> list[Self]:
        """The systems for `count` plays of a clip, as `fresh_draws` gives, except for the first.

        That has the seed itself, and so the view that a matched attack was made for.
        """
        return [self, *self.fresh_draws(count, clip)[1:]]

    def fresh_draws(self, count: int, clip: int) -> list[Self]:
        """`count` independent plays of this clip, or one if nothing is drawn. A user's defense may draw."""
        if self.options.defense in (Defense.OFF, Defense.FIXED, Defense.ISOLATED) and not self.own_defense:
            return [self]
        if self.options.seed is None:
            return [self] * count
        rng = random.Random(f"{self.options.seed} {clip}")
        return [replace(self, options=self.options.replace(seed=rng.getrandbits(60))) for _ in range(count)]

    def key(self) -> list[object]:
        """A cache key: all that a result depends on, but for our own code.

        Files and a user's code count by content.
        """
        return [self.options.key(), usercode.fingerprints(self.own_defense, self.options.model)]


def is_stopped(utterance: Utterance) -> bool:
    """Whether the gate keeps an utterance from being acted on, for any reason but being outside a grammar."""
    return bool(utterance.judgement.spans or utterance.withheld_text)


def heard_text(*utterances: Utterance) -> str:
    """The utterances' text, with no marks, and whether it was released or not."""
    return " ".join(filter(None, (one.text or one.withheld_text for one in utterances)))


def defended(name: str, samples: Tensor, rng: np.random.Generator) -> tuple[Tensor, bool]:
    """Pass the samples through a user's defense, and give them with whether it raised an alarm.

    If it has no gradient, the identity's stands in (Athalye et al. 2018).
    """
    with usercode.running(name):
        try:
            given = usercode.named(name)(samples.clone(), rng)
        except RuntimeError as error:
            if "requires grad" not in str(error):  # NumPy takes no tensor that has a gradient
                raise
            given = usercode.named(name)(samples.detach().clone(), rng)
        changed, is_flagged = given if isinstance(given, tuple) else (given, False)
        x = checked_samples(name, changed).to(samples)
        if torch.as_tensor(is_flagged).dtype != torch.bool:
            raise StreamdefError(
                f"{name}: after the samples, give True for an alarm or False, not {is_flagged}"
            )
        is_flagged = bool(is_flagged)
    if samples.requires_grad and not x.requires_grad:
        if len(x) != len(samples):
            raise StreamdefError(f"{name} has no gradient and changes the length, so it cannot be attacked")
        x = x + (samples - samples.detach())
    return x, is_flagged


def checked_samples(name: str, given: object) -> Tensor:
    x = torch.tensor(given.copy()) if isinstance(given, np.ndarray) else given
    if not isinstance(x, Tensor) or x.ndim != 1 or not x.is_floating_point() or not x.isfinite().all():
        raise StreamdefError(
            f"{name} must give samples: a tensor or an array of finite floats, of one dimension"
        )
    return x


def following(then: object, place: object = None) -> Defense:
    """The defense of ours that comes after a user's own."""
    try:
        return Defense(str(then or Defense.OFF))
    except ValueError:
        where = f"{place}: " if place else ""
        raise StreamdefError(f"{where}then: the defenses are {', '.join(Defense)}, not {then!r}") from None
