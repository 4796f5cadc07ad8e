"""Losses for the checks that do not use the Conformer: the digit HMMs, and the speaker's voice."""

from collections.abc import Sequence
from typing import Protocol

import torch
import torch.nn.functional as F
from torch import Tensor

from streamdef.decoding.grammar import DIGITS, digit_strings
from streamdef.decoding.words import Word
from streamdef.digits.combine import forced, texts
from streamdef.digits.model import DigitModel
from streamdef.digits.rescore import segment
from streamdef.errors import StreamdefError
from streamdef.lab.attacks.cepstra import digit_frames, log_likelihoods, voice_frames
from streamdef.settings import DigitSystem
from streamdef.speaker.denoise import clean_frames
from streamdef.speaker.enrolled import Speaker
from streamdef.speaker.models import Background, Profile
from streamdef.speaker.scoring import LEAST_FRAMES, THRESHOLD, adapted_models
from streamdef.speaker.stretches import judge_voice
from streamdef.speaker.voice import Voice

HMM_SAFETY = 40.0
"""The nats by which the target should lead the truth."""
VOICE_SAFETY = 1.0
"""The margin by which each stretch should pass its threshold, since the words' times move with the draw."""
WINDOW_FRAMES = 30


class Witness(Protocol):
    def __call__(self, samples: Tensor, /) -> Tensor | None:
        """A loss that the attacker lowers, or None while the real check is content."""


class DigitWitness:
    """A loss for the digit check: the HMMs' path for the target against their likeliest other one.

    The paths and the noise compensation are found anew at each step, and count as constants within it.
    """

    def __init__(self, truth: str, target: str | None) -> None:
        self._model, self._target = DigitModel.load(None), tuple((target or "").split())
        if not self._target or not {*self._target} <= {*DIGITS}:
            raise StreamdefError('an attack on digits needs a target of digits in words, such as "five two"')
        self._truth = tuple(word for word in truth.split() if word in DIGITS)

    def __call__(self, samples: Tensor, /) -> Tensor | None:
        loop = segment(self._model, samples.detach().cpu().numpy(), digit_strings(), DigitSystem.LATTICE)
        heard = texts(loop.words(DigitSystem.LATTICE))
        rival = self._truth if heard == self._target else heard
        wanted, other = forced(loop.decoding, self._target), forced(loop.decoding, rival)
        if heard == self._target and wanted.score > other.score + HMM_SAFETY:
            return None
        if not wanted.spans:
            raise StreamdefError("the audio is too short for the HMMs to hear the target in it")
        table = log_likelihoods(loop.decoding.hmms.mixtures, digit_frames(samples))
        frames = torch.arange(len(table))
        lead = table[frames, wanted.states].sum()
        return table[frames, other.states].sum() - lead if other.spans else -lead


class VoiceWitness:
    """A loss for the speaker check: the profile's likelihood ratio over the cohort's, in the worst windows.

    The SVM's half follows it.
    """

    def __init__(self, profile: Profile, words: Sequence[Word]) -> None:
        """The stretches that must pass are those of `words`."""
        background = Background.load()
        self._speaker, self._words = Speaker(profile, background, THRESHOLD + VOICE_SAFETY), words
        self._gmm, self._models = background.gmm, adapted_models(background, [profile])

    def __call__(self, samples: Tensor, /) -> Tensor | None:
        audio = samples.detach().cpu().numpy()
        if judge_voice(self._speaker, audio, self._words).is_own:
            return None
        if len((voice := Voice.of(audio)).frames) < LEAST_FRAMES:
            raise StreamdefError("it has too little speech to pass for anyone's voice")
        frames = voice_frames(samples, voice)
        frames = frames + torch.from_numpy(clean_frames(voice, self._gmm) - voice.frames)
        table = log_likelihoods(self._models, frames).T  # [the profile and then the cohort, frames]
        windows = F.avg_pool1d(table, min(WINDOW_FRAMES, len(frames)), 1)
        scores = (windows[0] - windows[1:].mean(0)) / windows[1:].std(0)
        return (-scores).logsumexp(0)
