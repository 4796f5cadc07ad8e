"""The settings of the model and the defense, and the marks from which flags and server fields derive."""

from dataclasses import dataclass
from enum import StrEnum
from typing import Annotated, Any, Self, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationInfo, field_validator

from streamdef.common.userfiles import validate

DEFAULT_MODEL = "nvidia/parakeet-ctc-0.6b"
RATES = (0.001, 0.05)
"""Of false alarms: the range that the guard's calibration has the data for."""


@dataclass(frozen=True)
class Flag:
    """Marks an option that the command line sets."""

    name: str
    help: str
    metavar: str | None = None
    type: Any = None
    """What the flag takes, if not the option's own type."""
    key: str | None = None
    """The part of the option that it sets, where several flags make up one option."""


@dataclass(frozen=True)
class ByClient:
    """Marks an option that a server's clients may set, with what they may send. That is never a file."""

    type: Any


HARDWARE = object()
"""Marks an option that says where the work is done. A finished run is not repeated for it."""


class Choice(StrEnum):
    """A word from a short list, in any letter case."""

    @classmethod
    def _missing_(cls, value: object) -> Self | None:
        return next((choice for choice in cls if choice == str(value).lower()), None)


class Defense(Choice):
    GUARD = "guard"
    RANDOM = "random"
    FIXED = "fixed"
    OFF = "off"
    ISOLATED = "isolated"
    SMOOTHING = "smoothing"

    @property
    def reads_whole(self) -> bool:
        return self in (Defense.OFF, Defense.SMOOTHING)


class Device(Choice):
    AUTO = "auto"
    CPU = "cpu"
    CUDA = "cuda"


class Precision(Choice):
    AUTO = "auto"
    INT8 = "int8"
    INT4 = "int4"
    """The weights alone: the products still run in int8."""
    BFLOAT16 = "bfloat16"
    FLOAT32 = "float32"


class Decoder(Choice):
    KALDI = "kaldi"
    K2 = "k2"


class DigitSystem(Choice):
    HMM = "hmm"
    VTS = "vts"
    SVM = "svm"
    AUGMENTED = "augmented"
    LATTICE = "lattice"
    CONFORMER = "conformer"
    COMBINED = "combined"

    @property
    def needs_conformer(self) -> bool:
        return self in (DigitSystem.CONFORMER, DigitSystem.COMBINED)


class Fields(BaseModel):
    """Frozen fields that refuse unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @field_validator("*", mode="before")
    @classmethod
    def _no_boolean_for_a_number(cls, value: Any, info: ValidationInfo) -> Any:
        """Or `seed = false` would be the seed 0."""
        kind = cls.model_fields[str(info.field_name)].annotation
        if isinstance(value, bool) and {int, float} & {kind, *get_args(kind)}:
            raise ValueError("give a number, or leave it out")
        return value

    @classmethod
    def marked(cls, mark: object) -> set[str]:
        return {name for name, field in cls.model_fields.items() if mark in field.metadata}

    def replace(self, **changes: Any) -> Self:
        """A checked copy. A change to None is left out, as a flag that was not given is."""
        given = {name: value for name, value in changes.items() if value is not None}
        return validate(type(self), dict(self) | given)


class Settings(Fields):
    """The part of `Options` that a stream cannot change. docs/reference.md is made from its fields."""

    model: Annotated[str, Flag("--model", "Another CTC model: a Hugging Face name or a folder.", "NAME")] = (
        DEFAULT_MODEL
    )
    """Any other model than ours needs the `transformers` extra, and runs in float32."""
    device: Annotated[Device, HARDWARE, Flag("--device", "Where the model runs.")] = Device.AUTO
    precision: Precision = Precision.AUTO
    """`auto` is `int8` on a CPU and `bfloat16` on a GPU. There are also `float32`, and `int4` on a CPU."""
    threads: Annotated[
        int | None,
        HARDWARE,
        Flag("--threads", "CPU threads for the model.  [default: as many as are free and useful]", "N"),
    ] = Field(default=None, ge=1, le=256)
    """It holds for the whole process."""

    defense: Annotated[Defense, Flag("--defense", "How the audio is read.")] = Defense.GUARD
    seed: Annotated[
        int | None, Flag("--seed", "Repeatable draws, for tests: whoever knows the seed knows the secret.")
    ] = Field(default=None, ge=0)
    false_alarm_rate: Annotated[
        float,
        Flag(
            "--false-alarm-rate",
            "The share of honest speech that guard may call suspect: 0.001 to 0.05.",
            "SHARE",
        ),
    ] = Field(default=0.01, ge=RATES[0], le=RATES[1])
    smoothing_sigma: float = Field(default=0.01, gt=0, le=1)
    """The noise of the defense `smoothing`, where full scale is 1."""
    smoothing_passes: int = Field(default=16, ge=1, le=64)
    """The readings that it votes on."""
    decoder: Annotated[Decoder, Flag("--decoder", "What searches a grammar.")] = Decoder.KALDI
    """`k2` needs a build of it that fits your PyTorch."""

    chunk_s: Annotated[float, Flag("--chunk", "Seconds in a chunk; their mean, if random.", "S")] = Field(
        default=0.64, ge=0.08, le=10
    )
    """Smaller chunks give words sooner, and cost more compute."""
    max_chunk_s: float = Field(default=3.0, ge=0.08, le=10)
    """How far chunks may grow on a machine that is slow, or has fallen behind."""
    lookahead_s: float = Field(default=1.28, ge=0, le=4)
    """The audio that is heard after a frame before that is final. With less, accuracy falls quickly."""
    context_s: float = Field(default=7.68, ge=0, le=20)
    """The audio before a chunk that the model remembers."""
    early_commit: bool = True
    """Whether a word that is certain becomes final before the look-ahead has passed."""
    pause_s: float = Field(default=0.7, ge=0.3, le=5)
    """The silence that ends an utterance. Raise it for slow speakers."""

    @property
    def finds_sentences(self) -> bool:
        """Whether a stream listens for those of a fixed language: phrases or commands."""
        return False

    def undefended(self) -> Self:
        """The same model on the same hardware, read plainly."""
        kept = self.model_dump(include={"model", "device", "precision", "threads", "pause_s"})
        return type(self)(**kept, defense=Defense.OFF)
