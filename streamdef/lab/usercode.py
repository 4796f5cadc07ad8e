"""Researchers' own parts, named as `module:name`. Nothing is imported for a name until it is admitted."""

import inspect
import re
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

from streamdef.common.storage import digest
from streamdef.errors import StreamdefError, first_line

_admitted: dict[str, Callable[..., Any]] = {}
_fingerprints: dict[str, str] = {}


def is_code(name: object) -> bool:
    return isinstance(name, str) and re.fullmatch(r"[\w.]+:[\w.]+", name) is not None


def admit(name: str, folder: Path) -> None:
    """Import `name` from `folder`, or else from what is installed. Only for a user who has allowed that."""
    if (place := str(folder.resolve())) not in sys.path:
        sys.path.insert(0, place)
    with running(name):
        part = resolve_name(name)
    if not callable(part):
        raise StreamdefError(f"{name} is a {type(part).__name__}, where a function or a class is needed")
    _admitted[name], _fingerprints[name] = part, _fingerprint(name, part)


def adopt(part: Callable[..., Any]) -> str:
    """Admit a function or class that a program has handed us itself, and give it a name."""
    label = re.sub(r"\W", "", getattr(part, "__name__", type(part).__name__))
    name = f"{part.__module__}:{label}"
    while _admitted.setdefault(name, part) is not part:
        name += "_"
    _fingerprints[name] = _fingerprint(name, part)
    return name


def _fingerprint(name: str, part: object) -> str:
    """A digest of the source of the module that is named, and of the one that defines the part."""
    modules = dict.fromkeys([sys.modules.get(name.partition(":")[0]), inspect.getmodule(part)])
    files = [Path(getattr(module, "__file__", None) or "") for module in modules]
    return digest(*(file.read_bytes() for file in files if file.is_file()))


def named(name: str) -> Callable[..., Any]:
    if name not in _admitted:
        raise StreamdefError(f"{name} names Python code, which only a grid may do, under --allow-code")
    return _admitted[name]


def fingerprints(*names: str | None) -> dict[str, str]:
    """Digests of the files behind those names that are code, so that an edit is not answered from a cache."""
    return {name: _fingerprints[name] for name in names if name and name in _fingerprints}


@contextmanager
def running(name: str) -> Iterator[None]:
    """Turn an error in the user's code into one line that says where it was."""
    try:
        yield
    except StreamdefError:
        raise
    except (Exception, SystemExit) as error:
        file = getattr(sys.modules.get(name.partition(":")[0]), "__file__", None)
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == file]
        place = f" at {frames[-1].filename}:{frames[-1].lineno}" if frames else ""
        raise StreamdefError(f"{name} failed{place}: {type(error).__name__}: {first_line(error)}") from error
