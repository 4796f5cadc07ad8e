"""Errors on listed words and on the others, with and without each utterance's hot words (Le et al. 2021)."""

import json
import random
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

import jiwer
import typer

from streamdef import Recognizer
from streamdef.audio import Samples
from streamdef.decoding.marks import join_written
from streamdef.decoding.words import join
from streamdef.lab.attacks.system import System
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.evaluation.store import Store
from streamdef.lab.wer import normalise
from streamdef.options import Options, load_options


def hear(samples: Samples, options: Options, hotwords: Sequence[str] | None) -> dict[str, Any]:
    transcript = Recognizer(config=options, written=True, hotwords=hotwords).transcribe(samples)
    listed = [word for word in transcript.words if word.text in (hotwords or ())]
    return {
        "stream": join(transcript.words),
        "written": join_written(transcript.written_words or ()),
        "alarms": int(transcript.suspect),
        "heard listed": len(listed),
        "doubted listed": sum(word.doubted for word in listed),
    }


def wrong_words(reference: str, heard: str) -> list[str]:
    """Each error by its true word, or by the word that was inserted."""
    result = jiwer.process_words(normalise(reference), normalise(heard))
    wrong = []
    for run in result.alignments[0]:
        if run.type == "insert":
            wrong += result.hypotheses[0][run.hyp_start_idx : run.hyp_end_idx]
        elif run.type != "equal":
            wrong += result.references[0][run.ref_start_idx : run.ref_end_idx]
    return wrong


def main(
    manifest: Path,
    part: str = "test-clean",
    size: int = 0,
    draws: int = 1,
    defense: str = "guard",
    threads: int | None = None,
) -> None:
    """`size` fills each list up with words of the other lists that nobody says."""
    clips, store = read_corpus(manifest), Store(Path("runs/hotwords"))
    system = System(load_options(seed=0, defense=defense, threads=threads))
    lists = [(clip.model_extra or {})["hotwords"] for clip in clips]
    unsaid = sorted(
        {word for own in lists for word in own}
        - {word for clip in clips for word in (clip.text or "").split()}
    )
    rows: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for n, (clip, own) in enumerate(zip(clips, lists, strict=True)):
        if part not in clip.audio_filepath.parts:
            continue
        samples, truth = clip.read(), clip.text or ""
        filled = own + random.Random(n).sample(unsaid, max(0, size - len(own)))
        for draw in system.fresh_draws(draws, n):
            rows["words"].update("listed" if word in own else "other" for word in truth.split())
            for name, hotwords in (("without", None), ("with", filled)):
                key = (draw.options.seed, defense, hotwords, samples.tobytes())
                heard = store.get(key, partial(hear, samples, draw.options, hotwords))
                for text in ("stream", "written"):
                    wrong = wrong_words(truth, heard.pop(text))
                    rows[f"{text} {name}"].update("listed" if word in own else "other" for word in wrong)
                rows[name].update(heard)
    print(json.dumps({"part": part, "size": size, "draws": draws, "defense": defense, **rows}))


if __name__ == "__main__":
    typer.run(main)
