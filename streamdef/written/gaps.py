"""Where the second reader has passed over speech. It does so after another voice, and in another language."""

from collections.abc import Iterator, Sequence

import numpy as np
import numpy.typing as npt

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.decoding.words import Word, middle_s

FRAME_SAMPLES = 320
BELOW_LOUDEST_DB, ABOVE_QUIETEST_DB = 22.0, 10.0
REACH_S = 0.3
"""How far outside a word's times its sound may lie."""
SHORTEST_SOUND_S, FEWEST_WORDS = 0.2, 2
"""The least sound, and the fewest heard words, that make a gap.

A single word that only the other model has heard stands as it is.
"""

Times = npt.NDArray[np.float64]


def sound_times(samples: Samples, start_s: float) -> Times:
    """The moments that are loud enough to be speech, beside the rest of the samples."""
    if not len(power := _power(samples)):
        return np.zeros(0)
    quiet, loud = np.percentile(power, [10, 95])
    least = max(loud * 10 ** (-BELOW_LOUDEST_DB / 10), quiet * 10 ** (ABOVE_QUIETEST_DB / 10))
    return start_s + np.flatnonzero(power > least) * FRAME_SAMPLES / SAMPLE_RATE


def gaps(
    written: Sequence[Word], samples: Samples, start_s: float, heard: Sequence[Word] | None = None
) -> Iterator[tuple[float, float]]:
    """Stretches with no written word, in which the other model `heard` some, or else there is sound."""
    if heard is None:
        times_s, least = sound_times(samples, start_s), SHORTEST_SOUND_S * SAMPLE_RATE / FRAME_SAMPLES
    else:
        times_s, least = np.array([middle_s(word) for word in heard]), FEWEST_WORDS
    ends_s, starts_s = [-np.inf, *(word.end for word in written)], [*(word.start for word in written), np.inf]
    for from_s, to_s in zip(ends_s, starts_s, strict=True):
        inside = times_s[(times_s > from_s + REACH_S) & (times_s < to_s - REACH_S)]
        if len(inside) >= least:
            yield max(from_s, start_s, inside[0] - 2 * REACH_S), min(to_s, inside[-1] + 2 * REACH_S)


def halves(samples: Samples, start_s: float) -> list[tuple[float, float]]:
    """The time spans of the samples' two parts, when cut at the longest quiet in their middle half."""
    power = np.convolve(_power(samples), np.ones(10), "same")
    first = len(power) // 4
    cut_s = start_s + (first + int(power[first : 3 * first].argmin())) * FRAME_SAMPLES / SAMPLE_RATE
    return [(start_s, cut_s), (cut_s, start_s + len(samples) / SAMPLE_RATE)]


def _power(samples: Samples) -> Samples:
    x = np.diff(samples)  # rumble does not count
    return np.square(x[: len(x) - len(x) % FRAME_SAMPLES]).reshape(-1, FRAME_SAMPLES).mean(1)
