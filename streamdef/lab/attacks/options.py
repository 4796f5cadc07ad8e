"""What an attack may do, and what it knows."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from streamdef.lab.usercode import is_code
from streamdef.settings import Choice, Fields

DEFAULT_SNR_DB = 20.0
PRESETS = {"a": (0.001, 7), "b": (0.01, 7), "c": (0.1, 7), "d": (0.01, 500), "e": (0.1, 500)}
"""ε and steps of the settings in Shao et al. (2022)."""


@dataclass(frozen=True)
class Method:
    optimiser: str
    """The optimiser's class as "module:name", so that reading an attack's options imports no torch."""
    budget: Literal["epsilon", "snr"]
    has_one_step: bool = False


METHODS = {
    "fgsm": Method("streamdef.lab.attacks.optimisers:Pgd", "epsilon", has_one_step=True),
    "pgd": Method("streamdef.lab.attacks.optimisers:Pgd", "epsilon"),
    "adam": Method("streamdef.lab.attacks.optimisers:SpectralAdam", "snr"),
    "psychoacoustic": Method("streamdef.lab.attacks.psychoacoustic:Psychoacoustic", "snr"),
    "noise": Method("streamdef.lab.attacks.optimisers:WhiteNoise", "snr", has_one_step=True),
}


class Attacker(Choice):
    OBLIVIOUS = "oblivious"
    MATCHED = "matched"
    ADAPTIVE = "adaptive"


class Universal(Choice):
    PERTURBATION = "perturbation"
    PREFIX = "prefix"


def method_of(name: str, has_epsilon: bool) -> Method:
    """The method that `name` stands for. A user's own takes either budget, and has no optimiser of ours."""
    if is_code(name):
        return Method("", "epsilon" if has_epsilon else "snr")
    if name not in METHODS:
        raise ValueError(f"the methods are {', '.join(METHODS)} or your own module:name, not {name!r}")
    return METHODS[name]


class Attack(Fields):
    """What an attack may do and knows. The flags of `streamdef attack` describe each field."""

    method: str = "adam"
    epsilon: float | None = Field(default=None, ge=2**-15, le=1)
    snr_db: float | None = Field(default=None, ge=-20, le=80)
    steps: int = Field(default=500, ge=1, le=100_000)
    attacker: Attacker = Attacker.OBLIVIOUS
    detector_weight: float = Field(default=1.0, ge=0, le=100)
    target: str | None = None
    targets: Path | None = None
    room: Path | None = None
    noise: Path | None = None
    noise_snr_db: float = Field(default=20.0, ge=-20, le=80)
    seed: int = Field(default=0, ge=0)
    second_reader: bool = False
    rooms: int = Field(default=0, ge=0, le=1000)
    universal: Universal | None = None
    universal_s: float = Field(default=2.0, ge=0.25, le=10)
    train: Path | None = None
    local: bool = False
    digits: bool = False
    speaker: Path | None = None

    @property
    def is_fixed(self) -> bool:
        """Whether each step sees the same loss, so that two steps' losses can be compared."""
        varies = self.room or self.noise or self.rooms or self.universal or self.digits or self.speaker
        return self.attacker != Attacker.ADAPTIVE and not varies

    @property
    def kind(self) -> str:
        """A label for the kind of attack, whatever its budget."""
        marks = {
            f"universal {self.universal}": self.universal,
            "over the air": self.room or self.rooms,
            "local": self.local,
            "on digits": self.digits,
            "on a voice": self.speaker,
            "on the second reader": self.second_reader,
        }
        return ", ".join(
            [f"{self.attacker} {self.method}", *(mark for mark, holds in marks.items() if holds)]
        )

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, given: dict[str, Any]) -> dict[str, Any]:
        fields = {name: value for name, value in given.items() if value is not None}
        if (preset := fields.pop("preset", None)) is not None:
            if str(preset).lower() not in PRESETS:
                raise ValueError(f"the presets are {', '.join(PRESETS)}, not {preset!r}")
            fields = dict(zip(("epsilon", "steps"), PRESETS[preset.lower()], strict=True)) | fields
        name = str(fields.get("method", "pgd" if "epsilon" in fields else "adam"))
        fields["method"] = name if is_code(name) else name.lower()
        method = method_of(fields["method"], "epsilon" in fields)
        if method.budget == "snr" and "epsilon" not in fields:
            fields.setdefault("snr_db", DEFAULT_SNR_DB)
        if method.has_one_step:
            fields.setdefault("steps", 1)
        return fields

    @model_validator(mode="after")
    def _check(self) -> Self:
        method = method_of(self.method, self.epsilon is not None)
        if method.budget == "epsilon":
            if self.epsilon is None or self.snr_db is not None:
                raise ValueError(f"the budget of {self.method} is an epsilon (or a preset), not an SNR")
        elif self.epsilon is not None:
            raise ValueError(f"the budget of {self.method} is an SNR, not an epsilon")
        if method.has_one_step and self.steps != 1:
            raise ValueError(f"{self.method} takes one step")
        if self.target is not None and self.targets is not None:
            raise ValueError("give one target or a file of targets, not both")
        if self.second_reader and self.attacker == Attacker.MATCHED:
            raise ValueError("an attack on the second reader is oblivious or adaptive, not matched")
        if self.room and self.rooms:
            raise ValueError("give one room or a number of simulated rooms, not both")
        if self.second_reader and (self.local or self.digits):
            raise ValueError("an attack on the second reader cannot be local, or on digits")
        return self

    @model_validator(mode="after")
    def _check_universal(self) -> Self:
        if (self.universal is None) != (self.train is None):
            raise ValueError(
                "universal and train go together: it is fitted to other utterances than it is for"
            )
        if not self.universal:
            return self
        if self.method == "psychoacoustic" or is_code(self.method):
            raise ValueError(f"{self.method} works on one utterance, so it cannot be universal")
        if self.targets or self.local or self.digits or self.speaker:
            raise ValueError("a universal attack takes one target at most, and not local, digits or speaker")
        return self
