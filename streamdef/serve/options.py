"""Where a server listens, who may use it, and its limits."""

import ipaddress
import re
from dataclasses import dataclass, field

from streamdef.errors import StreamdefError

SHORTEST_TOKEN = 16


@dataclass(frozen=True)
class Limits:
    streams: int | None = None
    """Of those that carry speech. None: as many as this machine is measured to keep up with."""
    files: int = 8
    connections: int = 256
    """On each port."""
    upload_bytes: int = 100 * 2**20
    file_s: float = 4 * 3600.0
    frame_bytes: int = 2**20
    backlog_bytes: int = 10 * 2**20
    """Past so much of a stream's audio that has not been read, its sender has to wait."""
    command_s: float = 60.0
    """Of the audio of one Wyoming request."""
    idle_s: float = 300.0
    """For a connection that sends nothing."""
    stall_s: float = 30.0
    """For a request that has begun and does not go on, and for a client that takes no reply."""
    silence_s: float = 240.0
    """After so long, the reply to a file begins, ready or not. Some clients wait only 300 s for that."""
    last_words_s: float = 10.0
    """At a shutdown, for a stream to reach a pause."""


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
    """The user accepts that anyone who reaches its port can use it."""
    token: str | None = field(default=None, repr=False)
    origins: tuple[str, ...] = ()
    """Of the web pages that may use the server."""
    language: str | None = None
    """As the user gave it. None leaves the choice to clients, unless the server withholds."""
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
