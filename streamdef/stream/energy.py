"""A cheap test for sound that may be speech, so that a quiet room never wakes the model."""

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples

HOP_SAMPLES = 320
BAND_EDGES_HZ = (100, 600, 1200, 2400, 4000, 7000)
SMOOTH_HOPS = 5
FLOOR_HOPS = 100
OPENING_HOPS = 50
RISE_DB = 7.0
SILENT_POWER = 1e-9  # per band: what white noise at about -120 dB of full scale gives

_WINDOW = np.hanning(2 * HOP_SAMPLES)
_BAND_EDGES = np.array(BAND_EDGES_HZ) * len(_WINDOW) // SAMPLE_RATE


class EnergyGate:
    """Detects sound: it is active while some band is well above its least level of the last two seconds.

    That holds at any gain, and steady noise of any loudness or colour never passes.
    """

    def __init__(self) -> None:
        self._count = SMOOTH_HOPS - 1
        """The number of hops that have had a level, plus those that the first level needs."""
        self._last = np.zeros((0, HOP_SAMPLES), np.float32)
        self._powers = self._levels = np.zeros((0, len(BAND_EDGES_HZ) - 1))

    def activity(self, hops: Samples) -> list[bool]:
        """Whether each of the next hops [n, HOP_SAMPLES] is active.

        The result does not depend on how many come at once.
        """
        joined, self._last = np.concatenate([self._last, hops]), hops[-1:]
        frames = np.concatenate([joined[:-1], joined[1:]], 1)
        spectra = np.fft.rfft((frames - frames.mean(1, keepdims=True)) * _WINDOW)
        powers = np.concatenate([self._powers, np.add.reduceat(np.abs(spectra) ** 2, _BAND_EDGES, 1)[:, :-1]])
        self._powers, count = powers[1 - SMOOTH_HOPS :], len(powers) - SMOOTH_HOPS + 1
        if count < 1:
            return [False] * len(hops)
        rows = np.arange(count)[:, None]
        new = powers[rows + np.arange(SMOOTH_HOPS)].mean(1) + SILENT_POWER
        levels = np.concatenate(
            [self._levels if len(self._levels) else new[:1].repeat(FLOOR_HOPS - 1, 0), new]
        )
        recent, self._levels = levels[rows + np.arange(FLOOR_HOPS)], levels[count:]
        # Audio may begin in the middle of a word, with no floor to rise from: then a fall counts too.
        if (opening := OPENING_HOPS - self._count) > 0:
            new[:opening] = recent[:opening].max(1)
        self._count += count
        is_active = (new > recent.min(1) * 10 ** (RISE_DB / 10)).any(1)
        return [False] * (len(hops) - count) + is_active.tolist()
