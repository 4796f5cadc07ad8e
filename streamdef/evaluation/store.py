"""Keep each finished measurement on disk, so that a killed run resumes."""

import json
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamdef.common.storage import digest, write_atomically

if TYPE_CHECKING:
    from matplotlib.figure import Figure

STORE_VERSION = 1


class Store:
    def __init__(self, folder: Path | None = None) -> None:
        """With no folder, nothing is kept."""
        self._folder = folder
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: tuple[Any, ...], measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if not self._folder:
            return measure()
        path = self._folder / f"{digest(STORE_VERSION, *key)}.json"
        if not path.exists():
            write_atomically(path, json.dumps(measure()).encode())
        return json.loads(path.read_bytes())


def save_results(folder: Path, results: Mapping[str, Any], figures: Mapping[str, "Figure | None"]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_atomically(folder / "results.json", json.dumps(results, indent=1).encode())
    for name, figure in figures.items():
        if figure:
            figure.savefig(folder / f"{name}.png", dpi=120)
