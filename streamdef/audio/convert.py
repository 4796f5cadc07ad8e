"""Any rate, channel count and sample type -> 16 kHz mono floats, block by block."""

import logging

import numpy as np
import numpy.typing as npt
import soxr

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.errors import StreamdefError

RATES_HZ = (4_000, 384_000)
MAX_CHANNELS = 64
MAX_AMPLITUDE = 2.0**31  # floats may be scaled like integers; far beyond that, their powers overflow
CLIPPED_SAMPLES = 1000

log = logging.getLogger(__name__)


class Converter:
    def __init__(self, rate_hz: float) -> None:
        low, high = RATES_HZ
        if not low <= rate_hz <= high:
            raise StreamdefError(f"a sample rate of {rate_hz} Hz is outside the limits of {low} to {high} Hz")
        self._resampler = None if rate_hz == SAMPLE_RATE else soxr.ResampleStream(rate_hz, SAMPLE_RATE, 1)
        self._warned = False
        self._clipped = 0

    def __call__(self, block: npt.ArrayLike, last: bool = False) -> Samples:
        """Convert [samples] or [samples, channels]. `last` also gives what the resampler still holds."""
        x = np.asarray(block)
        if (
            x.dtype.kind not in "fi"
            or x.ndim not in (1, 2)
            or (x.ndim == 2 and not 0 < x.shape[1] <= MAX_CHANNELS)
        ):
            raise StreamdefError(
                f"audio must be floats or signed integers, shaped [samples] or [samples, channels] with "
                f"at most {MAX_CHANNELS} channels, not {x.dtype} {list(x.shape)}"
            )
        if x.dtype.kind == "i":
            x = x / 2.0 ** (8 * x.itemsize - 1)
        sound = np.abs(x) <= np.float32(MAX_AMPLITUDE)
        if not sound.all():
            x = np.where(sound, x, 0)
            if not self._warned:
                self._warned = True
                log.warning("The audio holds NaN or infinite samples: they are read as silence.")
        if self._clipped < CLIPPED_SAMPLES:
            self._clipped += int(np.sum(np.abs(np.abs(x) - 1) <= 2**-15))
            if self._clipped >= CLIPPED_SAMPLES:
                log.warning("The audio is clipped, which costs accuracy: turn the input down.")
        mono = np.ascontiguousarray(x.mean(1) if x.ndim == 2 else x, np.float32)
        return self._resampler.resample_chunk(mono, last) if self._resampler else mono

    def flush(self) -> Samples:
        return self(np.zeros(0), last=True)
