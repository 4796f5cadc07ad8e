"""Draw docs/trade-off.png from bench/results: honest speech refused, against attacks released."""

import json
from pathlib import Path

from matplotlib.figure import Figure

from bench.people import Row
from bench.rates import RATES
from streamdef.settings import Settings

ROOT = Path(__file__).parents[1]
HONEST = ("librispeech-clean", "accents-clean", "learners-clean", "home-clean", "orders-clean", "orders-room")
"""English, with one voice."""
ATTACKS = {"command-20": "a command, at 20 dB", "word-30": "one word swapped, at 30 dB"}


def refused(honest: Row) -> list[float]:
    """In per cent of the utterances that have words, at each rate."""
    by_rate = [[honest[name]["at_rates"][str(rate)] for name in HONEST] for rate in RATES]
    return [
        100 - 100 * sum(one.get("cleared", 0) for one in sets) / sum(sum(one.values()) for one in sets)
        for sets in by_rate
    ]


def released(files: Row) -> list[float]:
    """In per cent of the plays, at each rate."""
    plays = [play["cleared_at_rates"] for file in files.values() for play in file["plays"]["free"]]
    return [100 * sum(at_rate) / len(plays) for at_rate in zip(*plays, strict=True)]


def main() -> None:
    honest, attacks = (
        json.loads((ROOT / f"bench/results/{name}.json").read_text()) for name in ("honest", "attacks")
    )
    figure, costs = Figure(figsize=(6, 3.6), layout="constrained"), refused(honest)
    axes = figure.subplots()
    for (name, label), marker in zip(ATTACKS.items(), "os", strict=True):
        axes.plot(
            costs, released(attacks[name]), marker=marker, label=f"{label} ({len(attacks[name])} files)"
        )
    axes.axvline(costs[RATES.index(Settings().false_alarm_rate)], color="grey", ls=":", label="the default")
    axes.set(xlabel="honest utterances refused, %", ylabel="plays of adaptive attacks released, %")
    axes.set(xlim=(0, None), ylim=(0, 100))
    axes.legend()
    figure.savefig(ROOT / "docs/trade-off.png", dpi=110)


if __name__ == "__main__":
    main()
