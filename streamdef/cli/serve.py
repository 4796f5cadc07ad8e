"""`streamdef serve`."""

import os
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

from typer import Option

from streamdef.cli import flags
from streamdef.cli.listen import SAMPLE
from streamdef.common.userfiles import read_text
from streamdef.errors import StreamdefError
from streamdef.options import Options
from streamdef.serve.options import HomeAssistant, Limits, ServerOptions

EXTRA = ("aiohttp", "greenlet", "prometheus_client", "wyoming", "zeroconf")


@flags.with_options(
    *(name for name in flags.OF_A_STREAM if name not in ("commands", "language", "spoken_punctuation"))
)
def serve(
    options: Options,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Any but loopback needs a token.")
    ] = ServerOptions.host,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="For HTTP and the WebSocket. 0: any free one.")
    ] = ServerOptions.port,
    wyoming: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="PORT", help="Also serve Home Assistant, usually on 10300."),
    ] = None,
    wyoming_without_token: Annotated[
        bool, Option("--wyoming-without-token", help="Let anyone who reaches --host use Wyoming.")
    ] = False,
    home_assistant: Annotated[
        str | None,
        Option(metavar="URL", help="Read the house from it: what is exposed, its areas and floors."),
    ] = None,
    home_assistant_token_file: Annotated[
        Path | None, Option(metavar="FILE", help="Its token.  [default: $STREAMDEF_HOME_ASSISTANT_TOKEN]")
    ] = None,
    commands: Annotated[
        Path | None, Option(metavar="PATH", help="Home Assistant's sentences, as a YAML file or a folder.")
    ] = None,
    token_file: Annotated[
        Path | None, Option(metavar="FILE", help="The bearer token.  [default: $STREAMDEF_TOKEN, or none]")
    ] = None,
    allow_origin: Annotated[
        list[str] | None,
        Option(metavar="ORIGIN", help="Let pages from here, such as http://localhost:3000, use the server."),
    ] = None,
    max_streams: Annotated[
        int | None,
        Option(min=1, metavar="N", help="Live streams with speech.  [default: measured at the start]"),
    ] = None,
    max_files: Annotated[int, Option(min=1, metavar="N", help="Uploads at one time.")] = Limits.files,
    max_connections: Annotated[int, Option(min=1, metavar="N", help="On each port.")] = Limits.connections,
    max_upload_mb: Annotated[int, Option(min=1, metavar="MB", help="The largest file.")] = Limits.upload_bytes
    >> 20,
    idle_timeout: Annotated[
        int, Option(min=1, max=10**6, metavar="S", help="Close a connection that sends nothing for so long.")
    ] = int(Limits.idle_s),
    log_text: Annotated[bool, Option("--log-text", help="Log the words of each utterance.")] = False,
    language: Annotated[
        str | None,
        Option(
            metavar="CODE|auto", help="A code binds clients to it.  [default: it is found, or clients choose]"
        ),
    ] = None,
) -> None:
    """Serve OpenAI's audio API, a WebSocket and Wyoming."""
    server = ServerOptions(
        host,
        port,
        wyoming,
        opens_wyoming=wyoming_without_token,
        token=_secret(token_file, "STREAMDEF_TOKEN"),
        origins=tuple(allow_origin or ()),
        language=language,
        logs_text=log_text,
        limits=Limits(max_streams, max_files, max_connections, max_upload_mb << 20, idle_s=idle_timeout),
        home_assistant=None
        if home_assistant is None
        else HomeAssistant(
            home_assistant, _secret(home_assistant_token_file, "STREAMDEF_HOME_ASSISTANT_TOKEN") or ""
        ),
    )
    if not all(map(find_spec, EXTRA)):
        raise StreamdefError('the server needs its libraries: pip install ".[serve]", or run make serve')
    if wyoming is not None:
        options.require_guard("--wyoming")
    elif home_assistant and not commands:
        raise StreamdefError("--home-assistant needs --wyoming or --commands")
    if commands and not options.is_free_text:
        raise StreamdefError("give commands, or else a grammar or digits")
    from streamdef.serve import starting

    starting.serve(options.replace(language=language), server, commands, SAMPLE)


def _secret(file: Path | None, variable: str) -> str | None:
    return read_text(file).strip() if file else os.environ.get(variable) or None
