"""Compare the digit systems on a corpus in noise."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from rapidfuzz.distance import Levenshtein

from streamdef.audio import Samples
from streamdef.common.archive import checksum
from streamdef.common.stages import Stage
from streamdef.decoding.grammar import DIGITS, digit_strings, to_words
from streamdef.decoding.words import join
from streamdef.digit_files import MAX_S
from streamdef.digits.acoustic import Spoken
from streamdef.digits.model import DigitModel
from streamdef.digits.rescore import segment
from streamdef.errors import StreamdefError
from streamdef.lab.evaluation.corpus import read_corpus
from streamdef.lab.evaluation.noisy import Condition
from streamdef.lab.evaluation.store import Store
from streamdef.lab.wer import interval, pooled
from streamdef.settings import DigitSystem, Settings

RESULTS_VERSION = 1
EPSILONS = (0.0, 0.05, 0.1, 0.15, 0.2, 0.5, 1.0, 2.0)
MEAN_SNRS_DB = (0, 20)
"""The range that a set's mean covers, as in AURORA-2."""
NOTHING = "-"

Row = dict[str, Any]
Run = tuple[Condition, int, Row]


def read_spoken(paths: Sequence[Path], only_digits: bool = False) -> list[Spoken]:
    clips = [clip for path in paths for clip in read_corpus(path)]
    for clip in clips:
        if clip.text is None:
            raise StreamdefError(f"{clip.audio_filepath}: there is no text for it: list it in a manifest")
        if only_digits and (others := set(to_words(clip.text)) - set(DIGITS)):
            raise StreamdefError(f"{clip.audio_filepath}: its text must be digits, but has {min(others)!r}")
    return [Spoken(clip.read(MAX_S), to_words(clip.text or ""), clip.speaker) for clip in clips]


def evaluate(
    model: DigitModel,
    settings: Settings,
    systems: Sequence[DigitSystem],
    corpus: Sequence[Spoken],
    conditions: Sequence[Condition],
    stretches: int,
    store: Store,
    stage: Stage,
) -> Row:
    key = ("digits", checksum(model.arrays()), settings.model_dump(), systems, EPSILONS)
    tick, runs = stage(f"reading {len(corpus)} strings in noise", len(conditions) * len(corpus)), []
    for condition in conditions:
        for n, one in enumerate(corpus):
            for samples in condition.copies(one.samples, n, stretches):
                heard = store.get(
                    (*key, samples.tobytes()), partial(_hear, model, settings, systems, samples)
                )
                runs.append((condition, n, heard))
            tick()
    return _summarise(runs, [one.words for one in corpus], systems) | {"stretches": stretches}


def _hear(model: DigitModel, settings: Settings, systems: Sequence[DigitSystem], samples: Samples) -> Row:
    row: Row = {}
    for system in set(systems) & {DigitSystem.HMM, DigitSystem.VTS}:
        row[system] = join(segment(model, samples, digit_strings(), system).words(system))
    rescorers = set(systems) & {DigitSystem.SVM, DigitSystem.AUGMENTED, DigitSystem.LATTICE}
    if rescorers or DigitSystem.COMBINED in systems:
        loop = segment(model, samples, digit_strings(), DigitSystem.SVM)
        row |= {system: join(loop.words(system)) for system in rescorers}
        row |= {f"ε {epsilon}": join(loop.words(DigitSystem.SVM, epsilon)) for epsilon in EPSILONS}
    if any(system.needs_conformer for system in systems):
        from streamdef.digits.crosscheck import CrossCheck
        from streamdef.models.loading import load_model

        rng = np.random.default_rng(settings.seed)
        check = CrossCheck(load_model(settings), model, decoder=settings.decoder, rng=rng)
        reading = check.read(samples)
        row[DigitSystem.CONFORMER] = check.alone(samples, reading).text
        if DigitSystem.COMBINED in systems:
            string = check.combined(samples, reading, loop)
            row |= {DigitSystem.COMBINED: string.text, "suspect": string.suspect}
    return row


def _summarise(runs: Sequence[Run], truths: Sequence[Sequence[str]], systems: Sequence[DigitSystem]) -> Row:
    def counts(chosen: Iterable[Run], name: str) -> list[tuple[float, int]]:
        """Errors and digits for each string, since the copies of one are not independent."""
        sums = np.zeros((len(truths), 2), int)
        for _, n, heard in chosen:
            sums[n] += Levenshtein.distance(_plain(truths[n]), _plain(heard[name].split())), len(truths[n])
        return list(map(tuple, sums))

    cells, means = defaultdict(list), defaultdict(list)
    for run in runs:
        condition = run[0]
        for noise in {condition.noise, ""}:
            cells[condition.set, noise, condition.snr_db].append(run)
        if condition.snr_db is None or MEAN_SNRS_DB[0] <= condition.snr_db <= MEAN_SNRS_DB[1]:
            means[condition.set].append(run)
    return {
        "version": RESULTS_VERSION,
        "strings": len(truths),
        "digits": sum(map(len, truths)),
        "systems": list(systems),
        "cells": [
            {"set": name, "noise": noise, "snr_db": snr_db, "runs": len(own)}
            | {"wer": {system: round(pooled(counts(own, system)), 2) for system in systems}}
            | {"suspect": sum(heard.get("suspect", 0) for _, _, heard in own)}
            for (name, noise, snr_db), own in sorted(cells.items(), key=lambda cell: cell[0][:2])
        ],
        "means": [
            {"set": name, "system": system, "wer": round(pooled(counts(own, system)), 2)}
            | {"wer_interval": [round(bound, 2) for bound in interval(counts(own, system))]}
            for name, own in means.items()
            for system in systems
        ],
        "epsilons": [
            {"set": name, "epsilon": epsilon, "wer": round(pooled(counts(own, f"ε {epsilon}")), 2)}
            for name, own in means.items()
            for epsilon in (EPSILONS if DigitSystem.SVM in systems else ())
        ],
        "confusions": {system: _confusions(runs, truths, system) for system in systems},
    }


def _confusions(runs: Sequence[Run], truths: Sequence[Sequence[str]], system: str) -> list[Row]:
    found: Counter[tuple[str, str]] = Counter()
    for _, n, row in runs:
        said, heard = _plain(truths[n]), _plain(row[system].split())
        for edit in Levenshtein.editops(said, heard):
            was = NOTHING if edit.tag == "insert" else said[edit.src_pos]
            found[was, NOTHING if edit.tag == "delete" else heard[edit.dest_pos]] += 1
    return [{"said": said, "heard": heard, "count": count} for (said, heard), count in found.most_common()]


def _plain(words: Sequence[str]) -> list[str]:
    """The words with "oh" as "zero", since a transcript in numerals does not tell them apart."""
    return ["zero" if word == "oh" else word for word in words]
