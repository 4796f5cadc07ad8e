"""Why a request is not served, in words that its client may see."""

import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from http import HTTPStatus
from typing import Any

from streamdef.errors import StreamdefError

RETRY_AFTER_S = 5

log = logging.getLogger(__name__)


class Refusal(StreamdefError):
    def __init__(
        self,
        message: str,
        code: str = "invalid_value",
        status: int = HTTPStatus.BAD_REQUEST,
        param: str | None = None,
    ) -> None:
        super().__init__(message)
        self.code, self.status, self.param = code, status, param


def error_json(refusal: Refusal) -> dict[str, Any]:
    """A refusal as JSON, in the shape of OpenAI's errors."""
    kind = "server_error" if refusal.status >= HTTPStatus.INTERNAL_SERVER_ERROR else "invalid_request_error"
    return {"error": {"message": str(refusal), "type": kind, "param": refusal.param, "code": refusal.code}}


def unavailable(message: str, code: str = "over_capacity") -> Refusal:
    return Refusal(f"{message}: try again in {RETRY_AFTER_S} s", code, HTTPStatus.SERVICE_UNAVAILABLE)


def too_large(message: str, param: str | None = None) -> Refusal:
    return Refusal(message, "too_large", HTTPStatus.REQUEST_ENTITY_TOO_LARGE, param)


def timed_out(message: str) -> Refusal:
    return Refusal(message, "timeout", HTTPStatus.REQUEST_TIMEOUT)


@contextmanager
def clients_fault() -> Iterator[None]:
    """Turn a `StreamdefError` in the block into a refusal.

    It is for the use of a client's options, which may be wrong, or may not fit each other.
    """
    try:
        yield
    except Refusal:
        raise
    except StreamdefError as error:
        raise Refusal(str(error)) from None


def as_refusal(error: Exception) -> Refusal:
    """The error itself if it is a refusal, or else a server error, which is logged.

    The message of a library's error may quote speech, so only its kind is logged.
    """
    if isinstance(error, Refusal):
        return error
    cause = os.strerror(error.errno) if isinstance(error, OSError) and error.errno else type(error).__name__
    log.error("A request failed: %s", error if isinstance(error, StreamdefError) else cause)
    return Refusal("the server could not finish this", "server_error", HTTPStatus.INTERNAL_SERVER_ERROR)
