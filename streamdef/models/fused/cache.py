"""Keep the packed weights on disk: only the first run converts them, and all processes share one copy.

The file is one NumPy record with a field for each array: safetensors does not align them to cache lines.
"""

import logging
import mmap
import os
import threading
import zlib
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from tokenize import TokenError

import numpy as np
from numpy.lib import format as npy
from torch import Tensor

from streamdef.common.storage import cache_folder
from streamdef.errors import StreamdefError, first_line
from streamdef.models.convert import is_product
from streamdef.models.fused.packing import pack, pack_nibbles, quantize
from streamdef.models.spec import ModelSpec

FORMAT = 3
ALIGNMENT, CHECKSUM_BYTES, MAX_HEADER_BYTES = 64, 8, 2**20

Arrays = dict[str, np.ndarray]

log = logging.getLogger(__name__)


def cache_path(spec: ModelSpec, precision: str = "int8") -> Path:
    return cache_folder() / f"{spec.revision}-{precision}-v{FORMAT}.npy"


def packed_weights(path: Path, folded: Iterable[tuple[str, Tensor]], precision: str = "int8") -> Arrays:
    """Load the packed weights from `path`.

    Only if it is missing or damaged is `folded` converted and saved.
    """
    if arrays := _load(path):
        return arrays
    from filelock import FileLock

    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_suffix(".lock")):
            if arrays := _load(path):  # another first run got there before us
                return arrays
            if path.exists():
                log.warning("The converted weights in %s are damaged: converting them again.", path)
            arrays = _convert(folded, precision)
            _save(path, arrays)
    except OSError as error:
        log.warning(
            "Cannot keep the converted weights (up to 0.7 GB) in %s (%s), so each start converts them again. "
            "STREAMDEF_CACHE names another folder.",
            path.parent,
            first_line(error),
        )
        return arrays or _convert(folded, precision)
    arrays.clear()  # before the file is mapped
    if not (arrays := _load(path)):
        raise StreamdefError(f"{path} does not read back as it was written: check the disk")
    return arrays


def _convert(folded: Iterable[tuple[str, Tensor]], precision: str) -> Arrays:
    arrays: Arrays = {}
    for name, tensor in folded:  # each weight comes before its bias
        if is_product(name):
            in_nibbles = precision == "int4" and not name.startswith("head.")  # a head is small, and touchy
            packed = (pack_nibbles if in_nibbles else pack)(*quantize(tensor))
            for part, array in zip(("weight", "factors", "crowding", "bias"), packed, strict=True):
                if array is not None:
                    arrays[f"{name.removesuffix('weight')}{part}"] = np.ascontiguousarray(array)
        elif name.endswith(".positions"):  # in float32, they would be an eighth of the file
            steps = tensor.abs().amax(1, keepdim=True).clamp_min(1e-12) / 127
            arrays[name] = (tensor / steps).round().char().numpy()
            arrays[name.replace("positions", "position_steps")] = steps.numpy()
        elif name in arrays:
            arrays[name][1] = tensor.numpy()
        else:
            arrays[name] = tensor.numpy().copy()
    return arrays


def _save(path: Path, arrays: Arrays) -> None:
    fields: list[tuple[str, str, tuple[int, ...]]] = []
    for name, array in arrays.items():
        fields += [(name, array.dtype.str, array.shape), (f"after {name}", "|u1", (len(_padding(array)),))]
    fields.append(("checksum", "|u1", (CHECKSUM_BYTES,)))
    scratch = path.with_suffix(".part")
    try:
        with scratch.open("wb") as file:
            npy.write_array_header_2_0(file, {"descr": fields, "fortran_order": False, "shape": ()})
            for array in arrays.values():
                file.writelines([array.data, _padding(array)])
            file.write(_checksum(arrays))
            file.flush()
            os.fsync(file.fileno())
            if hasattr(os, "posix_fadvise"):  # so that it is read back from the disk, into huge pages
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def _padding(array: np.ndarray) -> bytes:
    return bytes(-array.nbytes % ALIGNMENT)


_PARSING = threading.Lock()
"""Held while a header is parsed.

NumPy does that with `ast`, which in Python 3.11 can fail if two threads use it at once.
"""


def _load(path: Path) -> Arrays | None:
    try:
        with path.open("rb") as file:
            npy.read_magic(file)
            with _PARSING:
                _, _, kind = npy.read_array_header_2_0(file, MAX_HEADER_BYTES)
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)  # torch wants it writable
            record = np.frombuffer(mapped, kind, 1, file.tell())
        with suppress(AttributeError, OSError):  # only Linux has it, and not on every file system
            mapped.madvise(mmap.MADV_HUGEPAGE)
        arrays = {name: record[name][0] for name in (kind.names or ())[:-1:2]}
        return arrays if record["checksum"].tobytes() == _checksum(arrays) else None
    except (OSError, ValueError, IndexError, TypeError, SyntaxError, TokenError):  # as a damaged header gives
        return None


def _checksum(arrays: Mapping[str, np.ndarray]) -> bytes:
    """A checksum of the arrays: a plain sum, which finds flipped bits and lost blocks at memory speed."""
    total = 0
    for name, array in arrays.items():
        words = array.reshape(-1).view(np.uint32 if array.nbytes % 4 == 0 else np.uint8)
        label = zlib.crc32(f"{name} {array.dtype.str} {array.shape}".encode())
        total += (1 + int(words.sum(dtype=np.uint32))) * label
    return (total % 2 ** (8 * CHECKSUM_BYTES)).to_bytes(CHECKSUM_BYTES, "little")
