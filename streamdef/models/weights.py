"""Fetch a Conformer's checkpoint, and load it on the back end that suits the device and the precision."""

import logging
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import torch
from huggingface_hub import constants
from safetensors import SafetensorError, safe_open
from tokenizers import Tokenizer
from torch import Tensor

from streamdef.errors import StreamdefError, first_line
from streamdef.models.base import Vocabulary
from streamdef.models.conformer import Conformer
from streamdef.models.convert import fold
from streamdef.models.encoder import Encoder
from streamdef.models.hardware import INTEGER_PRECISIONS, choose_device, choose_precision
from streamdef.models.spec import ModelSpec
from streamdef.models.tdt import TdtHead, Transducer
from streamdef.settings import Settings

CHECKPOINT = "model.safetensors"
BACK_ENDS = {
    ("cpu", "int4"): "streamdef.models.fused.encoder:FusedEncoder",
    ("cpu", "int8"): "streamdef.models.fused.encoder:FusedEncoder",
    ("cpu", "bfloat16"): "streamdef.models.encoder:Encoder",
    ("cpu", "float32"): "streamdef.models.encoder:Encoder",
    ("cuda", "bfloat16"): "streamdef.models.graphs:GraphedEncoder",
    ("cuda", "float32"): "streamdef.models.graphs:GraphedEncoder",
}
"""By name, so that only the one in use is imported."""

log = logging.getLogger(__name__)


def load_conformer(spec: ModelSpec, device: torch.device, precision: str) -> Conformer:
    vocabulary, encoder = _vocabulary(spec), _encoder(spec, device, precision)
    return Conformer(encoder, spec.head(encoder.tensors), vocabulary)


def load_transducer(spec: ModelSpec, device: torch.device, precision: str) -> Transducer:
    vocabulary, encoder = _vocabulary(spec), _encoder(spec, device, precision)
    return Transducer(encoder, TdtHead(encoder.tensors), vocabulary)


def _encoder(spec: ModelSpec, device: torch.device, precision: str) -> Encoder:
    back_end: type[Encoder] = resolve_name(BACK_ENDS[device.type, precision])
    return back_end.load(spec, _folded(spec), device, precision)


def is_on_disk(spec: ModelSpec, settings: Settings) -> bool:
    """Whether loading it takes neither a download nor a conversion."""
    device = choose_device(settings.device, settings.precision)
    if (precision := choose_precision(settings.precision, device)) in INTEGER_PRECISIONS:
        from streamdef.models.fused.cache import cache_path

        return cache_path(spec, precision).exists()
    return _in_hub_cache(spec, CHECKPOINT).is_file()


def fetch(spec: ModelSpec, file: str) -> str:
    """The path of one of the checkpoint's files. Only a missing one touches the network."""
    if (cached := _in_hub_cache(spec, file)).is_file():
        return str(cached)
    from huggingface_hub import hf_hub_download

    if file == CHECKPOINT:
        log.warning("Downloading %s (%s). This happens once.", spec.repository, spec.notice)
    try:
        return hf_hub_download(spec.repository, file, revision=spec.revision)
    except Exception as error:  # the hub passes on its HTTP client's errors, whose types vary by version
        raise StreamdefError(
            f"cannot download {spec.repository} from huggingface.co: {first_line(error)}"
        ) from error


def _in_hub_cache(spec: ModelSpec, file: str) -> Path:
    """By the cache's documented layout: the hub's own lookup imports its whole HTTP client."""
    folder = "--".join(["models", *spec.repository.split("/")])
    return Path(constants.HF_HUB_CACHE, folder, "snapshots", spec.revision, file)


def _folded(spec: ModelSpec) -> Iterator[tuple[str, Tensor]]:
    path = fetch(spec, CHECKPOINT)
    try:
        with safe_open(path, "pt") as file:
            yield from fold(file.get_tensor, spec)
    except SafetensorError as error:
        raise _damaged(path) from error


def _damaged(path: str) -> StreamdefError:
    return StreamdefError(f"{Path(path).resolve()} is damaged: delete it, and it will download again")


def _vocabulary(spec: ModelSpec) -> Vocabulary:
    path = fetch(spec, "tokenizer.json")
    try:
        tokenizer = Tokenizer.from_file(path)
    except Exception as error:  # tokenizers raises nothing narrower
        raise _damaged(path) from error
    tokens = [tokenizer.id_to_token(n) or "" for n in range(tokenizer.get_vocab_size())]
    pieces = ["" if token.startswith("<") else token.replace("▁", " ") for token in tokens]
    return Vocabulary(pieces, blank=len(pieces) - 1, encode=lambda text: tokenizer.encode(text).ids)
