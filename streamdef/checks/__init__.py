"""Checks test the final words of an utterance. Each gives one finding."""
