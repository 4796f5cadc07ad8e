"""The one model of the options. Configs, keywords, flags, server fields and cache keys all derive from it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Self, TypedDict

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    PrivateAttr,
    model_validator,
)

from streamdef.common.storage import digest
from streamdef.common.userfiles import check_version, read_toml, validate
from streamdef.decoding.hotwords import MAX_HOTWORDS, Hotwords
from streamdef.decoding.phrases import MAX_PHRASES, check_phrase, migrated_phrase, read_phrases
from streamdef.errors import StreamdefError
from streamdef.settings import HARDWARE, RATES, ByClient, Defense, Fields, Flag, Settings
from streamdef.written.dictation import COMMANDS
from streamdef.written.languages import ALL, AUTO, ENGLISH, Languages, checked_language

if TYPE_CHECKING:
    from streamdef.commands.catalogue import Catalogue
    from streamdef.digits.options import Digits
    from streamdef.speaker.enrolled import Speaker
else:  # hassil, SciPy and the HMMs are imported only for those who use them
    Catalogue = Digits = Speaker = Any

CONFIG_VERSION = 1
INTERPRETED = {"phrases": "a grammar", "digits": "digits", "commands": "commands"}
"""The options that choose what is listened for. Choosing one ends the others."""
FOR_FREE_TEXT = ("hotwords", "spoken_punctuation")
MOST_CLIENT_PHRASES = 500


class _Checked(tuple[str, ...]):
    """Phrases that need not be checked again in each copy of the options."""


def _phrases(given: Any) -> tuple[str, ...] | None:
    if given is None or isinstance(given, _Checked):
        return given
    if isinstance(given, Path):
        return _Checked(read_phrases(given))
    lines = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    if isinstance(given, str) or not all(isinstance(line, str) for line in lines):
        raise ValueError("give a list of strings")
    if not 0 < len(lines) <= MAX_PHRASES:
        size = f"has {len(lines)}" if lines else "is empty"
        raise ValueError(f"the list {size}: give 1 to {MAX_PHRASES} phrases, or leave it out for free text")
    return _Checked(map(check_phrase, lines))


def _hotwords(given: Any) -> Hotwords | None:
    if given is None or isinstance(given, Hotwords):
        return given
    if isinstance(given, str | PathLike):
        if not Path(given).exists():
            raise StreamdefError(f"{given}: no such file: hot words are read from one, a line for each")
        return Hotwords.load(Path(given))
    lines = list(given) if isinstance(given, Iterable) else [given]
    if not all(isinstance(line, str) for line in lines):
        raise ValueError("give a list of strings, or the name of a file")
    return Hotwords(("hotwords", line) for line in lines if line.strip())


def _commands(given: Any) -> "Catalogue | None":
    if given is None:
        return None
    from streamdef.commands.catalogue import Catalogue

    if not isinstance(given, Catalogue | str | PathLike):
        raise ValueError(f"give the name of a file, not a {type(given).__name__}")
    return given if isinstance(given, Catalogue) else Catalogue.load(Path(given))


def _digits(given: Any) -> "Digits | None":
    if given is None or given is False:
        return None
    from streamdef.digits.options import Digits

    if given is True or isinstance(given, Mapping):
        return Digits(**dict(validate(_DigitFields, {} if given is True else given, "digits")))
    if not isinstance(given, Digits):
        raise ValueError(f"give True, or streamdef.Digits(length=...), not {given!r}")
    return given


def _speaker(given: Any) -> "Speaker | None":
    if given is None:
        return None
    from streamdef.speaker.enrolled import Speaker

    if isinstance(given, Mapping):
        return Speaker.load(**dict(validate(_SpeakerFields, given, "speaker")))
    if not isinstance(given, Speaker | str | PathLike):
        raise ValueError(f"give a streamdef.Speaker or the name of its file, not {given!r}")
    return given if isinstance(given, Speaker) else Speaker.load(given)


class _ClientsDigits(Fields):
    length: int | None = None
    luhn: bool = False


class _DigitFields(_ClientsDigits):
    model: Path | None = None


class _SpeakerFields(Fields):
    profile: Path
    threshold: float | None = None
    background: Path | None = None


_BY_CONTENT = PlainSerializer(lambda loaded: loaded and loaded.checksum)


class Options(Settings):
    """All the options, checked, and with their files read.

    A stream may change the fields that are added here.
    """

    model_config = ConfigDict(arbitrary_types_allowed=True)

    phrases: Annotated[
        tuple[str, ...] | None,
        PlainValidator(_phrases),
        PlainSerializer(lambda phrases: phrases and list(phrases)),
        ByClient(Annotated[list[str], Field(max_length=MOST_CLIENT_PHRASES)]),
        Flag("--grammar", "Accept only these phrases, one on each line, and reject the rest.", "FILE", Path),
    ] = None
    digits: Annotated[
        Digits | None,
        BeforeValidator(_digits),
        _BY_CONTENT,
        ByClient(bool | _ClientsDigits),
        Flag("--digits", "Hear digit strings only, and cross-check them with the HMMs.", type=bool),
        Flag("--length", "The string has this many digits.", "N", int, "length"),
        Flag("--luhn", "The string ends in a valid check digit.", None, bool, "luhn"),
        Flag("--digit-model", "A digit model, if not the one that ships.", "FILE", Path, "model"),
    ] = None
    commands: Annotated[
        Catalogue | None,
        BeforeValidator(_commands),
        _BY_CONTENT,
        Flag(
            "--commands",
            "Home Assistant's sentences, as a YAML file or a folder: give intents, and refuse the rest.",
            "PATH",
            Path,
        ),
    ] = None
    area: Annotated[
        str | None,
        ByClient(Annotated[str, Field(min_length=1, max_length=100)]),
        Flag("--area", 'With commands: where the microphone is, for "turn on the lights".', "NAME"),
    ] = None
    speaker: Annotated[
        Speaker | None,
        BeforeValidator(_speaker),
        _BY_CONTENT,
        Flag("--speaker", "Release the words of this voice only.", "PROFILE", Path, "profile"),
        Flag(
            "--speaker-threshold",
            "The least score of that voice.  [default: 2.5]",
            "SCORE",
            float,
            "threshold",
        ),
        Flag(
            "--background",
            "A background model of voices, if not the one that ships.",
            "FILE",
            Path,
            "background",
        ),
    ] = None
    withhold: Annotated[
        bool, ByClient(bool), Flag("--withhold", "Release only the words that were cleared, to act on them.")
    ] = False
    strict: Annotated[
        bool,
        ByClient(bool),
        Flag("--strict", "As --withhold, and clear no utterance that has any doubted word."),
    ] = False
    written: Annotated[
        bool,
        ByClient(bool),
        Flag(
            "--written/--no-written",
            "Capitals, punctuation, numerals and other languages, from a second model (2.5 GB).",
        ),
    ] = False
    hotwords: Annotated[
        Hotwords | None,
        BeforeValidator(_hotwords),
        PlainSerializer(lambda hotwords: hotwords and hotwords.lines),
        ByClient(Annotated[list[str], Field(max_length=MAX_HOTWORDS)]),
        Flag("--hotwords", "Names and jargon, one on each line: `nginx = engine x`.", "FILE", Path),
    ] = None
    language: Annotated[
        str | None,
        BeforeValidator(checked_language),
        ByClient(Annotated[str, Field(max_length=200)]),
        Flag("--language", "One of 25, such as de, or several: en,de.  [default: it is found]", "CODE"),
    ] = None
    spoken_punctuation: Annotated[
        bool,
        ByClient(bool),
        Flag(
            "--spoken-punctuation",
            'Write "comma", "full stop" and "new paragraph" as marks. Implies --written.',
        ),
    ] = False

    _reader_leads: bool | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _fit_each_other(self) -> Self:
        if len(chosen := [label for name, label in INTERPRETED.items() if getattr(self, name)]) > 1:
            raise ValueError(f"give {chosen[0]} or {chosen[1]}, not both")
        for name in ("withhold", "strict", "commands"):
            if getattr(self, name):
                self.require_guard(name)
        if self.language not in (None, ENGLISH):
            if self.spoken_punctuation or chosen:
                what = "grammars, digits and commands are" if chosen else "spoken punctuation is"
                raise ValueError(f"{what} for English only, and the language is {self.language}")
            if self.defense not in (Defense.GUARD, Defense.OFF):
                raise ValueError(f"the defense {self.defense} is for English only: use guard or off")
        return self

    def require_guard(self, what: str) -> None:
        if self.defense != Defense.GUARD:
            raise StreamdefError(
                f"{what} needs the verdict of the guard defense, and {self.defense} gives none"
            )

    @property
    def is_free_text(self) -> bool:
        return not (self.phrases or self.digits or self.commands)

    @property
    def finds_sentences(self) -> bool:
        return bool(self.phrases or self.commands)

    @property
    def acts(self) -> bool:
        """Whether the words are to be acted on, and not only shown. The gate then withholds."""
        return self.withhold or self.strict or self.speaker is not None or not self.is_free_text

    @property
    def writes(self) -> bool:
        return self.written or self.spoken_punctuation or self.language not in (None, ENGLISH)

    @property
    def languages(self) -> Languages:
        """The languages that the speech may turn out to be in."""
        if self.language is None:
            return ALL if self.written and self.is_free_text and not self.spoken_punctuation else (ENGLISH,)
        return ALL if self.language == AUTO else tuple(self.language.split(","))

    @property
    def begins_in_english(self) -> bool:
        """Whether speech is first taken to be English.

        `auto` leaves all speech to the second reader, English too.
        """
        return self.language != AUTO and ENGLISH in self.languages

    @property
    def may_leave_english(self) -> bool:
        """Whether the stream may switch to another language.

        Other languages have coarser checks, so a stream that acts takes only those that its user names.
        """
        return self.language is not None or (self.defense in (Defense.GUARD, Defense.OFF) and not self.acts)

    @property
    def second_reader_leads(self) -> bool:
        """Whether the second reader makes the first pass."""
        if self._reader_leads is not None:
            return self._reader_leads
        return (
            self.writes and self.is_free_text and (not self.begins_in_english or self.defense == Defense.OFF)
        )

    def narrowed(self, language: str, *, reader_leads: bool) -> Self:
        """The options for one utterance of written text, once it is known how that is best read."""
        options = self.model_copy(update={"language": language, "written": True})
        options._reader_leads = reader_leads
        return options

    @property
    def reader(self) -> str:
        """The kind of model that makes the first pass, which has limits of its own."""
        return "transducer" if self.second_reader_leads else "ctc"

    @cached_property
    def bias(self) -> Hotwords | None:
        """The hot words in force. Only free text has any: no bonus may carry speech into a grammar."""
        if not self.is_free_text:
            return None
        return (self.hotwords or Hotwords(())).adding(COMMANDS) if self.spoken_punctuation else self.hotwords

    def key(self) -> str:
        """A digest of all the options that decide a result. Files count by their content."""
        return digest(self.model_dump(mode="json", exclude=self.marked(HARDWARE)))

    def replace(self, **changes: Any) -> Self:
        return self.changed({name: value for name, value in changes.items() if value is not None})

    def changed(self, changes: Mapping[str, Any], place: object = None) -> Self:
        """A checked copy. None ends an option that can be absent, such as `seed`, and leaves any other."""
        fields, given = type(self).model_fields, dict(changes)
        if (grammar := given.pop("grammar", None)) is not None:
            given["phrases"] = Path(grammar)
        given = {
            name: value
            for name, value in given.items()
            if value is not None or name not in fields or fields[name].default is None
        }
        ended = dict.fromkeys(INTERPRETED) if any(map(given.get, INTERPRETED)) else {}
        new = validate(type(self), {name: getattr(self, name) for name in fields} | ended | given, place)
        if not new.is_free_text and (idle := [name for name in FOR_FREE_TEXT if given.get(name)]):
            raise StreamdefError(f"{idle[0]} is for free text, and not for a grammar, digits or commands")
        return new

    def for_stream(self, changes: Mapping[str, Any]) -> Self:
        """As `changed`, but a change that a stream may not make is an error."""
        if unknown := changes.keys() - StreamOptions.__annotations__.keys():
            known = ", ".join(StreamOptions.__annotations__)
            raise StreamdefError(f"{min(unknown)}: not an option of a stream, which are {known}")
        return self.changed(changes) if changes else self


class StreamOptions(TypedDict, total=False):
    """Keywords of `Recognizer`, of its `transcribe`, `listen` and `stream`, and of `update`.

    These are the types for a program's checker. docs/python.md describes each.
    """

    phrases: Sequence[str] | None
    grammar: str | PathLike[str] | None
    digits: "Digits | bool | None"
    commands: str | PathLike[str] | None
    area: str | None
    speaker: "Speaker | str | PathLike[str] | None"
    withhold: bool
    strict: bool
    written: bool
    hotwords: Sequence[str] | str | PathLike[str] | None
    language: str | None
    spoken_punctuation: bool


def load_options(config: str | PathLike[str] | Options | None = None, **changes: Any) -> Options:
    """Build the options from the defaults, then a TOML file, and then the changes.

    Of the changes that are None, only `seed` counts.
    """
    changes = {name: value for name, value in changes.items() if value is not None or name == "seed"}
    if config is None or isinstance(config, Options):
        return (config or Options()).changed(changes)
    stored = read_toml(Path(config))
    check_version(stored, CONFIG_VERSION, config)
    stored = migrated(stored)
    if unknown := stored.keys() - {*Settings.model_fields, "phrases", "withhold"}:
        raise StreamdefError(f"{config}: {min(unknown)}: unknown setting")
    return Options().changed(stored, config).changed(changes)


def migrated(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The settings of a version 1 file, converted to their current names and values."""
    settings = dict(stored)
    if str(settings.get("precision")).lower() == "float16":  # it meant the device's own choice
        settings["precision"] = "auto"
    if isinstance(threshold := settings.get("threshold"), int | float) and threshold > 0:
        # It was a factor on the limits, and half as much again gives about a third of the alarms.
        del settings["threshold"]
        if threshold != 1:
            rate = Settings().false_alarm_rate / threshold**3
            settings.setdefault("false_alarm_rate", round(min(max(rate, RATES[0]), RATES[1]), 4))
    if isinstance(phrases := settings.get("phrases"), list):
        settings["phrases"] = [migrated_phrase(one) if isinstance(one, str) else one for one in phrases]
    return settings
