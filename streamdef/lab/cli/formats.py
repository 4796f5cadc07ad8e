"""The formats of the laboratory's results."""

from enum import StrEnum


class Results(StrEnum):
    TEXT = "text"
    JSON = "json"
    CSV = "csv"
