"""Which writer a format gets, under the options of its stream."""

from pathlib import Path

from streamdef.ui import prose, writers
from streamdef.ui.writers import Writer
from streamdef.verdict.options import StreamOptions

_PLAIN_AND_WRITTEN: dict[str, tuple[type[Writer], type[Writer]]] = {
    ".txt": (writers.LineWriter, prose.ProseLineWriter),
    ".json": (writers.JsonWriter, prose.ProseJsonWriter),
    ".jsonl": (writers.EventWriter, writers.EventWriter),
    ".srt": (writers.SrtWriter, prose.SentenceSrtWriter),
    ".vtt": (writers.VttWriter, prose.SentenceVttWriter),
}


def for_transcript(suffix: str, options: StreamOptions) -> type[Writer]:
    is_intents = suffix == ".txt" and "commands" in options
    return _PLAIN_AND_WRITTEN[suffix][bool(options.get("written")) and not is_intents]


def is_text(path: Path) -> bool:
    return path.suffix.lower() not in _PLAIN_AND_WRITTEN.keys() - {".txt"}


def for_live_file(path: Path, options: StreamOptions) -> type[Writer]:
    if not is_text(path):
        return for_transcript(path.suffix.lower(), options)
    if "commands" in options:
        return writers.IntentWriter
    if options.get("written"):
        return prose.DictatedFileWriter if options.get("spoken_punctuation") else prose.ProseFileWriter
    # Numerals come with the utterance, as do its words.
    return writers.TextWriter if "digits" in options else writers.DictationWriter


def for_pipe(options: StreamOptions) -> type[Writer]:
    if "commands" in options:
        return writers.IntentWriter
    if options.get("written"):
        return prose.TypingWriter if options.get("spoken_punctuation") else prose.ProseWriter
    return writers.TextWriter
