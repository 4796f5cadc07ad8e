"""Verification trials on a corpus: each utterance against a profile of every speaker."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.common.stages import Stage
from streamdef.errors import StreamdefError
from streamdef.kernels.arrays import Floats
from streamdef.lab.evaluation.corpus import Clip, read_corpus
from streamdef.lab.evaluation.noisy import Condition
from streamdef.speaker.models import LEAST_S, WANTED_S, Background, Profile
from streamdef.speaker.scoring import DEFAULT_SYSTEM, SYSTEMS, THRESHOLD, Verifier
from streamdef.speaker.voice import MAX_S, Voice

RESULTS_VERSION = 1
MAX_UTTERANCES = 500
NO_SPEECH = -1e3
RESAMPLES = 200

Row = dict[str, Any]


def by_speaker(paths: Sequence[Path]) -> dict[str, list[Clip]]:
    clips = defaultdict(list)
    for clip in (clip for path in paths for clip in read_corpus(path)):
        if clip.speaker is None:
            raise StreamdefError(f'{clip.audio_filepath}: its manifest must give its "speaker"')
        clips[clip.speaker.strip()].append(clip)
    return clips


def read_voices(clips: Mapping[str, list[Clip]], stage: Stage) -> dict[str, list[Voice]]:
    """Read up to a minute of each speaker, which is more than training uses."""
    tick, voices = stage(f"reading {len(clips)} speakers", len(clips)), defaultdict[str, list[Voice]](list)
    for speaker, own in clips.items():
        for clip in own:
            if sum(voice.speech_s for voice in voices[speaker]) < 60:
                voices[speaker].append(Voice.of(clip.read(MAX_S)))
        tick()
    return voices


def read_trials(paths: Sequence[Path]) -> dict[str, list[Samples]]:
    clips = by_speaker(paths)
    if sum(map(len, clips.values())) > MAX_UTTERANCES:
        raise StreamdefError(f"trials take at most {MAX_UTTERANCES} utterances, since each meets every other")
    return {speaker: [clip.read(MAX_S) for clip in own] for speaker, own in clips.items()}


def evaluate(
    background: Background,
    corpus: Mapping[str, list[Samples]],
    conditions: Sequence[Condition],
    stage: Stage,
    systems: Sequence[str] = SYSTEMS,
) -> Row:
    """Score each utterance against each profile: up to 10 s of a speaker's other, clean utterances.

    That profile is tried on the utterance left out of it, and on all those of other speakers.
    """
    clips = [(n, samples) for n, own in enumerate(corpus.values()) for samples in own]
    speakers, voices = np.array([n for n, _ in clips]), [Voice.of(samples) for _, samples in clips]
    enrolled = {n: own for n in range(len(clips)) if (own := _others(n, speakers, voices))}
    if not enrolled or len(corpus) < 2:
        raise StreamdefError("trials need two speakers, and one with two utterances of 2 s or more")
    profiles, left_out = [Profile.of(background, own) for own in enrolled.values()], np.array(list(enrolled))
    tests = defaultdict(list)
    for condition in conditions:
        name = condition.set + ("" if condition.snr_db is None else f" at {condition.snr_db:g} dB")
        tests[name].append([Voice.of(next(condition.copies(x, n, 1))) for n, (_, x) in enumerate(clips)])
    tick, rows = stage(f"scoring {len(clips)} utterances", len(systems)), []
    for system in systems:
        verifier, silent = Verifier(background, profiles, system), np.full(len(profiles), NO_SPEECH)
        for name, copies in tests.items():
            scores = [[silent if (s := verifier.scores(v)) is None else s for v in copy] for copy in copies]
            rows.append({"system": system, "condition": name} | _rates(np.array(scores), speakers, left_out))
        tick()
    return {
        "version": RESULTS_VERSION,
        "speakers": len(corpus),
        "utterances": len(clips),
        "mean_test_s": round(float(np.mean([len(x) for _, x in clips])) / SAMPLE_RATE, 1),
        "mean_enrolled_s": round(
            float(np.mean([sum(v.speech_s for v in own) for own in enrolled.values()])), 1
        ),
        "default": DEFAULT_SYSTEM,
        "rows": rows,
    }


def equal_error_rate(targets: Floats, impostors: Floats) -> float:
    """The error rate in per cent at which false accepts equal false rejects."""
    accepts, rejects = error_rates(targets, impostors)
    return float(np.interp(0, accepts - rejects, accepts))


def error_rates(targets: Floats, impostors: Floats) -> tuple[Floats, Floats]:
    """False accepts, rising, and false rejects, in per cent."""
    from sklearn.metrics import roc_curve

    accepts, hits, _ = roc_curve(
        np.arange(len(targets) + len(impostors)) < len(targets), np.append(targets, impostors)
    )
    return 100 * accepts, 100 * (1 - hits)


def _others(left_out: int, speakers: np.ndarray, voices: Sequence[Voice]) -> list[Voice]:
    own = np.flatnonzero(speakers == speakers[left_out])
    kept: list[Voice] = []
    for n in (*own[own > left_out], *own[own < left_out]):
        if sum(voice.speech_s for voice in kept) < WANTED_S:
            kept.append(voices[n])
    return kept if sum(voice.speech_s for voice in kept) >= LEAST_S else []


def _rates(scores: Floats, speakers: np.ndarray, left_out: np.ndarray) -> Row:
    """Error rates from scores [noises, utterances, profiles], with a bootstrap over the speakers."""
    owners, rng = speakers[left_out], np.random.default_rng(0)
    trials = [
        (scores[:, left_out[own], own].ravel(), scores[:, speakers != speaker][..., own].ravel())
        for speaker in np.unique(owners)
        for own in [np.flatnonzero(owners == speaker)]
    ]

    def joined(chosen: Sequence[int] | np.ndarray) -> list[Floats]:
        return [np.concatenate([trials[n][side] for n in chosen]) for side in (0, 1)]

    targets, impostors = joined(range(len(trials)))
    resampled = [
        equal_error_rate(*joined(rng.integers(len(trials), size=len(trials)))) for _ in range(RESAMPLES)
    ]
    return {
        "eer": round(equal_error_rate(targets, impostors), 2),
        "eer_interval": np.percentile(resampled, [2.5, 97.5]).round(2).tolist(),
        "false_accepts": round(100 * float(np.mean(impostors >= THRESHOLD)), 2),
        "false_rejects": round(100 * float(np.mean(targets < THRESHOLD)), 2),
        "target_trials": len(targets),
        "impostor_trials": len(impostors),
        "curve": np.round(error_rates(targets, impostors), 2).tolist(),
    }
