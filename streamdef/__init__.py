"""Live, local speech-to-text that is hard to hijack with adversarial audio.

The names exported here are public. Every submodule but `kernels` and `research` is internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from streamdef.decoding.digit_string import DigitString
    from streamdef.decoding.words import Word
    from streamdef.digit_files import recognize_digits
    from streamdef.digits.options import Digits
    from streamdef.errors import StreamdefError
    from streamdef.events import (
        Challenge,
        Commit,
        Draft,
        Ending,
        Event,
        Intent,
        Language,
        Ready,
        Refused,
        Released,
        Transcript,
        Utterance,
        Verification,
        Wake,
        Withheld,
    )
    from streamdef.options import StreamOptions
    from streamdef.recognizer import Listener, Recognizer, Stream
    from streamdef.serialising import to_json
    from streamdef.speaker.enrolled import Speaker
    from streamdef.verdict import Finding, Status

__all__ = [
    "Challenge",
    "Commit",
    "DigitString",
    "Digits",
    "Draft",
    "Ending",
    "Event",
    "Finding",
    "Intent",
    "Language",
    "Listener",
    "Ready",
    "Recognizer",
    "Refused",
    "Released",
    "Speaker",
    "Status",
    "Stream",
    "StreamOptions",
    "StreamdefError",
    "Transcript",
    "Utterance",
    "Verification",
    "Wake",
    "Withheld",
    "Word",
    "recognize_digits",
    "to_json",
]

_MODULES = {
    "Digits": "digits.options",
    "Listener": "recognizer",
    "Recognizer": "recognizer",
    "Speaker": "speaker.enrolled",
    "Stream": "recognizer",
    "StreamOptions": "options",
    "StreamdefError": "errors",
    "recognize_digits": "digit_files",
    "to_json": "serialising",
}
"""The module that each public name is imported from, if not `events`."""


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `streamdef --help` does not wait for torch.
    if name in __all__:
        return getattr(import_module(f"streamdef.{_MODULES.get(name, 'events')}"), name)
    raise AttributeError(f"module 'streamdef' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted({*globals(), *__all__})
