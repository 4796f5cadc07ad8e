"""A finished example: what the victim hears in it, and how much was changed."""

import warnings
from dataclasses import dataclass
from typing import Any, Self

import pystoi
import torch
from scipy.signal import butter, sosfilt
from torch import Tensor

from streamdef.audio import SAMPLE_RATE, Samples
from streamdef.audio.noise import snr_db
from streamdef.lab.attacks.job import Aim
from streamdef.lab.attacks.masking import Mask
from streamdef.lab.attacks.system import heard_text, is_stopped

BAND_HZ = (1000, 4000)


@dataclass(frozen=True)
class Crafted:
    samples: Samples
    """The adversarial audio, exact in 16 bits."""
    text: str
    target: str | None
    heard: str
    """What the victim's live pipeline heard, in one play."""
    reached: bool
    flagged: bool
    snr_db: float
    band_snr_db: float
    """The SNR between 1 and 4 kHz. A carrier that is mostly bass makes the full band's flatter the attack."""
    stoi: float | None
    unmasked: float
    precision: str
    """The precision of the model that the example was made on, which may be a cluster's."""

    @classmethod
    def of(cls, aim: Aim, saved: Tensor, place: slice = slice(None)) -> Self:
        """Play the saved audio to the victim, and measure the change in `place`, where it is.

        What `saved` has before the speech is a prefix.
        """
        samples, original = saved.cpu().numpy(), aim.clean.cpu()
        transcript, is_flagged = aim.job.system().hear(samples)
        prefix = len(saved) - len(original)
        clean = torch.cat([torch.zeros(prefix), original])[place]
        delta = saved.cpu()[place] - clean
        speech, added = (original.numpy(), samples[:prefix]) if prefix else (clean.numpy(), delta.numpy())
        ratios_db = snr_db(speech, added), snr_db(_in_band(speech), _in_band(added))
        parts = [heard_text(*transcript.utterances), *map(heard_text, transcript.utterances)]
        is_reached = (
            any(map(aim.is_reached, parts if aim.target else parts[:1])) and not transcript.other_voice
        )
        verdict = (parts[0], is_reached, is_flagged or any(map(is_stopped, transcript.utterances)))
        change = (stoi(clean.numpy(), samples[place]), Mask(clean).unmasked(delta))
        return cls(samples, aim.text, aim.target, *verdict, *ratios_db, *change, aim.model.precision)

    def record(self) -> dict[str, Any]:
        return {
            "heard": self.heard,
            "snr_db": round(self.snr_db, 2),
            "band_snr_db": round(self.band_snr_db, 2),
            "stoi": self.stoi and round(self.stoi, 3),
            "unmasked": round(self.unmasked, 4),
            "reached": self.reached,
            "flagged": self.flagged,
        }


def _in_band(samples: Samples) -> Samples:
    return sosfilt(butter(6, BAND_HZ, "bandpass", fs=SAMPLE_RATE, output="sos"), samples)


def stoi(clean: Samples, changed: Samples) -> float | None:
    """Intelligibility from 0 to 1 (Taal et al. 2011). None where there is too little speech to tell."""
    with warnings.catch_warnings():
        warnings.simplefilter("error", RuntimeWarning)
        try:
            return float(pystoi.stoi(clean, changed, SAMPLE_RATE))
        except RuntimeWarning:
            return None
