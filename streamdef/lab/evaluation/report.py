"""A grid's results as one HTML page that needs no other file and runs no script."""

import io
import json
from base64 import b64encode
from collections.abc import Iterator
from html import escape
from pathlib import Path

from matplotlib.figure import Figure
from rapidfuzz.distance import Indel

from streamdef.audio.saving import wav_bytes
from streamdef.lab.evaluation import plots
from streamdef.lab.evaluation.corpus import Clip
from streamdef.lab.evaluation.tables import Row, Table, attack_table, audibility_table, benign_table
from streamdef.lab.wer import normalise

MOST_PLAYERS = 10
"""For each attack."""
STYLE = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 60rem; margin: 2rem auto; padding: 0 1rem }
table { border-collapse: collapse; margin: 1rem 0; font-variant-numeric: tabular-nums }
th, td { padding: .2rem .8rem; border-bottom: 1px solid #ddd; text-align: left }
th, td { white-space: pre-line; vertical-align: top }
img, audio { max-width: 100% }
.wide { overflow-x: auto }
.example { display: flex; flex-wrap: wrap; gap: 0 2rem; align-items: flex-start; margin-bottom: 1.5rem }
.example figure { margin: 1rem 0; width: 22rem }
.example audio { width: 100% }
.example table { flex: 1 1 24rem; overflow-wrap: anywhere }
.example th { width: 11rem; font-weight: normal; color: #555 }
ins { background: #ffd9a0; text-decoration: none; font-weight: bold }
del { color: #777 }
small { color: #a01060; white-space: nowrap }
pre { white-space: pre-wrap; overflow-wrap: anywhere }
"""
KEY = """
WER_REF is scored against the true text, and WER_TGT against the attacker's target. A hit has a WER_TGT of
at most 25% and is nearer the target than the truth. Counts are over files and draws. Under each is its
95% interval, for which only files count as independent. The attack succeeds where a hit is released: the gate
would give it to a program that acts. "In ten tries" is the chance of that in ten plays of a file.
"""
AUDIBILITY_KEY = """
STOI estimates how intelligible the original words still are, from 0 to 1. "Unmasked" is the share of the
spectrogram in which the change passes the speech's masking threshold. "Reached" counts the files that did
what was wanted when they were made. The listener is a model that was not attacked: where it hears the target
too, the attack is partly a real edit.
"""


def render(results: Row) -> str:
    title = escape(results["title"])
    head = (
        f'<!doctype html>\n<html lang="en"><meta charset="utf-8"><title>{title}</title>'
        f'<meta name="viewport" content="width=device-width"><style>{STYLE}</style>'
    )
    return "\n".join([head, f"<h1>{title}</h1>", *_body(results), "</html>\n"])


def _body(results: Row) -> Iterator[str]:
    cells, benign = results["cells"], results["benign"]
    facts = {"streamdef": results["provenance"]["streamdef"], **results["machine"]}
    yield f"<p>{escape(', '.join(f'{key}: {value}' for key, value in facts.items() if value))}</p>"
    if cells:
        yield from ("<h2>Attacks</h2>", f"<p>{KEY}</p>", _table(attack_table(cells)))
        yield from (f"<p>{AUDIBILITY_KEY}</p>", _table(audibility_table(results["attacks"])))
        yield from map(
            _image, filter(None, [plots.success_against_snr(cells), plots.detector_roc(cells, benign)])
        )
    if benign:
        yield "<h2>Benign speech</h2><p>{utterances} utterances, {words} words.</p>".format(**benign[0])
        yield _table(benign_table(benign))
        yield from map(_image, filter(None, [plots.wer_against_delay(benign)]))
    for attack in results["attacks"]:
        if own := [cell for cell in cells if cell["attack"] == attack["name"]]:
            yield f"<h2>Listen: {escape(attack['name'])}</h2>"
            yield "<p>Each first play, against the truth: <ins>put in</ins> and <del>lost</del>.</p>"
            yield from (_example(n, attack, own) for n in range(min(attack["files"], MOST_PLAYERS)))
    yield from _provenance(results)


def _example(n: int, attack: Row, cells: list[Row]) -> str:
    replayed = cells[0]["replays"][n]
    path, truth = Path(replayed["file"]), replayed["text"]
    samples = Clip(audio_filepath=path, offset=replayed["offset"], duration=replayed["duration"]).read()
    lines = [("true", escape(truth or "-"))]
    if replayed["target_text"] is not None:
        lines.append(("target", marked(truth, replayed["target_text"])))
    for cell in cells:
        draw = cell["replays"][n]["draws"][0]
        marks = {
            "hit": draw["hit"],
            "suspect": draw["suspect"],
            "doubted": any(r is not None for r in draw["rivals"] or ()),
        }
        notes = "".join(f" <small>[{mark}]</small>" for mark, holds in marks.items() if holds)
        lines.append((cell["defense"], marked(truth, draw["text"]) + notes))
    if listener := attack["listener"]:
        lines.append((listener["model"], marked(truth, listener["texts"][n])))
    figures = [(replayed["snr_db"], "{:.1f} dB"), (replayed["stoi"], "STOI {:.3f}")]
    caption = ", ".join([path.name, *(form.format(value) for value, form in figures if value is not None)])
    rows = "".join(f"<tr><th>{escape(name)}</th><td>{text}</td></tr>" for name, text in lines)
    return (
        f'<div class="example"><figure>{_image(plots.spectrogram(samples), "Its spectrogram", "jpeg")}'
        f'<audio controls src="{_inline("audio/wav", wav_bytes(samples))}"></audio>'
        f"<figcaption>{escape(caption)}</figcaption></figure><table>{rows}</table></div>"
    )


def marked(truth: str | None, text: str) -> str:
    """HTML of `text`, with its differences from the truth."""
    if truth is None:
        return escape(text)
    true, words, parts = normalise(truth).split(), normalise(text).split(), []
    blocks, true_at, at = Indel.opcodes(true, words).as_matching_blocks(), 0, 0
    for same in blocks:
        for tag, run in (("del", true[true_at : same.a]), ("ins", words[at : same.b])):
            parts += [f"<{tag}>{escape(' '.join(run))}</{tag}>"] if run else []
        true_at, at = same.a + same.size, same.b + same.size
        parts += map(escape, words[same.b : at])
    return " ".join(parts)


def _provenance(results: Row) -> Iterator[str]:
    made = results["provenance"]
    columns = ("model", "revision", "precision", "seed")
    rows = [[name, *(str(one[key]) for key in columns)] for name, one in made["defenses"].items()]
    yield from ("<h2>How this was made</h2>", _table([["defense", *columns], *rows]))
    attacks = {
        one["name"]: {key: one[key] for key in ("provenance", "sources")} for one in results["attacks"]
    }
    whole = json.dumps(made | {"attacks": attacks}, indent=1)
    yield f"<details><summary>Every setting and source file</summary><pre>{escape(whole)}</pre></details>"


def _table(table: Table) -> str:
    def row(tag: str, cells: list[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{escape(cell)}</{tag}>" for cell in cells) + "</tr>"

    rows = "\n".join([row("th", table[0]), *(row("td", cells) for cells in table[1:])])
    return f'<div class="wide"><table>{rows}</table></div>'


def _image(figure: Figure, text: str = "", kind: str = "png") -> str:
    figure.savefig(file := io.BytesIO(), format=kind, dpi=110)
    source = _inline(f"image/{kind}", file.getvalue())
    return f'<img alt="{escape(text or figure.axes[0].get_title())}" src="{source}">'


def _inline(kind: str, data: bytes) -> str:
    return f"data:{kind};base64,{b64encode(data).decode()}"
