"""Results as CSV. No cell can be taken for a formula."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

from streamdef.lab.evaluation.tables import Row, name_of

FORMULA_STARTS = "=+-@\uff1d\uff0b\uff0d\uff20"  # and the same in full width
NESTED = {"replays", "scores", "wer_by_draw"}


def to_csv(rows: Sequence[Row]) -> str:
    flat = [dict(_flattened(row)) for row in rows]
    file = io.StringIO()
    writer = csv.DictWriter(file, list(dict.fromkeys(key for row in flat for key in row)))
    writer.writeheader()
    writer.writerows(flat)
    return file.getvalue()


def summaries(results: Row) -> list[Row]:
    """A row for each attack against each defense, or else for each defense on honest speech."""
    rows, made = results.get("cells") or results["benign"], results["provenance"]
    return [
        row | _origin(made, made["defenses"][row["defense"] if "attack" in row else name_of(row)])
        for row in rows
    ]


def grid_plays(results: Row) -> list[Row]:
    made, rows = results["provenance"], list[Row]()
    for cell in results["cells"]:
        names = {key: cell[key] for key in ("attack", "defense")}
        rows += plays(cell["replays"], names, made, made["defenses"][cell["defense"]])
    return rows


def plays(replays: Sequence[Row], names: Row, made: Row, system: Row) -> Iterator[Row]:
    """A row for each play of each file."""
    for replayed in replays:
        clip = {key: value for key, value in replayed.items() if key != "draws"}
        for n, draw in enumerate(replayed["draws"]):
            heard = {
                "heard" if key == "text" else key: value
                for key, value in draw.items()
                if key not in ("rivals", "utterances")
            }
            yield names | clip | {"draw": n} | _origin(made, system) | heard


def _origin(made: Row, system: Row) -> Row:
    return {
        "streamdef": made["streamdef"],
        "build": made["build"],
        **{key: system[key] for key in ("model", "revision", "seed")},
    }


def _flattened(row: Row) -> Iterator[tuple[str, Any]]:
    for key, value in row.items():
        if key.endswith("_interval"):
            yield from zip((f"{key}_low", f"{key}_high"), value or (None, None), strict=True)
        elif isinstance(value, dict):
            yield from ((f"{key}_{part}", _safe(one)) for part, one in value.items())
        elif key not in NESTED:
            yield key, _safe(value)


def _safe(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    # A spreadsheet whose separator is the semicolon starts a cell after each one.
    text = re.sub(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff]", " ", value)
    return re.sub(rf"(^|;)(?=[\s\"]*[{re.escape(FORMULA_STARTS)}])", r"\1'", text)
