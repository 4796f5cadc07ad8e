"""What may differ from one stream to the next, and from one utterance to the next."""

import time
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypedDict

from streamdef.commands.lockouts import Lockouts
from streamdef.decoding.hotwords import Hotwords
from streamdef.decoding.phrases import read_phrases
from streamdef.errors import StreamdefError
from streamdef.settings import Defense, Settings
from streamdef.written.dictation import COMMANDS
from streamdef.written.languages import ENGLISH, checked_language

if TYPE_CHECKING:
    from streamdef.commands.catalogue import Catalogue
    from streamdef.digits.options import Digits
    from streamdef.speaker.enrolled import Speaker

SWITCHES = ("strict", "speaks_codes", "written", "spoken_punctuation")


class StreamOptions(TypedDict, total=False):
    """Keywords of `Recognizer`, of its `transcribe`, `listen` and `stream`, and of `update`.

    One that is not given keeps its value. Choosing one of `phrases`, `grammar`, `digits` and `commands`
    ends the others.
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
    strict: bool
    """Withhold, and clear no utterance that has a doubted word."""
    commands: str | PathLike[str] | None
    """A file of Home Assistant's sentences, which gives intents and implies `withhold`. None: no commands."""
    speaks_codes: bool
    """The device says each challenge's code aloud, so its first hearing is no answer."""
    written: bool
    """Also give each utterance as written text, with capitals, punctuation and numerals."""
    hotwords: Sequence[str] | str | PathLike[str] | None
    """Names and jargon for free text, as `spelling` or `spelling = sound`: a list, or a file of them."""
    language: str
    """A code such as "de", or "auto". Any but "en" implies `written`."""
    spoken_punctuation: bool
    """Write "comma", "full stop" and "new paragraph" as marks. Implies `written`."""


@dataclass(frozen=True)
class Choices:
    """`StreamOptions`, checked and with their files read."""

    phrases: tuple[str, ...] = ()
    digits: "Digits | None" = None
    speaker: "Speaker | None" = None
    withhold: bool = False
    strict: bool = False
    commands: "Catalogue | None" = None
    speaks_codes: bool = False
    written: bool = False
    hotwords: Hotwords | None = None
    language: str = ENGLISH
    spoken_punctuation: bool = False
    lockouts: Lockouts = field(default_factory=lambda: Lockouts(time.monotonic))
    """No option: they pass from a recognizer to all its streams, whatever those choose."""

    @property
    def withholds(self) -> bool:
        return self.withhold or self.strict or self.commands is not None

    @property
    def is_free_text(self) -> bool:
        return not (self.phrases or self.digits or self.commands)

    @property
    def writes(self) -> bool:
        return self.written or self.spoken_punctuation or self.language != ENGLISH

    @cached_property
    def bias(self) -> Hotwords | None:
        """A bonus must never carry speech into a grammar, so only free text has one."""
        if not self.is_free_text:
            return None
        return (self.hotwords or Hotwords(())).adding(COMMANDS) if self.spoken_punctuation else self.hotwords

    def second_reader_leads(self, settings: Settings) -> bool:
        """Whether it does the reading, and the CTC model is not needed."""
        is_alone = self.language != ENGLISH or settings.defense == Defense.OFF
        return self.writes and self.is_free_text and is_alone

    @property
    def has_challenges(self) -> bool:
        return self.commands is not None and self.commands.has_challenges

    def updated(self, options: StreamOptions, settings: Settings) -> Self:
        if unknown := set(options) - set(StreamOptions.__annotations__):
            known = ", ".join(StreamOptions.__annotations__)
            raise StreamdefError(f"{min(unknown)}: not an option of a stream, which are {known}")
        new = self._with_interpreter(options, settings)
        if "speaker" in options:
            new = replace(new, speaker=_speaker(options["speaker"]))
        if options.get("withhold") is not None:
            new = replace(new, withhold=settings.replace(withhold=options["withhold"]).withhold)
        given: dict[str, Any] = {name: value for name, value in options.items() if value is not None}
        switches: dict[str, Any] = {name: bool(given[name]) for name in SWITCHES if name in given}
        new = replace(new, language=checked_language(given.get("language", new.language)), **switches)
        if "hotwords" in options:
            new = replace(new, hotwords=_hotwords(options["hotwords"]))
        if new.language != ENGLISH and (new.spoken_punctuation or not new.is_free_text):
            what = "spoken punctuation is" if new.is_free_text else "grammars, digits and commands are"
            raise StreamdefError(f"{what} for English only, and the language is {new.language}")
        if (new.strict or new.commands) and settings.defense != Defense.GUARD:
            name = "strict" if new.strict else "commands"
            raise StreamdefError(
                f"{name} needs the verdict of the guard defense, and {settings.defense} gives none"
            )
        return new

    def _with_interpreter(self, options: StreamOptions, settings: Settings) -> Self:
        given: dict[str, Any] = {}
        if "phrases" in options or options.get("grammar") is not None:
            given["phrases"] = _phrases(options, settings)
        if "digits" in options:
            given["digits"] = _digits(options["digits"])
        if "commands" in options:
            given["commands"] = _commands(options["commands"])
        chosen = ["a grammar" if name == "phrases" else name for name in sorted(given) if given[name]]
        if len(chosen) > 1:
            raise StreamdefError(f"give {chosen[0]} or {chosen[1]}, not both")
        ended: dict[str, Any] = {"phrases": (), "digits": None, "commands": None} if chosen else {}
        return replace(self, **ended | given)


def _phrases(options: StreamOptions, settings: Settings) -> tuple[str, ...]:
    phrases, grammar = options.get("phrases"), options.get("grammar")
    if grammar is not None:
        phrases = read_phrases(Path(grammar))
    if phrases is None:
        return ()
    if not (checked := settings.replace(phrases=phrases).phrases):
        raise StreamdefError("phrases: the list is empty: give at least one, or None for free text")
    return checked


def _hotwords(given: Sequence[str] | str | PathLike[str] | None) -> Hotwords | None:
    if given is None:
        return None
    if isinstance(given, str | PathLike):
        if not Path(given).exists():
            raise StreamdefError(f"{given}: no such file: hot words are read from one, a line for each")
        return Hotwords.load(Path(given))
    lines = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(line, str) for line in lines):
        raise StreamdefError("hotwords: give a list of strings, or the name of a file")
    return Hotwords(("hotwords", line) for line in lines if line.strip())


def _commands(given: str | PathLike[str] | None) -> "Catalogue | None":
    if given is None:
        return None
    if not isinstance(given, str | PathLike):
        raise StreamdefError(f"commands: give the name of a file, not a {type(given).__name__}")
    from streamdef.commands.catalogue import Catalogue  # hassil loads only for those who use it

    return Catalogue.load(Path(given))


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
