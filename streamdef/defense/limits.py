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
    """The misfit of the text's worst run of words, which a long text would dilute."""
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

The last three accuse nobody, and they are what an attacker has to beat, so they are much tighter.
"""

Limits = dict[Statistic, float]


def limits_for(reader: str, false_alarm_rate: float) -> Limits:
    """The limits at a false-alarm rate, for the `reader` "ctc" or "transducer".

    Fewer alarms are never bought with a looser gate.
    """
    factor = false_alarm_rate / AT_RATE
    return scaled_limits(reader, factor, max(1.0, factor) ** 0.5)


@cache
def scaled_limits(reader: str, of_alarms: float, of_others: float) -> Limits:
    """The limits at which the SHARES are multiplied: by `of_alarms` for the ALARMS, else by `of_others`."""
    stored = json.loads(PATH.read_bytes())
    rates, quantiles = np.log(stored["rates"]), stored["quantiles"][reader]
    shares = {one: share * (of_alarms if one in ALARMS else of_others) for one, share in SHARES.items()}
    return {one: float(np.interp(np.log(share), rates, quantiles[one])) for one, share in shares.items()}
