"""Open the ports, join the protocols to the service, and end in good order."""

import asyncio
import logging
import socket
import threading
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from functools import partial
from http import HTTPStatus
from importlib.metadata import version

from aiohttp import web
from aiohttp.typedefs import Handler
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from streamdef.serve import discovery, home_assistant, house_feed, websocket
from streamdef.serve.access import OPEN_PATH, guarding, let_page_read
from streamdef.serve.assist import Assistant
from streamdef.serve.door import Door
from streamdef.serve.openai_api import OpenAiApi
from streamdef.serve.refusal import Refusal, unavailable
from streamdef.serve.service import Service

log = logging.getLogger(__name__)


class Server:
    def __init__(self, service: Service, http: socket.socket, wyoming: socket.socket | None) -> None:
        """The sockets are bound, and are closed here."""
        self._service, self._http, self._wyoming = service, http, wyoming
        self._loop = asyncio.new_event_loop()
        self._assistant = Assistant(service)
        self._door = Door(service.limits.connections, self._turned_away)
        self._requests: set[asyncio.Task[object]] = set()
        self._wyoming_clients: dict[asyncio.Task[object], home_assistant.Connection] = {}

    def run(self, on_ready: Callable[[], None] = lambda: None) -> None:
        """Recognise in this thread, and talk to clients in another, until `stop` has been dealt with."""
        faults: list[BaseException] = []

        def talk() -> None:
            try:
                self._loop.run_until_complete(self._serve(on_ready))
            except BaseException as error:
                faults.append(error)
            finally:
                self._service.worker.stop()

        network = threading.Thread(target=talk, name="streamdef-network", daemon=True)
        network.start()
        self._service.worker.run()
        network.join()
        self._loop.close()
        if faults:
            raise faults[0]

    def stop(self) -> None:
        """Take no new work, and finish what is open. For any thread, or a signal handler."""
        with suppress(RuntimeError):  # it has stopped already
            self._loop.call_soon_threadsafe(self._service.stopping.set)

    async def _serve(self, on_ready: Callable[[], None]) -> None:
        service = self._service
        runner = web.AppRunner(
            self._app(),
            handler_cancellation=True,
            access_log=None,
            auto_decompress=False,
            keepalive_timeout=service.limits.idle_s,
            shutdown_timeout=service.limits.stall_s,
        )
        await runner.setup()
        assert runner.server
        protocol = partial(self._door.protocol, runner.server)
        listeners = [await self._loop.create_server(protocol, sock=self._http)]
        if self._wyoming:
            listeners.append(await asyncio.start_server(self._on_wyoming, sock=self._wyoming))
        async with AsyncExitStack() as stack:
            if self._wyoming:
                host, port = self._wyoming.getsockname()[:2]
                await stack.enter_async_context(discovery.announced(discovery.addresses_of(host), port))
            if (home := service.server.home_assistant) and service.house_sentences:
                feed = house_feed.keep_fresh(home, service.house_sentences, service.move_house)
                stack.callback(asyncio.create_task(feed).cancel)
            on_ready()
            await service.stopping.wait()
        log.warning("Finishing open requests. Another signal stops at once.")
        for listener in listeners:
            listener.close()
        for task, connection in self._wyoming_clients.items():
            if connection.is_idle:
                task.cancel()
        # First, because aiohttp stops reading uploads and frames as soon as its own shutdown begins.
        while open_tasks := [task for task in (*self._requests, *self._wyoming_clients) if not task.done()]:
            await asyncio.wait(open_tasks)
        await runner.cleanup()

    def _app(self) -> web.Application:
        @web.middleware
        async def tracked(request: web.Request, handler: Handler) -> web.StreamResponse:
            self._requests.add(task := _current_task())
            try:
                response = await handler(request)
                await self._send(request, response)
                return response
            finally:
                self._requests.discard(task)

        app = web.Application(middlewares=[tracked, guarding(self._service, self._door)])
        app.on_response_prepare.append(partial(let_page_read, self._service.server))
        app.add_routes(OpenAiApi(self._service).routes())
        app.router.add_get("/v1/stream", partial(websocket.stream, self._service))
        app.router.add_get(OPEN_PATH, self._health)
        app.router.add_get("/metrics", self._metrics)
        return app

    async def _send(self, request: web.Request, response: web.StreamResponse) -> None:
        """Finish sending a response, or drop a client that takes none: aiohttp would wait for ever."""
        try:
            async with asyncio.timeout(self._service.limits.stall_s):
                await response.prepare(request)
                await response.write_eof()
        except (TimeoutError, ConnectionError):
            if request.transport:
                request.transport.abort()

    async def _on_wyoming(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = home_assistant.Connection(self._service, self._assistant, reader, writer)
        if len(self._wyoming_clients) >= self._service.limits.connections:
            await connection.refuse(self._too_many_connections())
            return
        self._wyoming_clients[task := _current_task()] = connection
        try:
            with suppress(asyncio.CancelledError):
                await connection.run()
        finally:
            del self._wyoming_clients[task]

    def _turned_away(self) -> Refusal:
        self._service.refused(refusal := self._too_many_connections())
        return refusal

    def _too_many_connections(self) -> Refusal:
        return unavailable(f"the server is at its limit of {self._service.limits.connections} connections")

    async def _health(self, request: web.Request) -> web.Response:
        service = self._service
        is_stopping = service.stopping.is_set()
        health = {
            "status": "stopping" if is_stopping else "ok",
            "version": version("streamdef"),
            "defense": service.options.defense.value,
            "busy_streams": service.busy_streams,
            "max_streams": service.most_streams,
            "files": service.files,
        }
        return web.json_response(
            health, status=HTTPStatus.SERVICE_UNAVAILABLE if is_stopping else HTTPStatus.OK
        )

    async def _metrics(self, request: web.Request) -> web.Response:
        body = generate_latest(self._service.metrics.registry)
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE_LATEST})


def _current_task() -> "asyncio.Task[object]":
    task = asyncio.current_task()
    assert task
    return task
