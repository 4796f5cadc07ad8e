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
        """Run this step of the encoder, perhaps in one batch with other streams', and give its frames."""

    def give_way(self) -> None:
        """Pause long work, so that more urgent work goes first. The caller holds no lock."""

    def meanwhile(self, work: Callable[[], None]) -> Callable[[], None]:
        """Do the work when nothing is more urgent. Gives a function that waits until it is done.

        Dropping that function cancels the work.
        """


TURNS: ContextVar[Turns | None] = ContextVar("turns", default=None)


def step_in_turn(encoder: "Encoder", step: StreamStep) -> Tensor:
    turns = TURNS.get()
    return turns.step(encoder, step) if turns else encoder.step([step])[0]


def meanwhile(work: Callable[[], None]) -> Callable[[], None]:
    """Do the work when nothing is more urgent, and give a function that waits for it.

    Outside a server, it is done at once. The work deals with its own errors.
    """
    if turns := TURNS.get():
        return turns.meanwhile(work)
    work()
    return lambda: None


def give_way() -> None:
    if turns := TURNS.get():
        turns.give_way()
