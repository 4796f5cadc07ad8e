"""The limit on HTTP connections. Those that have shown no token give way to newcomers."""

import asyncio
import json
from collections.abc import Callable
from typing import cast

from streamdef.serve.refusal import RETRY_AFTER_S, Refusal, error_json

LINGER_S = 1.0


class Door:
    def __init__(self, most: int, refusal: Callable[[], Refusal]) -> None:
        """`refusal` is called for each connection that is turned away."""
        self._most, self._refusal = most, refusal
        self._is_trusted: dict[asyncio.BaseTransport, bool] = {}
        """The open connections, the oldest first."""

    def protocol(self, handler: Callable[[], asyncio.Protocol]) -> asyncio.Protocol:
        """The protocol for a new connection, which `handler` serves if it is let in."""
        return _Arrival(self, handler)

    def trust(self, transport: asyncio.BaseTransport | None) -> None:
        """Let a connection keep its place, since it has made a request that it was allowed to make."""
        if transport in self._is_trusted:
            self._is_trusted[transport] = True

    def admits(self, new: asyncio.BaseTransport) -> bool:
        self._is_trusted = {one: known for one, known in self._is_trusted.items() if not one.is_closing()}
        self._is_trusted[new] = False
        if len(self._is_trusted) > self._most:
            self._turn_away(next(one for one, known in self._is_trusted.items() if not known))
        return new in self._is_trusted

    def _turn_away(self, transport: asyncio.BaseTransport) -> None:
        """Answer a connection with 503 at once, and close it a little later.

        Closing on an unread request would discard the answer.
        """
        del self._is_trusted[transport]
        handler, body = transport.get_protocol(), json.dumps(error_json(self._refusal()))
        transport.set_protocol(_Deaf(handler))
        cast(asyncio.Transport, transport).write(
            f"HTTP/1.1 503 Service Unavailable\r\nRetry-After: {RETRY_AFTER_S}\r\nConnection: close\r\n"
            f"Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        asyncio.get_running_loop().call_later(LINGER_S, cast(asyncio.Transport, transport).abort)


class _Deaf(asyncio.Protocol):
    """Takes the place of a handler, which then hears only of the connection's end."""

    def __init__(self, handler: asyncio.BaseProtocol) -> None:
        self._handler = handler

    def connection_lost(self, exc: Exception | None) -> None:
        self._handler.connection_lost(exc)


class _Arrival(asyncio.Protocol):
    def __init__(self, door: Door, handler: Callable[[], asyncio.Protocol]) -> None:
        self._door, self._handler = door, handler

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        if self._door.admits(transport):
            transport.set_protocol(handler := self._handler())
            handler.connection_made(transport)
