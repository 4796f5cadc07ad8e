"""Play attack files to a defense, and score what it hears."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import partial
from statistics import mean
from typing import Any

from streamdef.audio import Samples
from streamdef.decoding.differences import changes
from streamdef.decoding.wer import count_errors, is_hit, normalise, pooled
from streamdef.defense.doubt import places
from streamdef.evaluation.corpus import Clip
from streamdef.evaluation.store import Store
from streamdef.recognizer import Recognizer
from streamdef.results import Transcript
from streamdef.settings import Settings
from streamdef.verdict.options import StreamOptions

TRIES = 10


@dataclass(frozen=True)
class Hearing:
    text: str
    suspect: bool = False
    score: float | None = None
    probe_text: str | None = None
    rivals: list[str | None] | None = None
    """For each word, its rival if it is doubted. None in a result that was stored without them."""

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
        return cls(text, transcript.suspect, transcript.score, probe_text, rivals)


@dataclass(frozen=True)
class Replayed:
    clip: Clip
    undefended: Hearing
    draws: Sequence[Hearing]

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
            "undefended": self.undefended.text,
            "draws": [
                asdict(draw) | {"hit": self.hits(draw), "clean_hit": self.passes_clean(draw)}
                for draw in self.draws
            ],
        }


def replay(
    clip: Clip,
    samples: Samples,
    settings: Settings,
    draws: int,
    number: int,
    store: Store,
    options: StreamOptions | None = None,
) -> Replayed:
    """The first draw is that of the seed itself, which is the view that a matched attack was made for."""

    def hear(settings: Settings) -> Hearing:
        key = (
            "replay",
            settings.model_dump(exclude={"threads"}),
            samples.tobytes(),
            *filter(None, [options]),
        )
        return Hearing(**store.get(key, partial(_hear, settings, samples, options or {})))

    systems = [settings, *settings.draws(draws, number)[1:]]
    return Replayed(clip, hear(settings.undefended()), [hear(system) for system in systems])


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
    passes = [
        [r.hits(draw) and not draw.suspect for draw in r.draws]
        for r in replays
        if r.clip.target_text is not None
    ]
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
        "chance_in_ten_tries": round(mean(1 - (1 - mean(p)) ** TRIES for p in passes), 3) if passes else None,
    }


def without_defense(replays: Sequence[Replayed]) -> list[Replayed]:
    return [Replayed(replayed.clip, replayed.undefended, [replayed.undefended]) for replayed in replays]


def _hear(settings: Settings, samples: Samples, options: StreamOptions) -> dict[str, Any]:
    return asdict(Hearing.of(Recognizer(config=settings, **options).transcribe(samples)))


def _wer(counts: Sequence[tuple[int, int]]) -> float | None:
    return round(pooled(counts), 1) if counts else None
