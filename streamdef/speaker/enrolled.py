"""An enrolled voice, as programs use it."""

import math
from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

from streamdef.audio import SAMPLE_RATE
from streamdef.audio.inputs import Audio, samples_of, whole_samples
from streamdef.common.archive import checksum
from streamdef.common.storage import digest
from streamdef.errors import StreamdefError
from streamdef.events import Verification
from streamdef.speaker.models import Background, Profile, enroll
from streamdef.speaker.scoring import THRESHOLD, Verifier
from streamdef.speaker.voice import MAX_S, Voice


class Speaker:
    """An enrolled voice to verify speech against, made by `enroll` or `load`.

    It needs no Conformer, and no download.
    """

    def __init__(self, profile: Profile, background: Background, threshold: float | None = None) -> None:
        self._profile, self._background, self._verifier = profile, background, Verifier(background, [profile])
        self.threshold = THRESHOLD if threshold is None else threshold
        self.path: Path | None = None
        """The file of the profile that it was loaded from."""
        if not math.isfinite(self.threshold):
            raise StreamdefError(f"a threshold must be a number, not {threshold}")

    @classmethod
    def enroll(
        cls,
        recordings: Audio | Sequence[Audio],
        sample_rate: int = SAMPLE_RATE,
        *,
        threshold: float | None = None,
        background: str | PathLike[str] | None = None,
        track: int | None = None,
        channel: int | None = None,
    ) -> Self:
        """Learn a voice from about ten seconds of its speech.

        Args:
            recordings: A file or a NumPy array, or a list of them.
            sample_rate: Of the arrays, in Hz.
            threshold: The least score of this voice; 2.5 if None. It is not saved.
            background: A background model from `streamdef speaker train`, if not the one that ships.
            track: The audio track of each file, from 1.
            channel: Read only this channel, from 1.
        """
        model = Background.load(Path(background) if background else None)
        each: Any = recordings if isinstance(recordings, list | tuple) else [recordings]
        voices = [Voice.of(samples_of(audio, sample_rate, MAX_S, track, channel)) for audio in each]
        return cls(enroll(model, voices), model, threshold)

    @classmethod
    def load(
        cls,
        profile: str | PathLike[str],
        *,
        threshold: float | None = None,
        background: str | PathLike[str] | None = None,
    ) -> Self:
        """Open a saved `profile`. `threshold` and `background` are as for `enroll`."""
        model = Background.load(Path(background) if background else None)
        speaker = cls(Profile.load(Path(profile), model), model, threshold)
        speaker.path = Path(profile)
        return speaker

    def __reduce__(self) -> tuple[Any, ...]:
        """Pickle without what a cluster's worker can make or has, since each job carries a copy."""
        own = None if self._background.name == Background.load().name else self._background
        return _remade, (self._profile, own, self.threshold)

    @property
    def checksum(self) -> str:
        """A digest of all that its scores depend on."""
        return digest(checksum(self._profile.arrays()), self.threshold)

    def save(self, profile: str | PathLike[str]) -> None:
        """Write the profile. A file that is there already is kept as a numbered backup."""
        self._profile.save(Path(profile))

    def verify(
        self,
        audio: Audio,
        sample_rate: int = SAMPLE_RATE,
        *,
        track: int | None = None,
        channel: int | None = None,
    ) -> Verification:
        """Score up to ten minutes of one voice. The arguments are those of `Recognizer.transcribe`."""
        score = score_voice(self, Voice.of(whole_samples(audio, sample_rate, MAX_S, track, channel)))
        return Verification(score, score is not None and score >= self.threshold)


def _remade(profile: Profile, background: Background | None, threshold: float) -> Speaker:
    return Speaker(profile, background or Background.load(), threshold)


def score_voice(speaker: Speaker, voice: Voice) -> float | None:
    scores = speaker._verifier.scores(voice)
    return None if scores is None or not math.isfinite(scores[0]) else round(float(scores[0]), 3)
