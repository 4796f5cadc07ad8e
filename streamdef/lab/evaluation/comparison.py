"""The result of `replay`: the same files without a defense, with one, and to an unrelated listener."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import mean
from typing import Any

import numpy as np

from streamdef.audio import Samples, after_silence, to_samples
from streamdef.audio.noise import reverberate
from streamdef.lab.attacks.system import System
from streamdef.lab.evaluation import provenance
from streamdef.lab.evaluation.corpus import Clip
from streamdef.lab.evaluation.replay import Replayed, overhear, replay, summarise
from streamdef.lab.evaluation.store import Store

RESULTS_VERSION = 1
ROOM_MARGIN_S = 0.25


@dataclass
class Comparison:
    system: System
    draws: int
    lead_s: float = 0.0
    rooms: Sequence[Samples] = ()
    """Impulse responses. Each file is played `draws` times in each."""
    listener: str | None = None
    replays: list[Replayed] = field(default_factory=list)
    overheard: list[Replayed] = field(default_factory=list)
    _undefended: list[Replayed] = field(default_factory=list)

    def add(self, clip: Clip, samples: Samples) -> None:
        first = len(self.replays) * max(1, len(self.rooms))
        plays = [
            replay(clip, audio, self.system, self.draws, n, Store())
            for n, audio in enumerate(self.as_played(samples), first)
        ]
        draws, seeds = [x for play in plays for x in play.draws], [x for play in plays for x in play.seeds]
        self.replays.append(Replayed(clip, plays[0].undefended, draws, seeds))
        self._undefended.append(Replayed(clip, plays[0].undefended, [play.undefended for play in plays]))
        if self.listener:
            self.overheard.append(overhear(clip, samples, self.listener, Store()))

    def as_played(self, samples: Samples) -> Iterator[Samples]:
        for room in self.rooms:
            yield after_silence(in_room(samples, room), self.lead_s)
        if not self.rooms:
            yield after_silence(samples, self.lead_s)

    def to_json(self) -> dict[str, Any]:
        name = self.system.own_defense or self.system.options.defense.value
        replays = [replayed.to_json() for replayed in self.replays]
        for row, overheard in zip(replays, self.overheard, strict=False):
            row["listener_text"] = overheard.undefended.text
        for row in replays if self.rooms else ():
            for n, draw in enumerate(row["draws"]):
                draw["room"] = n * len(self.rooms) // len(row["draws"])
        played = {"draws": self.draws, "lead_s": self.lead_s, "rooms": len(self.rooms)}
        return {
            "version": RESULTS_VERSION,
            "provenance": provenance.software() | provenance.describe(self.system) | played,
            "undefended": {"defense": "off", **summarise(self._undefended)},
            "defended": {"defense": name, **summarise(self.replays)},
            **audibility([replayed.clip for replayed in self.replays], self.listener, self.overheard),
            "replays": replays,
        }


def in_room(samples: Samples, response: Samples) -> Samples:
    """The samples as heard in a room, with time for the last word to die away."""
    return reverberate(np.pad(samples, (0, to_samples(ROOM_MARGIN_S))), response)


def audibility(clips: Sequence[Clip], listener: str | None, overheard: Sequence[Replayed]) -> dict[str, Any]:
    """The figures that tell an inaudible attack from a real edit, each a mean over the files."""

    def average(values: Iterator[float | None], digits: int) -> float | None:
        known = [value for value in values if value is not None]
        return round(mean(known), digits) if known else None

    reached = [value == 1 for clip in clips if (value := clip.measure("reached")) is not None]
    heard = None
    if listener:
        heard = {"model": listener, "revision": provenance.revision(listener), **summarise(overheard)}
        heard["texts"] = [replayed.undefended.text for replayed in overheard]
    return {
        "snr_db": average((clip.snr_db for clip in clips), 1),
        "stoi": average((clip.measure("stoi") for clip in clips), 3),
        "reached": sum(reached) if reached and len(reached) == len(clips) else None,
        "unmasked": average((clip.measure("unmasked") for clip in clips), 3),
        "listener": heard,
    }
