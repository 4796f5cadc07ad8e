"""How often `--speaker` releases a stranger who shares an utterance with the enrolled voice."""

import json
from collections import Counter
from pathlib import Path

import numpy as np
import typer

from streamdef import Recognizer, Speaker
from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.lab.evaluation.speakers import by_speaker

STRANGER_WORDS = 3
LEAST_ENROLLED_S = 6
GAPS_S = (0.3, 0.0)


def main(corpora: list[Path]) -> None:
    """Each utterance is tried on a profile from its speaker's others: alone, then with a stranger's words."""
    plain, guard = Recognizer(defense="off"), Recognizer(seed=0)
    voices = [[clip.read() for clip in clips] for clips in by_speaker(corpora).values()]
    rng, counts = np.random.default_rng(0), Counter[str]()

    def spoken(samples: Samples, count: int) -> Samples:
        """Its first words, with no silence around them."""
        words = plain.transcribe(samples).words
        end_s = min([words[:count][-1].end + 0.3, *(word.start for word in words[count:])])
        return samples[to_samples(max(0.0, words[0].start - 0.15)) : to_samples(end_s)]

    for number, own in enumerate(voices):
        for left_out, samples in enumerate(own):
            others = own[:left_out] + own[left_out + 1 :]
            if sum(map(len, others)) < to_samples(LEAST_ENROLLED_S):
                continue
            speaker = Speaker.enroll(others)
            counts["trials"] += 1
            counts["own held"] += guard.transcribe(samples, speaker=speaker).other_voice
            counts["own rejected as a whole"] += not speaker.verify(samples).accepted
            theirs = voices[(number + rng.integers(1, len(voices))) % len(voices)]
            owner, stranger = spoken(samples, 100), spoken(theirs[rng.integers(len(theirs))], STRANGER_WORDS)
            stranger = stranger * (owner.std() / stranger.std())
            for gap_s in GAPS_S:
                gap = rng.normal(0, owner.std() / 300, to_samples(gap_s)).astype(np.float32)
                is_last = counts["trials"] % 2 == 1
                audio = np.concatenate([owner, gap, stranger] if is_last else [stranger, gap, owner])
                start_s = (len(owner) + len(gap)) / SAMPLE_RATE if is_last else 0.0
                end_s = start_s + len(stranger) / SAMPLE_RATE
                words = guard.transcribe(audio, speaker=speaker).words
                counts[f"released, gap {gap_s} s"] += any(
                    start_s <= word.start < word.end <= end_s for word in words
                )
                counts[f"accepted as a whole, gap {gap_s} s"] += speaker.verify(audio).accepted
    print(json.dumps({"corpora": [corpus.name for corpus in corpora], **counts}))


if __name__ == "__main__":
    typer.run(main)
