"""The file formats. The terminal and the server use the same writers, which take only the gate's events."""
