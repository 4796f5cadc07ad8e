"""Fetch the default checkpoint, and load it in each precision."""

import logging
import os
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path

import platformdirs
import torch
import torch.nn.functional as F
from huggingface_hub import hf_hub_download, try_to_load_from_cache
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer
from torch import Tensor

from streamdef.errors import StreamdefError, first_line
from streamdef.models import int8
from streamdef.models.base import Vocabulary
from streamdef.models.conformer import Conformer
from streamdef.models.convert import fold, is_product
from streamdef.models.fused.cache import packed_weights
from streamdef.models.fused.encoder import FusedConformer
from streamdef.models.graphs import GraphedConformer
from streamdef.settings import DEFAULT_MODEL

REVISION = "ad09ba1cc62743fbc9814de5d2016fca9096485a"
LAYERS = 24
CHECKPOINT = "model.safetensors"
INT8_FORMAT = 2

log = logging.getLogger(__name__)


def load_conformer(device: torch.device, precision: str) -> Conformer:
    vocabulary = _vocabulary()
    if precision != "int8":
        return float_conformer(_folded(), vocabulary, device, precision)
    kernel = int8.best_kernel()
    assert kernel is not None
    path = cache_folder() / f"{REVISION}-int8-v{INT8_FORMAT}.safetensors"
    return FusedConformer(packed_weights(path, _folded()), vocabulary, kernel)


def cache_folder() -> Path:
    return Path(os.environ.get("STREAMDEF_CACHE") or platformdirs.user_cache_dir("streamdef"))


def float_conformer(
    folded: Iterable[tuple[str, Tensor]], vocabulary: Vocabulary, device: torch.device, precision: str
) -> Conformer:
    tensors = {name: tensor.to(device, getattr(torch, precision)) for name, tensor in folded}
    layers = [name.removesuffix(".weight") for name in tensors if is_product(name)]
    linears = {n: partial(F.linear, weight=tensors[f"{n}.weight"], bias=tensors[f"{n}.bias"]) for n in layers}
    return (Conformer if device.type == "cpu" else GraphedConformer)(tensors, linears, vocabulary, precision)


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
        raise _damaged(path) from error


def _damaged(path: str) -> StreamdefError:
    return StreamdefError(f"{Path(path).resolve()} is damaged: delete it, and it will download again")


def _vocabulary() -> Vocabulary:
    path = fetch("tokenizer.json")
    try:
        tokenizer = Tokenizer.from_file(path)
    except Exception as error:  # tokenizers raises nothing narrower
        raise _damaged(path) from error
    tokens = [tokenizer.id_to_token(n) or "" for n in range(tokenizer.get_vocab_size())]
    pieces = ["" if token.startswith("<") else token.replace("▁", " ") for token in tokens]
    return Vocabulary(pieces, blank=len(pieces) - 1, encode=lambda text: tokenizer.encode(text).ids)
