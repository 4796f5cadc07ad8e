"""The other readings of one utterance, which its checks share: the plain one, and the probes."""

from functools import cached_property
from typing import NamedTuple

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.decoding.ctc import of_ctc
from streamdef.decoding.reading import Reading
from streamdef.defense.probe import Probe, probe, speech_level
from streamdef.defense.view import FirstPass
from streamdef.defense.warp import Warp

BELOW_VOICES_DB, FORGETTING_DB_PER_S = 3.0, 0.05
FAINT_DB = 12.0
"""So far below a stream's voices, a sound is little louder than the soft probe's noise."""


class Voices:
    """How loud a stream's speech has been. A far quieter sound must not set its own probes' noise."""

    def __init__(self) -> None:
        self._level, self._at_s = 0.0, 0.0

    def hear(self, samples: Samples, at_s: float) -> None:
        self._level = max(self._remembered(at_s), float(speech_level(torch.from_numpy(samples))))
        self._at_s = at_s

    def least_level(self, at_s: float) -> float:
        return self._remembered(at_s) * 10 ** (-BELOW_VOICES_DB / 20)

    def _remembered(self, at_s: float) -> float:
        return self._level * 10 ** (-FORGETTING_DB_PER_S * max(0.0, at_s - self._at_s) / 20)


class WholeFile(NamedTuple):
    """A short file that an utterance is part of."""

    samples: Samples
    reading: Reading
    """That of an undefended recogniser."""
    from_s: float
    """Where in it the utterance begins."""


class Readings:
    """Each is made when it is first asked for. Their times count from the first sample."""

    def __init__(
        self,
        first_pass: FirstPass,
        samples: Samples,
        stream_rng: np.random.Generator,
        least_level: float = 0.0,
        whole_file: WholeFile | None = None,
    ) -> None:
        self._first_pass, self._samples, self._stream_rng = first_pass, torch.from_numpy(samples), stream_rng
        self._least_level, self.whole_file = least_level, whole_file
        self._probes: dict[tuple[Probe, int], Reading] = {}

    @property
    def is_faint(self) -> bool:
        """Beside the stream's voices. A crafted sound can be fitted to survive the probes even so."""
        return float(speech_level(self._samples)) < self._least_level * 10 ** (
            (BELOW_VOICES_DB - FAINT_DB) / 20
        )

    @cached_property
    def plain(self) -> Reading:
        """That of an undefended recogniser."""
        return self._own_part(
            self.whole_file.reading if self.whole_file else self._read(self._samples, Warp())
        )

    @cached_property
    def warped(self) -> Reading:
        """The same audio as in the plain reading, under a new warp and no noise."""
        samples = torch.from_numpy(self.whole_file.samples) if self.whole_file else self._samples
        warp = Warp.draw(self._rng)
        return self._own_part(self._read(warp(samples), warp, len(samples)))

    def probe(self, kind: Probe, draw: int = 0) -> Reading:
        if (kind, draw) not in self._probes:
            warp = Warp.draw(self._rng)
            with torch.inference_mode():
                noisy = probe(self._samples, kind, self._rng, warp, self._least_level)
            self._probes[kind, draw] = self._read(noisy, warp)
        return self._probes[kind, draw]

    @cached_property
    def _rng(self) -> np.random.Generator:
        return self._stream_rng.spawn(1)[0]

    def _own_part(self, reading: Reading) -> Reading:
        if not (whole := self.whole_file):
            return reading
        return of_ctc(reading).between(whole.from_s, whole.from_s + len(self._samples) / SAMPLE_RATE)

    @torch.inference_mode()
    def _read(self, warped: torch.Tensor, warp: Warp, length: int | None = None) -> Reading:
        clock = warp.clock(self._first_pass.model.frame_samples, length or len(self._samples))
        return self._first_pass.read(warped, clock)
