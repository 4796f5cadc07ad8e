"""Named arrays in one safetensors file, with its kind, its format's version and a checksum."""

from collections.abc import Mapping
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from streamdef.common.storage import digest, write_keeping_backup
from streamdef.errors import StreamdefError

Arrays = Mapping[str, np.ndarray]
STORED_TYPES = (np.float32, np.int64, np.uint8)


def checksum(arrays: Arrays) -> str:
    return digest(*(part for name, x in sorted(arrays.items()) for part in ([name, x.shape], x.tobytes())))


def save_arrays(path: Path, kind: str, version: int, arrays: Arrays, *, is_private: bool = False) -> None:
    """Write arrays to a file, with its kind, version and checksum. Floats are kept in 32 bits."""
    kept = {
        n: np.ascontiguousarray(x, np.float32 if x.dtype.kind == "f" else None) for n, x in arrays.items()
    }
    header = {"kind": kind, "version": str(version), "checksum": checksum(kept)}
    try:
        write_keeping_backup(path, save(kept, header), is_private=is_private)
    except OSError as error:
        raise StreamdefError(f"{path}: {error.strerror}") from error


def load_arrays(path: Path, kind: str, newest: int) -> Arrays:
    try:
        path.open("rb").close()  # names the cause of a fault, which safetensors does not
        with safe_open(path, "np") as file:
            header = file.metadata() or {}
            if header.get("kind") != kind:
                raise StreamdefError(f"{path}: not a {kind}")
            if (version := header.get("version")) not in [str(n + 1) for n in range(newest)]:
                raise StreamdefError(
                    f"{path}: format version {version}, but this streamdef reads up to {newest}: upgrade it"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except OSError as error:
        raise StreamdefError(f"{path}: {error.strerror}") from error
    except SafetensorError as error:
        raise StreamdefError(f"{path}: not a {kind}, or a damaged one") from error
    # The checksum covers bytes and shapes, so a header that gives them another type would pass it.
    has_our_types = all(x.dtype in STORED_TYPES for x in arrays.values())
    if not has_our_types or checksum(arrays) != header.get("checksum"):
        raise StreamdefError(f"{path}: this {kind} is damaged")
    return arrays
