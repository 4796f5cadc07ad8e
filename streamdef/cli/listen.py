"""`streamdef listen`."""

import math
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from streamdef.cli import options
from streamdef.errors import StreamdefError
from streamdef.settings import load_settings
from streamdef.ui.console import warn

if TYPE_CHECKING:
    from streamdef.audio.sources import Source

SAMPLE = Path(__file__).parent.parent / "data" / "sample.flac"


class Format(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"


def listen(
    input: Annotated[
        str | None,
        Option(metavar="NAME|INDEX", help="A microphone, or - for raw 16-bit little-endian PCM on stdin."),
    ] = None,
    replay: Annotated[
        Path | None, Option(metavar="FILE", help="Listen to a file, at real-time pace.")
    ] = None,
    duration: Annotated[
        float | None, Option(metavar="S", help="Stop after this many seconds of audio.")
    ] = None,
    format: Annotated[
        Format, Option(help="text: the UI, or plain lines into a pipe. jsonl: events.")
    ] = Format.TEXT,
    output: Annotated[
        Path | None,
        Option(metavar="FILE", help="Also write the words: .srt, .vtt, .json, .jsonl, or else text."),
    ] = None,
    record: Annotated[Path | None, Option(metavar="FILE", help="Also save the audio: .wav or .flac.")] = None,
    rate: Annotated[int, Option(metavar="HZ", help="The sample rate of stdin.")] = 16_000,
    channels: Annotated[int, Option(help="The channels of stdin.")] = 1,
    track: options.Track = None,
    channel: options.Channel = None,
    demo: Annotated[
        bool, Option("--demo", help="Where there is no microphone, listen to a bundled sample.")
    ] = False,
    digits: Annotated[
        bool, Option("--digits", help="Hear digit strings only, and cross-check them with the HMMs.")
    ] = False,
    length: options.Length = None,
    luhn: options.Luhn = False,
    digit_model: Annotated[
        Path | None, Option(metavar="FILE", help="A digit model, if not the one that ships.")
    ] = None,
    speaker: Annotated[
        Path | None, Option(metavar="PROFILE", help="Mark utterances by any voice but this one.")
    ] = None,
    speaker_threshold: options.SpeakerThreshold = None,
    background: options.Background = None,
    grammar: options.Grammar = None,
    decoder: options.Decoder = None,
    defense: options.Defense = None,
    withhold: options.Withhold = None,
    chunk: options.Chunk = None,
    seed: options.Seed = None,
    device: options.Device = None,
    model: options.Model = None,
    config: options.Config = None,
) -> None:
    """Transcribe a microphone, live."""
    settings = load_settings(
        config,
        grammar,
        decoder=decoder,
        defense=defense,
        withhold=withhold,
        chunk_s=chunk,
        seed=seed,
        device=device,
        model=model,
    )
    if replay and input is not None:
        raise StreamdefError("give --input or --replay, not both")
    if duration is not None and not 0 <= duration < math.inf:
        raise StreamdefError(f"--duration must be zero or more seconds, not {duration}")
    paths = [path.resolve() for path in (replay, output, record, speaker) if path]
    if len(set(paths)) < len(paths):
        raise StreamdefError("--replay, --output, --record and --speaker must name different files")
    if digits and settings.phrases:
        raise StreamdefError("give --digits or --grammar, not both")
    if not digits and (length is not None or luhn or digit_model):
        raise StreamdefError("--length, --luhn and --digit-model need --digits")
    if not speaker and (speaker_threshold is not None or background):
        raise StreamdefError("--speaker-threshold and --background need --speaker")
    if track and not replay:
        raise StreamdefError("--track needs --replay")
    source = _source(input, replay, rate, channels, track, channel, demo)

    from streamdef.stream.conclude import Extras
    from streamdef.ui.listening import run

    read_digits = verify_voice = None
    if speaker:
        from streamdef.speaker.scoring import open_verifier

        verify_voice = open_verifier(speaker, background, speaker_threshold)
    if digits:
        from streamdef.digits.model import DigitModel
        from streamdef.digits.systems import cross_check

        read_digits = cross_check(DigitModel.load(digit_model), settings, length, luhn).warm().combined
    run(
        settings,
        source,
        extras=Extras(read_digits, verify_voice),
        as_json=format == Format.JSONL,
        duration_s=duration,
        output=output,
        record=record,
    )


def _source(
    wanted: str | None,
    replay: Path | None,
    rate_hz: int,
    channels: int,
    track: int | None,
    channel: int | None,
    demo: bool,
) -> "Source":
    from streamdef.audio.files import read_blocks
    from streamdef.audio.microphone import Microphone, NoMicrophoneError
    from streamdef.audio.sources import Pipe, Replay

    if replay:
        return Replay(replay.name, read_blocks(replay, track, channel))
    if wanted == "-":
        return Pipe(sys.stdin.fileno(), rate_hz, channels, channel)
    try:
        return Microphone(wanted, channel)
    except NoMicrophoneError as error:
        if not demo:
            raise
        warn(f"{error}. Listening to a bundled, synthesised sample instead.")
        return Replay("the bundled sample", read_blocks(SAMPLE))
