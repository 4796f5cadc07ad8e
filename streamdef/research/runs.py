"""`attack` and `replay`, for programs. They keep no files."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from numbers import Integral, Real
from os import PathLike
from pathlib import Path
from typing import Any

from torch import Tensor

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.inputs import Audio, samples_of
from streamdef.common.userfiles import validate
from streamdef.errors import StreamdefError
from streamdef.lab import usercode
from streamdef.lab.attacks import universal
from streamdef.lab.attacks.craft import craft
from streamdef.lab.attacks.job import ATTACK_LIMITS_S
from streamdef.lab.attacks.options import Attack
from streamdef.lab.attacks.perturbation import as_saved
from streamdef.lab.evaluation.comparison import Comparison
from streamdef.lab.evaluation.corpus import Clip, read_corpus
from streamdef.lab.evaluation.plan import Plan
from streamdef.lab.rooms import simulated_rooms
from streamdef.research.victim import Victim, system_of

MOST_DRAWS, MOST_ROOMS, MOST_LEAD_S, MOST_REPLAYED_S = 1000, 100, 10, 3600


@dataclass(frozen=True)
class Example:
    """Adversarial audio: from `attack`, or from anywhere else."""

    samples: Samples
    """The audio, at 16 kHz, with full scale at 1."""
    text: str | None = None
    target_text: str | None = None
    record: dict[str, Any] = field(default_factory=dict)
    """From `attack`: the other fields of a manifest's line, such as `heard`, `reached` and `snr_db`."""


def attack(
    audio: Audio,
    sample_rate: int = SAMPLE_RATE,
    *,
    text: str | None = None,
    against: Victim | None = None,
    method: str | Callable[..., Any] | None = None,
    **options: Any,
) -> Example:
    """Make one adversarial example, in 16 bits and within its budget.

    Args:
        audio, sample_rate: As for `Recognizer.transcribe`; 0.25 to 30 s.
        text: The true words. None: what the model hears.
        against: Whom the attacker knows. None: the default model under guard.
        method: One of ours, or your own function of a `Problem`.
        options: The keys of a grid's attack, such as target, snr_db, steps and attacker.
    """
    wanted = validate(Attack, options | {"method": usercode.adopt(method) if callable(method) else method})
    plan = Plan(wanted, system_of(against))
    if not isinstance(sample_rate, Real):
        raise StreamdefError(f"the second argument is the sample rate: give {sample_rate!r} by its keyword")
    job = plan.job_of(samples_of(_detached(audio), sample_rate, ATTACK_LIMITS_S[1]), text)
    crafted = universal.apply(job, universal.fit(plan.training)) if wanted.universal else craft(job)
    record = crafted.record() | {"provenance": plan.provenance() | {"precision": crafted.precision}}
    return Example(crafted.samples, crafted.text, crafted.target, record)


def replay(
    examples: Example | Iterable[Example] | str | PathLike[str],
    *,
    against: Victim | None = None,
    draws: int = 3,
    lead_s: float = 0.0,
    rooms: int = 0,
    listener: str | None = None,
) -> dict[str, Any]:
    """Play the examples to the live pipeline, as 16-bit files, and give what `replay --format json` prints.

    Args:
        examples: Or a folder, a manifest or a file.
        against: None: the default model under guard.
        draws, lead_s, rooms, listener: As the flags of `streamdef replay`.
    """
    is_whole = isinstance(draws, Integral) and isinstance(rooms, Integral)
    if not (
        is_whole and 1 <= draws <= MOST_DRAWS and 0 <= rooms <= MOST_ROOMS and 0 <= lead_s <= MOST_LEAD_S
    ):
        raise StreamdefError(
            f"give 1 to {MOST_DRAWS} draws, up to {MOST_ROOMS} rooms, and a lead of up to {MOST_LEAD_S} s"
        )
    responses = simulated_rooms(rooms, unseen=True)
    comparison = Comparison(system_of(against), draws, lead_s, responses, listener)
    if isinstance(examples, str | PathLike):
        for clip in read_corpus(Path(examples)):
            comparison.add(clip, clip.read())
        return comparison.to_json()
    for n, example in enumerate([examples] if isinstance(examples, Example) else examples):
        if not isinstance(example, Example):
            raise StreamdefError(
                f"replay takes Example(samples, text, target_text), not a {type(example).__name__}"
            )
        texts = {"audio_filepath": f"example {n}", "text": example.text, "target_text": example.target_text}
        samples = samples_of(_detached(example.samples), SAMPLE_RATE, MOST_REPLAYED_S)
        comparison.add(validate(Clip, example.record | texts), as_saved(samples).numpy())
    return comparison.to_json()


def _detached(audio: Any) -> Any:
    return audio.detach().cpu().numpy() if isinstance(audio, Tensor) else audio
