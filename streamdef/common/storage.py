"""Write files so that neither a killed run nor a reused name loses anything."""

import hashlib
import json
import logging
import os
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from itertools import count
from pathlib import Path
from typing import Any

import platformdirs

from streamdef.errors import StreamdefError

log = logging.getLogger(__name__)


def digest(*parts: Any) -> str:
    """A short hash of a set of inputs: bytes, or anything that JSON or `str` can spell."""
    total = hashlib.sha256()
    for part in parts:
        total.update(
            part if isinstance(part, bytes) else json.dumps(part, sort_keys=True, default=str).encode()
        )
    return total.hexdigest()[:20]


def sha256_of(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def cache_folder() -> Path:
    return Path(os.environ.get("STREAMDEF_CACHE") or platformdirs.user_cache_dir("streamdef"))


def state_folder() -> Path:
    """The folder for what must outlast a process, and cannot be made again."""
    return Path(os.environ.get("STREAMDEF_STATE") or platformdirs.user_state_dir("streamdef"))


@cache
def build() -> str:
    """A checksum of our code and its data, since many commits share a version."""
    root = Path(__file__).parents[1]
    files = [*root.rglob("*.py"), *root.glob("data/*.json"), *root.glob("data/*.safetensors")]
    return digest(*(file.read_bytes() for file in sorted(files)))[:12]


def check_writable(path: Path) -> None:
    """Make a file's folder, and refuse a path that cannot be written.

    Call it before long work, whose result would else be lost at its end.
    """
    if path.is_dir():
        raise StreamdefError(f"{path}: a folder, where the name of a file is needed")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path.parent, os.W_OK):
        raise StreamdefError(f"{path.parent}: cannot write to it")


def check_apart(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Refuse an output that is an input or another output, under any of its names."""
    roles = {_identity(path): "an input" for path in inputs if path}
    for path in outputs:
        if path is None or (path.exists() and not path.is_file()):  # such as /dev/null
            continue
        if role := roles.get(_identity(path)):
            raise StreamdefError(f"{path}: this is also {role}, so it cannot be written: name another file")
        roles[_identity(path)] = "another output"


def _identity(path: Path) -> object:
    if path.exists():
        status = path.stat()
        return status.st_dev, status.st_ino
    return os.path.realpath(path)


class InUseError(StreamdefError):
    pass


@contextmanager
def claimed(path: Path) -> Iterator[None]:
    """Hold an output for this run alone. The lock is in the cache, so that none is left beside the file."""
    from filelock import FileLock, Timeout

    lock = FileLock(cache_folder() / "writing" / digest(os.path.realpath(path)), timeout=0)
    try:
        if path.is_file() or not path.exists():  # a device or a pipe can have many writers
            lock.acquire()
    except Timeout:
        raise InUseError(f"{path}: another run is writing to it: name another file") from None
    except OSError:  # streamdef runs without a cache
        pass
    try:
        yield
    finally:
        lock.release()


def keep_backup(path: Path) -> None:
    """Before `path` is written anew, copy what it holds to `path.~1~`, or to the next free number.

    A copy, so that links to the file, and programs that have it open, go on seeing the new content.
    """
    if not path.is_file() or not path.stat().st_size:
        return
    for number in count(1):
        backup = path.with_name(f"{path.name}.~{number}~")
        try:
            backup.touch(mode=0o600, exist_ok=False)
        except FileExistsError:
            continue
        try:
            shutil.copy2(path, backup)
        except OSError:
            backup.unlink()
            raise
        log.warning("%s was there already: it is kept as %s", path, backup.name)
        return


def write_keeping_backup(path: Path, data: bytes, *, is_private: bool = False) -> None:
    """Write a file atomically, and keep a backup if it held something else.

    It is for a file whose name the user chose, or that they may have edited.
    """
    if is_private and path.is_file():  # and so its backup too
        path.chmod(0o600)
    if path.is_file() and path.stat().st_size == len(data) and path.read_bytes() == data:
        return
    keep_backup(path)
    write_atomically(path, data, is_private=is_private)


def write_atomically(path: Path, data: bytes, *, is_private: bool = False) -> None:
    if path.exists() and not path.is_file():  # a device or a pipe is written to, never replaced
        path.write_bytes(data)
        return
    path = Path(os.path.realpath(path))  # and a link stays a link
    scratch = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        scratch.touch(0o600 if is_private else 0o666)
        scratch.write_bytes(data)
        if path.exists():
            shutil.copymode(path, scratch)
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)
