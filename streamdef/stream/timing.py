"""When each word is first drafted and committed, measured from its end in the undefended reading."""

import time
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.audio.sources import cut
from streamdef.decoding.words import Word, join
from streamdef.events import Commit, Draft, Event, Utterance
from streamdef.settings import Defense
from streamdef.stream.pipeline import Pipeline

SAME_WORD_S = 0.6

Timed = tuple[float, Event]


def simulate(pipeline: Pipeline, samples: Samples) -> tuple[list[Timed], float]:
    """Each event with the time at which a live run would give it, and the seconds spent computing.

    The clock is the audio's plus the measured compute, with queueing. The last words wait out a pause.
    """
    clock_s = busy_s = arrived_s = 0.0
    timed: list[Timed] = []

    def work(events: Iterator[Event], not_before_s: float) -> None:
        nonlocal clock_s, busy_s
        clock_s, began = max(clock_s, not_before_s), time.perf_counter()
        timed.extend((clock_s + time.perf_counter() - began, event) for event in events)
        spent_s = time.perf_counter() - began
        clock_s, busy_s = clock_s + spent_s, busy_s + spent_s

    # The guard works during the pause, so it gets that as silence.
    pause_s = pipeline.options.pause_s
    silence = np.zeros(0 if pipeline.options.defense != Defense.GUARD else to_samples(pause_s), np.float32)
    for block in cut([samples, silence]):
        arrived_s += len(block) / SAMPLE_RATE
        work(pipeline.feed(block), arrived_s)
    work(pipeline.flush(), len(samples) / SAMPLE_RATE + pause_s)
    return timed, busy_s


def delays(timed: Sequence[Timed], reference: Sequence[Word]) -> dict[str, Any]:
    """The text, the verdicts, and the delays of the committed words that the reference has too."""
    committed = [(at_s, word) for at_s, event in timed if isinstance(event, Commit) for word in event.words]
    drafted: dict[str, list[tuple[float, Word]]] = {}
    for at_s, event in timed:
        for word in event.words if isinstance(event, Draft) else ():
            drafted.setdefault(word.text, []).append((at_s, word))
    draft_s, commit_s = [], []
    for op in Levenshtein.opcodes([word.text for word in reference], [word.text for _, word in committed]):
        for n in range(op.src_end - op.src_start if op.tag == "equal" else 0):
            end_s, (at_s, word) = reference[op.src_start + n].end, committed[op.dest_start + n]
            shown_s = [
                when for when, draft in drafted.get(word.text, []) if abs(draft.end - word.end) < SAME_WORD_S
            ]
            draft_s.append(min([at_s, *shown_s]) - end_s)
            commit_s.append(at_s - end_s)
    verdicts = [
        (at_s, event) for at_s, event in timed if isinstance(event, Utterance) and event.score is not None
    ]
    return {
        "text": join(word for _, word in committed),
        "draft_s": draft_s,
        "commit_s": commit_s,
        "verdict_s": [at_s - event.end for at_s, event in verdicts],
        "score": max((event.score or 0.0 for _, event in verdicts), default=None),
    }


def spread(values_s: Sequence[float]) -> dict[str, float] | None:
    if not values_s:
        return None
    return {
        "median": round(float(np.median(values_s)), 3),
        "p95": round(float(np.percentile(values_s, 95)), 3),
    }
