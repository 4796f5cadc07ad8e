"""What an attack is played to: a recogniser, the options of its stream, and perhaps a user's own defense."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor

from streamdef.audio import Samples
from streamdef.common import usercode
from streamdef.common.storage import digest
from streamdef.errors import StreamdefError
from streamdef.recognizer import Recognizer
from streamdef.results import Transcript
from streamdef.settings import Defense, Settings
from streamdef.verdict.options import Choices, StreamOptions


@dataclass(frozen=True)
class System:
    settings: Settings
    options: StreamOptions = field(default_factory=StreamOptions)
    own_defense: str | None = None
    """The `module:name` of a function that the audio passes through first."""

    def hear(self, samples: Samples) -> tuple[Transcript, bool]:
        """What it makes of the audio, and whether the user's defense raised an alarm."""
        samples, is_flagged = self.through_own_defense(samples)
        return self.recognizer().transcribe(samples), is_flagged

    @property
    def second_reader_leads(self) -> bool:
        return Choices().updated(self.options, self.settings).second_reader_leads(self.settings)

    def recognizer(self) -> Recognizer:
        return Recognizer(config=self.settings, **self.options)

    def through_own_defense(self, samples: Samples) -> tuple[Samples, bool]:
        if not self.own_defense:
            return samples, False
        rng = np.random.default_rng(self.settings.seed)
        x, is_flagged = defended(self.own_defense, torch.tensor(samples), rng)
        return x.detach().cpu().numpy(), is_flagged

    def undefended(self) -> Self:
        """The recogniser that gives the words, with no check."""
        kept: Any = {name: self.options.get(name) for name in ("written", "language") if name in self.options}
        return type(self)(self.settings.undefended(), kept)

    def draws(self, count: int, clip: int) -> list[Self]:
        """The first has the seed itself, and so the view that a matched attack was made for."""
        return [self, *self.fresh_draws(count, clip)[1:]]

    def fresh_draws(self, count: int, clip: int) -> list[Self]:
        """A user's defense may be random, though what follows it is not."""
        drawn = self.settings.replace(defense=Defense.GUARD) if self.own_defense else self.settings
        seeds = [one.seed for one in drawn.draws(count, clip)]
        return [replace(self, settings=self.settings.replace(seed=seed)) for seed in seeds]

    def beyond_settings(self) -> list[dict[str, Any]]:
        """All else that its result depends on. Files and code count by their content."""
        options = {
            name: digest(Path(value).read_bytes()) if isinstance(value, Path) else value
            for name, value in self.options.items()
        }
        code = usercode.fingerprints(self.own_defense, self.settings.model)
        return [part for part in (options, code) if part]


def has_alarm(transcript: Transcript) -> bool:
    """Suspect speech, another voice, or a doubt where that withholds the words, as it does with digits."""
    findings = (finding for utterance in transcript.utterances for finding in utterance.findings)
    return transcript.suspect or any(finding.outcome != "clear" for finding in findings)


def defended(name: str, samples: Tensor, rng: np.random.Generator) -> tuple[Tensor, bool]:
    """Through a user's defense. Without a gradient, the identity's stands in (Athalye et al. 2018)."""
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
