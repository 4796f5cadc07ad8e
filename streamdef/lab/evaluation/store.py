"""Keep each finished measurement on disk, so that a killed run resumes. Other code measures again."""

import io
import json
import logging
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from streamdef.common.storage import build, digest, write_atomically, write_keeping_backup

if TYPE_CHECKING:
    from matplotlib.figure import Figure


log = logging.getLogger(__name__)


class Store:
    def __init__(self, folder: Path | None = None) -> None:
        """With no folder, nothing is kept."""
        self._folder = folder
        if folder:
            folder.mkdir(parents=True, exist_ok=True)

    def get(self, key: tuple[Any, ...], measure: Callable[[], dict[str, Any]]) -> dict[str, Any]:
        if not self._folder:
            return measure()
        path = self._folder / f"{digest(build(), *key)}.json"
        try:
            if isinstance(stored := json.loads(path.read_bytes()), dict):
                return stored
        except FileNotFoundError:
            pass
        except ValueError:
            log.warning("%s is damaged: measuring it again.", path)
        write_atomically(path, text := json.dumps(measure()).encode())
        return json.loads(text)


def save_results(folder: Path, results: Mapping[str, Any], figures: Mapping[str, "Figure | None"]) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    write_keeping_backup(folder / "results.json", json.dumps(results, indent=1).encode())
    for name, figure in figures.items():
        if figure:
            figure.savefig(picture := io.BytesIO(), format="png", dpi=120)
            write_keeping_backup(folder / f"{name}.png", picture.getvalue())
