"""Results as JSON."""

from dataclasses import fields, is_dataclass
from typing import Any

from streamdef.decoding.digit_string import DigitString
from streamdef.events import Event, Transcript, Utterance, Verification
from streamdef.verdict import Status

_OF_BOTH = (
    *("text", "words", "verdict", "cleared", "suspect", "checks", "score", "withheld_text", "rejected_text"),
    *("digits", "speaker_score", "other_voice"),
)
_JSON_FIELDS: dict[type, tuple[str, ...]] = {
    Utterance: (
        *("type", *_OF_BOTH, "start", "end", "findings"),
        *("plain_text", "probe_text", "conformer_text", "hmm_text"),
    ),
    Transcript: (*_OF_BOTH, "complete", "utterances", "outcomes", "intents"),
}
"""The JSON fields of utterances and transcripts. Any other result gives its own fields."""
_OF_WRITTEN_TEXT = ("written", "written_words", "language")


def to_json(result: Event | Transcript | DigitString | Verification) -> dict[str, Any]:
    """A result in dicts, lists, strings and numbers. Every JSON that the commands give is made here."""
    return _plain(result)


def _plain(value: Any) -> Any:
    if isinstance(value, tuple | list):
        return [_plain(item) for item in value]
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if not is_dataclass(value):
        return value.value if isinstance(value, Status) else value
    names = next((names for kind, names in _JSON_FIELDS.items() if isinstance(value, kind)), None) or (
        *(name for name in ("type", "text", "digits") if hasattr(value, name)),
        *(one.name for one in fields(value)),
    )
    if getattr(value, "written_words", None) is not None:
        names += _OF_WRITTEN_TEXT
    if getattr(value, "channel", None):
        names += ("channel",)
    return {name: _plain(getattr(value, name)) for name in names}
