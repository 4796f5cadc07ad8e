"""The verdicts that other false-alarm rates would give, from the readings that a run makes anyway."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from unittest.mock import patch

from streamdef.decoding.words import join
from streamdef.defense.limits import AT_RATE, Limits, scaled_limits
from streamdef.gate import Judged
from streamdef.segment import Hypothesis, Segment
from streamdef.stream.stages import Stages
from streamdef.verdict import Status

RATES = (0.001, 0.003, 0.01, 0.03)


def _on_the_curve(reader: str, rate: float) -> Limits:
    """Below the default, these loosen the support too, which the product does not offer."""
    return scaled_limits(reader, rate / AT_RATE, (rate / AT_RATE) ** 0.5)


@contextmanager
def at_each_rate() -> Iterator[list[tuple[str, list[Status]]]]:
    """The list fills with the words of each utterance, and its verdict at each of RATES."""
    found, check = [], Stages.check

    def checked(stages: Stages, segment: Segment, hypothesis: Hypothesis, *rest: Any) -> Judged:
        judged = check(stages, segment, hypothesis, *rest)
        if hypothesis.words and stages.options.is_free_text:
            others = (Stages(stages.options.replace(false_alarm_rate=rate)) for rate in RATES)
            with patch("streamdef.checks.guard.limits_for", _on_the_curve):
                verdicts = [check(other, segment, hypothesis, [], None).verdict.status for other in others]
            found.append((join(hypothesis.words), verdicts))
        return judged

    with patch.object(Stages, "check", checked):
        yield found
