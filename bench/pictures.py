"""Draw the pictures of docs/results.md from bench/results."""

from matplotlib.figure import Figure

from bench.people import Row
from bench.rates import RATES
from bench.tables import ONE_VOICE, ROOT, result
from streamdef.lab.evaluation.plots import wer_against_delay
from streamdef.settings import Settings

ATTACKS = {"command-20": "a command, at 20 dB", "word-30": "one word swapped, at 30 dB"}


def refused(honest: Row) -> list[float]:
    """The per cent of honest utterances with words that are not cleared, at each rate."""
    by_rate = [[honest[name]["at_rates"][str(rate)] for name in ONE_VOICE] for rate in RATES]
    return [
        100 - 100 * sum(one.get("cleared", 0) for one in sets) / sum(sum(one.values()) for one in sets)
        for sets in by_rate
    ]


def released(files: Row) -> list[float]:
    """The per cent of an attack's plays that are released, at each rate."""
    plays = [play["cleared_at_rates"] for file in files.values() for play in file["plays"]["free"]]
    return [100 * sum(at_rate) / len(plays) for at_rate in zip(*plays, strict=True)]


def trade_off(honest: Row, attacks: Row) -> Figure:
    """Honest speech refused against attacks released, as the guard's limits move."""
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
    return figure


def draw() -> None:
    trade_off(result("honest"), result("attacks")).savefig(ROOT / "docs/trade-off.png", dpi=110)
    if peers := wer_against_delay(result("peers")["rows"]):
        peers.savefig(ROOT / "docs/wer-against-delay.png", dpi=120)
