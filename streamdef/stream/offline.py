"""Run recorded audio through the pipeline."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

import numpy as np

from streamdef.audio import SAMPLE_RATE, Damage, Samples, to_samples
from streamdef.commands.dialogue import Dialogue
from streamdef.errors import StreamdefError
from streamdef.events import Event
from streamdef.models.base import MAX_WHOLE_S
from streamdef.options import Options
from streamdef.segment import Segment
from streamdef.settings import Defense
from streamdef.stream.pipeline import Pipeline
from streamdef.stream.segmenter import Ended, Segmenter
from streamdef.stream.stages import Stages


def run(
    options: Options,
    blocks: Iterable[Samples],
    damage: list[Damage],
    *,
    hurries: bool = False,
    dialogue: Dialogue | None = None,
) -> Iterator[Event]:
    """If the blocks break off with an error, what came before is transcribed, and then it is raised.

    Their reader fills `damage`. One that `hurries` reads the largest chunks, as a stream does that is behind.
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
        pipeline = Pipeline(options, dialogue=dialogue, is_short_file=True, whole_file=whole_file)
    if options.defense == Defense.GUARD and count:  # so that a faint sound gains nothing by coming first
        pipeline.segmenter.voices.hear(np.concatenate(head)[: to_samples(MAX_WHOLE_S)], 0.0)
    if options.acts and damage:
        damage.append(damage[0].throughout())
    pipeline.damage, pipeline.segmenter.backlog_s = damage, math.inf if hurries else 0.0
    for block in chain(head, rest):
        yield from pipeline.feed(block)
    yield from pipeline.close()
    if faults:
        raise faults[0]


def _undefended(options: Options, blocks: Iterable[Samples]) -> Segment | None:
    """None if there is no sound in it."""
    segmenter = Segmenter(Stages(options.undefended()), is_short_file=True)
    steps = chain(*map(segmenter.feed, blocks), segmenter.flush())
    return next((step.segment for step in steps if isinstance(step, Ended)), None)


def until_fault(
    blocks: Iterable[Samples], faults: list[StreamdefError], damage: list[Damage]
) -> Iterator[Samples]:
    """End quietly where `blocks` fails, leave the error in `faults`, and note that the rest is missing."""
    count = 0
    try:
        for block in blocks:
            count += len(block)
            yield block
    except StreamdefError as error:
        faults.append(error)
        damage.append(Damage(count / SAMPLE_RATE, math.inf, str(error)))
