"""`streamdef listen`."""

import math
import sys
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Exit, Option

from streamdef.cli import flags
from streamdef.common.memory import without_collecting
from streamdef.common.storage import check_apart
from streamdef.errors import StreamdefError
from streamdef.options import Options
from streamdef.ui.console import warn

if TYPE_CHECKING:
    from streamdef.audio.sources import Source

SAMPLE = Path(__file__).parent.parent / "data" / "sample.flac"


class Format(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"


@flags.with_options(*flags.OF_A_STREAM, writes=True)
def listen(
    options: Options,
    inputs: list[Path],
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
    track: flags.Track = None,
    channel: flags.Channel = None,
    demo: Annotated[
        bool, Option("--demo", help="Where there is no microphone, listen to a bundled sample.")
    ] = False,
    exit_status: flags.ExitStatus = False,
) -> None:
    """Transcribe a microphone, live."""
    if replay and input is not None:
        raise StreamdefError("give --input or --replay, not both")
    if duration is not None and not 0 <= duration < math.inf:
        raise StreamdefError(f"--duration must be zero or more seconds, not {duration}")
    if track and not replay:
        raise StreamdefError("--track needs --replay")
    if exit_status:
        options.require_guard("--exit-status")
    check_apart([output, record], [replay, Path("/dev/stdin") if input == "-" else None, *inputs])
    from streamdef.ui.outputs import Outputs

    outputs = Outputs(output, append, record)
    if replay:
        source = _replayed(replay, replay.name, track, channel, is_acted_on=options.acts)
    else:
        source = _source(input, rate, channels, channel, demo)
    with without_collecting():
        from streamdef.ui.listening import run

    # Somebody who is about to speak should not wait for a download. A recording can.
    can_wait = replay is not None or (input == "-" and sys.stdin.seekable())
    tally = run(
        options, source, outputs, format=format, duration_s=duration, can_wait=can_wait, has_keys=input != "-"
    )
    raise Exit(tally.exit_status(needs_all=exit_status))


def _source(wanted: str | None, rate_hz: int, channels: int, channel: int | None, demo: bool) -> "Source":
    from streamdef.audio.devices import NoMicrophoneError
    from streamdef.audio.microphone import Microphone
    from streamdef.audio.sources import Pipe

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


def _replayed(
    path: Path, name: str, track: int | None = None, channel: int | None = None, *, is_acted_on: bool = False
) -> "Source":
    from streamdef.audio import Damage
    from streamdef.audio.files import file_blocks
    from streamdef.audio.sources import Replay

    damage: list[Damage] = []
    return Replay(name, file_blocks(path, track, channel, damage, is_acted_on=is_acted_on), damage)
