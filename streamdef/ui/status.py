"""The exit status of a run, from its events."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from streamdef.events import Event, Intent, Refused, Utterance
from streamdef.options import Options
from streamdef.verdict import Status

ERROR, NOT_CLEARED = 1, 3
"""Exit statuses. 2 is for wrong flags."""


@dataclass
class Tally:
    options: Options
    statuses: set[Status] = field(default_factory=set)
    has_released: bool = False

    def add(self, event: Event) -> None:
        if not self.options.commands:
            if isinstance(event, Utterance):
                self.statuses.add(event.verdict)
                self.has_released |= bool(event.words)
        # A command that awaits its answer is not cleared yet, so there it is the outcome that counts.
        elif isinstance(event, Intent):
            self.statuses.add(Status.CLEARED)
            self.has_released = True
        elif isinstance(event, Refused):
            self.statuses.add(Status.CHECK_FAILED if event.reason == "check_failed" else Status.NOT_CLEARED)

    @property
    def status(self) -> Status:
        return Status.worst(self.statuses)

    def exit_status(self, *, needs_all: bool) -> int:
        """0, or NOT_CLEARED if the run fell short.

        A run that acts must release something. One that `needs_all` must clear everything.
        """
        is_short = self.status != Status.CLEARED if needs_all else self.options.acts and not self.has_released
        return NOT_CLEARED if is_short else 0


def exit_status_of(files: Sequence[Tally | None], *, needs_all: bool) -> int:
    """The exit status of a run over several files.

    None stands for a file that could not be read. A check that could not run is an error too.
    """
    read = [tally for tally in files if tally and tally.status != Status.CHECK_FAILED]
    return ERROR if len(read) < len(files) else max(tally.exit_status(needs_all=needs_all) for tally in read)
