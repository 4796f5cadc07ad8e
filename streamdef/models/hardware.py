"""Choose the device and the precision."""

import logging
import warnings
from functools import cache

import torch

from streamdef.errors import StreamdefError, first_line
from streamdef.settings import Device, Precision

CPU, CUDA = torch.device("cpu"), torch.device("cuda")
INTEGER_PRECISIONS = (Precision.INT8, Precision.INT4)
"""The precisions of the compiled operators, which only the CPU runs."""

log = logging.getLogger(__name__)


def choose_device(wanted: Device, precision: Precision = Precision.AUTO) -> torch.device:
    if wanted == Device.CUDA and not torch.cuda.is_available():
        raise StreamdefError("this PyTorch finds no CUDA device: use --device cpu")
    if wanted == Device.CPU or (wanted == Device.AUTO and precision in INTEGER_PRECISIONS):
        return CPU
    if not torch.cuda.is_available():
        return CPU
    if fault := gpu_fault():
        return instead_of_gpu(wanted, fault)
    return CUDA


def instead_of_gpu(wanted: Device, fault: str) -> torch.device:
    """Fall back to the CPU with one warning, or raise an error if the GPU was asked for by name."""
    if wanted == Device.CUDA:
        raise StreamdefError(f"the GPU cannot be used ({fault}): use --device cpu")
    say_cpu_is_used(fault)
    return CPU


@cache
def gpu_fault() -> str | None:
    """Why the GPU cannot run a product: this torch may have no kernels for it, or it may be full."""
    try:
        with warnings.catch_warnings(action="ignore"):  # torch says the same in ten lines
            ones = torch.ones(8, 8, device=CUDA)
            (ones @ ones).sum().item()
    except RuntimeError as error:
        return first_line(error)
    return None


@cache
def say_cpu_is_used(fault: str) -> None:
    log.warning("The GPU cannot be used (%s): running on the CPU.", fault)


def fastest_precision(device: torch.device) -> str:
    """The fastest precision that the device supports.

    It is never float16, whose largest value is 65,504: the encoder's input reaches 160,000.
    """
    if device.type == "cuda":
        return "bfloat16" if torch.cuda.is_bf16_supported(including_emulation=False) else "float32"
    return "int8"


def choose_precision(wanted: Precision, device: torch.device) -> str:
    if wanted in (Precision.FLOAT32, Precision.BFLOAT16):
        return wanted.value
    fastest = fastest_precision(device)
    if wanted == Precision.INT4 and device.type == "cpu":
        return wanted.value
    if wanted in (Precision.AUTO, fastest):
        return fastest
    raise StreamdefError(f"{wanted} is not available on this {device.type} device: use precision auto")
