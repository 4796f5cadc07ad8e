"""A recogniser with its defense, in differentiable form."""

from collections.abc import Callable
from os import PathLike
from typing import Any

import numpy as np
from torch import Tensor

from streamdef.audio import SAMPLE_RATE
from streamdef.decoding.greedy import decode
from streamdef.decoding.words import join
from streamdef.errors import StreamdefError
from streamdef.lab import usercode
from streamdef.lab.attacks import readings
from streamdef.lab.attacks.losses import TowardsTarget
from streamdef.lab.attacks.system import System, checked_samples, defended, following
from streamdef.lab.own_model import register
from streamdef.lab.wer import normalise
from streamdef.models.base import MAX_WHOLE_S
from streamdef.models.loading import load_model
from streamdef.models.margin import with_margin
from streamdef.options import load_options
from streamdef.settings import Defense

SHORTEST_S, LOUDEST = 0.25, 8.0


class Victim:
    def __init__(
        self,
        *,
        model: str | Callable[[], Any] | None = None,
        defense: str | Callable[..., Any] | None = None,
        then: str | None = None,
        config: str | PathLike[str] | None = None,
        **settings: Any,
    ) -> None:
        """Load the model.

        Args:
            model: A name, or a class or function that makes your own.
            defense: One of ours, or your own function of the samples and a NumPy generator.
            then: The defense of ours that follows your own; "off" if None.
            config: A TOML file of settings.
            settings: As for `Recognizer`. Of a stream's options, it takes written, language, digits and
                speaker, which count in `replay`.
        """
        own = usercode.adopt(defense) if callable(defense) else None
        if then and not own:
            raise StreamdefError("`then` names what follows a defense of your own, and there is none")
        if hasattr(model, "read") and not isinstance(model, type):
            raise StreamdefError(
                "model: give the class, or a function that makes the model, and not the model"
            )
        if not isinstance(settings.get("speaker"), str | PathLike | None):
            raise StreamdefError("speaker: give the file of a profile")
        if callable(model):
            register(model := usercode.adopt(model))
        settings["model"] = model
        settings["defense"] = following(then) if own else defense
        chosen = load_options(config, **settings)
        self._system, self._model = System(chosen, own), load_model(chosen)
        self._rng = np.random.default_rng(chosen.seed)
        self.vocabulary = self._model.vocabulary

    @property
    def readings(self) -> tuple[str, ...]:
        """The names of all the readings that must bear a text out for this defense to clear it."""
        return tuple(readings.BY_NAME) if self._system.options.defense == Defense.GUARD else ("view",)

    def read(self, samples: Tensor, reading: str = "plain") -> Tensor:
        """16 kHz samples -> log-posteriors [frames, tokens], differentiably, and with fresh draws.

        Args:
            samples: Up to 30 s, with full scale at 1.
            reading: "plain" is with no defense of ours, and "view" is through it. "soft" and
                "harsh" are the probes of guard. A defense of your own comes before each.
        """
        if reading not in readings.BY_NAME:
            raise StreamdefError(f"the readings are {', '.join(readings.BY_NAME)}, not {reading!r}")
        x, system = checked_samples("the caller", samples).float().to(self._model.device), self._system
        if not SHORTEST_S <= len(x) / SAMPLE_RATE <= MAX_WHOLE_S:
            raise StreamdefError(f"a reading takes {SHORTEST_S} to {MAX_WHOLE_S:g} s of audio")
        if x.abs().max() > LOUDEST:
            raise StreamdefError("full scale is 1 here: divide 16-bit samples, and their budget, by 32768")
        if system.own_defense:
            x, _ = defended(system.own_defense, x, self._rng)
        read = readings.BY_NAME[reading].read(self._model, system.options, with_margin(x), self._rng)
        return self._model.read(read.samples) if isinstance(read, readings.ReadWhole) else read

    def loss(self, log_posteriors: Tensor, text: str) -> Tensor:
        """The CTC loss of `text`, divided by its number of tokens."""
        if not isinstance(text, str):
            raise StreamdefError(f"the text must be one string, not {text!r}")
        return TowardsTarget(self.vocabulary, normalise(text), len(log_posteriors))(log_posteriors)

    def decode(self, log_posteriors: Tensor) -> str:
        return join(decode(log_posteriors.detach(), self.vocabulary))


def checked(victim: Victim | None) -> Victim:
    if not isinstance(victim, Victim | None):
        raise StreamdefError(f"give a research.Victim, such as Victim(defense=...), not {victim!r}")
    return victim or Victim()


def system_of(victim: Victim | None) -> System:
    return checked(victim)._system
