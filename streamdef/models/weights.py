"""Fetch a Conformer's checkpoint, and load it on the back end that suits the device and the precision."""

import logging
from collections.abc import Iterator
from pathlib import Path
from pkgutil import resolve_name

import torch
from huggingface_hub import constants
from safetensors import safe_open
from tokenizers import Tokenizer
from torch import Tensor

from streamdef.common.storage import sha256_of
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
"""The encoder class for each device and precision: by name, so that only the one in use is imported."""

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
    """Whether loading the model takes neither a download nor a conversion."""
    device = choose_device(settings.device, settings.precision)
    if (precision := choose_precision(settings.precision, device)) in INTEGER_PRECISIONS:
        from streamdef.models.fused.cache import cache_path

        return cache_path(spec, precision).exists()
    return _in_hub_cache(spec, CHECKPOINT).is_file()


def fetch(spec: ModelSpec, file: str, sha256: str) -> str:
    """The path of one of the model's files, once it is checked. Only a missing one touches the network."""
    path = _in_hub_cache(spec, file)
    if not path.is_file():
        if constants.HF_HUB_OFFLINE:
            raise StreamdefError(f"cannot download {spec.repository}, since HF_HUB_OFFLINE is set")
        try:
            _download(spec, path, sha256)
        except Exception as error:  # the hub passes on its HTTP client's errors, whose types vary by version
            raise StreamdefError(
                f"cannot download {spec.repository} from huggingface.co: {first_line(error)}"
            ) from error
    elif sha256_of(path) != sha256:
        raise StreamdefError(f"{path.resolve()} is damaged: delete it, and it will download again")
    return str(path)


def _download(spec: ModelSpec, path: Path, sha256: str) -> None:
    """Download a file, from where the last run stopped, and check it.

    `hf_hub_download` starts anew, and leaves a file if killed.
    """
    from filelock import FileLock
    from huggingface_hub import get_hf_file_metadata, hf_hub_url
    from huggingface_hub.file_download import http_get
    from huggingface_hub.utils import build_hf_headers  # type: ignore[attr-defined]

    url = hf_hub_url(spec.repository, path.name, revision=spec.revision)
    size, part = get_hf_file_metadata(url).size, path.with_suffix(".part")
    if path.name == CHECKPOINT:
        log.warning("Downloading %s (%s). This happens once.", spec.repository, spec.notice)
    path.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if path.is_file():  # another run got there before us
            return
        with part.open("ab") as file:
            http_get(url, file, resume_size=file.tell(), headers=build_hf_headers(), expected_size=size)
        if sha256_of(part) != sha256:
            part.unlink()
            raise ValueError(f"{path.name} arrived damaged: try again")
        part.replace(path)


def _in_hub_cache(spec: ModelSpec, file: str) -> Path:
    """A file's path in the hub's cache, by its documented layout.

    The hub's own lookup imports its whole HTTP client.
    """
    folder = "--".join(["models", *spec.repository.split("/")])
    return Path(constants.HF_HUB_CACHE, folder, "snapshots", spec.revision, file)


def _folded(spec: ModelSpec) -> Iterator[tuple[str, Tensor]]:
    with safe_open(fetch(spec, CHECKPOINT, spec.checkpoint_sha256), "pt") as file:
        yield from fold(file.get_tensor, spec)


def _vocabulary(spec: ModelSpec) -> Vocabulary:
    tokenizer = Tokenizer.from_file(fetch(spec, "tokenizer.json", spec.tokenizer_sha256))
    tokens = [tokenizer.id_to_token(n) or "" for n in range(tokenizer.get_vocab_size())]
    pieces = ["" if token.startswith("<") else token.replace("▁", " ") for token in tokens]
    return Vocabulary(pieces, blank=len(pieces) - 1, encode=lambda text: tokenizer.encode(text).ids)
