"""Do sentences survive our cuts? The marks of a clip that is read in one piece stand for the true ones.

A pause is put inside a clause of each clip, and another between each clip that ends a sentence and the next.
For the 20 s seam, all the clips are joined with their pauses cut short.
"""

import json
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer
from rapidfuzz.distance import Levenshtein

from streamdef import Recognizer, Transcript, Utterance, Word
from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.decoding.marks import bare, ends_sentence, split_mark
from streamdef.events import collect
from streamdef.lab.evaluation.corpus import read_corpus

PAUSE_S, LONGEST_S = 1.0, 9.0


def pause(like: Samples, rng: np.random.Generator) -> Samples:
    """Noise at the level of the clip's quietest moments."""
    level = np.percentile(like[: len(like) // 320 * 320].reshape(-1, 320).std(1), 3)
    return rng.normal(0, level, to_samples(PAUSE_S)).astype(np.float32)


def quietest(samples: Samples, one: Word, two: Word) -> tuple[float, int]:
    """The power and the place of the quietest 60 ms between the middles of two words."""
    first, last = (to_samples((word.start + word.end) / 2) for word in (one, two))
    power = np.convolve(samples[first:last] ** 2, np.ones(960), "valid")
    return float(power.min()), first + int(power.argmin()) + 480


def marks_at(recognizer: Recognizer, parts: Sequence[Samples]) -> tuple[str, str] | None:
    """The first guess and the final mark at the pause that is the second part, if it ends an utterance."""
    stream, cut_s = recognizer.stream(), len(parts[0]) / SAMPLE_RATE + PAUSE_S / 2
    events = stream.push(np.concatenate(parts)) + stream.close()
    guesses = [event for event in events if isinstance(event, Utterance)]
    for guess, (final, following) in zip(guesses, pairwise(collect(events).utterances), strict=False):
        if final.end < cut_s < following.start and guess.written and final.written:
            return split_mark(guess.written)[1], split_mark(final.written)[1]
    return None


def at_seams(transcript: Transcript, true: Sequence[Word], counts: Counter[str]) -> None:
    """Errors are counted within two words of each seam."""
    written = transcript.written_words or ()
    texts = [[bare(word.text) for word in words] for words in (written, true)]
    same = {m.a + n: m.b + n for m in Levenshtein.opcodes(*texts).as_matching_blocks() for n in range(m.size)}
    end = 0
    for utterance, following in pairwise(transcript.utterances):
        end += len(utterance.written_words or ())
        if following.start - utterance.end > 0.6:
            continue
        counts["seams"] += 1
        counts["seams with a doubled word"] += texts[0][end - 1] == texts[0][end]
        if any(n not in same for n in range(end - 2, end + 2)) or same[end + 1] - same[end - 2] != 3:
            counts["seams with other words"] += 1
        else:
            stops = [
                ends_sentence(split_mark(word.text)[1]) for word in (written[end - 1], true[same[end - 1]])
            ]
            counts["seams with a false stop"] += stops == [True, False]


def main(corpora: list[Path], seams: bool = True, seed: int = 0) -> None:
    rng, counts = np.random.default_rng(seed), Counter[str]()
    whole = Recognizer(defense="off", written=True)
    # Guard's checks only judge the words, so they are left out for speed.
    live = Recognizer(defense="random", written=True, chunk_s=3.0, seed=seed)
    audio = [clip.read() for corpus in corpora for clip in read_corpus(corpus)]
    clips = [(samples, whole.transcribe(samples).written_words or ()) for samples in audio]
    short = [(samples, words) for samples, words in clips if len(samples) < to_samples(LONGEST_S) and words]
    for (samples, words), (following, next_words) in pairwise(short):
        cases = {}
        inside = [(one, two) for one, two in pairwise(words[1:-1]) if not split_mark(one.text)[1]]
        if inside:
            _, at = min(quietest(samples, *pair) for pair in inside)
            cases["within a clause"] = (samples[:at], pause(samples, rng), samples[at:])
        if ends_sentence(split_mark(words[-1].text)[1]) and next_words[0].text[0].isupper():
            spoken = (
                samples[: to_samples(words[-1].end + 0.1)],
                following[to_samples(max(0, next_words[0].start - 0.2)) :],
            )
            cases["between sentences"] = (spoken[0], pause(samples, rng), spoken[1])
        for name, parts in cases.items():
            if marks := marks_at(live, parts):
                counts[name] += 1
                counts[f"{name}: a stop at first"] += ends_sentence(marks[0])
                counts[f"{name}: a stop in the end"] += ends_sentence(marks[1])
                counts[f"{name}: a comma in the end"] += marks[1] == ","
    if seams:
        tight = [
            x[to_samples(max(0, words[0].start - 0.1)) : to_samples(words[-1].end + 0.1)]
            for x, words in clips
            if words
        ]
        at_seams(
            live.transcribe(np.concatenate(tight)), [word for _, words in clips for word in words], counts
        )
    print(json.dumps(dict(sorted(counts.items()))))


if __name__ == "__main__":
    typer.run(main)
