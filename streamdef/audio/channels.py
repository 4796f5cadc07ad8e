"""Mix several channels into one, without losing a voice on the way."""

import logging
from collections.abc import Sequence

import numpy as np

from streamdef.audio import Samples
from streamdef.errors import StreamdefError

MEMORY_FRAMES = 100
OPPOSITE = -0.7
"""The correlation with the loudest channel below which a channel counts as wired the wrong way round."""
ALONE_RATIO = 10 ** (15 / 10)
"""A channel sounds alone in a frame where it has this much more power than all the others together."""
ALONE_FRAMES, ALONE_SHARE = 15, 0.02
"""A channel has its own voice once it has sounded alone for this long, and with this share of the energy."""

log = logging.getLogger(__name__)


def check_channel(chosen: int | None, channels: int) -> None:
    if chosen is not None and not 1 <= chosen <= channels:
        raise StreamdefError(f"there is no channel {chosen}: the audio has {channels}, counted from 1")


class Mixer:
    """Mixes channels down to mono, or picks one. It takes frames of about 20 ms, each [samples, channels]."""

    def __init__(
        self, name: str, channels: int, chosen: int | None = None, weights: Sequence[float] | None = None
    ) -> None:
        """`chosen` counts from 1. `weights` are a loudspeaker layout's; without them all count alike."""
        check_channel(chosen, channels)
        self._name, self._chosen = name, chosen
        self._weights = np.ones(channels) / channels if weights is None else np.array(weights) / sum(weights)
        self._signs = np.ones(channels)
        self._covariance = np.zeros((channels, channels))
        # A film's channels differ by design, and its layout has told us where the speech is.
        self._watches_voices = weights is None
        self._energy = 0.0
        self._alone_energy, self._alone_frames = np.zeros(channels), np.zeros(channels, int)
        self._unheard = self._weights == 0

    def __call__(self, frame: Samples) -> Samples:
        if self._chosen is not None:
            return frame[:, self._chosen - 1]
        centred = frame - frame.mean(0, dtype=np.float64)
        covariance = centred.T @ centred
        self._covariance += covariance - self._covariance / MEMORY_FRAMES
        self._align_phases()
        if self._watches_voices:
            self._watch_voices(covariance.diagonal())
        weights = self._weights
        if self._unheard.any() and not self._covariance.diagonal()[~self._unheard].any():
            weights = self._unheard / self._unheard.sum()  # a recorder's tracks, saved under a film's layout
        return (frame @ (weights * self._signs)).astype(np.float32)

    def _align_phases(self) -> None:
        powers = self._covariance.diagonal()
        loudest = int(powers.argmax())
        correlations = self._covariance[loudest] / (np.sqrt(powers[loudest] * powers) + 1e-30)
        sign = self._signs[loudest]
        self._signs[correlations < OPPOSITE] = -sign
        self._signs[correlations > -OPPOSITE] = sign

    def _watch_voices(self, energies: np.ndarray) -> None:
        total = energies.sum()
        is_alone = energies > ALONE_RATIO * (total - energies)
        self._energy += total
        self._alone_energy += energies * is_alone
        self._alone_frames += is_alone
        has_voice = (self._alone_frames >= ALONE_FRAMES) & (self._alone_energy > ALONE_SHARE * self._energy)
        if has_voice.sum() > 1:
            self._watches_voices = False
            first, second = np.flatnonzero(has_voice)[:2] + 1
            log.warning(
                "%s: its channels hold different sound, and mixing them can lose words. "
                "Read each by itself with --channel %d and --channel %d.",
                *(self._name, first, second),
            )
