"""`streamdef listen`."""

import math
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from streamdef.cli import options, streams
from streamdef.common.memory import without_collecting
from streamdef.common.storage import check_apart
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
    append: Annotated[
        bool, Option("--append", help="Add to a text or .jsonl --output, and do not start it anew.")
    ] = False,
    record: Annotated[Path | None, Option(metavar="FILE", help="Also save the audio: .wav or .flac.")] = None,
    rate: Annotated[int, Option(metavar="HZ", help="The sample rate of stdin.")] = 16_000,
    channels: Annotated[int, Option(help="The channels of stdin.")] = 1,
    track: options.Track = None,
    channel: options.Channel = None,
    demo: Annotated[
        bool, Option("--demo", help="Where there is no microphone, listen to a bundled sample.")
    ] = False,
    written_when_ready: Annotated[
        bool, Option("--written-when-ready", help="As --written, but listen while its model is downloaded.")
    ] = False,
    written: options.Written = False,
    hotwords: options.Hotwords = None,
    language: options.Language = None,
    spoken_punctuation: options.SpokenPunctuation = False,
    digits: options.Digits = False,
    length: options.Length = None,
    luhn: options.Luhn = False,
    digit_model: options.DigitModel = None,
    speaker: options.Speaker = None,
    speaker_threshold: options.SpeakerThreshold = None,
    background: options.Background = None,
    grammar: options.Grammar = None,
    commands: options.Commands = None,
    speaks_codes: options.SpeaksCodes = False,
    decoder: options.Decoder = None,
    defense: options.Defense = None,
    withhold: options.Withhold = None,
    strict: options.Strict = False,
    exit_status: options.ExitStatus = False,
    chunk: options.Chunk = None,
    seed: options.Seed = None,
    device: options.Device = None,
    threads: options.Threads = None,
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
        threads=threads,
        model=model,
    )
    if replay and input is not None:
        raise StreamdefError("give --input or --replay, not both")
    if duration is not None and not 0 <= duration < math.inf:
        raise StreamdefError(f"--duration must be zero or more seconds, not {duration}")
    if track and not replay:
        raise StreamdefError("--track needs --replay")
    if exit_status:
        streams.check_gives_verdict(settings)
    stdin = Path("/dev/stdin") if input == "-" else None
    check_apart(
        [output, record],
        [replay, stdin, grammar, commands, hotwords, config, speaker, background, digit_model],
    )

    from streamdef.ui.outputs import Outputs

    outputs = Outputs(output, append, record)
    chosen = streams.digit_options(settings, digits, length, luhn, digit_model)
    chosen |= streams.speaker_options(speaker, speaker_threshold, background)
    chosen |= streams.command_options(settings, commands, digits, strict, speaks_codes)
    chosen |= streams.text_options(
        settings, chosen, written or written_when_ready, hotwords, language, spoken_punctuation
    )
    source = _source(input, replay, rate, channels, track, channel, demo)

    with without_collecting():
        from streamdef.ui.listening import run

    is_cleared = run(
        settings,
        source,
        chosen,
        outputs,
        as_json=format == Format.JSONL,
        duration_s=duration,
        waits_for_reader=written or not written_when_ready,
    )
    if exit_status and not is_cleared:
        raise Exit(streams.NOT_CLEARED)


def _source(
    wanted: str | None,
    replay: Path | None,
    rate_hz: int,
    channels: int,
    track: int | None,
    channel: int | None,
    demo: bool,
) -> "Source":
    from streamdef.audio.devices import NoMicrophoneError
    from streamdef.audio.microphone import Microphone
    from streamdef.audio.sources import Pipe

    if replay:
        return _replayed(replay, replay.name, track, channel)
    if wanted == "-":
        if sys.stdin is None:
            raise StreamdefError("--input - reads standard input, which is closed")
        return Pipe(sys.stdin.fileno(), rate_hz, channels, channel)
    try:
        return Microphone(wanted, channel)
    except NoMicrophoneError as error:
        if not demo:
            raise
        warn(f"{error}. Listening to a bundled, synthesised sample instead.")
        return _replayed(SAMPLE, "the bundled sample")


def _replayed(path: Path, name: str, track: int | None = None, channel: int | None = None) -> "Source":
    from streamdef.audio.files import read_blocks
    from streamdef.audio.sources import Replay

    damage: list[str] = []
    return Replay(name, read_blocks(path, track, channel, damage), damage)
