blueprint:
  name: streamdef, ask for the code
  description: >-
    Before a lock, a door or an alarm obeys, streamdef sends a code in place of the request. This reads the
    code out, and listens for the answer. Without it, such requests are never carried out.
  domain: automation
mode: parallel
triggers:
  - trigger: conversation
    command: "streamdef asks for {digits}"
actions:
  # The question mark keeps a satellite listening.
  - set_conversation_response: "That needs confirming. Can you say {{ trigger.slots.digits }}?"
