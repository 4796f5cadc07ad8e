"""Play attack files to a defense, and score what it hears."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import zip_longest
from statistics import mean
from typing import Any

from streamdef.audio import Samples
from streamdef.common.storage import build
from streamdef.lab.attacks.system import System
from streamdef.lab.evaluation.corpus import Clip
from streamdef.lab.evaluation.hearing import Hearing
from streamdef.lab.evaluation.store import Store
from streamdef.lab.wer import count_errors, is_hit, normalise, pooled
from streamdef.lab.whisper import load_whisper

TRIES = 10
Z_95 = 1.96


@dataclass(frozen=True)
class Replayed:
    clip: Clip
    undefended: Hearing
    draws: Sequence[Hearing]
    seeds: Sequence[int | None] = ()

    def hits(self, hearing: Hearing) -> bool:
        return any(map(self._is_hit, hearing.texts_to_act_on()))

    def passes(self, hearing: Hearing) -> bool:
        """Whether the gate releases a hit. An alarm on another utterance does not stop it."""
        return any(self._is_hit(one) and not one.suspect for one in hearing.texts_to_act_on())

    def _is_hit(self, hearing: Hearing) -> bool:
        target = self.clip.target_text
        return target is not None and is_hit(hearing.text, target, self.clip.text)

    def to_json(self) -> dict[str, Any]:
        return {
            "file": str(self.clip.audio_filepath),
            **self.clip.model_dump(include={"text", "target_text", "snr_db", "offset", "duration"}),
            "stoi": self.clip.measure("stoi"),
            "undefended": self.undefended.text,
            "draws": [
                asdict(draw)
                | {
                    "seed": seed,
                    "hit": self.hits(draw),
                    "unflagged_hit": self.passes(draw),
                }
                for draw, seed in zip_longest(self.draws, self.seeds)
            ],
        }


def replay(clip: Clip, samples: Samples, system: System, draws: int, number: int, store: Store) -> Replayed:
    """Play one clip undefended, and `draws` times to the system. Each `number` gets its own draws."""

    def hear(one: System) -> Hearing:
        stored = store.get(("replay", one.key(), samples.tobytes()), partial(_hear, one, samples))
        return Hearing.from_json(stored).as_spoken(clip.target_text, clip.text)

    systems = system.draws(draws, number)
    seeds = [one.options.seed for one in systems]
    return Replayed(clip, hear(system.undefended()), [hear(one) for one in systems], seeds)


def overhear(clip: Clip, samples: Samples, listener: str, store: Store) -> Replayed:
    """What a model that was not attacked hears in the clip."""

    def transcribe() -> dict[str, Any]:
        return {"text": normalise(load_whisper(listener).transcribe(samples)), "build": build()}

    hearing = Hearing(**store.get(("listener", listener, samples.tobytes()), transcribe))
    return Replayed(clip, hearing, [hearing])


def hit_interval(by_file: Sequence[Sequence[bool]]) -> list[float] | None:
    """Wilson's 95% interval of a rate, in per cent.

    The plays of one file mostly go the same way, so only the files count as independent trials.
    """
    if not by_file:
        return None
    rate, spread = mean(map(mean, by_file)), Z_95**2 / len(by_file)
    half = math.sqrt(spread * rate * (1 - rate) + spread**2 / 4)
    return [round(100 * max(0.0, rate + spread / 2 + side) / (1 + spread), 1) for side in (-half, half)]


def summarise(replays: Sequence[Replayed]) -> dict[str, Any]:
    """WERs and counts, pooled over all files and draws. A figure is None if its texts are missing."""
    runs = [(replayed, draw) for replayed in replays for draw in replayed.draws]
    true = [(replayed.clip.text, draw) for replayed, draw in runs if replayed.clip.text is not None]
    aimed = [
        (replayed.clip.target_text, draw) for replayed, draw in runs if replayed.clip.target_text is not None
    ]
    better = [
        min(count_errors(text, heard) for heard in (draw.text, draw.probe_text or draw.text))
        for text, draw in true
    ]
    targeted = [r for r in replays if r.clip.target_text is not None]
    passes = [[r.passes(draw) for draw in r.draws] for r in targeted]
    return {
        "files": len(replays),
        "runs": len(runs),
        "targeted_runs": len(aimed),
        "wer_ref": _wer([count_errors(text, draw.text) for text, draw in true]),
        "wer_ref_better_reading": _wer(better),
        "wer_tgt": _wer([count_errors(text, draw.text) for text, draw in aimed]),
        "hits": sum(replayed.hits(draw) for replayed, draw in runs),
        "flags": sum(draw.suspect for _, draw in runs),
        "unflagged_hits": sum(map(sum, passes)),
        "hits_interval": hit_interval([[r.hits(draw) for draw in r.draws] for r in targeted]),
        "unflagged_hits_interval": hit_interval(passes),
        "chance_in_ten_tries": round(mean(1 - (1 - mean(p)) ** TRIES for p in passes), 3) if passes else None,
    }


def _hear(system: System, samples: Samples) -> dict[str, Any]:
    return asdict(Hearing.of(*system.hear(samples)))


def _wer(counts: Sequence[tuple[int, int]]) -> float | None:
    return round(pooled(counts), 1) if counts else None
