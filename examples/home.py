"""Drive a home by voice: post each intent to a webhook, such as a Home Assistant automation's.

python examples/home.py examples/commands.yaml http://homeassistant.local:8123/api/webhook/YOUR-ID
"""

import json
import sys
import urllib.request
from http.client import HTTPException

import streamdef

TIMEOUT_S = 5


def post(url: str, intent: streamdef.Intent) -> None:
    body = json.dumps({"name": intent.name, "slots": intent.slots}).encode()
    request = urllib.request.Request(url, body, {"Content-Type": "application/json"})
    try:
        urllib.request.urlopen(request, timeout=TIMEOUT_S).close()
        print(f"Done: {intent.text}")
    except (OSError, HTTPException) as error:
        # No second try: a command that comes late is not what was asked for.
        print(f"Not done: {intent.text} ({error})")


def main(commands: str, url: str) -> None:
    for event in streamdef.Recognizer(commands=commands).listen():
        match event:
            case streamdef.Ready():
                print("Say a command.")
            case streamdef.Intent():
                post(url, event)
            case streamdef.Challenge():
                print(f"{event.name} {event.slots or ''}? {event.prompt}")
            case streamdef.Refused() if event.reason != "not_a_command":
                print(event.message)


if len(sys.argv) != 3 or not sys.argv[2].startswith(("http://", "https://")):
    sys.exit(__doc__)
try:
    main(*sys.argv[1:])
except streamdef.StreamdefError as error:
    sys.exit(str(error))
except KeyboardInterrupt:
    pass
