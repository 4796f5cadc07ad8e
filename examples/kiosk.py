"""Take a command from one enrolled voice, and then a PIN.

streamdef speaker enroll --out me.profile
KIOSK_PIN=4902 python examples/kiosk.py me.profile
"""

import hmac
import os
import sys

import streamdef

COMMANDS = ["unlock the front door", "open the garage", "call 555 1212"]
PIN = os.environ["KIOSK_PIN"]

listener = streamdef.Recognizer(speaker=sys.argv[1], withhold=True).listen(phrases=COMMANDS)
command = None
print("Say a command.")
for event in listener:
    if not isinstance(event, streamdef.Utterance):
        continue
    if command is None and event.cleared:
        command, asked_s = event.text, event.end
        listener.update(digits=streamdef.Digits(length=len(PIN)))
        print("Say your PIN.")
    elif command is not None:
        is_right = event.cleared and hmac.compare_digest(event.digits or "", PIN)
        print(f"Doing it: {command}" if is_right and event.start < asked_s + 15 else "Refused.")
        command = None
        listener.update(phrases=COMMANDS)
        print("Say a command.")
