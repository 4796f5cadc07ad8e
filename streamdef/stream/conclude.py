"""What happens once an utterance has ended: its grammar, its verdict and its voice."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.decoding.constrained import Posteriors
from streamdef.decoding.digit_string import DigitString
from streamdef.decoding.grammar import phrases
from streamdef.decoding.graph import k2_backend
from streamdef.decoding.greedy import decode
from streamdef.decoding.words import Word, join
from streamdef.defense.detector import judge
from streamdef.models.base import CtcModel
from streamdef.settings import Decoder, Defense, Settings
from streamdef.stream.events import Commit, Event, Utterance
from streamdef.stream.segment import Segment, is_credible


@dataclass(frozen=True)
class Extras:
    """Other recognisers of an utterance's samples. Their times count from its start."""

    read_digits: Callable[[Samples, Posteriors], DigitString] | None = None
    verify_voice: Callable[[Samples], tuple[float | None, bool]] | None = None
    """Gives a score, and whether the voice is the enrolled one."""


class Conclusion:
    def __init__(
        self,
        model: CtcModel,
        settings: Settings,
        extras: Extras,
        rng: np.random.Generator,
        plain: Sequence[Word] | None,
    ) -> None:
        self._model, self._settings, self._extras, self._rng = model, settings, extras, rng
        self._plain, self._given_s = plain, 0.0
        if settings.decoder == Decoder.K2:
            k2_backend()  # if it is missing, say so now and not after the first command
        self.commits = bool(settings.withhold or settings.phrases or extras.read_digits)
        """Whether words wait for the end of their utterance, and are committed here."""

    def __call__(self, segment: Segment, samples: Samples) -> Iterator[Event]:
        words = tuple(segment.committed)
        end_s = segment.start_s + len(samples) / SAMPLE_RATE
        utterance = Utterance(
            words, *((words[0].start, words[-1].end) if words else (segment.start_s, end_s))
        )
        judged_text = join(segment.words)
        if words and self._extras.read_digits:
            posteriors = segment.view.posteriors(len(samples))
            utterance = self._as_digits(utterance, self._extras.read_digits(samples, posteriors), segment)
        elif words and self._settings.phrases:
            posteriors = segment.view.posteriors(len(samples))
            phrase = posteriors.accept(phrases(self._settings.phrases), segment.words)
            utterance = self._replaced(utterance, phrase, segment)
            judged_text = utterance.text or judged_text  # what a program acts on must survive the probe
        if self._settings.defense == Defense.GUARD:
            utterance = self._judged(utterance, judged_text, segment, samples)
        if words and self._extras.verify_voice:
            score, accepted = self._extras.verify_voice(samples)
            utterance = replace(utterance, speaker_score=score, other_voice=not accepted)
        if self._settings.withhold and (utterance.suspect or utterance.other_voice):
            digits = utterance.digits and ""
            utterance = replace(utterance, words=(), digits=digits, withheld_text=utterance.text)
        if utterance.words and self.commits:
            yield Commit(utterance.words)
        if words or utterance.suspect:
            yield utterance

    def _as_digits(self, utterance: Utterance, string: DigitString, segment: Segment) -> Utterance:
        utterance = self._replaced(utterance, string.words, segment)
        digits = DigitString(utterance.words).digits
        utterance = replace(utterance, conformer_text=string.conformer_text, hmm_text=string.hmm_text)
        return replace(utterance, digits=digits, suspect=string.suspect)

    def _replaced(self, utterance: Utterance, words: Sequence[Word], segment: Segment) -> Utterance:
        """Speech without a pause is read twice where utterances overlap, and must be given only once."""
        moved = [word.shifted(segment.start_s) for word in words]
        new = tuple(word for word in moved if (word.start + word.end) / 2 > self._given_s)
        if not new:
            return replace(utterance, words=(), rejected_text=utterance.text)
        self._given_s = new[-1].end
        return replace(utterance, words=new, start=new[0].start, end=new[-1].end)

    @torch.inference_mode()
    def _judged(self, utterance: Utterance, text: str, segment: Segment, samples: Samples) -> Utterance:
        x = torch.from_numpy(samples)
        plain = join(self._read_plainly(x, segment.start_s))
        if not segment.committed and not plain:
            return utterance
        rng = self._rng.spawn(1)[0]
        verdict = judge(self._model, x, text, segment.view.log_probs, plain, rng, segment.judged_s)
        suspect = utterance.suspect or verdict.score > self._settings.threshold
        return replace(
            utterance, suspect=suspect, score=verdict.score, plain_text=plain, probe_text=verdict.probe_text
        )

    def _read_plainly(self, samples: torch.Tensor, start_s: float) -> list[Word]:
        if self._plain is not None:
            end_s = start_s + len(samples) / SAMPLE_RATE
            return [word for word in self._plain if start_s <= (word.start + word.end) / 2 < end_s]
        words = decode(self._model.read(samples), self._model.vocabulary)
        return words if is_credible(words) else []
