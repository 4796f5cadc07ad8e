"""Who may use the HTTP port, and how a refusal looks there: in the shape of OpenAI's errors."""

import hmac
from http import HTTPStatus

from aiohttp import hdrs, web
from aiohttp.typedefs import Handler, Middleware

from streamdef.serve.door import Door
from streamdef.serve.options import ServerOptions, is_loopback
from streamdef.serve.refusal import RETRY_AFTER_S, Refusal, as_refusal, error_json
from streamdef.serve.service import Service

OPEN_PATH = "/health"
"""The one path that needs no token, since a load balancer has none."""


def guarding(service: Service, door: Door) -> Middleware:
    @web.middleware
    async def guard(request: web.Request, handler: Handler) -> web.StreamResponse:
        try:
            if request.method == hdrs.METH_OPTIONS and _is_from_allowed_page(request, service.server):
                return web.Response(status=HTTPStatus.NO_CONTENT)  # a browser asks first, with no token
            if request.path != OPEN_PATH:
                _check(request, service.server)
            if request.path != OPEN_PATH or not service.server.token:
                door.trust(request.transport)
            return await handler(request)
        except web.HTTPException as error:
            code = error.reason.lower().replace(" ", "_")
            refusal = Refusal(f"{request.method} {request.path}: {error.reason}", code, error.status)
        except ConnectionError:  # nobody is left to tell
            return web.Response(status=HTTPStatus.BAD_REQUEST)
        except Exception as error:
            refusal = as_refusal(error)
        service.refused(refusal)
        return web.json_response(error_json(refusal), status=refusal.status, headers=headers_of(refusal))

    return guard


async def let_page_read(options: ServerOptions, request: web.Request, response: web.StreamResponse) -> None:
    if _is_from_allowed_page(request, options):
        response.headers[hdrs.ACCESS_CONTROL_ALLOW_ORIGIN] = request.headers[hdrs.ORIGIN]
        response.headers[hdrs.ACCESS_CONTROL_ALLOW_HEADERS] = "Authorization, *"
        response.headers[hdrs.ACCESS_CONTROL_EXPOSE_HEADERS] = "*"
        response.headers[hdrs.VARY] = hdrs.ORIGIN


def headers_of(refusal: Refusal) -> dict[str, str]:
    if refusal.status == HTTPStatus.SERVICE_UNAVAILABLE:
        return {hdrs.RETRY_AFTER: str(RETRY_AFTER_S)}
    return {hdrs.WWW_AUTHENTICATE: "Bearer"} if refusal.status == HTTPStatus.UNAUTHORIZED else {}


def _check(request: web.Request, options: ServerOptions) -> None:
    if options.token:
        scheme, _, given = request.headers.get(hdrs.AUTHORIZATION, "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(errors="replace"), options.token.encode())
        if scheme.lower() != "bearer" or not is_right:
            message = "this server needs its token, as `Authorization: Bearer TOKEN`"
            raise Refusal(message, "invalid_api_key", HTTPStatus.UNAUTHORIZED)
    elif not is_loopback(_host_name(request)):  # a web page can point a name of its own at this machine
        message = "with no token, this server answers only to localhost and to loopback addresses"
        raise Refusal(message, "forbidden_host", HTTPStatus.FORBIDDEN)
    # We serve no pages, but some WebSocket libraries name the server itself as their origin.
    own = (None, f"http://{request.host}", f"https://{request.host}")
    if request.headers.get(hdrs.ORIGIN) not in own and not _is_from_allowed_page(request, options):
        message = "a web page of another origin needs the server's --allow-origin"
        raise Refusal(message, "forbidden_origin", HTTPStatus.FORBIDDEN)


def _is_from_allowed_page(request: web.Request, options: ServerOptions) -> bool:
    return request.headers.get(hdrs.ORIGIN) in {origin.lower().rstrip("/") for origin in options.origins}


def _host_name(request: web.Request) -> str:
    try:
        return request.url.host or ""
    except ValueError:
        return ""
