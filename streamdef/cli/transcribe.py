"""`streamdef transcribe`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamdef.cli import options
from streamdef.errors import StreamdefError
from streamdef.settings import load_settings


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    SRT = "srt"
    VTT = "vtt"


def transcribe(
    files: Annotated[
        list[str], typer.Argument(metavar="FILE...", help="wav, flac, mp3, m4a, opus, webm and more.")
    ],
    format: Annotated[Format, typer.Option(help="text and json give one line for each file.")] = Format.TEXT,
    out_dir: Annotated[
        Path | None,
        typer.Option(metavar="DIR", help="Write a file here for each input, instead of to stdout."),
    ] = None,
    track: options.Track = None,
    channel: options.Channel = None,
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
    """Transcribe audio files."""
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
    if out_dir and len({Path(name).stem for name in files}) < len(files):
        raise StreamdefError("two inputs have the same name, and would share one file in --out-dir")

    from streamdef.ui.transcribing import run

    if not run(settings, files, format, out_dir, track, channel):
        raise typer.Exit(1)
