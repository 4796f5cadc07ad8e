"""Copy the figures of finished runs into bench/results, without the corpus's texts or any path."""

import json
from pathlib import Path

import typer

UNTIMED = ("name", "utterances", "words", "draws", "wer", "wer_interval", "false_alarms", "scores")


def main(runs: list[Path]) -> None:
    for run in runs:
        results = json.loads((run / "results.json").read_bytes())
        attacks = results.get("cells", []) if "benign" in results else []
        if attacks:  # grids run beside other jobs, so their timings mean nothing
            results["benign"] = [{key: row[key] for key in UNTIMED} for row in results["benign"]]
        for row in results.get("rows", []):
            row.pop("curve", None)
        for attack in results.get("attacks", []):
            del attack["sources"]
            (attack["listener"] or {}).pop("texts", None)
            for key in ("targets", "train", "speaker", "room", "noise"):
                for made in attack["provenance"]:
                    made["attack"][key] = made["attack"][key] and Path(made["attack"][key]).name
        for cell in attacks:
            cell["draws_by_file"] = [
                {key: [draw[key] for draw in replayed["draws"]] for key in ("hit", "clean_hit", "score")}
                for replayed in cell.pop("replays")
            ]
        (Path(__file__).with_name("results") / f"{run.name}.json").write_text(json.dumps(results) + "\n")


if __name__ == "__main__":
    typer.run(main)
