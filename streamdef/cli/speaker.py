"""`streamdef speaker`."""

import json
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from streamdef.cli import flags
from streamdef.cli.models import check_model_output
from streamdef.errors import StreamdefError
from streamdef.ui import console
from streamdef.ui.status import NOT_CLEARED

app = typer.Typer(help="Tell an enrolled voice from others.", no_args_is_help=True)


@app.command()
def enroll(
    out: Annotated[Path, Option(metavar="PROFILE", help="The file to write.")],
    files: Annotated[
        list[Path] | None,
        Argument(metavar="[FILE]...", help="Ten seconds of speech in all. None: speak now."),
    ] = None,
    input: Annotated[
        str | None, Option(metavar="NAME|INDEX", help="A microphone, if not the default.")
    ] = None,
    track: flags.Track = None,
    channel: flags.Channel = None,
    background: flags.Background = None,
) -> None:
    """Make a profile of one voice, from files or from the microphone."""
    from streamdef.audio.microphone import Microphone
    from streamdef.speaker.enrolled import Speaker
    from streamdef.ui.enrolling import record_voice

    if files and input is not None:
        raise StreamdefError("give files or --input, not both")
    check_model_output(out, [*(files or ()), background])
    if files:
        speaker = Speaker.enroll(files, background=background, track=track, channel=channel)
    else:
        from streamdef.speaker.models import Background

        Background.load(background)  # a bad one is refused before anybody has spoken
        speaker = Speaker.enroll(record_voice(Microphone(input, channel)), background=background)
    speaker.save(out)
    console.warn(f"the profile is in {out}", "dim")


@app.command()
def verify(
    files: Annotated[list[str], Argument(metavar="FILE...", help="One voice in each.")],
    profile: Annotated[Path, Option("--profile", metavar="PROFILE", help="Made by `speaker enroll`.")],
    format: Annotated[flags.Summary, Option(help="One line for each file.")] = flags.Summary.TEXT,
    threshold: Annotated[
        float | None, Option(metavar="SCORE", help="The least score of the enrolled voice.  [default: 2.5]")
    ] = None,
    exit_status: Annotated[
        bool, Option("--exit-status", help="Exit with 3 unless every file is accepted.")
    ] = False,
    track: flags.Track = None,
    channel: flags.Channel = None,
    background: flags.Background = None,
) -> None:
    """Say whether each file holds the enrolled voice."""
    from streamdef.serialising import to_json
    from streamdef.speaker.enrolled import Speaker
    from streamdef.speaker.voice import MAX_S
    from streamdef.ui.batch import each_file

    speaker, accepted = Speaker.load(profile, threshold=threshold, background=background), []
    for name, result in each_file(files, speaker.verify, MAX_S, track, channel):
        accepted.append(result.accepted)
        if format == flags.Summary.JSON:
            print(json.dumps({"file": name, **to_json(result)}), flush=True)
        else:
            verdict = "accepted" if result.accepted else "rejected"
            reason = "no speech" if result.score is None else f"score {result.score:.2f}"
            print(f"{console.printable(name)}: {verdict} ({reason})", flush=True)
    if not (all if exit_status else any)(accepted):
        raise typer.Exit(NOT_CLEARED)
