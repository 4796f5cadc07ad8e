"""`streamdef serve`: one recognizer behind HTTP, a WebSocket and Wyoming. docs/serve.md has the protocols."""
