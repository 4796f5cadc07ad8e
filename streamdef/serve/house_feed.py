"""Read the house from Home Assistant's WebSocket API, and keep it fresh."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, suppress
from itertools import count
from typing import Any

import aiohttp

from streamdef.commands.catalogue import Catalogue
from streamdef.commands.house import House, Thing
from streamdef.errors import StreamdefError
from streamdef.serve.options import HomeAssistant

EVENTS = tuple(f"{kind}_registry_updated" for kind in ("entity", "device", "area", "floor"))
POLL_S, SETTLE_S, RETRY_S, REPLY_S = 60.0, 1.0, 10.0, 30.0
"""An entity that is in no registry sends no event, so the house is also read every POLL_S."""
MOST_BYTES = 64 * 2**20

log = logging.getLogger(__name__)


class Unreachable(StreamdefError):
    """Home Assistant does not answer, and trying again may help."""


class _Api:
    def __init__(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        self._socket, self._ids, self._has_changed = socket, count(1), False

    async def call(self, kind: str, **fields: Any) -> Any:
        await self._socket.send_json({"id": (own := next(self._ids)), "type": kind, **fields})
        async with asyncio.timeout(REPLY_S):
            while (reply := await self._socket.receive_json())["id"] != own:
                self._has_changed = True
        if reply.get("success"):
            return reply["result"]
        if reply["error"]["code"] == "unauthorized":
            raise StreamdefError("Home Assistant shows what is exposed only to an administrator's token")
        raise Unreachable(f"Home Assistant does not answer `{kind}`: it may still be starting, or be too old")

    async def change(self) -> None:
        """Wait until the house may have changed."""
        with suppress(TimeoutError):
            async with asyncio.timeout(0 if self._has_changed else POLL_S):
                await self._socket.receive_json()
        await asyncio.sleep(SETTLE_S)
        self._has_changed = False

    async def house(self) -> House:
        # Whether a new entity is exposed is settled when a sentence is next matched. This one is not run.
        await self.call("conversation/agent/homeassistant/debug", sentences=["nevermind"])
        listed = (await self.call("homeassistant/expose_entity/list"))["exposed_entities"]
        states = [
            one
            for one in await self.call("get_states")
            if listed.get(one["entity_id"], {}).get("conversation")
        ]
        entries = await self.call(
            "config/entity_registry/get_entries", entity_ids=[one["entity_id"] for one in states]
        )
        things = (thing for one in states for thing in _things(one, entries.get(one["entity_id"]) or {}))
        areas, floors = [await self.call(f"config/{kind}_registry/list") for kind in ("area", "floor")]
        return House(tuple(sorted(set(things), key=repr)), _names(areas), _names(floors))


def _things(state: dict[str, Any], entry: dict[str, Any]) -> Iterator[Thing]:
    """A `Thing` for each of an entity's names. Among the aliases, null stands for the entity's own name."""
    domain, _, key = state["entity_id"].partition(".")
    own, aliases = (
        state["attributes"].get("friendly_name") or key.replace("_", " "),
        entry.get("aliases") or [],
    )
    for name in (*filter(None, aliases), own):
        yield Thing(str(name).strip(), domain, state["attributes"].get("device_class"))


def _names(places: list[dict[str, Any]]) -> tuple[tuple[str, str], ...]:
    return tuple(sorted((name, one["name"]) for one in places for name in (one["name"], *one["aliases"])))


@asynccontextmanager
async def _connected(home: HomeAssistant) -> AsyncIterator[_Api]:
    """Connect to Home Assistant, and log in.

    No error message quotes what was sent or received, which may hold the token.
    """
    try:
        async with (
            aiohttp.ClientSession(timeout=aiohttp.ClientTimeout(total=REPLY_S)) as session,
            session.ws_connect(f"{home.url.rstrip('/')}/api/websocket", max_msg_size=MOST_BYTES) as socket,
        ):
            async with asyncio.timeout(REPLY_S):
                if (await socket.receive_json())["type"] != "auth_required":
                    raise ValueError
                await socket.send_json({"type": "auth", "access_token": home.token})
                if (await socket.receive_json())["type"] != "auth_ok":
                    raise StreamdefError(f"Home Assistant at {home.url} has refused the token")
            yield _Api(socket)
    except (
        aiohttp.ClientError,
        OSError,
        TimeoutError,
        ValueError,
        TypeError,
        KeyError,
        AttributeError,
    ) as error:
        raise Unreachable(f"no Home Assistant answers at {home.url} ({type(error).__name__})") from None


async def read_house(home: HomeAssistant) -> House:
    """Read the house once.

    It is empty while Home Assistant is down, since the two may start in either order.
    """
    try:
        async with _connected(home) as api:
            return await api.house()
    except Unreachable as error:
        log.warning("The house is not known yet: %s. That is tried again.", error)
        return House(is_read=False)


async def keep_fresh(home: HomeAssistant, known: Catalogue, on_change: Callable[[Catalogue], None]) -> None:
    """Call `on_change` with a new catalogue whenever the house changes, until cancelled.

    While the house cannot be read, the last one stands.
    """
    trouble = ""
    while True:
        try:
            async with _connected(home) as api:
                for event in EVENTS:
                    await api.call("subscribe_events", event_type=event)
                while True:
                    if (house := await api.house()) != known.house:
                        on_change(known := await asyncio.to_thread(Catalogue.of, known.document, house))
                    trouble = ""
                    await api.change()
        except StreamdefError as error:
            if str(error) != trouble:
                log.warning("The house may be out of date: %s.", trouble := str(error))
        await asyncio.sleep(RETRY_S)
