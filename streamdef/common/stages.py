"""How long work reports its progress, without knowing of terminals."""

from collections.abc import Callable

Stage = Callable[[str, int], Callable[[], None]]
"""A callback that announces a stage by its label and number of steps, and gives what to call after each."""


def silent(label: str, total: int) -> Callable[[], None]:
    return lambda: None
