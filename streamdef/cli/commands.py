"""`streamdef commands`."""

import getpass
import sys
from pathlib import Path
from typing import Annotated

import typer

from streamdef.errors import StreamdefError
from streamdef.ui import console

app = typer.Typer(help="Work on a file of voice commands.", no_args_is_help=True)


@app.command()
def check(file: Annotated[Path, typer.Argument(metavar="FILE", help="Home Assistant's sentences.")]) -> None:
    """Warn of commands that sound alike, and say which need `confirm`."""
    from streamdef.commands.catalogue import Catalogue
    from streamdef.commands.review import review

    for line in review(Catalogue.load(file)):
        print(console.printable(line))


@app.command()
def pin() -> None:
    """Print the salted hash of a PIN, for `pin:` in a command's metadata. Type it, or pipe it in."""
    from streamdef.commands.pin import Pin

    if sys.stdin is None:
        raise StreamdefError("the PIN is read from standard input, which is closed")
    if sys.stdin.isatty():
        if (digits := getpass.getpass("PIN: ")) != getpass.getpass("Again: "):
            raise StreamdefError("the two PINs differ")
    else:
        digits = sys.stdin.buffer.readline(100).decode("utf-8-sig", "replace")
    print(Pin.of(digits.strip()).stored())
