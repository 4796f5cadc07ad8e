"""JSON: one object for all the audio, or a line for each event."""

import json
from dataclasses import dataclass, field

from streamdef.events import Commit, Draft, Event, collect
from streamdef.outputs.base import Writer
from streamdef.serialising import to_json


class EventWriter(Writer):
    def add(self, event: Event) -> str:
        return json.dumps(to_json(event)) + "\n"


@dataclass
class JsonWriter(Writer):
    _events: list[Event] = field(default_factory=list)

    def add(self, event: Event) -> str:
        if not isinstance(event, Draft | Commit):
            self._events.append(event)
        return ""

    def close(self, *, is_complete: bool = True) -> str:
        transcript = collect(self._events, is_written=self.options.writes, complete=is_complete)
        return json.dumps({"file": self.name, **to_json(transcript)}) + "\n"
