"""Two aids for a model that listens for commands: less reverberation, and a sentence around a lone word."""

from dataclasses import dataclass
from functools import cache
from pathlib import Path

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.audio import to_samples
from streamdef.defense.probe import speech_level
from streamdef.models.cores import one_thread

SAMPLE = Path(__file__).parents[1] / "data" / "sample.flac"
FFT_SAMPLES, HOP_SAMPLES, BINS = 512, 128, 160
"""The STFT's sizes. BINS reach up to 5 kHz: rooms soon absorb what is above."""
DELAY, TAPS, FRAMES_PER_TAP = 3, 30, 10
"""The dereverberation filter's sizes, with which it spans 24 to 264 ms.

Short audio gets fewer taps, which would otherwise cancel the speech.
"""


@one_thread()
def dereverberated(samples: Tensor) -> Tensor:
    """The samples with less reverberation, by weighted prediction error (Nakatani et al. 2010).

    The gradient takes the filter as fixed.
    """
    frames = len(samples) // HOP_SAMPLES + 1
    if not (taps := min(TAPS, frames // FRAMES_PER_TAP)):
        return samples
    window, scale = torch.hann_window(FFT_SAMPLES, device=samples.device), samples.detach().abs().max() + 1e-9
    spectrum = torch.stft(samples / scale, FFT_SAMPLES, HOP_SAMPLES, window=window, return_complex=True)
    dry = wet = spectrum[:BINS]
    past = F.pad(wet, (DELAY + taps - 1, 0)).unfold(1, frames, 1)[:, :taps].contiguous()
    for _ in range(2):
        with torch.no_grad():
            power = F.avg_pool1d(torch.view_as_real(dry).square().sum(2), 3, 1, 1)
            weighted = past / power.maximum(1e-4 * power.amax(1, keepdim=True)).add(1e-12)[:, None]
            covariance = weighted @ past.mH
            diagonal = covariance.diagonal(0, 1, 2)
            diagonal += 1e-4 * diagonal.real.mean(1, keepdim=True) + 1e-6
            filters = torch.linalg.solve(covariance, weighted @ wet.conj()[..., None])
        dry = wet - (filters.mH @ past)[:, 0]
    spectrum = torch.cat([dry, spectrum[BINS:]])
    return scale * torch.istft(spectrum, FFT_SAMPLES, HOP_SAMPLES, window=window, length=len(samples))


@dataclass(frozen=True)
class Carrier:
    """Synthetic speech to put on each side of a lone word.

    The model takes many a word by itself for "ah" or "oh".
    """

    before_s: tuple[float, float]
    """A stretch of the bundled sample."""
    after_s: tuple[float, float]

    def around(self, word: Tensor) -> tuple[Tensor, int]:
        """The word inside the carrier, at the word's own level, and the position at which the word begins."""
        before, after = (
            _stretch(*one).to(word.device) * speech_level(word) for one in (self.before_s, self.after_s)
        )
        return torch.cat([before, word, after]), len(before)


CARRIERS = (Carrier((0.3, 0.86), (2.3, 3.9)), Carrier((4.97, 5.85), (7.55, 9.2)))
"""The carriers, cut from the bundled sample.

They say "This is ... and you are reading it live", and "the sound is ... before the model hears it".
"""


@cache
def _stretch(start_s: float, end_s: float) -> Tensor:
    from streamdef.audio.files import read_audio  # other live streams need no decoder

    samples = torch.from_numpy(read_audio(SAMPLE)[to_samples(start_s) : to_samples(end_s)])
    return samples / speech_level(samples)
