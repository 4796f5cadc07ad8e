"""The probes of one utterance, which its checks share."""

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.reading import Reading
from streamdef.defense.probe import Probe, levelled, probe
from streamdef.defense.warp import Warp
from streamdef.models.base import CtcModel
from streamdef.settings import Decoder


class Probing:
    def __init__(
        self, model: CtcModel, samples: Samples, rng: np.random.Generator, decoder: Decoder = Decoder.KALDI
    ) -> None:
        self._model, self._samples, self._rng, self._decoder = model, samples, rng, decoder
        self._whole: dict[Probe, Reading] = {}

    @property
    def length_s(self) -> float:
        return len(self._samples) / SAMPLE_RATE

    def whole(self, kind: Probe) -> Reading:
        """Read when it is first asked for."""
        if kind not in self._whole:
            self._whole[kind] = self.stretch(kind, 0.0, self.length_s)
        return self._whole[kind]

    def stretch(self, kind: Probe, start_s: float, end_s: float, *, is_levelled: bool = False) -> Reading:
        """A new probe of a part alone, so under noise that suits that part. Its clock is the utterance's."""
        samples, warp = self._samples[to_samples(start_s) : to_samples(end_s)], Warp.draw(self._rng)
        with torch.inference_mode():
            x = levelled(torch.from_numpy(samples)) if is_levelled else torch.from_numpy(samples)
            log_probs = self._model.read(probe(x, kind, self._rng, warp))
        clock = warp.clock(self._model.frame_samples, len(samples), start_s)
        return Reading(log_probs.cpu().numpy(), self._model.vocabulary, clock, self._decoder)
