"""Plumbing that knows nothing of speech: users' files, our own files, progress and compiling."""
