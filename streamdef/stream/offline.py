"""Run recorded audio through the pipeline."""

import math
from collections.abc import Iterable, Iterator
from itertools import chain

from streamdef.audio import Samples, to_samples
from streamdef.decoding.words import Word
from streamdef.errors import StreamdefError
from streamdef.models.base import MAX_WHOLE_S, Model
from streamdef.results import Event, collect
from streamdef.settings import Defense, Settings
from streamdef.stream.pipeline import Pipeline
from streamdef.verdict.options import Choices


def run(
    model: Model, settings: Settings, choices: Choices, blocks: Iterable[Samples], *, hurries: bool = False
) -> Iterator[Event]:
    """If the blocks break off with an error, what came before is transcribed, and then it is raised.

    One that `hurries` reads the largest chunks, as a stream does that has fallen behind.
    """
    faults: list[StreamdefError] = []
    rest = until_fault(blocks, faults)
    head, count = [], 0
    for block in rest:
        head.append(block)
        count += len(block)
        if count > to_samples(MAX_WHOLE_S):
            pipeline = Pipeline(model, settings, choices)
            break
    else:
        # Other recognisers read a short file in one piece, and attack files are fitted to that reading.
        is_checked = settings.defense == Defense.GUARD and not choices.second_reader_leads(settings)
        whole_file = _undefended_words(model, settings, head) if is_checked else None
        pipeline = Pipeline(model, settings, choices, is_short_file=True, whole_file=whole_file)
    pipeline.backlog_s = math.inf if hurries else 0.0
    for block in chain(head, rest):
        yield from pipeline.feed(block)
    yield from pipeline.close()
    if faults:
        raise faults[0]


def _undefended_words(model: Model, settings: Settings, blocks: Iterable[Samples]) -> tuple[Word, ...]:
    pipeline = Pipeline(model, settings.undefended(), Choices(), is_short_file=True, is_bare=True)
    return collect(chain(*map(pipeline.feed, blocks), pipeline.flush())).words


def until_fault(blocks: Iterable[Samples], faults: list[StreamdefError]) -> Iterator[Samples]:
    """End quietly where `blocks` fails, and leave the error in `faults`."""
    try:
        yield from blocks
    except StreamdefError as error:
        faults.append(error)
