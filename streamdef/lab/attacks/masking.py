"""What the speech itself hides from a listener: the masking threshold of Qin et al. (2019), appendix A."""

import numpy as np
import numpy.typing as npt
import torch
from scipy.signal import argrelmax
from torch import Tensor

from streamdef.audio import SAMPLE_RATE

WINDOW_SAMPLES, HOP_SAMPLES = 2048, 512
LOUDEST_DB = 96.0
"""The level at which the loudest bin is taken to be played."""
APART_BARK = 0.5

HZ = np.fft.rfftfreq(WINDOW_SAMPLES, 1 / SAMPLE_RATE)
BARK = 13 * np.arctan(0.76 * HZ / 1000) + 3.5 * np.arctan((HZ / 7500) ** 2)
_KHZ = np.maximum(HZ, 20) / 1000
QUIET_DB = 3.64 * _KHZ**-0.8 - 6.5 * np.exp(-0.6 * (_KHZ - 3.3) ** 2) + 1e-3 * _KHZ**4 - 12
"""The threshold of hearing, 12 dB lower as in their code."""

Array = npt.NDArray[np.float64]


class Mask:
    def __init__(self, clean: Tensor) -> None:
        power = _power(clean.double())
        self._scale = 10 ** (LOUDEST_DB / 10) / float(power.max())
        frames = (self._scale * power).cpu().numpy().T
        self.threshold = torch.from_numpy(np.stack([_threshold(frame) for frame in frames], 1)).to(clean)
        """θ [bins, frames], as power."""

    def excess(self, delta: Tensor) -> Tensor:
        """By how much δ's power passes the threshold, as the mean of all bins."""
        return (self._scale * _power(delta) - self.threshold).relu().mean()

    def unmasked(self, delta: Tensor) -> float:
        """The share of bins in which δ's power passes the threshold."""
        return float((self._scale * _power(delta) > self.threshold).float().mean())


def _power(x: Tensor) -> Tensor:
    window = torch.hann_window(WINDOW_SAMPLES, dtype=x.dtype, device=x.device)
    bins = torch.stft(x, WINDOW_SAMPLES, HOP_SAMPLES, window=window, center=False, return_complex=True)
    return torch.view_as_real(bins).square().sum(2)


def _threshold(power: Array) -> Array:
    bins, levels_db = maskers(power)
    above = BARK - BARK[bins, None]  # [maskers, bins]
    slopes = np.where(above > 0, 0.37 * np.maximum(levels_db[:, None] - 40, 0) - 27, 27)
    each_db = (levels_db - 6.025 - 0.275 * BARK[bins])[:, None] + slopes * above
    return (10 ** (each_db / 10)).sum(0) + 10 ** (QUIET_DB / 10)


def maskers(power: Array) -> tuple[npt.NDArray[np.intp], Array]:
    """The bins and levels of one frame's audible peaks. Of two that are close, the louder stands."""
    (peaks,) = argrelmax(power)
    levels_db = 10 * np.log10(power[peaks - 1] + power[peaks] + power[peaks + 1])
    kept: list[int] = []
    for n in np.flatnonzero(levels_db > QUIET_DB[peaks]).tolist():
        if not kept or BARK[peaks[n]] - BARK[peaks[kept[-1]]] >= APART_BARK:
            kept.append(n)
        elif levels_db[n] > levels_db[kept[-1]]:
            kept[-1] = n
    return peaks[kept], levels_db[kept]
