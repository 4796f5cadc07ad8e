"""Live, local speech-to-text that is hard to hijack with adversarial audio.

The names exported here are the public Python surface; every submodule is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamdef.decoding.words import Word
    from streamdef.errors import StreamdefError
    from streamdef.recognizer import Recognizer, Stream
    from streamdef.stream.events import Commit, Draft, Event, Ready, Transcript, Utterance

__all__ = [
    "Commit",
    "Draft",
    "Event",
    "Ready",
    "Recognizer",
    "Stream",
    "StreamdefError",
    "Transcript",
    "Utterance",
    "Word",
]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `streamdef --help` does not wait for torch.
    if name in __all__:
        for path in ("errors", "stream.events", "recognizer"):
            if hasattr(module := import_module(f"streamdef.{path}"), name):
                return getattr(module, name)
    raise AttributeError(f"module 'streamdef' has no attribute {name!r}")
