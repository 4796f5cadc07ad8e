"""Where a server listens, who may use it, and its limits."""

import ipaddress
import re
from dataclasses import dataclass, field

from streamdef.errors import StreamdefError

SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Limits:
    streams: int | None = None
    """Streams that carry speech. None: as many as this machine is measured to keep up with."""
    files: int = 8
    """Files at one time. More get 503."""
    connections: int = 256
    """Connections on each port. More get 503."""
    upload_bytes: int = 100 * 2**20
    """Bytes of an upload. More get 413."""
    file_s: float = 4 * 3600.0
    """Seconds of audio in an upload. More get 413."""
    frame_bytes: int = 2**20
    """Bytes of a WebSocket frame or a Wyoming message."""
    backlog_bytes: int = 10 * 2**20
    """Bytes of a stream's audio that have not been read. Past that, its sender has to wait."""
    command_s: float = 60.0
    """Seconds of audio in a Wyoming request."""
    idle_s: float = 300.0
    """Seconds for which a connection may send nothing."""
    stall_s: float = 30.0
    """Seconds for which a request may stall, or a client take no reply."""
    silence_s: float = 240.0
    """Seconds after which the reply to a file begins, ready or not. Some clients wait only 300."""
    last_words_s: float = 10.0
    """Seconds that a stream has to reach a pause, at a shutdown."""


@dataclass(frozen=True)
class HomeAssistant:
    """Where the house is read from."""

    url: str
    token: str = field(repr=False)

    def __post_init__(self) -> None:
        if not re.fullmatch(
            r"https?://[^\s/@?#]+(/[^\s@?#]*)?", self.url
        ):  # it is not quoted: it may hold a secret
            raise StreamdefError(
                "--home-assistant takes a plain URL, such as http://homeassistant.local:8123"
            )
        if not self.token:
            raise StreamdefError(
                "--home-assistant needs a long-lived token: set STREAMDEF_HOME_ASSISTANT_TOKEN, "
                "or give --home-assistant-token-file"
            )


@dataclass(frozen=True)
class ServerOptions:
    host: str = "127.0.0.1"
    port: int = 8000
    wyoming_port: int | None = None
    opens_wyoming: bool = False
    """Whether the user accepts that anyone who reaches the Wyoming port can use it."""
    token: str | None = field(default=None, repr=False)
    origins: tuple[str, ...] = ()
    """The origins of the web pages that may use the server."""
    language: str | None = None
    """`--language`, as the user gave it. None leaves the choice to clients, unless the server withholds."""
    logs_text: bool = False
    limits: Limits = Limits()
    home_assistant: HomeAssistant | None = None

    def __post_init__(self) -> None:
        token = self.token
        if token is not None and not (len(token) >= SHORTEST_TOKEN and all("!" <= c <= "~" for c in token)):
            raise StreamdefError(
                f"a token needs at least {SHORTEST_TOKEN} ASCII characters, and no spaces: "
                "`openssl rand -hex 24` makes one"
            )
        if self.wyoming_port and self.wyoming_port == self.port:
            raise StreamdefError("--wyoming needs another port than --port")
        if is_loopback(self.host):
            return
        if token is None:
            raise StreamdefError(
                f"other machines can reach {self.host or 'every address'}, so it needs a token: "
                "set STREAMDEF_TOKEN, or give --token-file"
            )
        if self.wyoming_port is not None and not self.opens_wyoming:
            raise StreamdefError(
                f"Wyoming has no token, so anyone who reaches {self.host} could use it: "
                "add --wyoming-without-token if your network is trusted"
            )


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"
