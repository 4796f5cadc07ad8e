"""Files that have a speaker on each channel, as calls and interviews do: find them, and read each side."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import av
import numpy as np
import numpy.typing as npt

from streamdef.audio import Damage, Samples
from streamdef.audio.tracks import Track, open_container
from streamdef.errors import StreamdefError

Array = npt.NDArray[np.float64]

MOST_SIDES, SURVEYED_S = 8, 1800
RATE_HZ, FRAME_S = 8000, 0.1
SOUND_RANGE, ABOVE_FLOOR = 300.0, 30.0
"""The power ratios at which a channel sounds.

It must be within the first of its loudest, and the second above its quietest.
"""
ALONE_RATIO, ALONE_SHARE = 10.0, 0.3
"""What marks a call: one side is this much louder than the others, for this share of the time.

Each side is measured against its own gain.
"""
OWN_S = 0.3
"""The least sound that each side must have far above what leaks into it."""
ALIKE, ALIKE_SHARE = 0.6, 0.2
"""What marks ordinary stereo: two channels have this correlation for more than this share of the time."""
LEAK_MARGIN = 4.0
"""A side is muted while its power is less than this many times what leaks into it."""
OWN_DECAY, LEAK_DECAY = 0.7, 0.8
"""The decay in 20 ms of the held peak powers: a side's own, and the others'. A leak rings on in its room."""


@dataclass
class Side:
    """Extracts one speaker's channel.

    Where that has only what leaks in from the others, it gives room noise.
    """

    channel: int
    """The channel's number, counted from 1."""
    leaks: Array
    """The share of each channel's power that reaches this one."""
    floor: float

    def __post_init__(self) -> None:
        self._held, self._gain, self._rng = np.zeros(len(self.leaks)), 1.0, np.random.default_rng(0)

    def __call__(self, frame: Samples) -> Samples:
        """This side's [samples] of a 20 ms frame [samples, channels]."""
        if frame.shape[1] != len(self.leaks):  # files that were joined
            return frame.mean(1)
        before, own = self._gain, self.channel - 1
        decays = np.where(np.arange(len(self.leaks)) == own, OWN_DECAY, LEAK_DECAY)
        self._held = np.maximum(frame.var(0), decays * self._held)
        self._gain = float(self._held[own] >= LEAK_MARGIN * self.leaks @ self._held)
        if before == self._gain == 1:
            return frame[:, own]
        gains, noise = np.linspace(before, self._gain, len(frame)), self._rng.standard_normal(len(frame))
        return (gains * frame[:, own] + (1 - gains) * noise * math.sqrt(self.floor)).astype(np.float32)


def find_sides(path: Path, track: int | None = None, *, is_untrusted: bool = False) -> list[Side]:
    """The sides of a file that has a speaker on each channel.

    There are none for ordinary stereo, a pipe, or a file that does not open: reading it will say why.
    """
    try:
        frames = islice(_covariances(path, track, is_untrusted), round(SURVEYED_S / FRAME_S))
        covariances = np.array([*frames] if path.is_file() else [])
    except (av.FFmpegError, OSError, StreamdefError, ValueError):
        return []
    return _sides(covariances) if len(covariances) and np.isfinite(covariances).all() else []


def _covariances(path: Path, track: int | None, is_untrusted: bool) -> Iterator[Array]:
    with open_container(path, is_untrusted=is_untrusted) as container:
        cut = av.AudioResampler("dbl", rate=RATE_HZ, frame_size=round(FRAME_S * RATE_HZ))
        # With a loss on record, none is logged: that is for the reading.
        for _, frame in Track(path, container, track, [Damage(0.0, 0.0, "")]).frames():
            if not 2 <= (channels := frame.layout.nb_channels) <= MOST_SIDES:
                return
            frame.pts = None
            for part in cut.resample(frame):
                yield np.cov(part.to_ndarray().reshape(-1, channels).T)


def _sides(covariances: Array) -> list[Side]:
    """The sides that the covariances [frames, channels, channels] show, or none for ordinary stereo."""
    power = covariances.diagonal(0, 1, 2) + 1e-14
    floor, loud = np.percentile(power, [5, 99.5], 0)
    sounds = (power > loud / SOUND_RANGE) & (power > floor * ABOVE_FLOOR) & (loud > loud.max() / 1e4)
    used, shares = np.flatnonzero(sounds.any(0)), power / loud * sounds.any(0)
    is_alone = sounds & (shares > ALONE_RATIO * (shares.sum(1, keepdims=True) - shares))
    correlations = np.abs(np.triu(covariances, 1)) / np.sqrt(power[:, None] * power[..., None])
    is_shared = (correlations.max((1, 2)) > ALIKE) & (sounds.sum(1) > 1) & ~is_alone.any(1)
    sounding = sounds.any(1).sum()
    if len(used) < 2 or is_alone.sum() < ALONE_SHARE * sounding or is_shared.sum() > ALIKE_SHARE * sounding:
        return []
    leaks = np.zeros((len(floor), len(floor)))
    for source in np.flatnonzero(is_alone.any(0)):
        alone = power[is_alone[:, source]]
        leaks[:, source] = np.median((alone - 2 * floor).clip(0) / alone[:, source, None], 0)
    np.fill_diagonal(leaks, 0)
    is_own = sounds & (power > ALONE_RATIO * power @ leaks.T)
    if is_own.sum(0)[used].min() * FRAME_S < OWN_S:
        return []
    return [Side(int(n) + 1, leaks[n], float(floor[n])) for n in used]
