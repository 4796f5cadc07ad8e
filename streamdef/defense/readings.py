"""The other readings of one utterance, which its checks share: the plain one, and the probes."""

from functools import cached_property

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.reading import Reading
from streamdef.defense.probe import Probe, levelled, probe
from streamdef.defense.view import FirstPass
from streamdef.defense.warp import Warp


class Readings:
    """Each is made when it is first asked for. Their times count from the first sample."""

    def __init__(self, first_pass: FirstPass, samples: Samples, stream_rng: np.random.Generator) -> None:
        self._first_pass, self._samples, self._stream_rng = first_pass, samples, stream_rng
        self._whole: dict[Probe, Reading] = {}

    @property
    def length_s(self) -> float:
        return len(self._samples) / SAMPLE_RATE

    @cached_property
    def plain(self) -> Reading:
        """That of an undefended recogniser."""
        return self._read(torch.from_numpy(self._samples), Warp(), len(self._samples))

    def whole(self, kind: Probe) -> Reading:
        if kind not in self._whole:
            self._whole[kind] = self.stretch(kind, 0.0, self.length_s)
        return self._whole[kind]

    def stretch(self, kind: Probe, start_s: float, end_s: float, *, is_levelled: bool = False) -> Reading:
        """A new probe of a part alone, so under noise that suits that part."""
        samples, warp = self._samples[to_samples(start_s) : to_samples(end_s)], Warp.draw(self._rng)
        with torch.inference_mode():
            x = levelled(torch.from_numpy(samples)) if is_levelled else torch.from_numpy(samples)
            return self._read(probe(x, kind, self._rng, warp), warp, len(samples), start_s)

    @cached_property
    def _rng(self) -> np.random.Generator:
        return self._stream_rng.spawn(1)[0]

    @torch.inference_mode()
    def _read(self, warped: torch.Tensor, warp: Warp, length: int, start_s: float = 0.0) -> Reading:
        return self._first_pass.read(
            warped, warp.clock(self._first_pass.model.frame_samples, length, start_s)
        )
