"""Failed answers, by intent or PIN. All streams of a recognizer share them, so a new one gains nothing."""

import threading
from collections import Counter
from collections.abc import Callable, Hashable

FREE_FAILURES = 2
FIRST_LOCK_S, LONGEST_LOCK_S = 30.0, 86_400.0


class Lockouts:
    def __init__(self, clock: Callable[[], float]) -> None:
        """`clock` gives real seconds: whoever sends the audio can make its clock run fast, or stand still."""
        self.clock = clock
        self._failures = Counter[Hashable]()
        self._until_s: dict[Hashable, float] = {}
        self._lock = threading.RLock()

    def left_s(self, key: Hashable) -> float:
        with self._lock:
            return max(0.0, self._until_s[key] - self.clock()) if key in self._until_s else 0.0

    def begin_attempt(self, key: Hashable) -> bool:
        """False if it is locked. It counts as failed until `succeeded`, so a race gives no free guess."""
        with self._lock:
            if self.left_s(key):
                return False
            self._failures[key] += 1
            if (doublings := self._failures[key] - FREE_FAILURES - 1) >= 0:
                self._until_s[key] = self.clock() + min(
                    FIRST_LOCK_S * 2 ** min(doublings, 20), LONGEST_LOCK_S
                )
            return True

    def succeeded(self, key: Hashable) -> None:
        with self._lock:
            del self._failures[key]
            self._until_s.pop(key, None)
