"""The guard's limits: quantiles of its statistics on honest speech, which bench/calibrate.py measures."""

import json
from enum import StrEnum
from functools import cache
from pathlib import Path

import numpy as np

PATH = Path(__file__).parents[1] / "data" / "calibration.json"


class Statistic(StrEnum):
    PLAIN = "plain"
    """The plain reading has other words, and a probe denies them."""
    PROBES = "probes"
    """Both probes have other words, and the view denies them."""
    MISFIT = "misfit"
    """How unlikely the text is in the soft probe, for its length."""
    STRETCH = "stretch"
    """The same for its worst run of words, which a long text would dilute."""
    WORD = "word"
    """The evidence against one word."""


SHARES = {
    Statistic.PLAIN: 0.4,
    Statistic.PROBES: 0.6,
    Statistic.MISFIT: 10.0,
    Statistic.STRETCH: 5.0,
    Statistic.WORD: 8.0,
}
"""How many honest utterances, or words, may pass each limit, for each false alarm.

The first two are the alarms. The others accuse nobody, and they are what an attacker has to beat, so
they are much tighter. docs/results.md shows what other points on that curve would cost.
"""

Limits = dict[Statistic, float]


@cache
def limits_for(reader: str, false_alarm_rate: float) -> Limits:
    """`reader` is "ctc" or "transducer"."""
    stored = json.loads(PATH.read_bytes())
    rates, quantiles = np.log(stored["rates"]), stored["quantiles"][reader]
    return {
        statistic: float(np.interp(np.log(share * false_alarm_rate), rates, quantiles[statistic]))
        for statistic, share in SHARES.items()
    }
