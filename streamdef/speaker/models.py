"""The background model and a speaker's profile. Both keep statistics of speech, and no audio."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from streamdef.common.archive import Arrays, checksum, load_arrays, save_arrays
from streamdef.common.stages import Stage
from streamdef.errors import StreamdefError
from streamdef.kernels.arrays import Ints
from streamdef.kernels.gmm import Mixtures, Statistics, fit_gmm
from streamdef.speaker.voice import Voice, pieces

BACKGROUND, BACKGROUND_VERSION = "background model", 1
PROFILE, PROFILE_VERSION = "speaker profile", 1
SHIPPED = Path(__file__).parent.parent / "data" / "background.safetensors"
COMPONENTS = 64
COHORT_PIECES, LEAST_SPEAKERS, MOST_SPEAKERS = 4, 5, 200
WANTED_S, LEAST_S = 10.0, 2.0
MOST_PIECES = 60

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Background:
    gmm: Mixtures
    cohort: list[Statistics]
    """Pieces of other people's speech: the SVMs' negative examples, and the scale for scores."""
    speakers: Ints  # [cohort]
    name: str = ""
    """The checksum of its file."""

    @classmethod
    def train(cls, voices: Mapping[str, list[Voice]], stage: Stage) -> "Background":
        by_speaker = [own for own in map(pieces, voices.values()) if own]
        if sum(len(own) > 1 for own in by_speaker) < LEAST_SPEAKERS:
            raise StreamdefError(f"training needs {LEAST_SPEAKERS} or more speakers with 5 s of speech each")
        stage(f"training on {len(by_speaker)} speakers", 1)
        gmm = fit_gmm((piece for own in by_speaker for piece in own[: 3 * COHORT_PIECES]), COMPONENTS)
        kept = [own[:COHORT_PIECES] for own in sorted(by_speaker, key=len, reverse=True)[:MOST_SPEAKERS]]
        speakers = np.repeat(np.arange(len(kept)), [len(own) for own in kept])
        return cls(gmm, [gmm.statistics(piece) for own in kept for piece in own], speakers)

    def save(self, path: Path) -> None:
        gmm = {"weights": self.gmm.weights, "means": self.gmm.means, "variances": self.gmm.variances}
        save_arrays(
            path, BACKGROUND, BACKGROUND_VERSION, {**gmm, **_stacked(self.cohort), "speakers": self.speakers}
        )

    @classmethod
    def load(cls, path: Path | None = None) -> "Background":
        stored = load_arrays(path or SHIPPED, BACKGROUND, BACKGROUND_VERSION)
        gmm = Mixtures(*(stored[name].astype(float) for name in ("weights", "means", "variances")))
        return cls(gmm, _unstacked(stored), stored["speakers"], checksum(stored))


@dataclass(frozen=True)
class Profile:
    pieces: list[Statistics]
    background: str

    @classmethod
    def of(cls, background: Background, voices: list[Voice]) -> "Profile":
        return cls(
            [background.gmm.statistics(piece) for piece in pieces(voices)[:MOST_PIECES]], background.name
        )

    def arrays(self) -> dict[str, np.ndarray]:
        return {**_stacked(self.pieces), "background": np.frombuffer(self.background.encode(), np.uint8)}

    def save(self, path: Path) -> None:
        """Write the profile, for its owner alone: whoever has one can craft a voice that passes for it."""
        save_arrays(path, PROFILE, PROFILE_VERSION, self.arrays(), is_private=True)

    @classmethod
    def load(cls, path: Path, background: Background) -> "Profile":
        stored = load_arrays(path, PROFILE, PROFILE_VERSION)
        if (name := stored["background"].tobytes().decode()) != background.name:
            raise StreamdefError(
                f"{path}: this profile belongs to background model {name}, and not to {background.name}: "
                "name that one with --background, or enroll again"
            )
        return cls(_unstacked(stored), name)


def enroll(background: Background, voices: list[Voice]) -> Profile:
    speech_s = sum(voice.speech_s for voice in voices)
    if speech_s < LEAST_S:
        raise StreamdefError(
            f"only {speech_s:.1f} s of speech: a profile needs at least {LEAST_S:g} s, better {WANTED_S:g}"
        )
    if speech_s < WANTED_S:
        log.warning(
            "Only %.1f s of speech. With %g s or more, a profile makes fewer mistakes.", speech_s, WANTED_S
        )
    return Profile.of(background, voices)


def _stacked(parts: Sequence[Statistics]) -> Arrays:
    return {name: np.stack([getattr(part, name) for part in parts]) for name in ("counts", "sums", "squares")}


def _unstacked(stored: Arrays) -> list[Statistics]:
    columns = (stored[name].astype(float) for name in ("counts", "sums", "squares"))
    return [Statistics(*row) for row in zip(*columns, strict=True)]
