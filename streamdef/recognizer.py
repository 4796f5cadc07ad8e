"""The public face, and the one place where a stream is assembled: for programs, commands and benchmarks."""

from collections.abc import Generator, Iterable, Iterator
from dataclasses import replace
from itertools import chain
from os import PathLike
from typing import Any, Unpack

import numpy as np
import numpy.typing as npt
import torch

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.convert import Converter
from streamdef.audio.inputs import Audio, blocks_of, samples_of
from streamdef.audio.microphone import Microphone
from streamdef.errors import StreamdefError
from streamdef.live import Session
from streamdef.models.base import MAX_WHOLE_S, Model
from streamdef.models.cores import sharing
from streamdef.models.loading import load_model, load_second_reader
from streamdef.results import Event, Transcript, collect
from streamdef.settings import ModelKeywords, Settings, resolve_settings
from streamdef.stream import offline
from streamdef.stream.pipeline import Pipeline
from streamdef.verdict.options import Choices, StreamOptions


class Keywords(ModelKeywords, StreamOptions, total=False):
    """Of `Recognizer`."""


class Recognizer:
    """Holds a model. Any number of threads may share it, each with streams of its own."""

    def __init__(
        self, *, config: str | PathLike[str] | Settings | None = None, **settings: Unpack[Keywords]
    ) -> None:
        """Load the model.

        Args:
            config: A TOML file of settings.
            settings: Override the file; docs/configuration.md describes each. Those that are
                `StreamOptions` are the defaults of every stream. `seed=None` gives secret draws.
        """
        given: dict[str, Any] = dict(settings)
        options: Any = {name: given.pop(name, None) for name in StreamOptions.__annotations__}
        options = {name: value for name, value in options.items() if value is not None}
        self._settings = resolve_settings(config, given | {"withhold": options.get("withhold")})
        configured = Choices(self._settings.phrases, withhold=self._settings.withhold)
        self._choices = configured.updated(options, self._settings)
        self._ctc: Model | None = None
        self._second_reader: Model | None = None
        self._model_for(self._choices)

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
            channel: Read only this channel, from 1. None: a mix of all.
            options: For this call alone.
        """
        damage: list[str] = []
        blocks = blocks_of(audio, sample_rate, track, channel, damage)
        choices = self._choices.updated(options, self._settings)
        events = offline.run(self._model_for(choices), self._settings, choices, blocks)
        return replace(collect(events, is_written=choices.writes), complete=not damage)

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
        return Listener(Session(open_pipeline(self, options), Microphone(input, channel), duration))

    def stream(
        self, sample_rate: int = SAMPLE_RATE, *, channel: int | None = None, **options: Unpack[StreamOptions]
    ) -> "Stream":
        """A stream to push your own audio into.

        Args:
            sample_rate: Of that audio, in Hz.
            channel: Read only this channel, from 1. None: a mix of all.
            options: For this stream alone.
        """
        return Stream(open_pipeline(self, options), Converter(sample_rate, channel=channel))

    def posteriors(self, audio: Audio, sample_rate: int = SAMPLE_RATE) -> tuple[npt.NDArray[np.float32], int]:
        """The undefended log-posteriors [frames, tokens] of up to 30 s, and the number of the blank.

        The arguments are those of `transcribe`.
        """
        samples = torch.from_numpy(samples_of(audio, sample_rate, MAX_WHOLE_S))
        model = self._model_for(Choices())
        with torch.inference_mode(), sharing(self._settings):
            return model.read(samples).cpu().numpy(), model.vocabulary.blank

    def _model_for(self, choices: Choices) -> Model:
        """The one that leads. Each model is loaded when it is first needed, and then kept."""
        if choices.writes and choices.is_free_text:
            self._second_reader = self._second_reader or load_second_reader(self._settings)
            if choices.second_reader_leads(self._settings):
                return self._second_reader
        self._ctc = self._ctc or load_model(self._settings)
        return self._ctc


class Stream:
    """Made by `Recognizer.stream`."""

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
        """Finish the last words."""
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


class Listener(Generator[Event, None, None]):
    """Made by `Recognizer.listen`: a generator of events, whose options can change."""

    def __init__(self, session: Session) -> None:
        self._pipeline, self._events = session.pipeline, session.events()

    def update(self, **options: Unpack[StreamOptions]) -> None:
        """As `Stream.update`."""
        self._pipeline.update(options)

    def send(self, value: None) -> Event:
        return self._events.send(value)

    def throw(self, *error: Any) -> Event:
        return self._events.throw(*error)

    def close(self) -> None:
        self._events.close()


# The commands and the benchmarks need more than programs do. These are functions, so as not to be public.


def open_pipeline(
    recognizer: Recognizer, options: StreamOptions | None = None, *, is_short_file: bool = False
) -> Pipeline:
    choices = recognizer._choices.updated(options or {}, recognizer._settings)
    return Pipeline(
        recognizer._model_for(choices), recognizer._settings, choices, is_short_file=is_short_file
    )


def recorded_events(
    recognizer: Recognizer,
    blocks: Iterable[Samples],
    options: StreamOptions | None = None,
    *,
    hurries: bool = False,
) -> Iterator[Event]:
    choices = recognizer._choices.updated(options or {}, recognizer._settings)
    return offline.run(recognizer._model_for(choices), recognizer._settings, choices, blocks, hurries=hurries)


def choices_of(recognizer: Recognizer) -> Choices:
    return recognizer._choices
