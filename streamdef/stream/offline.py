"""Run recorded audio through the pipeline."""

from collections.abc import Iterable, Iterator
from itertools import chain

from streamdef.audio import Samples, to_samples
from streamdef.errors import StreamdefError
from streamdef.models.base import MAX_WHOLE_S, CtcModel
from streamdef.settings import Defense, Settings
from streamdef.stream.events import Event, Transcript, Utterance
from streamdef.stream.pipeline import Pipeline


def run(model: CtcModel, settings: Settings, blocks: Iterable[Samples]) -> Iterator[Event]:
    """If the blocks break off with an error, what came before is transcribed, and then it is raised."""
    faults: list[StreamdefError] = []
    rest = until_fault(blocks, faults)
    head, count = [], 0
    for block in rest:
        head.append(block)
        count += len(block)
        if count > to_samples(MAX_WHOLE_S):
            pipeline = Pipeline(model, settings)
            break
    else:
        # Other recognisers read a short file in one piece, and attack files are fitted to that reading.
        plain = None
        if settings.defense == Defense.GUARD:
            plain = transcribe(model, settings.undefended(), head).words
        one_piece = settings.defense.reads_whole and not settings.phrases  # each command is matched alone
        pipeline = Pipeline(model, settings, one_piece=one_piece, plain=plain)
    for block in chain(head, rest):
        yield from pipeline.feed(block)
    yield from pipeline.close()
    if faults:
        raise faults[0]


def transcribe(model: CtcModel, settings: Settings, blocks: Iterable[Samples]) -> Transcript:
    return Transcript(tuple(event for event in run(model, settings, blocks) if isinstance(event, Utterance)))


def until_fault(blocks: Iterable[Samples], faults: list[StreamdefError]) -> Iterator[Samples]:
    """End quietly where `blocks` fails, and leave the error in `faults`."""
    try:
        yield from blocks
    except StreamdefError as error:
        faults.append(error)
