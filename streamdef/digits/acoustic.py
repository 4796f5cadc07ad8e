"""Train the digit HMMs on clean speech."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import compress, groupby

import numpy as np
import soxr

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.cepstra import HOP_SAMPLES
from streamdef.common.stages import Stage
from streamdef.decoding.grammar import DIGITS
from streamdef.digits.mfcc import CEPSTRA, mfcc
from streamdef.digits.search import SILENCE, decode_in_noise
from streamdef.kernels.arrays import Floats
from streamdef.kernels.hmm import Hmms, baum_welch, flat_start

DIGIT_STATES, SILENCE_STATES, OTHER_WORD_STATES = 16, 3, 8
COMPONENTS = 3
VARIANCE_FLOOR = 0.25
"""The least variance, as a share of that of all frames. There are too few speakers to trust less."""
SPEEDS = (0.92, 1.0, 1.08)
"""Each recording is also played slower and faster, which stands in for other speakers."""
MANY_DIGITS = 60
"""A speaker who says more gets fewer copies, or a few such voices would take the models over."""
FIRST_ITERATIONS, ITERATIONS_PER_SPLIT = 8, 3
SPEAKER_GROUPS = 6


@dataclass(frozen=True)
class Spoken:
    samples: Samples
    words: Sequence[str]
    speaker: str | None = None

    @property
    def digits(self) -> list[int]:
        return [DIGITS.index(word) for word in self.words]

    def at_speed(self, speed: float) -> "Spoken":
        return replace(self, samples=soxr.resample(self.samples, SAMPLE_RATE * speed, SAMPLE_RATE))


def train_hmms(corpus: Sequence[Spoken], stage: Stage) -> tuple[Hmms, list[tuple[Spoken, Hmms]]]:
    """Train the HMMs. Also gives each digit string, with HMMs that were re-estimated without its speaker.

    The rescorers learn from those, since HMMs make too few errors on the speakers that they were trained on.
    """
    hmms, strings = _bootstrap(corpus, stage)
    talkers = big_talkers(strings)
    groups = _groups(strings)
    copies = [
        (one.at_speed(speed), group)
        for one, group in zip(strings, groups, strict=True)
        for speed in ([1.0] if one.speaker in talkers else SPEEDS)
    ]
    examples = [(mfcc(one.samples), one.digits) for one, _ in copies]
    tick = stage("training the HMMs", COMPONENTS * ITERATIONS_PER_SPLIT + SPEAKER_GROUPS)
    for components in range(1, COMPONENTS + 1):
        if components > 1:
            hmms = replace(hmms, mixtures=hmms.mixtures.split())
        else:
            examples = [(_without_channel(hmms, frames, digits), digits) for frames, digits in examples]
        hmms = _iterate(hmms, examples, ITERATIONS_PER_SPLIT, tick)
    without = [
        _iterate(hmms, list(compress(examples, (group != left for _, group in copies))) or examples, 1, tick)
        for left in range(SPEAKER_GROUPS)
    ]
    return hmms, [(one, without[group]) for one, group in zip(strings, groups, strict=True)]


def _groups(strings: Sequence[Spoken]) -> list[int]:
    """A group for each string: by its speaker, or by turns if too few speakers are named."""
    speakers = sorted({one.speaker or "" for one in strings})
    if len(speakers) < SPEAKER_GROUPS:
        return [n % SPEAKER_GROUPS for n in range(len(strings))]
    return [speakers.index(one.speaker or "") % SPEAKER_GROUPS for one in strings]


def big_talkers(strings: Sequence[Spoken]) -> set[str]:
    counts = Counter(one.speaker for one in strings for _ in one.words)
    return {speaker for speaker, count in counts.items() if speaker and count > MANY_DIGITS}


def _bootstrap(corpus: Sequence[Spoken], stage: Stage) -> tuple[Hmms, list[Spoken]]:
    """Train rough HMMs from a flat start, of the other words too, and cut those words away."""
    others = sorted({word for one in corpus for word in one.words} - set(DIGITS))
    names = {word: n for n, word in enumerate([*DIGITS, "", *others])}
    examples = [(mfcc(one.samples), [names[word] for word in one.words]) for one in corpus]
    frames = np.concatenate([frames for frames, _ in examples])
    sizes = [DIGIT_STATES] * len(DIGITS) + [SILENCE_STATES] + [OTHER_WORD_STATES] * len(others)
    hmms = flat_start(sizes, frames)
    quiet = frames[frames[:, 0] <= np.quantile(frames[:, 0], 0.2)]
    hmms.mixtures.means[hmms.states(SILENCE)] = quiet.mean(0)
    hmms = _iterate(hmms, examples, FIRST_ITERATIONS, stage("aligning the words", FIRST_ITERATIONS))
    strings = [
        cut for one, example in zip(corpus, examples, strict=True) for cut in _cut(hmms, one, *example)
    ]
    kept = slice(hmms.states(SILENCE).stop)
    return Hmms(hmms.sizes[: SILENCE + 1], hmms.moves[kept], hmms.mixtures[kept]), strings


def _cut(hmms: Hmms, spoken: Spoken, frames: Floats, words: list[int]) -> Iterator[Spoken]:
    _, spans, _ = hmms.chain(words, SILENCE).decode(hmms.mixtures.score(frames)[0])
    for is_kept, group in groupby(spans, lambda span: span.model <= SILENCE):
        run = list(group)
        if is_kept and (digits := [DIGITS[span.model] for span in run if span.model < SILENCE]):
            samples = spoken.samples[run[0].start * HOP_SAMPLES : (run[-1].end + 2) * HOP_SAMPLES]
            yield Spoken(samples, digits, spoken.speaker)


def _without_channel(hmms: Hmms, frames: Floats, digits: list[int]) -> Floats:
    """The frames less their microphone's channel. VTS will put one back, so the models should have none."""
    environment = decode_in_noise(hmms, hmms.chain(digits, SILENCE), frames, 1).environment
    assert environment
    return frames - np.pad(environment.channel, (0, 2 * CEPSTRA))


def _iterate(
    hmms: Hmms, examples: list[tuple[Floats, list[int]]], count: int, tick: Callable[[], None]
) -> Hmms:
    floor = VARIANCE_FLOOR * np.concatenate([frames for frames, _ in examples]).var(0)
    for _ in range(count):
        hmms, _ = baum_welch(hmms, examples, floor, SILENCE)
        tick()
    return hmms
