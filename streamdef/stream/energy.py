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
    """Active while some band stands well above its own least level of the last two seconds.

    That holds at any gain, and steady noise of any loudness or colour never passes.
    """

    def __init__(self) -> None:
        self._hops = 0
        self._last = np.zeros(0, np.float32)
        self._powers = np.zeros((SMOOTH_HOPS, len(BAND_EDGES_HZ) - 1))
        self._levels = np.zeros((FLOOR_HOPS, len(BAND_EDGES_HZ) - 1))

    def is_active(self, hop: Samples) -> bool:
        frame, self._last = np.concatenate([self._last, hop]), hop
        if len(frame) < len(_WINDOW):
            return False
        spectrum = np.fft.rfft((frame - frame.mean()) * _WINDOW)
        self._powers[self._hops % SMOOTH_HOPS] = np.add.reduceat(np.abs(spectrum) ** 2, _BAND_EDGES)[:-1]
        self._hops += 1
        if self._hops < SMOOTH_HOPS:
            return False
        level = self._powers.mean(0) + SILENT_POWER
        self._levels[slice(None) if self._hops == SMOOTH_HOPS else self._hops % FLOOR_HOPS] = level
        # Audio may begin in the middle of a word, with no floor to rise from: then a fall counts too.
        peak = self._levels.max(0) if self._hops <= OPENING_HOPS else level
        return bool((peak > self._levels.min(0) * 10 ** (RISE_DB / 10)).any())
