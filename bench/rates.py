"""The verdicts that other false-alarm rates would give, from the readings that a run makes anyway."""

from collections.abc import Iterator
from contextlib import contextmanager
from unittest.mock import patch

from streamdef.decoding.words import join
from streamdef.gate import Judged
from streamdef.segment import Hypothesis, Segment
from streamdef.stream.stages import Stages

RATES = (0.001, 0.003, 0.01, 0.03)


@contextmanager
def at_each_rate() -> Iterator[list[tuple[str, list[str]]]]:
    """The list fills with the words of each utterance, and its verdict at each of RATES."""
    found, check = [], Stages.check

    def checked(stages: Stages, segment: Segment, hypothesis: Hypothesis, *rest: object) -> Judged:
        judged = check(stages, segment, hypothesis, *rest)
        if hypothesis.words and stages.options.is_free_text:
            others = (Stages(stages.options.replace(false_alarm_rate=rate)) for rate in RATES)
            verdicts = [check(other, segment, hypothesis, [], None).verdict.status for other in others]
            found.append((join(hypothesis.words), verdicts))
        return judged

    with patch.object(Stages, "check", checked):
        yield found
