"""Name and write the files that a killed run resumes from."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from streamdef.errors import StreamdefError


def digest(*parts: Any) -> str:
    """A short name for a set of inputs: bytes, or anything that JSON or `str` can spell."""
    total = hashlib.sha256()
    for part in parts:
        total.update(
            part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=str).encode()
        )
    return total.hexdigest()[:20]


def check_writable(path: Path) -> None:
    """Before long work, whose result would else be lost at its end."""
    if path.is_dir():
        raise StreamdefError(f"{path}: a folder, where the name of a file is needed")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise StreamdefError(f"{path.parent}: cannot write to it")


def write_atomically(path: Path, data: bytes) -> None:
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        scratch.write_bytes(data)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
