"""The public face: a loaded model, joined to a file, a microphone or the caller's own audio."""

from collections.abc import Generator, Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import numpy.typing as npt
import torch

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.convert import Converter
from streamdef.audio.files import read_blocks
from streamdef.audio.microphone import Microphone
from streamdef.errors import StreamdefError
from streamdef.live import Session
from streamdef.models.base import MAX_WHOLE_S
from streamdef.models.loading import load_model
from streamdef.settings import load_settings
from streamdef.stream import offline
from streamdef.stream.events import Event, Transcript
from streamdef.stream.pipeline import Pipeline


class Recognizer:
    def __init__(self, *, config: str | Path | None = None, **settings: Any) -> None:
        """Load the model. `settings`, such as `defense`, `device` and `seed`, override the TOML `config`."""
        self._settings = load_settings(config, **settings)
        self._model = load_model(self._settings)

    def transcribe(
        self,
        audio: str | PathLike[str] | npt.ArrayLike,
        sample_rate: int = SAMPLE_RATE,
        *,
        track: int | None = None,
        channel: int | None = None,
    ) -> Transcript:
        """Transcribe a file, or an array shaped [samples] or [samples, channels] at `sample_rate`."""
        return offline.transcribe(self._model, self._settings, _blocks(audio, sample_rate, track, channel))

    def posteriors(
        self, audio: str | PathLike[str] | npt.ArrayLike, sample_rate: int = SAMPLE_RATE
    ) -> tuple[npt.NDArray[np.float32], int]:
        """The undefended log-posteriors [frames, tokens] of up to 30 s, and the number of the blank."""
        samples = np.zeros(0, np.float32)
        for block in _blocks(audio, sample_rate):
            if len(samples := np.append(samples, block)) > MAX_WHOLE_S * SAMPLE_RATE:
                raise StreamdefError(f"posteriors are given for at most {MAX_WHOLE_S:g} s of audio")
        with torch.inference_mode():
            return self._model.read(torch.from_numpy(samples)).cpu().numpy(), self._model.vocabulary.blank

    def listen(
        self, input: str | int | None = None, duration: float | None = None, *, channel: int | None = None
    ) -> Generator[Event, None, None]:
        """Events from a microphone (by name or index), for `duration` seconds or until the loop is left."""
        if duration is not None and not 0 <= duration < np.inf:
            raise StreamdefError(f"a duration must be zero or more seconds, not {duration}")
        return Session(self._model, self._settings, Microphone(input, channel), duration).events()

    def stream(self, sample_rate: int = SAMPLE_RATE, *, channel: int | None = None) -> "Stream":
        """A stream to push your own audio into."""
        return Stream(Pipeline(self._model, self._settings), Converter(sample_rate, channel=channel))


class Stream:
    """Made by `Recognizer.stream`."""

    def __init__(self, pipeline: Pipeline, convert: Converter) -> None:
        self._pipeline, self._convert, self._closed = pipeline, convert, False

    def push(self, samples: npt.ArrayLike) -> list[Event]:
        """Add a block of any size, shaped [samples] or [samples, channels], and get the events it causes."""
        if self._closed:
            raise StreamdefError("this stream is closed")
        return list(self._pipeline.feed(self._convert(samples)))

    def close(self) -> list[Event]:
        """Finish the last words."""
        if self._closed:
            return []
        self._closed = True
        return [*self._pipeline.feed(self._convert.flush()), *self._pipeline.close()]


def _blocks(
    audio: str | PathLike[str] | npt.ArrayLike,
    sample_rate: int,
    track: int | None = None,
    channel: int | None = None,
) -> Iterator[Samples]:
    if isinstance(audio, str | PathLike):
        yield from read_blocks(Path(audio), track, channel)
        return
    convert, array = Converter(sample_rate, channel=channel), np.atleast_1d(audio)
    for block in np.array_split(array, len(array) // 2**16 + 1):
        yield convert(block)
    yield convert.flush()
