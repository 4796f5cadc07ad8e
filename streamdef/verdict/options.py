"""What may differ from one stream to the next, and from one utterance to the next."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Self, TypedDict

from streamdef.errors import StreamdefError
from streamdef.settings import Settings, read_phrases

if TYPE_CHECKING:
    from streamdef.digits.options import Digits
    from streamdef.speaker.enrolled import Speaker


class StreamOptions(TypedDict, total=False):
    """Keywords of `Recognizer`, of its `transcribe`, `listen` and `stream`, and of `update`.

    One that is not given keeps its value. Choosing `phrases`, `grammar` or `digits` ends the other two.
    """

    phrases: Sequence[str] | None
    """Accept only these, and reject other speech. None: no such list."""
    grammar: str | PathLike[str] | None
    """A file of such phrases, one on each line. None changes nothing."""
    digits: "Digits | bool | None"
    """Hear digit strings only: True for any string, and None or False to stop."""
    speaker: "Speaker | str | PathLike[str] | None"
    """A voice, or the file of its profile. Any other is marked as `other_voice`."""
    withhold: bool
    """Give words out only once their utterance is cleared."""


@dataclass(frozen=True)
class Choices:
    """`StreamOptions`, checked and with their files read."""

    phrases: tuple[str, ...] = ()
    digits: "Digits | None" = None
    speaker: "Speaker | None" = None
    withhold: bool = False

    def updated(self, options: StreamOptions, settings: Settings) -> Self:
        if unknown := set(options) - set(StreamOptions.__annotations__):
            known = ", ".join(StreamOptions.__annotations__)
            raise StreamdefError(f"{min(unknown)}: not an option of a stream, which are {known}")
        new = self
        if "phrases" in options or options.get("grammar") is not None:
            new = replace(new, phrases=_phrases(options, settings))
        if "digits" in options:
            new = replace(new, digits=_digits(options["digits"]))
        if new.phrases and new.digits:
            wants_phrases = bool(options.get("phrases") or options.get("grammar"))
            if wants_phrases and options.get("digits"):
                raise StreamdefError("give digits or a grammar, not both")
            new = replace(new, digits=None) if wants_phrases else replace(new, phrases=())
        if "speaker" in options:
            new = replace(new, speaker=_speaker(options["speaker"]))
        if options.get("withhold") is not None:
            new = replace(new, withhold=settings.replace(withhold=options["withhold"]).withhold)
        return new


def _phrases(options: StreamOptions, settings: Settings) -> tuple[str, ...]:
    phrases, grammar = options.get("phrases"), options.get("grammar")
    if grammar is not None:
        phrases = read_phrases(Path(grammar))
    if phrases is None:
        return ()
    if not (checked := settings.replace(phrases=phrases).phrases):
        raise StreamdefError("phrases: the list is empty: give at least one, or None for free text")
    return checked


def _digits(given: "Digits | bool | None") -> "Digits | None":
    if given is None or given is False:
        return None
    from streamdef.digits.options import Digits  # SciPy and the HMMs load only for those who use them

    if given is True:
        return Digits()
    if not isinstance(given, Digits):
        raise StreamdefError(f"digits: give True, or streamdef.Digits(length=...), not {given!r}")
    return given


def _speaker(given: "Speaker | str | PathLike[str] | None") -> "Speaker | None":
    if given is None:
        return None
    from streamdef.speaker.enrolled import Speaker

    if isinstance(given, str | PathLike):
        return Speaker.load(given)
    if not isinstance(given, Speaker):
        raise StreamdefError(f"speaker: give a streamdef.Speaker or the name of its file, not {given!r}")
    return given
