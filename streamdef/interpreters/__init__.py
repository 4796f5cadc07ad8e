"""Interpreters choose an utterance's final words, and say what those mean."""
