"""`streamdef digits`."""

import json
from functools import partial
from typing import Annotated

import typer
from typer import Argument, Option

from streamdef.cli import flags
from streamdef.errors import StreamdefError
from streamdef.options import Options
from streamdef.settings import DigitSystem
from streamdef.ui import console
from streamdef.ui.status import NOT_CLEARED

app = typer.Typer(help="Digit strings in noise: PINs, card and phone numbers.", no_args_is_help=True)


@app.command()
@flags.with_options("decoder", "seed", *flags.HARDWARE)
def recognize(
    options: Options,
    files: Annotated[list[str], Argument(metavar="FILE...", help="One string in each, of up to 60 s.")],
    system: Annotated[
        DigitSystem,
        Option(help="Any but combined is for comparison, and unchecked. The first five need no download."),
    ] = DigitSystem.COMBINED,
    format: Annotated[flags.Summary, Option(help="One line for each file.")] = flags.Summary.TEXT,
    length: Annotated[int | None, Option(metavar="N", help="The string has this many digits.")] = None,
    luhn: Annotated[bool, Option("--luhn", help="The string ends in a valid check digit.")] = False,
    exit_status: flags.ExitStatus = False,
    track: flags.Track = None,
    channel: flags.Channel = None,
    model: flags.DigitModel = None,
) -> None:
    """Read the digits in audio files."""
    from streamdef.digit_files import MAX_S, read_digits
    from streamdef.digits.options import Digits
    from streamdef.serialising import to_json
    from streamdef.ui.batch import each_file

    if exit_status and system != DigitSystem.COMBINED:
        raise StreamdefError(
            f"--exit-status needs the verdict of the combined system, and {system} gives none"
        )
    read, released = partial(read_digits, system, options.replace(digits=Digits(length, luhn, model))), []
    for name, string in each_file(files, read, MAX_S, track, channel):
        released.append(bool(string.words))
        heard = f'the Conformer heard "{string.conformer_text}", and the HMMs "{string.hmm_text}"'
        if string.suspect:
            console.warn(f"{name}: suspect, so it is withheld: {heard}", "red")
        elif string.rejected:
            heard = string.hmm_text or "" if string.conformer_text is None else string.conformer_text
            console.warn(f'{name}: not clearly the digits that were expected: heard "{heard}"')
        row = {"file": name, **to_json(string)}
        print(json.dumps(row) if format == flags.Summary.JSON else string.digits, flush=True)
    if system == DigitSystem.COMBINED and not (all if exit_status else any)(released):
        raise typer.Exit(NOT_CLEARED)
