"""Name and write the files that a killed run resumes from."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any


def digest(*parts: Any) -> str:
    """A short name for a set of inputs: bytes, or anything that JSON or `str` can spell."""
    total = hashlib.sha256()
    for part in parts:
        total.update(
            part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=str).encode()
        )
    return total.hexdigest()[:20]


def write_atomically(path: Path, data: bytes) -> None:
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    scratch.write_bytes(data)
    scratch.replace(path)
