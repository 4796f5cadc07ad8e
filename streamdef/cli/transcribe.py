"""`streamdef transcribe`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamdef.cli import flags
from streamdef.errors import StreamdefError
from streamdef.options import Options
from streamdef.ui.status import exit_status_of


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SRT = "srt"
    VTT = "vtt"


@flags.with_options(*flags.OF_A_STREAM, writes=True)
def transcribe(
    options: Options,
    inputs: list[Path],
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="wav, flac, mp3, m4a, opus, webm and more.")
    ],
    format: Annotated[
        Format, typer.Option(help="Of several files, text and json give one line for each.")
    ] = Format.TEXT,
    out_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a file here for each input, instead of to stdout."),
    ] = None,
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip the files that an earlier run has finished into --out-dir.")
    ] = False,
    scheduler: flags.Scheduler = None,
    track: flags.Track = None,
    channel: flags.Channel = None,
    exit_status: flags.ExitStatus = False,
) -> None:
    """Transcribe audio files."""
    if resume and not out_dir:
        raise StreamdefError("--resume needs --out-dir")
    if exit_status:
        options.require_guard("--exit-status")
    from streamdef.ui.transcribing import Batch

    batch = Batch(options, format, out_dir, track, channel, is_one_of_many=len(files) > 1 and not out_dir)
    tallies = batch.run(files, [*map(Path, files), *inputs], scheduler, resumes=resume)
    raise typer.Exit(exit_status_of(tallies, needs_all=exit_status))
