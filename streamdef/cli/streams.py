"""What `listen` and `transcribe` share: their flags as the options of a stream, and their exit status."""

from pathlib import Path
from typing import TYPE_CHECKING

from streamdef.errors import StreamdefError
from streamdef.settings import Defense, Settings
from streamdef.ui.console import warn

if TYPE_CHECKING:
    from streamdef.verdict.options import StreamOptions

NOT_CLEARED = 3
"""The exit status under --exit-status. 1 is for errors, and 2 for wrong flags."""


def digit_options(
    settings: Settings, digits: bool, length: int | None, luhn: bool, model: Path | None
) -> "StreamOptions":
    if not digits:
        if length is not None or luhn or model:
            raise StreamdefError("--length, --luhn and --digit-model need --digits")
        return {}
    if settings.phrases:
        raise StreamdefError("give --digits or --grammar, not both")
    from streamdef.digits.options import Digits

    return {"digits": Digits(length, luhn, model)}


def command_options(
    settings: Settings, commands: Path | None, digits: bool, strict: bool, speaks_codes: bool = False
) -> "StreamOptions":
    if speaks_codes and not commands:
        raise StreamdefError("--speaks-codes needs --commands")
    if commands and (digits or settings.phrases):
        raise StreamdefError(f"give --commands or {'--digits' if digits else '--grammar'}, not both")
    if commands or strict:
        check_gives_verdict(settings, "--commands" if commands else "--strict")
    if not commands:
        return {"strict": strict}
    return {"strict": strict, "commands": commands, "speaks_codes": speaks_codes}


def text_options(
    settings: Settings,
    chosen: "StreamOptions",
    written: bool,
    hotwords: Path | None,
    language: str | None,
    spoken_punctuation: bool,
) -> "StreamOptions":
    """`chosen` are the other options. `written` is set wherever it is implied, for the writers."""
    from streamdef.written.languages import ENGLISH, checked_language

    options: StreamOptions = {}
    if language is not None and checked_language(language) != ENGLISH:
        options["language"] = language
    if spoken_punctuation:
        options["spoken_punctuation"] = True
    if written or options:
        options["written"] = True
    if hotwords:
        options["hotwords"] = hotwords
    if (hotwords or spoken_punctuation) and (settings.phrases or chosen.keys() & {"digits", "commands"}):
        flag = "--hotwords" if hotwords else "--spoken-punctuation"
        warn(f"{flag} is for free text, and changes nothing in a grammar, digits or commands.")
    return options


def speaker_options(
    profile: Path | None, threshold: float | None, background: Path | None
) -> "StreamOptions":
    if not profile:
        if threshold is not None or background:
            raise StreamdefError("--speaker-threshold and --background need --speaker")
        return {}
    from streamdef.speaker.enrolled import Speaker

    return {"speaker": Speaker.load(profile, threshold=threshold, background=background)}


def check_gives_verdict(settings: Settings, flag: str = "--exit-status") -> None:
    if settings.defense != Defense.GUARD:
        raise StreamdefError(
            f"{flag} needs the verdict of the guard defense, and {settings.defense} gives none"
        )
