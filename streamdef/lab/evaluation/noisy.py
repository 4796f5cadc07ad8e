"""The noisy copies of a corpus on which digit systems are compared."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamdef.audio import Samples
from streamdef.audio.noise import add_noise, telephone
from streamdef.errors import StreamdefError
from streamdef.lab.evaluation.corpus import read_corpus


@dataclass(frozen=True)
class Condition:
    set: str
    noise: str = ""
    snr_db: float | None = None
    """None for clean speech."""
    samples: Samples | None = None
    by_telephone: bool = False

    def copies(self, speech: Samples, clip: int, stretches: int) -> Iterator[Samples]:
        """Yield the speech in `stretches` parts of the noise. A clip gets the same parts at every SNR."""
        if self.samples is None or self.snr_db is None:
            yield speech
            return
        for stretch in range(stretches):
            noisy = add_noise(speech, self.samples, self.snr_db, np.random.default_rng([clip, stretch]))
            yield telephone(noisy) if self.by_telephone else noisy


def read_noises(folder: Path) -> dict[str, Samples]:
    noises = {}
    for clip in read_corpus(folder):
        path = clip.audio_filepath
        noises[path.name if path.stem in noises else path.stem] = samples = clip.read()
        if not samples.any():
            raise StreamdefError(f"{path}: silent, so it cannot be mixed in at any SNR")
    return noises


def conditions(folder: Path, snrs_db: Sequence[float], by_telephone: bool = False) -> list[Condition]:
    name = folder.resolve().name + (" by telephone" if by_telephone else "")
    noises = read_noises(folder).items()
    return [
        Condition(name, noise, snr, samples, by_telephone) for noise, samples in noises for snr in snrs_db
    ]
