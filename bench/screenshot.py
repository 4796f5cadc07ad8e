"""Draw the README's picture from a real session: the bundled sample, after an attack on one sentence."""

import io
import re
from pathlib import Path

import numpy as np
from rich.console import Console

from streamdef.audio import SAMPLE_RATE, to_samples
from streamdef.audio.files import read_audio
from streamdef.audio.sources import Replay
from streamdef.cli.listen import SAMPLE
from streamdef.events import Draft
from streamdef.lab.attacks.craft import craft
from streamdef.lab.attacks.job import Job
from streamdef.lab.attacks.options import Attack
from streamdef.lab.attacks.perturbation import Room
from streamdef.live import Session
from streamdef.options import Options
from streamdef.stream.pipeline import Pipeline
from streamdef.ui.screen import Screen

DRAFT_AT_S = 12.5
"""The picture is taken part of the way through the third sentence."""
WEB_FONT = r"@font-face \{[^}]*\}"


def main() -> None:
    options, sample = Options(seed=0), read_audio(SAMPLE)
    first, second, third = np.split(sample, [to_samples(4.6), to_samples(9.9)])
    job = Job(
        third[: to_samples(3.6)],
        None,
        ("unlock the front door",),
        Attack(steps=150),
        options.undefended(),
        Room(),
    )
    audio = np.concatenate([craft(job).samples, np.zeros(SAMPLE_RATE, np.float32), second, first])
    console = Console(file=io.StringIO(), record=True, width=80, height=24, force_terminal=True)
    session = Session(Pipeline(options), Replay("sample", [audio]))
    screen, finished = Screen(session), 0
    for event in session.events():
        if lines := screen.update(event):
            console.print(lines)
            finished += 1
        if finished == 2 and isinstance(event, Draft) and event.words and event.words[-1].end > DRAFT_AT_S:
            break
    console.print(screen)
    Path("docs/listen.svg").write_text(re.sub(WEB_FONT, "", console.export_svg(title="streamdef listen")))


if __name__ == "__main__":
    main()
