"""Keep a client waiting for a reply that takes longer than its timeout.

OpenAI's clients give up after ten minutes in which nothing arrives, and then send the file again. So a
late reply begins early, as a gzip stream of empty blocks: bytes arrive, and the body stays just as it is.
"""

import asyncio
import zlib
from collections.abc import Awaitable

from aiohttp import hdrs, web

from streamdef.serve.options import Limits

VERDICT_HEADER = "X-Streamdef-Verdict"
EMPTY_BLOCK = b"\x00\x00\x00\xff\xff"


async def patiently(
    request: web.Request, reply: Awaitable[web.Response], content_type: str, limits: Limits
) -> web.StreamResponse:
    """Await the reply, and if it is late, keep the client waiting with empty gzip blocks.

    Once those have begun, a fault can only break the connection, so that no part is taken for the whole.
    """
    task = asyncio.ensure_future(reply)
    try:
        takes_gzip = "gzip" in request.headers.get(hdrs.ACCEPT_ENCODING, "")
        if (await asyncio.wait([task], timeout=limits.silence_s if takes_gzip else None))[0]:
            return task.result()
        headers = {
            hdrs.CONTENT_TYPE: f"{content_type}; charset=utf-8",
            hdrs.CONTENT_ENCODING: "gzip",
            VERDICT_HEADER: "pending",
        }
        response, gzip = (
            web.StreamResponse(headers=headers),
            zlib.compressobj(wbits=31),
        )
        await send(request, response, gzip.flush(zlib.Z_SYNC_FLUSH), limits)
        while not (await asyncio.wait([task], timeout=limits.silence_s / 10))[0]:
            await send(request, response, EMPTY_BLOCK, limits)
        if task.exception() and request.transport:
            request.transport.abort()
        body = task.result().body
        assert isinstance(body, bytes)
        await send(request, response, await asyncio.to_thread(gzip.compress, body) + gzip.flush(), limits)
        return response
    finally:
        task.cancel()


async def send(request: web.Request, response: web.StreamResponse, data: bytes, limits: Limits) -> None:
    """Send a part of a reply. A client that takes none is dropped."""
    try:
        async with asyncio.timeout(limits.stall_s):
            await response.prepare(request)
            await response.write(data)
    except TimeoutError:
        if request.transport:
            request.transport.abort()
        raise ConnectionError from None
