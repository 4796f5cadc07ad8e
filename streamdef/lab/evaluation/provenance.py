"""What a result must record so that it can be cited, and made again."""

from importlib.metadata import version
from pathlib import Path
from typing import Any

from huggingface_hub import try_to_load_from_cache

from streamdef.common.storage import build
from streamdef.lab import usercode
from streamdef.lab.attacks.system import System
from streamdef.models import hardware
from streamdef.models.loading import CONFORMERS
from streamdef.models.tdt import PARAKEET_TDT
from streamdef.settings import Settings


def software() -> dict[str, Any]:
    return {"streamdef": version("streamdef"), "build": build(), "torch": version("torch")}


def revision(model: str) -> str | None:
    """The commit on Hugging Face of a model that has been loaded. None for a folder, or for code."""
    for spec in (*CONFORMERS, PARAKEET_TDT):
        if spec.name == model:
            return spec.revision
    if usercode.is_code(model) or Path(model).is_dir():
        return None
    file = try_to_load_from_cache(model, "config.json")
    return Path(file).parent.name if isinstance(file, str) else None


def describe(system: System) -> dict[str, Any]:
    settings = system.options
    model = PARAKEET_TDT.name if settings.second_reader_leads else settings.model
    row = {"model": model, "revision": revision(model), "seed": settings.seed}
    is_ours = any(spec.name == model for spec in (*CONFORMERS, PARAKEET_TDT))
    device = hardware.choose_device(settings.device, settings.precision)
    row["precision"] = hardware.choose_precision(settings.precision, device) if is_ours else "float32"
    further: dict[str, Any] = {
        "settings": settings.model_dump(mode="json", include={*Settings.model_fields}),
        "options": settings.model_dump(mode="json", exclude={*Settings.model_fields}, exclude_defaults=True),
        "own_defense": system.own_defense,
        "code": usercode.fingerprints(system.own_defense, settings.model),
    }
    if settings.writes:
        further["second_reader"] = {"model": PARAKEET_TDT.name, "revision": PARAKEET_TDT.revision}
    return row | further
