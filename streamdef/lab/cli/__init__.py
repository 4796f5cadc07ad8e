"""The laboratory's commands."""

import typer

from streamdef.cli import digits, speaker
from streamdef.lab.cli import attack, bench, replay, training


def add_commands(app: typer.Typer) -> None:
    for command in (bench.bench, attack.attack, replay.replay):
        app.command()(command)
    digits.app.command("train")(training.train_digits)
    digits.app.command("adapt")(training.adapt_digits)
    digits.app.command("eval")(training.evaluate_digits)
    speaker.app.command("train")(training.train_background)
    speaker.app.command("eval")(training.evaluate_speakers)
