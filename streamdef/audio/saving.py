"""Write audio as 16-bit WAV or FLAC."""

import io
from pathlib import Path

import numpy as np
import soundfile

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.common.storage import keep_backup
from streamdef.errors import StreamdefError

FULL_SCALE = 32_768


def to_pcm16(samples: Samples) -> np.ndarray:
    return np.clip(np.round(samples * FULL_SCALE), -FULL_SCALE, FULL_SCALE - 1).astype(np.int16)


def wav_bytes(samples: Samples) -> bytes:
    file = io.BytesIO()
    soundfile.write(file, to_pcm16(samples), SAMPLE_RATE, "PCM_16", format="WAV")
    return file.getvalue()


class Recording:
    """A 16-bit WAV or FLAC file that grows as audio arrives."""

    def __init__(self, path: Path) -> None:
        self.check_name(path)
        self._path = path
        keep_backup(path)
        path.touch()  # names the cause of a fault, which libsndfile does not
        try:
            self._file = soundfile.SoundFile(path, "w", SAMPLE_RATE, 1, "PCM_16")
        except soundfile.SoundFileError as error:
            raise StreamdefError(f"{path}: cannot write to it; is the disk full?") from error

    @staticmethod
    def check_name(path: Path) -> None:
        if path.suffix.lower() not in (".wav", ".flac"):
            raise StreamdefError(f"{path}: a recording's name must end in .wav or .flac")

    def write(self, samples: Samples) -> None:
        try:
            self._file.write(to_pcm16(samples))
        except (soundfile.SoundFileError, AssertionError) as error:  # soundfile asserts on a short write
            raise StreamdefError(f"{self._path}: cannot write to it; is the disk full?") from error

    def close(self) -> None:
        self._file.close()
