"""OpenAI's audio API: `POST /v1/audio/transcriptions` and `GET /v1/models`."""

import asyncio
import json
from collections.abc import AsyncIterator
from contextlib import suppress
from difflib import get_close_matches
from functools import partial
from typing import Any, Literal

from aiohttp import hdrs, web
from pydantic import BaseModel, ValidationError, create_model

from streamdef.events import Event, Transcript, collect
from streamdef.options import Options
from streamdef.outputs.formats import FORMATS
from streamdef.outputs.text import TextWriter
from streamdef.serve import patience, prompts, replies
from streamdef.serve.patience import VERDICT_HEADER
from streamdef.serve.permissions import CLIENT_FIELDS, SERVERS_OWN
from streamdef.serve.refusal import Refusal, error_json
from streamdef.serve.service import Service
from streamdef.serve.uploads import Upload, received

MODEL = {"id": "streamdef", "object": "model", "created": 0, "owned_by": "streamdef"}
TYPES = {"text": "text/plain", "srt": "application/x-subrip", "vtt": "text/vtt"}
LISTS = ("timestamp_granularities", "keywords", "languages", "hotwords", "phrases", "include")
Events = AsyncIterator[Event]


class OpenAiForm(BaseModel):
    """The fields of OpenAI's that we read. Others, such as `model` and `temperature`, change nothing."""

    response_format: Literal["json", "text", "verbose_json", "srt", "vtt"] = "json"
    timestamp_granularities: list[Literal["word", "segment"]] = []
    stream: bool = False
    languages: list[str] = []
    include: list[str] = []
    prompt: str = ""
    keywords: list[str] = []


Form = create_model("Form", __base__=OpenAiForm, **CLIENT_FIELDS)
GUARDING = ("withhold", "strict", "digits", "phrases")


class OpenAiApi:
    def __init__(self, service: Service) -> None:
        self._service = service

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/v1/models", self._models),
            web.get("/v1/models/{name:.+}", self._model),
            web.post("/v1/audio/transcriptions", self._transcribe),
        ]

    async def _models(self, request: web.Request) -> web.Response:
        return web.json_response({"object": "list", "data": [MODEL]})

    async def _model(self, request: web.Request) -> web.Response:
        """Describe our model under the name that was asked for.

        Programs have "whisper-1" built in, so every name is one of ours.
        """
        return web.json_response(MODEL | {"id": request.match_info["name"]})

    async def _transcribe(self, request: web.Request) -> web.StreamResponse:
        service = self._service
        if request.query:
            raise Refusal(f"{min(request.query)}: options go into the form, and not into the address")
        with service.place_for_file():
            async with received(request, service.limits) as upload:
                form, options = await asyncio.to_thread(self._understood, upload)
                parts = partial(upload.parts, splits=options.is_free_text)
                with service.transcribe(parts, upload.damage, options, "http", is_live=False) as heard:
                    events = _of_whole_file(heard, upload) if options.acts else heard
                    if form.stream:
                        return await self._streamed(request, form, options, events, upload)
                    kind = TYPES.get(form.response_format, "application/json")
                    return await patience.patiently(
                        request, _whole(form, options, events, upload), kind, service.limits
                    )

    def _understood(self, upload: Upload) -> tuple[OpenAiForm, Options]:
        given: dict[str, Any] = {
            name: values if name in LISTS else values[-1] for name, values in upload.fields.items()
        }
        if digits := {key: part for key in ("length", "luhn") if (part := given.pop(f"digits[{key}]", None))}:
            given["digits"] = digits
        # Other servers have other fields, but a slip must not drop a check.
        for name in given.keys() - Form.model_fields.keys():
            if close := get_close_matches(name.lower().partition("[")[0][:20], GUARDING, 1, 0.8):
                raise Refusal(f"{name}: unknown field: is it {close[0]}?", param=name)
        try:
            form = Form.model_validate({name: value for name, value in given.items() if value})
        except ValidationError as error:
            name, cause = str(error.errors()[0]["loc"][0]), error.errors()[0]["msg"]
            raise Refusal(f"{name}: {cause}", param=name) from None
        if form.stream and form.response_format not in ("json", "text"):
            raise Refusal("stream: this needs the response_format json or text", param="stream")
        wanted: dict[str, Any] = form.model_dump(include={*CLIENT_FIELDS}, exclude_unset=True)
        wanted["written"] = True
        wanted |= {name: None for name in SERVERS_OWN - {"model"} if name in given}  # to be refused
        if form.languages:
            wanted.setdefault("language", ",".join(form.languages))
        return form, self._service.options_for(wanted, [*form.keywords, *prompts.in_prompt(form.prompt)])

    async def _streamed(
        self, request: web.Request, form: OpenAiForm, options: Options, events: Events, upload: Upload
    ) -> web.StreamResponse:
        """Send the transcript as server-sent events.

        The reply begins with the first text, so that a file that does not open still gets its status.
        """
        headers = {
            hdrs.CONTENT_TYPE: "text/event-stream",
            hdrs.CACHE_CONTROL: "no-cache",
            VERDICT_HEADER: "pending",
        }
        response, writer = web.StreamResponse(headers=headers), TextWriter(options, layout="flowing")
        heard, deltas = [], []

        limits = self._service.limits

        async def send(message: dict[str, Any]) -> None:
            await patience.send(request, response, f"data: {json.dumps(message)}\n\n".encode(), limits)

        async def keep_alive() -> None:
            with suppress(ConnectionError):
                while True:
                    await asyncio.sleep(limits.silence_s)
                    await patience.send(request, response, b": working\n\n", limits)

        comments = asyncio.create_task(keep_alive())
        try:
            async for event in events:
                heard.append(event)
                if delta := writer.add(event):
                    deltas.append(delta)
                    await send({"type": "transcript.text.delta", "delta": delta})
        except Refusal as refusal:
            if not response.prepared:
                raise
            self._service.refused(refusal)
            await send({"type": "error", **error_json(refusal)})
        else:
            transcript = _transcript(heard, upload)
            summary = replies.summary_json(transcript) | _included(form, transcript)
            await send({"type": "transcript.text.done", "text": "".join(deltas), **summary})
        finally:
            comments.cancel()
        return response


async def _whole(form: OpenAiForm, options: Options, events: Events, upload: Upload) -> web.Response:
    """Gather all the events, and make the reply.

    Hours of subtitles take seconds, so it is made in another thread.
    """
    return await asyncio.to_thread(_reply, form, options, [event async for event in events], upload)


def _included(form: OpenAiForm, transcript: Transcript) -> dict[str, Any]:
    return replies.logprobs_json(transcript) if "logprobs" in form.include else {}


def _reply(form: OpenAiForm, options: Options, heard: list[Event], upload: Upload) -> web.Response:
    transcript, kind = _transcript(heard, upload), form.response_format
    text = TextWriter(options, layout="flowing").whole(heard).rstrip("\n")
    headers = {VERDICT_HEADER: transcript.verdict.value}
    if kind in TYPES:
        body = f"{text}\n" if kind == "text" else FORMATS[kind](options).whole(heard)
        return web.Response(text=body, content_type=TYPES[kind], headers=headers)
    reply = replies.plain_json(text, transcript, upload.duration_s) | _included(form, transcript)
    if kind == "verbose_json":
        has_words = "word" in form.timestamp_granularities
        reply |= replies.details_json(transcript, upload.duration_s, has_words=has_words)
    return web.json_response(reply, headers=headers)


async def _of_whole_file(events: Events, upload: Upload) -> Events:
    """Hold the events back until the whole file has been read, since nothing of a damaged one is acted on."""
    whole = [event async for event in events]
    if upload.damage:
        raise Refusal("file: it is cut or damaged, so its text is withheld", "invalid_audio", param="file")
    for event in whole:
        yield event


def _transcript(heard: list[Event], upload: Upload) -> Transcript:
    return collect(heard, is_written=True, complete=not upload.damage)
