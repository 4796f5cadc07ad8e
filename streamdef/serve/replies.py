"""A recording's events in OpenAI's formats, with our verdict beside them."""

import math
import zlib
from collections.abc import Iterator, Sequence
from statistics import mean
from typing import Any

from streamdef.decoding.marks import MARKS, ends_sentence, join_written, mark_between, split_mark
from streamdef.decoding.words import Word
from streamdef.events import Transcript, Utterance, to_json

NAMES = dict(
    pair.split(":")
    for pair in (  # noqa: SIM905
        "bg:bulgarian cs:czech da:danish de:german el:greek en:english es:spanish et:estonian fi:finnish "
        "fr:french hr:croatian hu:hungarian it:italian lt:lithuanian lv:latvian mt:maltese nl:dutch "
        "pl:polish pt:portuguese ro:romanian ru:russian sk:slovak sl:slovenian sv:swedish uk:ukrainian"
    ).split()
)
"""`verbose_json` gives a language by its name."""

Json = dict[str, Any]


def plain_json(text: str, transcript: Transcript, duration_s: float) -> Json:
    usage = {"type": "duration", "seconds": math.ceil(duration_s)}
    return {"text": text, "usage": usage, **verdict_json(transcript)}


def verdict_json(transcript: Transcript) -> Json:
    return {**_verdict(transcript), "streamdef": to_json(transcript)}


def details_json(transcript: Transcript, duration_s: float, *, has_words: bool) -> Json:
    """What `verbose_json` adds."""
    sentences = [
        (u, words) for u in transcript.utterances for words in _sentences(u.best_words or u.marked(()))
    ]
    details: Json = {
        "task": "transcribe",
        "language": NAMES.get(transcript.language or "", "unknown"),
        "duration": round(duration_s, 3),
        "segments": [_segment(n, *sentence) for n, sentence in enumerate(sentences)],
    }
    if has_words:
        details["words"] = [
            _word(utterance, word)
            for utterance, words in sentences
            for word in words
            if utterance.words and word.text.strip(MARKS)
        ]
    return details


def _verdict(result: Transcript | Utterance) -> Json:
    return {"verdict": result.verdict.value, "cleared": result.cleared, "suspect": result.suspect}


def _sentences(words: Sequence[Word]) -> Iterator[Sequence[Word]]:
    """None runs past its utterance, so that it has one verdict."""
    first = 0
    for end, word in enumerate(words, 1):
        if end == len(words) or ends_sentence(mark_between(word.text, words[end].text)):
            yield words[first:end]
            first = end


def _segment(number: int, utterance: Utterance, words: Sequence[Word]) -> Json:
    text = join_written(utterance.marked(words))
    return {
        "id": number,
        "seek": 0,
        "start": words[0].start,
        "end": words[-1].end,
        "text": f" {text}",
        "tokens": [],
        "temperature": 0.0,
        "avg_logprob": round(mean(math.log(max(word.confidence, 1e-3)) for word in words), 3),
        "compression_ratio": round(len(text.encode()) / len(zlib.compress(text.encode())), 3),
        "no_speech_prob": 0.0,
        **_verdict(utterance),
    }


def _word(utterance: Utterance, word: Word) -> Json:
    return {
        "word": split_mark(word.text)[0],
        "start": word.start,
        "end": word.end,
        "probability": word.confidence,
        "doubted": word.doubted,
        **_verdict(utterance),
    }
