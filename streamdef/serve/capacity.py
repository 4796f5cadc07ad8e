"""How many live streams this machine keeps up with."""

import time

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.recognizer import Recognizer

MOST_LOAD = 0.7
"""By short sentences. Speech with no pause costs about 40% more, for its seams and its longer verdicts."""


def measure_capacity(recognizer: Recognizer, speech: Samples) -> int:
    """After a short run, which loads whatever is loaded late."""
    for samples in (speech[: 2 * SAMPLE_RATE], speech):
        began, stream = time.perf_counter(), recognizer.stream()
        stream.push(samples)
        stream.close()
    real_time_factor = (time.perf_counter() - began) * SAMPLE_RATE / len(speech)
    return max(1, round(MOST_LOAD / real_time_factor))
