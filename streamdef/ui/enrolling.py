"""Prompt a person to speak, until there is enough for a profile."""

from contextlib import closing

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.sources import Source
from streamdef.speaker.models import WANTED_S
from streamdef.speaker.voice import Voice
from streamdef.ui.console import err, printable, progress
from streamdef.ui.signals import finishing_on_signal

PATIENCE_S = 60
PROMPTS = (
    "Please turn the kitchen lights off, and lock the garage at night.",
    "My new number is four, nine, zero, two, seven, five, three.",
    "She bought fresh orange juice and a huge jar of honey.",
    "Would you show me Thursday's weather for the mountain villages?",
    "Open the shopping list, add six yellow apples, and save it.",
)


def record_voice(source: Source) -> Samples:
    """Show the prompts, and record until there is enough speech.

    It ends early at Ctrl-C, or if the speech does not come.
    """
    with finishing_on_signal(source), closing(source.blocks()) as blocks:
        heard, count, checked_s = [next(blocks)], 0, 0
        err.print(f"Read these aloud into {printable(source.name)}, as you would give commands:\n")
        err.print("".join(f"  {prompt}\n" for prompt in PROMPTS), style="bold")
        with progress() as bar:
            task = bar.add_task(f"{WANTED_S:g} seconds of speech", total=WANTED_S)
            for block in blocks:
                heard.append(block)
                if (count := count + len(block)) // SAMPLE_RATE > checked_s:
                    checked_s, speech_s = count // SAMPLE_RATE, Voice.of(np.concatenate(heard)).speech_s
                    bar.update(task, completed=speech_s)
                    if speech_s >= WANTED_S or checked_s >= PATIENCE_S:
                        break
    return np.concatenate(heard)
