"""Take a command from one enrolled voice, and then a PIN.

streamdef speaker enroll --out me.profile
KIOSK_PIN=4902 python examples/kiosk.py me.profile
"""

import hmac
import os
import sys

import streamdef

COMMANDS = ["unlock the front door", "open the garage", "call 555 1212"]
PIN = os.environ.get("KIOSK_PIN", "")
PATIENCE_S = 15

if len(sys.argv) != 2 or not PIN.isdecimal():
    sys.exit(__doc__)
listener = streamdef.Recognizer(speaker=sys.argv[1]).listen(phrases=COMMANDS)
command: streamdef.Utterance | None = None
print("Say a command.")
for event in listener:
    if not isinstance(event, streamdef.Utterance):
        continue
    if command is not None:
        is_right = event.cleared and hmac.compare_digest(event.digits or "", PIN)
        is_in_time = event.start < command.end + PATIENCE_S
        print(f"Doing it: {command.text}" if is_right and is_in_time else "Refused.")
        command = None
        listener.update(phrases=COMMANDS)
        print("Say a command.")
    elif event.cleared:
        command = event
        listener.update(digits=streamdef.Digits(length=len(PIN)))
        print("Say your PIN.")
    else:
        print(f"Say one of: {'; '.join(COMMANDS)}.")
