"""Transcripts with no flags, on real people: against each model undefended, and against faster-whisper small.

pip install faster-whisper && python -m bench.transcripts DATA
"""

import argparse
import json
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np

from bench.leaderboard import leaderboard_errors
from bench.people import People, Row, kept, language_of
from streamdef import Recognizer
from streamdef.audio import Samples, to_samples
from streamdef.decoding.marks import join_written
from streamdef.lab.evaluation.benign import describe_machine
from streamdef.lab.wer import count_errors, interval, pooled

SETS = ("meetings", "accents", "learners", "librispeech", "languages", "answers", "words")
PEER, PEER_SETS = "faster-whisper", ("meetings", "accents")
ANSWER_WORDS, ALONE_S = 3, 0.3
"""A short answer has at most so many words, and nobody else speaks within so long of it."""


def streamdef(samples: Samples, **options: Any) -> Row:
    transcript = Recognizer(**options).transcribe(samples)
    return {
        "text": join_written(word for one in transcript.utterances for word in one.best_words),
        "languages": [one.language for one in transcript.utterances if one.words],
        "verdicts": [one.verdict for one in transcript.utterances],
    }


def whisper(samples: Samples, folder: Path) -> Row:
    segments, info = _whisper_small(folder).transcribe(samples)
    return {"text": "".join(segment.text for segment in segments), "languages": [info.language]}


@cache
def _whisper_small(folder: Path) -> Any:
    from ctranslate2.converters import TransformersConverter
    from faster_whisper import WhisperModel
    from torch import get_num_threads

    if not (folder / "tokenizer.json").exists():
        converter = TransformersConverter(
            "openai/whisper-small", copy_files=["preprocessor_config.json", "tokenizer.json"]
        )
        converter.convert(str(folder), quantization="int8", force=True)
    return WhisperModel(str(folder), "cpu", compute_type="int8", cpu_threads=get_num_threads())


def systems(out: Path) -> dict[str, Callable[[Samples, str, int], Row]]:
    """Each takes the audio, its true language and a seed. Only the second model by itself is told that."""
    return {
        "default": lambda x, _, seed: streamdef(x, written=True, seed=seed),
        "first": lambda x, *_: streamdef(x, defense="off"),
        "second": lambda x, language, _: streamdef(x, written=True, defense="off", language=language),
        PEER: lambda x, *_: whisper(x, out / "whisper-small"),
    }


def recordings(people: People, name: str) -> Iterator[tuple[Samples, str, str]]:
    """The audio, its text and its language."""
    if name != "answers":
        yield from ((clip.read(), clip.text or "", language_of(clip)) for clip in people.clips(name))
        return
    for clip in people.clips("meetings"):
        turns: list[list[Any]] = []
        for word in sorted((clip.model_extra or {})["words"]):
            if not turns or word[0] > max(end_s for _, end_s, *_ in turns[-1]) + ALONE_S:
                turns.append([])
            turns[-1].append(word)
        for turn in (turn for turn in turns if len(turn) <= ANSWER_WORDS):
            start, end = to_samples(max(0, turn[0][0] - ALONE_S)), to_samples(turn[-1][1] + ALONE_S)
            yield clip.read()[start:end], " ".join(word[3] for word in turn), "en"


def measure(people: People, name: str, hear: Callable[[Samples, str, int], Row]) -> Iterator[Row]:
    for seed, (samples, text, language) in enumerate(recordings(people, name)):
        if not seed:
            hear(samples[: to_samples(3)], language, seed)  # loading is not timed
        began = time.process_time()
        heard = hear(samples, language, seed)
        yield heard | {"cpu_s": time.process_time() - began, "truth": text, "language": language}


def summary(rows: list[Row]) -> Row:
    counts = [
        (leaderboard_errors if row["language"] == "en" else count_errors)(row["truth"], row["text"])
        for row in rows
    ]
    verdicts = [verdict for row in rows for verdict in row.get("verdicts", ())]
    return {
        "clips": len(rows),
        "words": sum(words for _, words in counts),
        "wer": [round(x, 2) for x in (pooled(counts), *interval(counts))],
        "with_text": sum(bool(row["text"].strip()) for row in rows),
        "other_path": sum(
            any((one in ("en", None)) != (row["language"] == "en") for one in row["languages"])
            for row in rows
        ),
        "language_right": sum({*row["languages"]} == {row["language"]} for row in rows),
        "verdicts": {str(one): verdicts.count(one) for one in sorted({*verdicts})},
        "cpu_s": round(float(np.sum([row["cpu_s"] for row in rows])), 1),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--split", choices=["tune", "report"], default="report")
    parser.add_argument("--sets", nargs="+", default=SETS)
    parser.add_argument("--systems", nargs="+", default=list(systems(Path())))
    parser.add_argument("--out", type=Path, default=Path("runs/transcripts"))
    given = parser.parse_args()
    people, results = People(given.data, given.split), dict[str, Row]()
    for name in given.sets:
        for system in given.systems:
            if (system == PEER and name not in PEER_SETS) or (system, name) == ("first", "languages"):
                continue
            path = given.out / f"{given.split}-{name}-{system}.json"
            rows = kept(path, partial(measure, people, name, systems(given.out)[system]))
            results.setdefault(name, {})[system] = summary(rows)
    print(json.dumps({"machine": describe_machine(), **results}))


if __name__ == "__main__":
    main()
