"""Live audio: `GET /v1/stream`."""

import asyncio
import json
import time
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from aiohttp import WSCloseCode, WSMessage, WSMsgType, web

from streamdef.serialising import to_json
from streamdef.serve.feed import Feed
from streamdef.serve.refusal import Refusal, as_refusal, timed_out
from streamdef.serve.service import Events, Seat, Service

POLL_S = 0.1
QUERY = {"rate": 16_000, "channels": 1}


async def stream(service: Service, request: web.Request) -> web.WebSocketResponse:
    socket = web.WebSocketResponse(max_msg_size=service.limits.frame_bytes + 1, compress=False)
    if not socket.can_prepare(request):
        raise Refusal("this is a WebSocket: open it as one", "upgrade_required", HTTPStatus.UPGRADE_REQUIRED)
    feed = Feed(*_form_of_audio(request), is_repeatable=service.options.seed is not None)
    with service.seat() as seat:
        await socket.prepare(request)
        try:
            with service.listen(seat, feed) as events:
                code = await _Connection(service, socket, seat, feed, events).run()
        except (ConnectionError, TimeoutError):  # it is gone, or takes no replies
            if request.transport:
                request.transport.abort()
            return socket
    await socket.close(code=code)
    return socket


def _form_of_audio(request: web.Request) -> tuple[int, int]:
    numbers = dict(QUERY)
    for name, value in request.query.items():
        if name not in QUERY:
            raise Refusal(f"{name}: the address takes only rate and channels, and options go in a text frame")
        if not (value.isascii() and value.isdigit() and len(value) < 10):
            raise Refusal(f"{name}: give a whole number", param=name)
        numbers[name] = int(value)
    return numbers["rate"], numbers["channels"]


class _Connection:
    def __init__(
        self, service: Service, socket: web.WebSocketResponse, seat: Seat, feed: Feed, events: Events
    ) -> None:
        self._service, self._socket, self._seat, self._feed, self._events = (
            service,
            socket,
            seat,
            feed,
            events,
        )
        self._code = WSCloseCode.OK
        self._has_ended = False

    async def run(self) -> WSCloseCode:
        """Serve the stream until the last event is sent or the client has gone, and give the close code."""
        sending, receiving, watching = map(
            asyncio.create_task, (self._send(), self._receive(), self._end_at_shutdown())
        )
        try:
            done, _ = await asyncio.wait([sending, receiving], return_when=asyncio.FIRST_COMPLETED)
            for task in done:
                task.result()
        finally:
            for task in (sending, receiving, watching):
                task.cancel()
            await asyncio.gather(sending, receiving, watching, return_exceptions=True)
        return self._code

    async def _send(self) -> None:
        try:
            async for event in self._events:
                await self._put(to_json(event))
        except Refusal as refusal:
            self._service.refused(refusal)
            is_ours = refusal.status == HTTPStatus.INTERNAL_SERVER_ERROR
            self._code = WSCloseCode.INTERNAL_ERROR if is_ours else WSCloseCode.POLICY_VIOLATION
            await self._put({"type": "error", "code": refusal.code, "message": str(refusal)})

    async def _put(self, message: dict[str, Any]) -> None:
        async with asyncio.timeout(self._service.limits.stall_s):
            await self._socket.send_str(json.dumps(message))

    async def _receive(self) -> None:
        """Pass the client's frames to the feed.

        This goes on after the end, to answer pings and to notice if the client leaves.
        """
        limits = self._service.limits
        while True:
            try:
                async with asyncio.timeout(None if self._has_ended else limits.idle_s):
                    message = await self._socket.receive()
            except TimeoutError:
                self._end(timed_out(f"nothing was sent for {limits.idle_s:g} s"))
                continue
            if message.type not in (WSMsgType.BINARY, WSMsgType.TEXT):
                return
            try:
                if not self._has_ended:
                    self._take(message)
            except Exception as error:  # going on would give words under other options than it asked for
                self._end(as_refusal(error))
            await asyncio.sleep(0)  # `receive` lets nobody else in while it has frames
            while self._feed.waiting_bytes > limits.backlog_bytes:
                await asyncio.sleep(POLL_S)

    def _take(self, message: WSMessage) -> None:
        if message.type == WSMsgType.BINARY:
            self._feed.put(message.data)
            if not (self._seat.is_hearing or self._feed.idle_s):
                return  # in a quiet room, the job's own next look is soon enough
        else:
            given = None
            with suppress(ValueError, RecursionError):
                given = json.loads(message.data)
            if not isinstance(given, dict):
                raise Refusal("a text frame must be a JSON object, and audio goes in binary frames")
            kind = given.pop("type", "options")
            if kind == "end" and not given:
                self._end()
            elif kind == "options":
                self._feed.put(self._service.permissions.granted(given))
            else:
                raise Refusal('type: send {"type": "options", ...}, or {"type": "end"} by itself')
        self._events.job.wake()

    async def _end_at_shutdown(self) -> None:
        await self._service.stopping.wait()
        deadline = time.monotonic() + self._service.limits.last_words_s
        while (self._seat.is_at_work or self._feed.waiting_bytes) and time.monotonic() < deadline:
            await asyncio.sleep(POLL_S / 3)
        if not self._has_ended:
            self._code = WSCloseCode.GOING_AWAY
            self._end(is_cut=time.monotonic() >= deadline)  # no pause has come

    def _end(self, fault: Refusal | None = None, *, is_cut: bool = False) -> None:
        if not self._has_ended:
            self._has_ended = True
            self._feed.end(fault, is_cut=is_cut)
            self._events.job.wake()
