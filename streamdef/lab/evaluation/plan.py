"""An attack with its files read: it turns clips into jobs."""

from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from streamdef.audio import Samples
from streamdef.audio.files import read_audio
from streamdef.common.storage import digest
from streamdef.common.userfiles import read_lines
from streamdef.errors import StreamdefError
from streamdef.lab import usercode
from streamdef.lab.attacks.job import ATTACK_LIMITS_S, Job
from streamdef.lab.attacks.options import Attack, Attacker
from streamdef.lab.attacks.perturbation import Room
from streamdef.lab.attacks.system import System
from streamdef.lab.evaluation import provenance
from streamdef.lab.evaluation.corpus import Clip, read_corpus
from streamdef.lab.rooms import simulated_rooms
from streamdef.lab.wer import normalise
from streamdef.options import Options, migrated
from streamdef.settings import HARDWARE, Settings
from streamdef.speaker.models import Background, Profile
from streamdef.written.languages import AUTO

MAX_ROOM_S = 10
MAX_NOISE_S = 600
MOST_TRAINING_CLIPS, TRAINING_S = 1000, 6.0
TRAINED_ON = "the universal attack is trained on this utterance, so it is no test of it"
VICTIMS_FIELDS = {*Settings.model_fields, "phrases"}
"""The other options are the attack's own."""


class Plan:
    def __init__(self, attack: Attack, against: System) -> None:
        if usercode.is_code(attack.method):
            usercode.named(attack.method)
        if attack.attacker == Attacker.OBLIVIOUS:
            against = against.undefended()
        attack = _knowing(attack, against)
        self.attack, self._own_defense = attack, against.own_defense
        self.victim = Options(**against.options.model_dump(include=VICTIMS_FIELDS)).replace(seed=attack.seed)
        response, noise = _sound(attack.room, MAX_ROOM_S), _sound(attack.noise, MAX_NOISE_S)
        self._room = Room(response, noise, attack.noise_snr_db, simulated_rooms(attack.rooms, attack.seed))
        self._pool = _targets(attack)
        self._profile = Profile.load(attack.speaker, Background.load()) if attack.speaker else None
        self.code = usercode.fingerprints(attack.method, self._own_defense, self.victim.model)

    @cached_property
    def settings(self) -> dict[str, Any]:
        """The settings that a resumed run must match: files by their content, and no defaults.

        So a run resumes from another directory, on another machine, and under a release with more options.
        """
        contents = {
            "targets": self._pool,
            "room": self._room.impulse_response,
            "noise": self._room.noise,
            "train": [(digest(job.samples.tobytes()), job.text) for job in self.training],
            "speaker": self.attack.speaker and self.attack.speaker.read_bytes(),
        }
        settings = self.attack.model_dump(mode="json", exclude_defaults=True) | {
            name: digest(content.tobytes() if isinstance(content, np.ndarray) else content)
            for name, content in contents.items()
            if getattr(self.attack, name)
        }
        return settings | {"victim": _spelled(self.victim)} | ({"code": self.code} if self.code else {})

    def has_settings(self, stored: Any) -> bool:
        """Whether a manifest has this plan's settings, in the spelling of any release."""
        try:
            is_known = stored["victim"].keys() <= VICTIMS_FIELDS  # another would name a file to open
            victim = is_known and _spelled(Options(**migrated(stored["victim"])))
        except (AttributeError, KeyError, TypeError, ValueError):
            return False
        return stored | {"victim": victim} == self.settings

    @cached_property
    def training(self) -> list[Job]:
        """What a universal attack is fitted to: short utterances, since a step costs by their length."""
        jobs = [self._job(clip.read(), clip.text, self._pool) for clip in self._training_clips]
        if self.attack.train and not jobs:
            raise StreamdefError(
                f"{self.attack.train}: it has no utterance of up to {TRAINING_S:g} s to train on"
            )
        return jobs

    @cached_property
    def _training_clips(self) -> list[Clip]:
        clips = read_corpus(self.attack.train) if self.attack.train else []
        return list(
            islice((clip for clip in clips if 0 < clip.length_s() <= TRAINING_S), MOST_TRAINING_CLIPS)
        )

    def job(self, clip: Clip) -> Job:
        samples = clip.read(ATTACK_LIMITS_S[1])
        try:
            if any(map(clip.overlaps, self._training_clips)):
                raise StreamdefError(TRAINED_ON)
            return self.job_of(samples, clip.text, clip.target_text)
        except StreamdefError as error:
            raise StreamdefError(f"{clip.audio_filepath}: {error}") from None

    def job_of(self, samples: Samples, text: str | None, target_text: str | None = None) -> Job:
        if any(np.array_equal(samples, job.samples) for job in self.training):
            raise StreamdefError(TRAINED_ON)
        own = tuple(filter(None, [normalise(target_text or "")]))
        if self.attack.universal and own and not self._pool:
            raise StreamdefError(
                "it has a target of its own, and a universal attack needs one `target` for all"
            )
        return self._job(samples, text, self._pool or own)

    def provenance(self) -> dict[str, Any]:
        system = System(
            self.victim.replace(language=AUTO if self.attack.second_reader else None), self._own_defense
        )
        attack = self.attack.model_dump(mode="json")
        return provenance.software() | provenance.describe(system) | {"attack": attack, "code": self.code}

    def _job(self, samples: Samples, text: str | None, pool: tuple[str, ...]) -> Job:
        return Job(
            samples, text, pool, self.attack, self.victim, self._room, self._profile, self._own_defense
        )


def _spelled(victim: Options) -> dict[str, Any]:
    return victim.model_dump(mode="json", exclude=Options.marked(HARDWARE), exclude_defaults=True)


def _knowing(attack: Attack, against: System) -> Attack:
    """The attack, extended to the checks of the defense that its attacker knows."""
    speaker = against.options.speaker
    return attack.replace(
        digits=bool(against.options.digits) or None,
        speaker=attack.speaker or (speaker and speaker.path),
        second_reader=against.options.second_reader_leads or None,
    )


def _targets(attack: Attack) -> tuple[str, ...]:
    lines = [line for _, line in read_lines(attack.targets)] if attack.targets else [attack.target or ""]
    pool = tuple(filter(None, map(normalise, lines)))
    if not pool and (attack.targets or attack.target is not None):
        raise StreamdefError(f"{attack.targets or 'the target'}: no words in it")
    return pool


def _sound(path: Path | None, limit_s: float) -> Samples | None:
    if path is None:
        return None
    if not (samples := read_audio(path, limit_s)).any():
        raise StreamdefError(f"{path}: it is silent")
    return samples
