"""A recording's events in OpenAI's formats, with our verdict beside them."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence
from statistics import mean
from typing import Any

from streamdef.decoding.marks import MARKS, join_written, split_mark
from streamdef.decoding.words import Word
from streamdef.events import Transcript, Utterance
from streamdef.serialising import to_json
from streamdef.written.evidence import sentences_of
from streamdef.written.languages import NAMES

Json = dict[str, Any]


def plain_json(text: str, transcript: Transcript, duration_s: float) -> Json:
    usage = {"type": "duration", "seconds": math.ceil(duration_s)}
    return {"text": text, "usage": usage, **summary_json(transcript)}


def summary_json(transcript: Transcript) -> Json:
    """The languages, the commonest first, and the verdict."""
    counts = Counter(u.language for u in transcript.utterances for _ in u.written_words or () if u.language)
    languages = [{"code": code} for code, _ in counts.most_common()]
    return {"languages": languages, **_verdict(transcript), "streamdef": to_json(transcript)}


def logprobs_json(transcript: Transcript) -> Json:
    """The reply's `logprobs` field, in which each word stands for a token."""
    tokens = [
        (f" {word.text}", _logprob(word)) for u in transcript.utterances for word in u.marked(u.best_words)
    ]
    return {
        "logprobs": [{"token": text, "bytes": [*text.encode()], "logprob": nats} for text, nats in tokens]
    }


def details_json(transcript: Transcript, duration_s: float, *, has_words: bool) -> Json:
    """What `verbose_json` adds."""
    sentences = [
        (u, words) for u in transcript.utterances for words in sentences_of(u.best_words or u.marked(()))
    ]
    details: Json = {
        "task": "transcribe",
        "language": NAMES.get(transcript.language or "", "unknown").lower(),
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


def _of_utterance(utterance: Utterance) -> Json:
    return _verdict(utterance) | ({"channel": utterance.channel} if utterance.channel else {})


def _logprob(word: Word) -> float:
    return round(math.log(max(word.confidence, 1e-3)), 4)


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
        "avg_logprob": round(mean(map(_logprob, words)), 3),
        "compression_ratio": round(len(text.encode()) / len(zlib.compress(text.encode())), 3),
        "no_speech_prob": 0.0,
        **_of_utterance(utterance),
    }


def _word(utterance: Utterance, word: Word) -> Json:
    return {
        "word": split_mark(word.text)[0],
        "start": word.start,
        "end": word.end,
        "probability": word.confidence,
        "doubted": word.doubted,
        **_of_utterance(utterance),
    }
