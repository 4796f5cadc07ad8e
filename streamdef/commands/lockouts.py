"""Failed answers, counted on disk by intent or PIN, so a new stream, process or replica gains nothing."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock
from pydantic import BaseModel

from streamdef.common.storage import digest, state_folder, write_atomically
from streamdef.common.userfiles import check_version, validate
from streamdef.errors import StreamdefError, first_line

VERSION = 1
FREE_FAILURES = 2
FIRST_LOCK_S, LONGEST_LOCK_S = 30.0, 86_400.0


class _Record(BaseModel):
    failures: int = 0
    until: float = 0.0
    """The end of the lock, in seconds since 1970."""


class Lockouts:
    """Counts failed answers, and locks an intent or a PIN after too many.

    If the folder cannot be used, that is an error: nothing is confirmed without a count of the guesses.
    """

    def __init__(self, clock: Callable[[], float] = time.time) -> None:
        """`clock` gives real time: whoever sends the audio can make its clock run fast, or stand still."""
        self.clock = clock

    def check(self) -> None:
        """Raise an error now if the folder cannot be used, and not at the first challenge."""
        self.left_s("")

    def left_s(self, key: str | bytes) -> float:
        with self._held(key) as path:
            return max(0.0, _read(path).until - self.clock())

    def begin_attempt(self, key: str | bytes) -> bool:
        """Count an attempt, or give False if the key is locked.

        The attempt counts as failed until `succeeded`, so a race gives no free guess.
        """
        with self._held(key) as path:
            if (record := _read(path)).until > self.clock():
                return False
            record.failures += 1
            if (doublings := record.failures - FREE_FAILURES - 1) >= 0:
                record.until = self.clock() + min(FIRST_LOCK_S * 2 ** min(doublings, 20), LONGEST_LOCK_S)
            write_atomically(path, json.dumps({"version": VERSION, **record.model_dump()}).encode())
            return True

    def succeeded(self, key: str | bytes) -> None:
        with self._held(key) as path:
            path.unlink(missing_ok=True)

    @contextmanager
    def _held(self, key: str | bytes) -> Iterator[Path]:
        """The file of a key, which nobody else reads or writes meanwhile."""
        folder = state_folder() / "locks"
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / "turn", timeout=10):
                yield folder / f"{digest(key)}.json"
        except OSError as error:
            raise StreamdefError(
                f"cannot count failed answers in {folder} ({first_line(error)}): "
                "STREAMDEF_STATE names another folder"
            ) from error


def _read(path: Path) -> _Record:
    if not path.exists():
        return _Record()
    try:
        stored = dict(json.loads(path.read_bytes()))
    except (ValueError, TypeError):
        raise StreamdefError(f"{path} is damaged: deleting it ends its lock") from None
    check_version(stored, VERSION, path)
    return validate(_Record, stored, path)
