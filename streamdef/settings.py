"""Every option of the recogniser, with its default and its limits."""

import logging
import random
from collections.abc import Mapping
from enum import StrEnum
from os import PathLike
from pathlib import Path
from typing import Annotated, Any, Self, TypedDict

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, model_validator

from streamdef.common.userfiles import check_version, read_toml, validate
from streamdef.decoding.phrases import MAX_PHRASES, check_phrase, read_phrases

DEFAULT_MODEL = "nvidia/parakeet-ctc-0.6b"
CONFIG_VERSION = 1

log = logging.getLogger(__name__)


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
    FLOAT16 = "float16"
    """On a GPU, another name for bfloat16: the encoder's values do not fit into float16."""
    FLOAT32 = "float32"


class Decoder(Choice):
    KALDI = "kaldi"
    K2 = "k2"


class DigitSystem(Choice):
    HMM = "hmm"
    VTS = "vts"
    SVM = "svm"
    AUGMENTED = "augmented"
    CONFORMER = "conformer"
    COMBINED = "combined"

    @property
    def needs_conformer(self) -> bool:
        return self in (DigitSystem.CONFORMER, DigitSystem.COMBINED)


class Options(BaseModel):
    """Frozen options that refuse unknown names."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    def replace(self, **changes: Any) -> Self:
        """A checked copy. A change to None is left out, as a flag that was not given is."""
        given = {name: value for name, value in changes.items() if value is not None}
        return validate(type(self), self.model_dump() | given)


class Settings(Options):
    """docs/configuration.md describes each field."""

    model: str = DEFAULT_MODEL
    device: Device = Device.AUTO
    precision: Precision = Precision.AUTO
    threads: int | None = Field(default=None, ge=1, le=256)

    defense: Defense = Defense.GUARD
    seed: int | None = Field(default=None, ge=0)
    withhold: bool = False
    threshold: float = Field(default=1.0, gt=0)
    smoothing_sigma: float = Field(default=0.01, gt=0, le=1)
    smoothing_passes: int = Field(default=16, ge=1, le=64)

    phrases: tuple[Annotated[str, AfterValidator(check_phrase)], ...] = Field(
        default=(), max_length=MAX_PHRASES
    )
    decoder: Decoder = Decoder.KALDI

    chunk_s: float = Field(default=0.64, ge=0.08, le=10)
    max_chunk_s: float = Field(default=3.0, ge=0.08, le=10)
    lookahead_s: float = Field(default=1.28, ge=0, le=4)
    context_s: float = Field(default=7.68, ge=0, le=20)
    early_commit: bool = True
    pause_s: float = Field(default=0.7, ge=0.3, le=5)

    @model_validator(mode="after")
    def _withholding_needs_a_verdict(self) -> Self:
        if self.withhold and self.defense != Defense.GUARD:
            raise ValueError(
                f"withhold needs the verdict of the guard defense, and {self.defense} gives none"
            )
        return self

    def undefended(self) -> Self:
        """The same model on the same hardware, read plainly."""
        kept = self.model_dump(include={"model", "device", "precision", "threads", "pause_s"})
        return type(self)(**kept, defense=Defense.OFF)

    def draws(self, count: int, clip: int) -> list[Self]:
        """Settings for `count` independent runs on this clip, or for one run if nothing is drawn."""
        if self.defense in (Defense.OFF, Defense.FIXED, Defense.ISOLATED):
            return [self]
        if self.seed is None:
            return [self] * count
        rng = random.Random(f"{self.seed} {clip}")
        return [self.replace(seed=rng.getrandbits(60)) for _ in range(count)]


class ModelKeywords(TypedDict, total=False):
    """The settings that a stream cannot change, as programs give them."""

    model: str
    device: str
    precision: str
    threads: int | None
    defense: str
    seed: int | None
    threshold: float
    smoothing_sigma: float
    smoothing_passes: int
    decoder: str
    chunk_s: float
    max_chunk_s: float
    lookahead_s: float
    context_s: float
    early_commit: bool
    pause_s: float


def load_settings(
    config: str | PathLike[str] | None = None, grammar: Path | None = None, **overrides: Any
) -> Settings:
    """The defaults, then a TOML file, then the phrases of `grammar` and each override that is not None."""
    fields = {} if config is None else read_toml(Path(config))
    check_version(fields, CONFIG_VERSION, config)
    if grammar is not None:
        overrides["phrases"] = read_phrases(grammar)
    elif fields.get("phrases") == []:
        log.warning("%s: `phrases` is empty, so there is no grammar, and any speech is accepted.", config)
    return validate(Settings, fields, config).replace(**overrides)


def resolve_settings(config: str | PathLike[str] | Settings | None, keywords: Mapping[str, Any]) -> Settings:
    """As a program gives them. Its `seed=None` asks for secret draws, whatever the config says."""
    settings = (
        config.replace(**keywords) if isinstance(config, Settings) else load_settings(config, **keywords)
    )
    if "seed" in keywords and keywords["seed"] is None:
        return settings.model_copy(update={"seed": None})
    return settings
