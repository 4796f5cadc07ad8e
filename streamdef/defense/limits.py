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


ALARMS = (Statistic.PLAIN, Statistic.PROBES)
AT_RATE = 0.01
SHARES = {
    Statistic.PLAIN: 0.004,
    Statistic.PROBES: 0.004,
    Statistic.MISFIT: 0.14,
    Statistic.STRETCH: 0.02,
    Statistic.WORD: 0.05,
}
"""The share of honest utterances, or words, that may pass each limit, at that false-alarm rate.

The last three accuse nobody, and they are what an attacker has to beat, so they are much tighter. They
follow the root of the rate, which keeps them of use over its whole range.
"""

Limits = dict[Statistic, float]


@cache
def limits_for(reader: str, false_alarm_rate: float) -> Limits:
    """`reader` is "ctc" or "transducer"."""
    stored = json.loads(PATH.read_bytes())
    rates, quantiles = np.log(stored["rates"]), stored["quantiles"][reader]
    limits = {}
    for statistic, share in SHARES.items():
        share *= (false_alarm_rate / AT_RATE) ** (1 if statistic in ALARMS else 0.5)
        limits[statistic] = float(np.interp(np.log(share), rates, quantiles[statistic]))
    return limits
