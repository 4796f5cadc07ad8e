"""What follows an utterance: one interpreter, then the checks, then the policy."""
