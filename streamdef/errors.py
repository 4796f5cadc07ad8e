"""The one exception that users are meant to see."""


class StreamdefError(Exception):
    """A fault in the user's input or machine. The message is one line that names the cause."""


def first_line(error: BaseException) -> str:
    """A library's error, cut down to fit into one of our messages."""
    return str(error).strip().partition("\n")[0] or type(error).__name__
