"""Fetch the default checkpoint, and keep its int8 form on disk."""

import logging
import os
import tempfile
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import platformdirs
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from tokenizers import Tokenizer
from torch import Tensor

from streamdef.errors import StreamdefError, first_line
from streamdef.models import int8
from streamdef.models.base import Vocabulary
from streamdef.models.conformer import Conformer, Linear
from streamdef.models.convert import fold, is_product
from streamdef.settings import DEFAULT_MODEL

REVISION = "ad09ba1cc62743fbc9814de5d2016fca9096485a"
LAYERS = 24
CHECKPOINT = "model.safetensors"
INT8_FORMAT = 1

log = logging.getLogger(__name__)


def load_conformer(device: torch.device, precision: str) -> Conformer:
    vocabulary = _vocabulary()
    if precision != "int8":
        return float_conformer(_folded(), vocabulary, device, precision)
    kernel = int8.best_kernel()
    assert kernel is not None
    path = cache_folder() / f"{REVISION}-int8-v{INT8_FORMAT}.safetensors"
    if path.exists():
        try:
            return int8_conformer(path, vocabulary, kernel)
        except SafetensorError:
            log.warning("The converted weights in %s are damaged: converting them again.", path)
    save_int8(_folded(), path)
    return int8_conformer(path, vocabulary, kernel)


def cache_folder() -> Path:
    return Path(os.environ.get("STREAMDEF_CACHE") or platformdirs.user_cache_dir("streamdef"))


def float_conformer(
    folded: Iterable[tuple[str, Tensor]], vocabulary: Vocabulary, device: torch.device, precision: str
) -> Conformer:
    tensors = {name: tensor.to(device, getattr(torch, precision)) for name, tensor in folded}
    layers = [name.removesuffix(".weight") for name in tensors if is_product(name)]
    linears = {n: partial(F.linear, weight=tensors[f"{n}.weight"], bias=tensors[f"{n}.bias"]) for n in layers}
    return Conformer(tensors, linears, vocabulary, precision)


def save_int8(folded: Iterable[tuple[str, Tensor]], path: Path) -> None:
    tensors = {}
    for name, tensor in folded:
        if is_product(name):
            tensors[name], tensors[name.replace(".weight", ".scale")] = int8.quantize(tensor)
        else:
            tensors[name] = tensor.clone()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # Written aside and renamed, so that a killed run or a second one never sees half a file.
        with tempfile.TemporaryDirectory(dir=path.parent) as scratch:
            save_file(tensors, Path(scratch) / path.name)
            (Path(scratch) / path.name).replace(path)
    except (OSError, SafetensorError) as error:
        raise StreamdefError(
            f"cannot save the converted weights (0.7 GB) in {path.parent}: {error}. "
            "STREAMDEF_CACHE names another folder"
        ) from error


def int8_conformer(path: Path, vocabulary: Vocabulary, kernel: int8.Kernel) -> Conformer:
    def load(name: str) -> Tensor:
        # Mapped anew each time, so that the file's pages leave our memory once they are packed.
        with safe_open(path, "pt") as file:
            return file.get_tensor(name)

    def linear(name: str) -> Linear:
        weight = partial(load, f"{name}.weight")
        return int8.Int8Linear(kernel, weight, tensors[f"{name}.scale"], tensors[f"{name}.bias"])

    with safe_open(path, "pt") as file:
        names = list(file.keys())
        tensors = {name: file.get_tensor(name).clone() for name in names if not is_product(name)}
    layers = [name.removesuffix(".weight") for name in names if is_product(name)]
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        linears = dict(zip(layers, pool.map(linear, layers), strict=True))
    return Conformer(tensors, linears, vocabulary, "int8")


def fetch(name: str) -> str:
    """The path of one of the checkpoint's files. Only a missing one touches the network."""
    cached = try_to_load_from_cache(DEFAULT_MODEL, name, revision=REVISION)
    if isinstance(cached, str):
        return cached
    if name == CHECKPOINT:
        log.warning("Downloading %s (2.4 GB, CC BY 4.0). This happens once.", DEFAULT_MODEL)
    try:
        return hf_hub_download(DEFAULT_MODEL, name, revision=REVISION)
    except Exception as error:  # the hub passes on its HTTP client's errors, whose types vary by version
        raise StreamdefError(
            f"cannot download {DEFAULT_MODEL} from huggingface.co: {first_line(error)}"
        ) from error


def _folded() -> Iterator[tuple[str, Tensor]]:
    path = fetch(CHECKPOINT)
    try:
        with safe_open(path, "pt") as file:
            yield from fold(file.get_tensor, LAYERS)
    except SafetensorError as error:
        raise StreamdefError(
            f"{Path(path).resolve()} is damaged: delete it, and it will download again"
        ) from error


def _vocabulary() -> Vocabulary:
    tokenizer = Tokenizer.from_file(fetch("tokenizer.json"))
    tokens = [tokenizer.id_to_token(n) or "" for n in range(tokenizer.get_vocab_size())]
    pieces = ["" if token.startswith("<") else token.replace("▁", " ") for token in tokens]
    return Vocabulary(pieces, blank=len(pieces) - 1, encode=lambda text: tokenizer.encode(text).ids)
