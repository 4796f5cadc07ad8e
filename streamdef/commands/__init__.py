"""Voice commands: sentence templates, their meanings, and the challenge before a risky one is released."""
