"""Choose the device and the precision, and load the model that the settings name."""

import logging
from functools import lru_cache

import torch

from streamdef.audio import SAMPLE_RATE
from streamdef.errors import StreamdefError
from streamdef.models import int8
from streamdef.models.base import CtcModel
from streamdef.models.fused import simd
from streamdef.models.huggingface import HuggingFaceCtc
from streamdef.models.weights import load_conformer
from streamdef.settings import DEFAULT_MODEL, Device, Precision, Settings

log = logging.getLogger(__name__)


def load_model(settings: Settings) -> CtcModel:
    """A warm model. Callers with the same model, device and precision share one."""
    if settings.threads:
        torch.set_num_threads(settings.threads)
    return _load(settings.model, settings.device, settings.precision)


@lru_cache(maxsize=1)
def _load(name: str, wanted_device: Device, wanted_precision: Precision) -> CtcModel:
    device = choose_device(wanted_device)
    model: CtcModel
    if name == DEFAULT_MODEL:
        model = load_conformer(device, choose_precision(wanted_precision, device))
    elif wanted_precision in (Precision.AUTO, Precision.FLOAT32):
        model = HuggingFaceCtc(name, device)
    else:
        raise StreamdefError(f"{name} runs in float32 only, not in {wanted_precision}")
    with torch.inference_mode():
        model.read(torch.zeros(SAMPLE_RATE))
    return model


def choose_device(wanted: Device) -> torch.device:
    if wanted == Device.CUDA and not torch.cuda.is_available():
        raise StreamdefError("this PyTorch finds no CUDA device: use --device cpu")
    return torch.device("cuda" if wanted != Device.CPU and torch.cuda.is_available() else "cpu")


def has_int8() -> bool:
    return simd.IS_SUPPORTED and int8.best_kernel() is not None


def choose_precision(wanted: Precision, device: torch.device) -> str:
    fast = "float16" if device.type == "cuda" else "int8" if has_int8() else "float32"
    if wanted == Precision.AUTO:
        if fast == "float32":
            log.warning("This CPU has no fast int8 path: using float32, which is slower and takes 3 GB.")
        return fast
    if wanted not in (fast, "float32"):
        raise StreamdefError(f"{wanted} is not available on this {device.type} device: use precision auto")
    return wanted.value
