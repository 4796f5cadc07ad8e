"""`streamdef transcribe`."""

from collections import Counter
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from streamdef.cli import options, streams
from streamdef.common.storage import check_apart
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
    resume: Annotated[
        bool, typer.Option("--resume", help="Skip the files that an earlier run has finished into --out-dir.")
    ] = False,
    scheduler: options.Scheduler = None,
    track: options.Track = None,
    channel: options.Channel = None,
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
        threads=threads,
        model=model,
    )
    shared = [stem for stem, count in Counter(Path(name).stem for name in files).items() if count > 1]
    if out_dir and shared:
        raise StreamdefError(
            f"two inputs have the same name, {shared[0]}, and would share one file in --out-dir"
        )
    if resume and not out_dir:
        raise StreamdefError("--resume needs --out-dir")
    if exit_status:
        streams.check_gives_verdict(settings)
    chosen = streams.digit_options(settings, digits, length, luhn, digit_model)
    chosen |= streams.speaker_options(speaker, speaker_threshold, background)
    chosen |= streams.command_options(settings, commands, digits, strict)
    chosen |= streams.text_options(settings, chosen, written, hotwords, language, spoken_punctuation)

    from streamdef.ui.resuming import Finished, recipe_of
    from streamdef.ui.transcribing import Batch

    read = [commands, hotwords, speaker, background, digit_model]
    flags = [
        track,
        channel,
        written,
        language,
        spoken_punctuation,
        digits,
        length,
        luhn,
        speaker_threshold,
        strict,
    ]
    recipe = recipe_of([settings.model_dump(exclude={"threads", "device"}), flags], read)
    batch = Batch(settings, chosen, format, out_dir, track, channel, Finished(recipe, map(Path, files)))
    check_apart(map(batch.output, files), [*map(Path, files), grammar, config, *read])
    outcomes = batch.run(files, scheduler, resumes=resume)
    if "error" in outcomes:
        raise typer.Exit(1)
    if exit_status and outcomes != {"cleared"}:
        raise typer.Exit(streams.NOT_CLEARED)
