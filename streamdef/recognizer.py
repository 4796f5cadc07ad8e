"""The Python interface."""

from collections.abc import Generator, Iterable, Iterator
from itertools import chain
from os import PathLike
from pathlib import Path
from typing import Any, Unpack

import numpy as np
import numpy.typing as npt
import torch

from streamdef.audio import SAMPLE_RATE, Damage
from streamdef.audio.convert import Converter
from streamdef.audio.inputs import Audio, blocks_of, samples_of
from streamdef.audio.microphone import Microphone
from streamdef.errors import StreamdefError
from streamdef.events import Event, Transcript, collect
from streamdef.live import Session
from streamdef.models.base import MAX_WHOLE_S
from streamdef.models.cores import sharing
from streamdef.models.loading import load_model
from streamdef.options import Options, StreamOptions, load_options
from streamdef.stream import offline
from streamdef.stream.pipeline import Pipeline


class Recognizer:
    """Recognises speech in files, arrays and microphones.

    It holds the models, and any number of threads may share it, each with streams of its own.
    """

    def __init__(self, *, config: str | PathLike[str] | Options | None = None, **settings: Any) -> None:
        """Load the models that the options need.

        Args:
            config: A TOML file of settings.
            settings: Override the file; docs/reference.md describes each. Those that are
                `StreamOptions` are the defaults of every stream. `seed=None` gives secret draws.
        """
        self._options = load_options(config, **settings)
        self._holds_models = Pipeline(self._options)

    def transcribe(
        self,
        audio: Audio,
        sample_rate: int = SAMPLE_RATE,
        *,
        track: int | None = None,
        channel: int | None = None,
        **options: Unpack[StreamOptions],
    ) -> Transcript:
        """Transcribe recorded audio of any length.

        Args:
            audio: A file, or an array of floats or signed integers, [samples] or [samples, channels].
            sample_rate: Of an array, in Hz.
            track: The audio track of a file, from 1. None: its default.
            channel: Read only this channel, from 1. None: a mix of all, or each speaker's in a file.
            options: For this call alone.
        """
        chosen, damage = self._options.for_stream(options), list[Damage]()
        if isinstance(audio, str | PathLike):
            from streamdef.audio.files import file_parts  # FFmpeg is 25 MB that a microphone does without

            parts = file_parts(
                Path(audio), track, channel, damage, is_acted_on=chosen.acts, splits=chosen.is_free_text
            )
        else:
            parts = {None: blocks_of(audio, sample_rate, track, channel)}
        events = list(offline.transcribe(chosen, parts, damage))
        return collect(events, is_written=chosen.writes, complete=not damage)

    def listen(
        self,
        input: str | int | None = None,
        duration: float | None = None,
        *,
        channel: int | None = None,
        **options: Unpack[StreamOptions],
    ) -> "Listener":
        """Events from a microphone, which is released when the loop over them is left.

        Args:
            input: The microphone's index, or a part of its name. None: the default one.
            duration: Stop after this many seconds of audio.
            channel: Read only this channel, from 1. None: a mix of all.
            options: For this stream alone.
        """
        return Listener(
            Session(Pipeline(self._options.for_stream(options)), Microphone(input, channel), duration)
        )

    def stream(
        self, sample_rate: int = SAMPLE_RATE, *, channel: int | None = None, **options: Unpack[StreamOptions]
    ) -> "Stream":
        """A stream to push your own audio into.

        Args:
            sample_rate: Of that audio, in Hz.
            channel: Read only this channel, from 1. None: a mix of all.
            options: For this stream alone.
        """
        return Stream(Pipeline(self._options.for_stream(options)), Converter(sample_rate, channel=channel))

    def posteriors(self, audio: Audio, sample_rate: int = SAMPLE_RATE) -> tuple[npt.NDArray[np.float32], int]:
        """The undefended log-posteriors [frames, tokens] of up to 30 s, and the number of the blank.

        The arguments are those of `transcribe`.
        """
        samples = torch.from_numpy(samples_of(audio, sample_rate, MAX_WHOLE_S))
        model = load_model(self._options)
        with torch.inference_mode(), sharing(self._options):
            return model.read(samples).cpu().numpy(), model.vocabulary.blank


class Stream:
    """A stream that takes your own audio, block by block, and gives events. Made by `Recognizer.stream`."""

    def __init__(self, pipeline: Pipeline, convert: Converter) -> None:
        self._pipeline, self._convert, self._closed = pipeline, convert, False
        self._undelivered: list[Event] = []

    def push(self, samples: npt.ArrayLike) -> list[Event]:
        """Add a block of any size, shaped [samples] or [samples, channels], and get the events it causes.

        If the model fails, the stream is closed, and `close` gives the events from before the error.
        """
        if self._closed:
            raise StreamdefError("this stream is closed")
        return self._deliver(self._pipeline.feed(self._convert(samples)))

    def update(self, **options: Unpack[StreamOptions]) -> None:
        """Change options from the next utterance on. One in which a word has been heard keeps its own."""
        self._pipeline.update(options)

    def close(self) -> list[Event]:
        """End the stream, and get the events of its last words."""
        if self._closed:
            return self._deliver(())
        self._closed = True
        return self._deliver(chain(self._pipeline.feed(self._convert.flush()), self._pipeline.close()))

    def _deliver(self, events: Iterable[Event]) -> list[Event]:
        try:
            for event in events:
                self._undelivered.append(event)
        except BaseException:
            self._closed = True  # going on would leave committed words without their verdict
            raise
        delivered, self._undelivered = self._undelivered, []
        return delivered


class Listener(Iterator[Event]):
    """An iterator of a microphone's events, whose options can change. Made by `Recognizer.listen`."""

    def __init__(self, session: Session) -> None:
        self._pipeline = session.pipeline
        self._events: Generator[Event, None, None] = session.events()

    def __next__(self) -> Event:
        return next(self._events)

    def update(self, **options: Unpack[StreamOptions]) -> None:
        """Change options from the next utterance on, as `Stream.update` does."""
        self._pipeline.update(options)

    def close(self) -> None:
        """Release the microphone now."""
        self._events.close()
