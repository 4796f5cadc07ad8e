"""Where a stream lets others use the model. Outside a server, it has nobody to wait for."""

from collections.abc import Callable
from contextvars import ContextVar
from typing import TYPE_CHECKING, Protocol

from torch import Tensor

from streamdef.models.state import StreamStep

if TYPE_CHECKING:
    from streamdef.models.encoder import Encoder


class Turns(Protocol):
    def step(self, encoder: "Encoder", step: StreamStep) -> Tensor:
        """The frames of this step, which may be taken together with those of other streams."""

    def give_way(self) -> None:
        """In the middle of long work: let more urgent work go first. The caller holds no lock."""

    def meanwhile(self, work: Callable[[], None]) -> Callable[[], None]:
        """Do the work when nothing is more urgent. Gives a function that waits until it is done.

        Dropping that function cancels the work.
        """


TURNS: ContextVar[Turns | None] = ContextVar("turns", default=None)


def step_in_turn(encoder: "Encoder", step: StreamStep) -> Tensor:
    turns = TURNS.get()
    return turns.step(encoder, step) if turns else encoder.step([step])[0]


def meanwhile(work: Callable[[], None]) -> Callable[[], None]:
    """Where there are no turns, the work is done at once. It deals with its own errors."""
    if turns := TURNS.get():
        return turns.meanwhile(work)
    work()
    return lambda: None


def give_way() -> None:
    if turns := TURNS.get():
        turns.give_way()
