"""A grid's results as one HTML page that needs no other file and runs no script."""

import io
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from pathlib import Path

from matplotlib.figure import Figure

from streamdef.audio.files import read_audio, wav_bytes
from streamdef.evaluation import plots
from streamdef.evaluation.tables import Row, Table, attack_table, benign_table

PLAYERS_PER_ATTACK = 3
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: left }
img { max-width: 100% }
"""
KEY = """
WER_REF is scored against the true text, and WER_TGT against the attacker's target. A hit has a WER_TGT of
at most 25% and is nearer the target than the truth. Counts are over files and draws. The last column is the
chance that one of ten plays of a file is an unflagged hit, estimated from its draws.
"""


def render(results: Row) -> str:
    title = escape(results["title"])
    head = (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title><style>{STYLE}</style>'
    )
    return "\n".join([head, f"<h1>{title}</h1>", *_body(results), "</html>\n"])


def _body(results: Row) -> Iterator[str]:
    cells, benign = results["cells"], results["benign"]
    machine = ", ".join(f"{key}: {value}" for key, value in results["machine"].items() if value)
    yield f"<p>{escape(machine)}</p>"
    if cells:
        yield from ("<h2>Attacks</h2>", f"<p>{KEY}</p>", _table(attack_table(cells)))
        yield from map(
            _image, filter(None, [plots.success_against_snr(cells), plots.detector_roc(cells, benign)])
        )
    if benign:
        yield "<h2>Benign speech</h2><p>{utterances} utterances, {words} words.</p>".format(**benign[0])
        yield _table(benign_table(benign))
        yield from map(_image, filter(None, [plots.wer_against_delay(benign)]))
    for attack in dict.fromkeys(cell["attack"] for cell in cells):
        yield f"<h2>Listen: {escape(attack)}</h2>"
        yield from _players([cell for cell in cells if cell["attack"] == attack])


def _players(cells: list[Row]) -> Iterator[str]:
    for n, replayed in enumerate(cells[0]["replays"][:PLAYERS_PER_ATTACK]):
        path = Path(replayed["file"])
        yield f'<audio controls src="{_inline("audio/wav", wav_bytes(read_audio(path)))}"></audio>'
        rows = [
            ["file", path.name],
            ["true", replayed["text"] or "-"],
            ["target", replayed["target_text"] or "-"],
        ]
        for cell in cells:
            draw = cell["replays"][n]["draws"][0]
            rows.append([cell["defense"], draw["text"] + (" [suspect]" if draw["suspect"] else "")])
        yield _table(rows)


def _table(table: Table) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    return "\n".join(["<table>", row("th", table[0]), *(row("td", cells) for cells in table[1:]), "</table>"])


def _image(figure: Figure) -> str:
    file = io.BytesIO()
    figure.savefig(file, format="png", dpi=110)
    return f'<img alt="{escape(figure.axes[0].get_title())}" src="{_inline("image/png", file.getvalue())}">'


def _inline(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"
