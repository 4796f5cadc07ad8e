blueprint:
  name: streamdef, ask for the code
  description: >-
    Before a lock, a door or an alarm obeys, streamdef sends a code in place of the request. This reads the
    code out. Without it, such requests are never carried out.
  domain: automation
mode: parallel
triggers:
  - trigger: conversation
    command: "streamdef asks for {digits}"
actions:
  - set_conversation_response: "To confirm, call me again and say {{ trigger.slots.digits }}."
