"""Run recorded audio through the pipeline."""

import heapq
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from streamdef.audio import SAMPLE_RATE, Damage, Samples, to_samples
from streamdef.commands.dialogue import Dialogue
from streamdef.errors import StreamdefError
from streamdef.events import Ending, Event, Utterance
from streamdef.models.base import MAX_WHOLE_S
from streamdef.options import Options
from streamdef.segment import Segment
from streamdef.settings import Defense
from streamdef.stream.pipeline import Pipeline
from streamdef.stream.router import Router
from streamdef.stream.segmenter import Ended, Segmenter

FILE_CHUNK_S = 10.0
"""The chunk size for a file whose text is only shown.

Nobody waits for its drafts, and small chunks cost more.
"""


def transcribe(
    options: Options, parts: Mapping[int | None, Iterable[Samples]], damage: list[Damage], **given: Any
) -> Iterator[Event]:
    """The events of a recording that nobody hears live: one part, or the channel of each speaker.

    The other arguments are `run`'s, and hold for a recording of one part.
    """
    if options.defense == Defense.GUARD and not options.acts and options.chunk_s == Options().chunk_s:
        options = options.model_copy(update={"chunk_s": FILE_CHUNK_S})
    if None in parts:
        yield from run(options, parts[None], damage, is_awaited=False, **given)
        return
    faults: list[StreamdefError] = []
    sides = (
        _turns(
            run(options, until_fault(blocks, faults, damage), damage, is_side=True, is_awaited=False), channel
        )
        for channel, blocks in parts.items()
    )
    for utterance, ending in heapq.merge(*sides, key=lambda turn: turn[0].start):
        yield utterance
        yield from [ending] if ending else ()
    if faults:
        raise faults[0]


def _turns(events: Iterable[Event], channel: int | None) -> Iterator[tuple[Utterance, Ending | None]]:
    """Each utterance, with the mark that settles it."""
    waiting = None
    for event in events:
        if isinstance(event, Ending) and waiting:
            yield waiting, event
            waiting = None
        elif isinstance(event, Utterance) and event.written_words:
            waiting = replace(event, channel=channel)
        elif isinstance(event, Utterance):
            yield replace(event, channel=channel), None


def run(
    options: Options,
    blocks: Iterable[Samples],
    damage: list[Damage],
    *,
    hurries: bool = False,
    is_side: bool = False,
    is_awaited: bool = True,
    dialogue: Dialogue | None = None,
) -> Iterator[Event]:
    """Run the blocks through a pipeline, and give its events.

    If the blocks break off with an error, what came before is transcribed, and then it is raised.

    The blocks' reader fills `damage`. A run that `hurries` reads the largest chunks, as a stream does that is
    behind. One that `is_side` of a call is cut at its pauses, however short it is. One that `is_awaited` is
    checked as a live stream is, stretch by stretch.
    """
    faults: list[StreamdefError] = []
    rest = until_fault(blocks, faults, damage)
    head, count = [], 0
    for block in rest:
        head.append(block)
        count += len(block)
        if count > to_samples(MAX_WHOLE_S):
            pipeline = Pipeline(options, dialogue=dialogue)
            break
    else:
        # Other recognisers read a short file in one piece, and attack files are fitted to that reading.
        is_checked = options.defense == Defense.GUARD and not options.second_reader_leads
        whole_file = _undefended(options, head) if is_checked else None
        pipeline = Pipeline(options, dialogue=dialogue, is_short_file=not is_side, whole_file=whole_file)
    if options.defense == Defense.GUARD and count:  # so that a faint sound gains nothing by coming first
        pipeline.segmenter.voices.hear(np.concatenate(head)[: to_samples(MAX_WHOLE_S)], 0.0)
    if options.acts and damage:
        damage.append(damage[0].throughout())
    pipeline.damage, pipeline.segmenter.backlog_s = damage, math.inf if hurries else 0.0
    pipeline.segmenter.is_awaited = is_awaited
    for block in chain(head, rest):
        yield from pipeline.feed(block)
    yield from pipeline.close()
    if faults:
        raise faults[0]


def _undefended(options: Options, blocks: Iterable[Samples]) -> Segment | None:
    """A short file as an undefended recogniser hears it in one piece, or None if it has no sound."""
    segmenter = Segmenter(Router(options.undefended()), is_short_file=True)
    steps = chain(*map(segmenter.feed, blocks), segmenter.flush())
    return next((step.segment for step in steps if isinstance(step, Ended)), None)


def until_fault(
    blocks: Iterable[Samples], faults: list[StreamdefError], damage: list[Damage]
) -> Iterator[Samples]:
    """Give the blocks, and end quietly if they fail.

    The error is left in `faults`, and `damage` notes that the rest is missing.
    """
    count = 0
    try:
        for block in blocks:
            count += len(block)
            yield block
    except StreamdefError as error:
        faults.append(error)
        damage.append(Damage(count / SAMPLE_RATE, math.inf, str(error)))
