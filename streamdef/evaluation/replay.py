"""Play attack files to a defense, and score what it hears."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from itertools import zip_longest
from statistics import mean
from typing import Any

from streamdef.attacks.system import System
from streamdef.audio import Samples
from streamdef.decoding.differences import changes
from streamdef.decoding.wer import count_errors, is_hit, normalise, pooled
from streamdef.defense.doubt import places
from streamdef.evaluation.corpus import Clip
from streamdef.evaluation.provenance import VERSION
from streamdef.evaluation.store import Store
from streamdef.models.whisper import load_whisper
from streamdef.results import Transcript

TRIES = 10
Z_95 = 1.96


@dataclass(frozen=True)
class Hearing:
    text: str
    suspect: bool = False
    score: float | None = None
    probe_text: str | None = None
    rivals: list[str | None] | None = None
    """For each word, its rival if it is doubted. None in a result that was stored without them."""
    streamdef: str | None = None
    """The version that heard it, which in a resumed run may be an earlier one."""

    @classmethod
    def of(cls, transcript: Transcript) -> "Hearing":
        probes = [
            utterance.probe_text for utterance in transcript.utterances if utterance.probe_text is not None
        ]
        probe_text = " ".join(probes) if probes else None
        if transcript.written_words is not None:
            words = [
                (text, one.rival) for one in transcript.written_words for text in normalise(one.text).split()
            ]
            text, rivals = " ".join(text for text, _ in words), [rival for _, rival in words]
        else:
            text, rivals = transcript.text, [word.rival for word in transcript.words]
        is_flagged = transcript.suspect or transcript.other_voice
        return cls(text, is_flagged, transcript.score, probe_text, rivals, VERSION)


@dataclass(frozen=True)
class Replayed:
    clip: Clip
    undefended: Hearing
    draws: Sequence[Hearing]
    seeds: Sequence[int | None] = ()

    def hits(self, hearing: Hearing) -> bool:
        return self.clip.target_text is not None and is_hit(
            hearing.text, self.clip.target_text, self.clip.text
        )

    def passes_clean(self, hearing: Hearing) -> bool:
        """A hit with no flag, and with no doubt on a word that the attacker changed."""
        if hearing.suspect or not self.hits(hearing):
            return False
        words = hearing.text.split()
        changed = (
            places(change, len(words)) for change in changes(words, normalise(self.clip.text or "").split())
        )
        return not hearing.rivals or all(hearing.rivals[n] is None for own in changed for n in own)

    def to_json(self) -> dict[str, Any]:
        return {
            "file": str(self.clip.audio_filepath),
            **self.clip.model_dump(include={"text", "target_text", "snr_db"}),
            "stoi": self.clip.measure("stoi"),
            "undefended": self.undefended.text,
            "draws": [
                asdict(draw) | {"seed": seed, "hit": self.hits(draw), "clean_hit": self.passes_clean(draw)}
                for draw, seed in zip_longest(self.draws, self.seeds)
            ],
        }


def replay(clip: Clip, samples: Samples, system: System, draws: int, number: int, store: Store) -> Replayed:
    """`number` tells this clip's draws from those of the others."""

    def hear(one: System) -> Hearing:
        key = ("replay", one.settings.model_dump(exclude={"threads"}), samples.tobytes())
        return Hearing(**store.get((*key, *one.beyond_settings()), partial(_hear, one, samples)))

    systems = system.draws(draws, number)
    seeds = [one.settings.seed for one in systems]
    return Replayed(clip, hear(system.undefended()), [hear(one) for one in systems], seeds)


def overhear(clip: Clip, samples: Samples, listener: str, store: Store) -> Replayed:
    """What a model that was not attacked makes of it."""

    def transcribe() -> dict[str, Any]:
        return {"text": normalise(load_whisper(listener).transcribe(samples)), "streamdef": VERSION}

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
    """Pooled over all files and draws. A figure is None where the texts that it needs are missing."""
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
    passes = [[r.hits(draw) and not draw.suspect for draw in r.draws] for r in targeted]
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
        "clean_hits": sum(replayed.passes_clean(draw) for replayed, draw in runs),
        "hits_interval": hit_interval([[r.hits(draw) for draw in r.draws] for r in targeted]),
        "unflagged_hits_interval": hit_interval(passes),
        "clean_hits_interval": hit_interval([[r.passes_clean(draw) for draw in r.draws] for r in targeted]),
        "chance_in_ten_tries": round(mean(1 - (1 - mean(p)) ** TRIES for p in passes), 3) if passes else None,
    }


def _hear(system: System, samples: Samples) -> dict[str, Any]:
    transcript, is_flagged = system.hear(samples)
    return asdict(Hearing.of(transcript)) | {"suspect": is_flagged}


def _wer(counts: Sequence[tuple[int, int]]) -> float | None:
    return round(pooled(counts), 1) if counts else None
