"""Convert audio of any rate, channel count and sample type to 16 kHz mono floats, block by block."""

import logging
from collections.abc import Callable, Sequence

import numpy as np
import numpy.typing as npt
import soxr

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.channels import Mixer
from streamdef.errors import StreamdefError

RATES_HZ = (4_000, 384_000)
MAX_CHANNELS = 64
FRAME_S = 0.02
MAX_AMPLITUDE = 2.0**31  # floats may be scaled like integers; far beyond that, their powers overflow
SPIKE_AMPLITUDE, SPIKE_RATIO, SPIKES_PER_FRAME = 4.0, 100.0, 3
"""A few samples that are past full scale, and this far above the rest of their frame, are damage."""
CLIPPED_SAMPLES = 1000

Chosen = int | Callable[[Samples], Samples] | None
"""A channel's number, from 1, or a function that turns each frame [samples, channels] into mono."""

log = logging.getLogger(__name__)


class Converter:
    """Converts a stream of blocks to 16 kHz mono floats.

    It works in frames of 20 ms, so the result does not depend on how the input is cut into blocks.
    """

    def __init__(
        self,
        rate_hz: float,
        name: str = "the audio",
        channel: Chosen = None,
        weights: Sequence[float] | None = None,
    ) -> None:
        """`name` is for warnings. `channel` picks one, from 1; else they are mixed, by `weights` if given."""
        low, high = RATES_HZ
        if not low <= rate_hz <= high:
            raise StreamdefError(f"a sample rate of {rate_hz} Hz is outside the limits of {low} to {high} Hz")
        self._resampler = None if rate_hz == SAMPLE_RATE else soxr.ResampleStream(rate_hz, SAMPLE_RATE, 1)
        self._name, self._channel, self._weights = name, channel, weights
        self._frame_samples = round(rate_hz * FRAME_S)
        self._mixer: Callable[[Samples], Samples] = Mixer(name, 1)
        self._waiting: Samples = np.zeros((0, 0), np.float32)  # [samples, channels]
        self._has_warned_of_damage = False
        self._clipped = 0

    def __call__(self, block: npt.ArrayLike) -> Samples:
        """Convert [samples] or [samples, channels]. Up to a frame of it waits for the next block."""
        x, before = self._to_floats(block), np.zeros(0, np.float32)
        if not len(x):
            return before
        if x.shape[1] != self._waiting.shape[1]:
            before = self._mix(self._waiting)
            chosen = self._channel
            self._mixer = chosen if callable(chosen) else Mixer(self._name, x.shape[1], chosen, self._weights)
        else:
            x = np.concatenate([self._waiting, x])
        whole = len(x) - len(x) % self._frame_samples
        self._waiting = x[whole:]
        return self._resample(np.concatenate([before, self._mix(x[:whole])]), last=False)

    def flush(self) -> Samples:
        """Convert what is still waiting, at the end of the audio or before a break in it."""
        rest, self._waiting = self._waiting, self._waiting[:0]
        samples = self._resample(self._mix(rest), last=True)
        if self._resampler:
            self._resampler.clear()
        return samples

    def _to_floats(self, block: npt.ArrayLike) -> Samples:
        """The block as floats [samples, channels], where full scale is 1."""
        try:
            x = np.asarray(block)
        except ValueError:  # rows of unequal length
            x = np.asarray(block, object)
        has_shape = x.ndim == 1 or (x.ndim == 2 and 0 < x.shape[1] <= MAX_CHANNELS)
        if x.dtype.kind not in "fi" or not has_shape:
            raise StreamdefError(
                f"audio must be floats or signed integers, shaped [samples] or [samples, channels] with "
                f"at most {MAX_CHANNELS} channels, not {x.dtype} {list(x.shape)}"
            )
        if x.dtype.kind == "i":
            # Python's own integers arrive as 64 bits wide, whatever they were recorded in.
            is_widened = x.itemsize == 8 and np.abs(x).max(initial=0) <= MAX_AMPLITUDE
            x = x / 2.0 ** (15 if is_widened else 8 * x.itemsize - 1)
        x = self._silenced(x, ~(np.abs(x) <= np.float32(MAX_AMPLITUDE)))
        return (x if x.ndim == 2 else x[:, None]).astype(np.float32)

    def _mix(self, x: Samples) -> Samples:
        if not len(x):
            return np.zeros(0, np.float32)
        self._count_clipped(x)
        has_spikes = np.abs(x).max() > SPIKE_AMPLITUDE
        if x.shape[1] == 1 and not has_spikes:
            return x[:, 0]
        frames = np.split(x, range(self._frame_samples, len(x), self._frame_samples))
        if has_spikes:
            frames = [self._without_spikes(frame) for frame in frames]
        return np.concatenate([self._mixer(frame) for frame in frames])

    def _without_spikes(self, frame: Samples) -> Samples:
        sizes = np.abs(frame)
        others = np.sort(sizes, 0)[max(0, len(frame) - 1 - SPIKES_PER_FRAME)]
        return self._silenced(frame, sizes > np.maximum(SPIKE_AMPLITUDE, SPIKE_RATIO * others))

    def _silenced(self, x: np.ndarray, is_damaged: np.ndarray) -> np.ndarray:
        if not is_damaged.any():
            return x
        if not self._has_warned_of_damage:
            self._has_warned_of_damage = True
            log.warning("%s holds NaN, infinite or absurd samples: they are read as silence.", self._name)
        return np.where(is_damaged, 0, x)

    def _count_clipped(self, x: Samples) -> None:
        if self._clipped < CLIPPED_SAMPLES:
            self._clipped += int(np.sum(np.abs(np.abs(x) - 1) <= 2**-15))
            if self._clipped >= CLIPPED_SAMPLES:
                log.warning("%s is clipped, which costs accuracy: turn the input down.", self._name)

    def _resample(self, mono: Samples, last: bool) -> Samples:
        mono = np.ascontiguousarray(mono)
        return self._resampler.resample_chunk(mono, last) if self._resampler else mono
