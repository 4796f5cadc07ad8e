"""The Wyoming protocol. `assist` decides what text a request gets."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import suppress
from importlib.metadata import version
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel, Field
from wyoming import asr, info
from wyoming.error import Error
from wyoming.event import Event, async_read_event, async_write_event
from wyoming.ping import Pong

from streamdef.audio import Samples
from streamdef.audio.convert import MAX_CHANNELS, RATES_HZ, Converter
from streamdef.commands.dialogue import Dialogue
from streamdef.common.userfiles import Model, validate
from streamdef.errors import StreamdefError
from streamdef.events import Transcript, collect
from streamdef.options import Options
from streamdef.serve.assist import Assistant
from streamdef.serve.refusal import Refusal, as_refusal, timed_out, too_large
from streamdef.serve.service import Events, Service
from streamdef.serve.worker import Job

TURN_S, LINGER_S, POLL_S = 0.5, 2.0, 0.1
MODELS = info.Attribution("NVIDIA (CC BY 4.0)", "https://huggingface.co/nvidia/parakeet-ctc-0.6b")


class _Wanted(BaseModel):
    """The fields of a `transcribe` message."""

    language: str | None = None
    transcript_names: list[str] | None = None
    transcript_terms: list[str] | None = None


class _Form(BaseModel):
    """The audio format that an `audio-chunk` message names."""

    rate: int = Field(ge=RATES_HZ[0], le=RATES_HZ[1])
    width: Literal[2, 4]
    channels: int = Field(ge=1, le=MAX_CHANNELS)

    @property
    def frame_bytes(self) -> int:
        return self.width * self.channels


class _Bounded:
    """A stream reader that refuses a message that is too large.

    A message names its own length, and the library would wait for that much, whatever it is.
    """

    def __init__(self, reader: asyncio.StreamReader, most_bytes: int) -> None:
        self._reader, self._most_bytes = reader, most_bytes
        self.readline = reader.readline

    async def readexactly(self, count: int) -> bytes:
        if count > self._most_bytes:
            raise too_large(f"a message is past the limit of {self._most_bytes >> 10} kB")
        return await self._reader.readexactly(count)


class Connection:
    def __init__(
        self,
        service: Service,
        assistant: Assistant,
        reader: asyncio.StreamReader,
        writer: asyncio.StreamWriter,
    ) -> None:
        self._assistant = assistant
        self._service, self._limits, self._reader, self._writer = service, service.limits, reader, writer
        self._wanted = _Wanted()
        self._began: float | None = None

    @property
    def is_idle(self) -> bool:
        """Whether no request has begun."""
        return self._began is None

    async def run(self) -> None:
        try:
            while (event := await self._read()) is not None:
                await self._handle(event)
                if self.is_idle and self._service.stopping.is_set():
                    break
        except (ConnectionError, TimeoutError):
            pass
        except Exception as error:
            await self.refuse(as_refusal(error))
        finally:
            self._close()

    async def refuse(self, refusal: Refusal) -> None:
        """Send the error, and end the connection.

        An older Home Assistant would wait for a transcript after an error.
        """
        self._service.refused(refusal)
        with suppress(OSError):
            async with asyncio.timeout(LINGER_S):
                await self._write(Error(str(refusal), refusal.code).event())
                self._writer.write_eof()
                while await self._reader.read(2**16):  # closing on unread audio would discard the error
                    pass
        self._close()

    def _close(self) -> None:
        """Close the connection, and abort it a little later.

        Closing waits for the client to take what is left, which it may never do.
        """
        self._writer.close()
        asyncio.get_running_loop().call_later(LINGER_S, self._writer.transport.abort)

    async def _handle(self, event: Event) -> None:
        match event.type:
            case "describe":
                await self._write(self._info().event())
            case "ping":
                await self._write(Pong(event.data.get("text")).event())
            case "transcribe":
                self._wanted, self._began = _parsed(_Wanted, event), self._began or time.monotonic()
            case "audio-start" | "audio-chunk" | "audio-stop":
                self._began = self._began or time.monotonic()
                if (transcript := await self._request(event)) is not None:
                    await self._write(transcript.event())
                self._wanted, self._began = _Wanted(), None

    async def _request(self, first: Event) -> asr.Transcript | None:
        """Receive one request's audio, and give its transcript.

        None if the client leaves before `audio-stop`.
        """
        service, wanted = self._service, self._wanted
        given = {"written": True, "language": wanted.language or None, "withhold": True}
        hints = [*(wanted.transcript_names or ()), *(wanted.transcript_terms or ())]
        options = await asyncio.to_thread(service.options_for, given, hints, as_free_text=True)
        with service.seat() as seat:
            if (recorded := await self._recording(first)) is None:
                return None
            service.check_room(has_begun=True)  # it has cost nothing so far, so it had no share
            seat.is_hearing = True

            async def hear(chosen: Options, dialogue: Dialogue | None) -> Transcript:
                """Transcribe the recording as a file is, from its first sample.

                That check catches more than a live stream's.
                """
                with service.transcribe(
                    lambda job: {None: _blocks(*recorded, job)},
                    [],
                    chosen,
                    "wyoming",
                    is_live=True,
                    dialogue=dialogue,
                ) as events:
                    return await self._while_connected(events)

            peer = str(self._writer.get_extra_info("peername")[0])
            text, language = await self._assistant.reply(peer, options, hear)
        return asr.Transcript(text, language=language if text else None)

    async def _while_connected(self, events: Events) -> Transcript:
        async def gather() -> Transcript:
            return collect([event async for event in events], is_written=True)

        task = asyncio.create_task(gather())
        try:
            while not (await asyncio.wait([task], timeout=POLL_S))[0]:
                if self._writer.is_closing():  # one that has only stopped sending still wants its reply
                    raise ConnectionError
            return task.result()
        finally:
            task.cancel()

    async def _recording(self, first: Event) -> tuple[_Form | None, bytes] | None:
        limits, form, audio, event = self._limits, None, bytearray(), first
        while event.type != "audio-stop":
            if event.type == "audio-start" and audio:
                raise Refusal("audio-start came before the last one's audio-stop")
            if event.type == "audio-chunk":
                before, form = form, _parsed(_Form, event)
                if before not in (None, form):
                    raise Refusal("the audio has changed its rate, width or channels")
                audio += event.payload or b""
                if len(audio) > min(limits.command_s * form.rate * form.frame_bytes, limits.backlog_bytes):
                    raise too_large(
                        f"the limit for audio is {limits.command_s:g} s, or {limits.backlog_bytes >> 20} MB"
                    )
            elif event.type == "ping":
                await self._handle(event)
            if (following := await self._read()) is None:
                return None
            event = following
        return form, bytes(audio)

    def _info(self) -> info.Info:
        release, description = (
            version("streamdef"),
            "Speech-to-text that is hard to hijack with adversarial audio",
        )
        model = info.AsrModel(
            "streamdef", MODELS, True, description, release, self._service.permissions.languages
        )
        return info.Info(asr=[info.AsrProgram("streamdef", MODELS, True, description, release, [model])])

    async def _read(self) -> Event | None:
        limits, most_s = self._limits, self._limits.idle_s
        if self._began is not None:
            most_s = min(limits.stall_s, self._began + limits.command_s + limits.stall_s - time.monotonic())
            if most_s <= 0:
                raise timed_out("audio-stop did not come in time")
        reader: Any = _Bounded(self._reader, self._limits.frame_bytes)
        await asyncio.sleep(0)  # reading lets nobody else in while there are messages
        try:
            async with asyncio.timeout(most_s):
                event = await async_read_event(reader)
        except TimeoutError:
            raise timed_out("nothing was sent for too long") from None
        except asyncio.IncompleteReadError:
            return None
        except (AttributeError, KeyError, TypeError, RecursionError):
            raise Refusal("this is not a Wyoming message") from None
        if event and not isinstance(event.data, dict):
            raise Refusal("this is not a Wyoming message")
        return event

    async def _write(self, event: Event) -> None:
        async with asyncio.timeout(self._limits.stall_s):
            await async_write_event(event, self._writer)


def _parsed(kind: type[Model], event: Event) -> Model:
    try:
        return validate(kind, event.data, event.type)
    except StreamdefError as error:
        raise Refusal(str(error)) from None


def _blocks(form: _Form | None, audio: bytes, job: Job) -> Iterator[Samples]:
    if form is None:
        return
    whole = len(audio) - len(audio) % form.frame_bytes
    frames = np.frombuffer(audio[:whole], f"<i{form.width}").reshape(-1, form.channels)
    convert, size = Converter(form.rate, "a request"), round(TURN_S * form.rate)
    for start in range(0, len(frames), size):
        yield convert(frames[start : start + size])
        job.rest()
    yield convert.flush()
