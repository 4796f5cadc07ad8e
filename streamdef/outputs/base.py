"""The base class of the writers."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from streamdef.events import Event
from streamdef.options import Options


@dataclass
class Writer(ABC):
    """Turns events into text, as early as its format allows. The caller puts that text where it is wanted."""

    options: Options
    name: str = ""
    """The name of the audio."""

    @abstractmethod
    def add(self, event: Event) -> str:
        """The text that the event adds, which is final."""

    def close(self, *, is_complete: bool = True) -> str:
        """The text that had to wait for the end. A run that `is_complete` has read all of its audio."""
        return ""

    def whole(self, events: Iterable[Event]) -> str:
        return "".join(map(self.add, events)) + self.close()
