"""Keep the packed weights on disk, so that only the first run converts them."""

import logging
import mmap
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import torch
from filelock import FileLock
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from streamdef.common.storage import cache_folder
from streamdef.errors import StreamdefError, first_line
from streamdef.models import int8
from streamdef.models.convert import is_product
from streamdef.models.fused.packing import pack
from streamdef.models.spec import ModelSpec

FORMAT = 2
TENSORS_AT_ONCE = 32

log = logging.getLogger(__name__)


def cache_path(spec: ModelSpec) -> Path:
    return cache_folder() / f"{spec.revision}-int8-v{FORMAT}.safetensors"


def packed_weights(path: Path, folded: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
    """`folded` is read only if the file is missing or damaged."""
    if tensors := _load(path):
        return tensors
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if tensors := _load(path):  # another first run got there before us
                return tensors
            if path.exists():
                log.warning("The converted weights in %s are damaged: converting them again.", path)
            tensors = _convert(folded)
            _save(path, tensors)
    except (OSError, SafetensorError) as error:
        log.warning(
            "Cannot keep the converted weights (0.7 GB) in %s (%s), so each start converts them again. "
            "STREAMDEF_CACHE names another folder.",
            path.parent,
            first_line(error),
        )
        return tensors or _convert(folded)
    tensors.clear()  # before the copy in one block is made
    if not (tensors := _load(path)):
        raise StreamdefError(f"{path} does not read back as it was written: check the disk")
    return tensors


def _convert(folded: Iterable[tuple[str, Tensor]]) -> dict[str, Tensor]:
    tensors: dict[str, Tensor] = {}
    for name, tensor in folded:  # each weight comes before its bias
        if is_product(name):
            tensors[name], tensors[name.replace(".weight", ".bias")] = pack(*int8.quantize(tensor))
        elif name in tensors:
            tensors[name][1] = tensor
        else:
            tensors[name] = tensor.clone()
    return tensors


def _save(path: Path, tensors: dict[str, Tensor]) -> None:
    scratch = path.with_suffix(".part")
    try:
        save_file(tensors, scratch, {"checksum": _checksum(tensors)})
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _load(path: Path) -> dict[str, Tensor] | None:
    """Copied out of the mapped file into one aligned block, which the system can give huge pages."""
    try:
        with safe_open(path, "pt") as file:
            names, expected = list(file.keys()), (file.metadata() or {}).get("checksum")
        block = np.empty(path.stat().st_size + mmap.PAGESIZE, np.uint8)
        tensors, used = {}, 0
        for start in range(0, len(names), TENSORS_AT_ONCE):
            with safe_open(path, "pt") as file:  # mapped anew, so that the pages read so far leave our memory
                for name in names[start : start + TENSORS_AT_ONCE]:
                    stored = file.get_tensor(name)
                    used += -(block.ctypes.data + used) % 64
                    room = torch.from_numpy(block[used : (used := used + stored.nbytes)])
                    tensors[name] = room.view(stored.dtype).view(stored.shape).copy_(stored)
    except (OSError, SafetensorError):
        return None
    return tensors if _checksum(tensors) == expected else None


def _checksum(tensors: Mapping[str, Tensor]) -> str:
    """A plain sum finds flipped bits and lost blocks, at the speed of memory."""
    words = {name: tensor.numpy().reshape(-1).view(np.uint32) for name, tensor in tensors.items()}
    return str(sum(int(x.sum(dtype=np.uint32)) * sum(name.encode()) for name, x in words.items()))
