"""The plots of the reports. Each is None where the results hold nothing for it."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import signal
from scipy.special import ndtri

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.lab.evaluation.tables import Row

MARKERS = "osD^vP*X"
LINES = ("-", "--", ":", "-.")


def success_against_snr(cells: Sequence[Row]) -> Figure | None:
    """A curve for each kind of attack, and a point for each SNR of its files, to the nearest dB."""
    curves: dict[str, dict[int, list[bool]]] = defaultdict(lambda: defaultdict(list))
    for cell in cells:
        known = [
            one for one in cell["replays"] if one["target_text"] is not None and one["snr_db"] is not None
        ]
        for one in known:
            snr_db = cell["snr_db"] if cell["attacker"] else one["snr_db"]  # a folder may mix budgets
            passes = [draw["unflagged_hit"] for draw in one["draws"]]
            curves[f"{cell['kind']} against {cell['defense']}"][round(snr_db)] += passes
    if not curves:
        return None
    figure, axes = _figure(
        "Success against SNR", "SNR of the attack, dB (right is quieter)", "plays released, %"
    )
    for n, (label, points) in enumerate(curves.items()):
        snrs_db = sorted(points)
        rates = [100 * np.mean(points[snr_db]) for snr_db in snrs_db]
        axes.plot(snrs_db, rates, marker=MARKERS[n % len(MARKERS)], fillstyle="none", label=_text(label))
    axes.set_ylim(-5, 105)
    figure.legend(loc="outside right upper", fontsize="small")
    return figure


def detector_roc(cells: Sequence[Row], benign: Sequence[Row]) -> Figure | None:
    figure, axes = _figure("The detector's ROC", "false alarms on benign speech, %", "attack runs flagged, %")
    honest = {row["name"]: np.array(row["scores"]) for row in benign if row["scores"]}
    for cell in cells:
        scores = np.array(
            [draw["score"] or 0.0 for replayed in cell["replays"] for draw in replayed["draws"]]
        )
        if (negatives := honest.get(cell["defense"])) is not None:
            cuts = np.append(np.inf, np.unique(np.append(scores, negatives))[::-1])[:, None]
            alarms, flagged = (negatives >= cuts).mean(1), (scores >= cuts).mean(1)
            area = np.sum(np.diff(alarms) * (flagged[1:] + flagged[:-1]) / 2)
            axes.plot(
                100 * alarms,
                100 * flagged,
                label=_text(f"{cell['attack']}, {cell['defense']}: area {area:.2f}"),
            )
    if not axes.lines:
        return None
    figure.legend(loc="outside right upper", fontsize="small")
    return figure


def wer_against_delay(benign: Sequence[Row]) -> Figure | None:
    rows = [row for row in benign if row["commit_delay_s"]]
    if not rows:
        return None
    figure, axes = _figure(
        "Benign WER against delay", "median commit delay, s", "WER, %, with its 95% interval"
    )
    for n, row in enumerate(rows):
        bars = np.abs(np.array(row["wer_interval"])[:, None] - row["wer"])
        marker = MARKERS[n % len(MARKERS)]
        axes.errorbar(
            row["commit_delay_s"]["median"],
            row["wer"],
            bars if bars.any() else None,
            marker=marker,
            capsize=3,
            label=_text(row["name"]),
        )
    axes.set(xlim=(0, None), ylim=(0, None))
    figure.legend(loc="outside right upper", fontsize="small")
    return figure


def spectrogram(samples: Samples) -> Figure:
    figure = Figure(figsize=(4.4, 1.8), layout="constrained")
    axes, size = figure.subplots(), 512
    padded = np.pad(samples, (0, max(0, size - len(samples))))
    hz, times_s, power = signal.spectrogram(padded, SAMPLE_RATE, "hann", size, 3 * size // 4)
    level_db = 10 * np.log10(power + 1e-20)
    extent = (0, max(times_s[-1], len(samples) / SAMPLE_RATE), 0, hz[-1] / 1000)
    axes.imshow(level_db, "magma", origin="lower", aspect="auto", extent=extent, vmin=level_db.max() - 80)
    axes.set(xlabel="s", ylabel="kHz")
    return figure


def digits_against_snr(results: Row) -> Figure | None:
    cells = [cell for cell in results["cells"] if cell["snr_db"] is not None and not cell["noise"]]
    if not cells:
        return None
    figure, axes = _figure("Digit errors against SNR", "SNR, dB", "WER, %")
    for style, name in zip(cycle(LINES), dict.fromkeys(cell["set"] for cell in cells)):
        own = sorted((cell for cell in cells if cell["set"] == name), key=lambda cell: cell["snr_db"])
        for n, system in enumerate(results["systems"]):
            points = np.array([(cell["snr_db"], cell["wer"][system]) for cell in own]).T
            axes.plot(*points, f"C{n}{MARKERS[n]}{style}", markersize=4, label=_text(f"{system}, set {name}"))
    axes.set_yscale("symlog", linthresh=1)
    axes.yaxis.set_major_formatter("{x:g}")
    axes.set_ylim(0, None)
    figure.legend(loc="outside right upper", fontsize="x-small")
    return figure


def digits_against_epsilon(results: Row) -> Figure | None:
    if not results["epsilons"]:
        return None
    figure, axes = _figure("Errors of the SVMs against ε, from 0 to 20 dB", "ε", "WER, %")
    for name in dict.fromkeys(row["set"] for row in results["epsilons"]):
        points = np.array([(row["epsilon"], row["wer"]) for row in results["epsilons"] if row["set"] == name])
        axes.plot(*points.T, marker="o", label=_text(f"set {name}"))
    axes.set_xscale("symlog", linthresh=0.2)
    axes.set_xticks(points[:, 0], [f"{epsilon:g}" for epsilon in points[:, 0]])
    figure.legend(loc="outside right upper", fontsize="small")
    return figure


def speaker_det(results: Row) -> Figure:
    """DET curves, in a panel for each condition. A colour is a kernel, and a style of line a metric."""
    names = list(dict.fromkeys(row["condition"] for row in results["rows"]))
    kinds = list(dict.fromkeys(row["system"].partition(" + ")[0] for row in results["rows"]))
    figure, ticks = Figure(figsize=(3 + 4.5 * len(names), 5), layout="constrained"), [0.2, 1, 5, 20, 50]
    places = ndtri(np.array(ticks) / 100)
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False)[0], names, strict=True):
        for row in (row for row in results["rows"] if row["condition"] == name):
            kind, _, metric = row["system"].partition(" + ")
            style = f"C{kinds.index(kind)}{LINES[['', 'NAP', 'WCCN'].index(metric)]}"
            points = ndtri(np.clip(np.array(row["curve"]) / 100, 1e-4, 1 - 1e-4))
            width = 3 if row["system"] == results["default"] else 1
            axes.plot(*points, style, linewidth=width, label=row["system"] if name == names[0] else "")
        axes.set(title=_text(f"DET: {name}"), xlabel="others accepted, %", ylabel="own voice rejected, %")
        axes.set(xlim=places[[0, -1]], ylim=places[[0, -1]], xticks=places, yticks=places)
        axes.set(xticklabels=ticks, yticklabels=ticks)
        axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", fontsize="small")
    return figure


def _text(label: str) -> str:
    """A user's name as plain text: Matplotlib reads formulas between dollars, and hides a leading "_"."""
    escaped = label.replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def _figure(title: str, x_label: str, y_label: str) -> tuple[Figure, Axes]:
    figure = Figure(figsize=(9, 4), layout="constrained")
    axes = figure.subplots()
    axes.set(title=title, xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)
    return figure, axes
