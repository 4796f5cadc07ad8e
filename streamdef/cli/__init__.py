"""The command line. Commands import their work when they run, so that `--help` needs no torch."""

import io
import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from streamdef.cli import commands, devices, digits, listen, serve, speaker, transcribe
from streamdef.errors import StreamdefError, first_line
from streamdef.ui.console import show_warnings, warn
from streamdef.ui.signals import exiting_on_signal

app = typer.Typer(
    help="Live, local speech-to-text that is hard to hijack with adversarial audio.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (listen.listen, transcribe.transcribe, serve.serve, devices.devices):
    app.command()(command)
app.add_typer(commands.app, name="commands")
app.add_typer(digits.app, name="digits")
app.add_typer(speaker.app, name="speaker")


def _show_version(is_wanted: bool) -> None:
    if is_wanted:
        print(f"streamdef {version('streamdef')}")
        raise typer.Exit


@app.callback()
def _before_a_command(
    _: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def main() -> None:
    show_warnings()
    if isinstance(sys.stdout, io.TextIOWrapper):  # a terminal keeps its own, which users' texts may not fit
        sys.stdout.reconfigure(encoding=None if sys.stdout.isatty() else "utf-8", errors="backslashreplace")
    try:
        with exiting_on_signal():
            app(prog_name="streamdef")
    except StreamdefError as error:
        _fail(str(error))
    except OSError as error:
        _fail(f"{error.filename or 'cannot write the output'}: {error.strerror or error}")
    except RuntimeError as error:
        if "out of memory" not in str(error):  # torch's, whose class cannot be named without importing it
            raise
        _fail(f"{first_line(error).partition('. ')[0]}: close other programs, or use --device cpu")


def _fail(message: str) -> None:
    warn(message, "red")
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # or Python's last flush would fail once more
    sys.exit(1)
