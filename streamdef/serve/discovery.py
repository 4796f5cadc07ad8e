"""Announce the Wyoming port by zeroconf, so that Home Assistant offers to add it."""

import ipaddress
import logging
import socket
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager

import ifaddr
from zeroconf import Error, ServiceInfo
from zeroconf.asyncio import AsyncZeroconf

SERVICE = "_wyoming._tcp.local."

log = logging.getLogger(__name__)


def addresses_of(host: str) -> list[str]:
    """The addresses at which other machines can reach a socket that is bound to `host`."""
    address = ipaddress.ip_address(host)
    every = (ip.ip for adapter in ifaddr.get_adapters() for ip in adapter.ips if isinstance(ip.ip, str))
    own = every if address.is_unspecified else [host]
    return [one for one in own if not ipaddress.ip_address(one).is_loopback]


@asynccontextmanager
async def announced(addresses: Sequence[str], port: int) -> AsyncIterator[None]:
    """Announce the port during the block, on the networks of `addresses` alone.

    The server works without that, so a failure is a warning.
    """
    name = f"streamdef-{socket.gethostname().partition('.')[0][:40]}-{port}"
    async with AsyncExitStack() as stack:
        try:
            if addresses:
                zeroconf = await stack.enter_async_context(AsyncZeroconf(interfaces=list(addresses)))
                await zeroconf.async_register_service(
                    ServiceInfo(SERVICE, f"{name}.{SERVICE}", port, parsed_addresses=list(addresses))
                )
        except (OSError, RuntimeError, Error) as error:
            log.warning("Wyoming is not announced (%s), so add it by its address.", type(error).__name__)
        yield
