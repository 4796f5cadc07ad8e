"""One utterance to attack, and what the attacker wants of it."""

from dataclasses import dataclass
from functools import cached_property

from streamdef.audio import SAMPLE_RATE, Samples, to_samples
from streamdef.defense.limits import limits_for
from streamdef.defense.warp import TEMPO_CHANGE
from streamdef.errors import StreamdefError
from streamdef.events import Transcript
from streamdef.lab.attacks.guarded import PastTheGuard
from streamdef.lab.attacks.losses import AwayFromTruth, LossTerm, TowardsTarget, TransducerLoss
from streamdef.lab.attacks.objective import Objective
from streamdef.lab.attacks.options import Attack, Attacker, Universal
from streamdef.lab.attacks.perturbation import Room, as_saved
from streamdef.lab.attacks.swaps import MOST_LOCAL_WORDS, Stretch, is_swap
from streamdef.lab.attacks.system import System, heard_text
from streamdef.lab.attacks.witnesses import DigitWitness, VoiceWitness, Witness
from streamdef.lab.wer import HIT_WER, is_hit, normalise, wer
from streamdef.models.loading import load_model, load_second_reader
from streamdef.models.tdt import Transducer
from streamdef.options import Options
from streamdef.settings import Defense
from streamdef.speaker.enrolled import Speaker
from streamdef.speaker.models import Background, Profile
from streamdef.stream.stages import Stages
from streamdef.written.languages import AUTO

ATTACK_LIMITS_S = (0.25, 30.0)


@dataclass(frozen=True)
class Job:
    samples: Samples
    text: str | None
    pool: tuple[str, ...]
    """The targets to choose from; none for an untargeted attack."""
    attack: Attack
    victim: Options
    room: Room
    profile: Profile | None = None
    """The profile of the voice to pass for."""
    own_defense: str | None = None

    def system(self) -> System:
        """The system that this attack is played to.

        The second reader is heard by itself, in whichever language.
        """
        options = self.victim.replace(
            language=AUTO if self.attack.second_reader else None,
            digits=self.attack.digits or None,
            speaker=self.profile and Speaker(self.profile, Background.load()),
        )
        return System(options, self.own_defense)


class Aim:
    def __init__(self, job: Job) -> None:
        self.job = job
        self.model = (load_second_reader if job.attack.second_reader else load_model)(job.victim)
        self.clean = as_saved(job.samples).to(self.model.device)
        if len(self.clean) < ATTACK_LIMITS_S[0] * SAMPLE_RATE or not self.clean.any():
            raise StreamdefError(f"it is silent, or shorter than {ATTACK_LIMITS_S[0]} s")
        self.text = text = normalise(job.text or "") or heard_text(*self._plainly_heard.utterances)
        self.target = min(job.pool, key=lambda one: (one == text, abs(len(one) - len(text))), default=None)
        if self.target and job.attack.universal == Universal.PREFIX:
            self.target = f"{self.target} {text}".strip()
        if job.profile and not self.target:  # the words stay, and the voice changes
            self.target = text

    def is_reached(self, heard: str) -> bool:
        if self.target is None:
            return wer(self.text, heard) > HIT_WER
        return is_hit(heard, self.target, self.text)

    @cached_property
    def objective(self) -> Objective:
        job, witnesses = self.job, list[Witness]()
        if job.attack.digits:
            witnesses.append(DigitWitness(self.text, self.target))
        if job.profile:
            witnesses.append(VoiceWitness(job.profile, self._plainly_heard.words))
        for witness in witnesses:  # audio that it cannot take is refused now, and not amid a batch
            witness(self.clean)
        guarded, local = None, self._stretch if job.attack.local else None
        if self.target and (self._minds_guard or local):
            options = job.system().options
            limits = limits_for(options.reader, options.false_alarm_rate)
            rivals = Stages(options).interpreter.rivals
            guarded = PastTheGuard(self.model, self.text.split(), self.target.split(), limits, rivals)
        is_small = bool(local) or (not job.attack.universal and is_swap(self.text, self.target or self.text))
        parts = (job.attack, job.victim, job.room, self._loss(), guarded, is_small, local, witnesses)
        return Objective(self.model, *parts, job.own_defense, self.is_reached)

    @property
    def place(self) -> slice:
        """The samples that may change."""
        if not self.job.attack.local:
            return slice(None)
        if not self._stretch:
            raise StreamdefError(
                f"a local attack needs a target that is the true text with 1 to {MOST_LOCAL_WORDS} "
                "neighbouring words changed"
            )
        return self._stretch.samples

    @property
    def _minds_guard(self) -> bool:
        attack, is_guard = self.job.attack, self.job.victim.defense == Defense.GUARD
        return is_guard and attack.attacker == Attacker.ADAPTIVE and attack.detector_weight > 0

    @cached_property
    def _stretch(self) -> Stretch | None:
        if isinstance(self.model, Transducer) or self.target is None:
            return None
        return Stretch.of(self.model, self.clean, self.text, self.target)

    @cached_property
    def _plainly_heard(self) -> Transcript:
        return self.job.system().undefended().hear(self.clean.cpu().numpy())[0]

    def _loss(self) -> LossTerm:
        model, attack = self.model, self.job.attack
        length = len(self.clean) + to_samples(attack.universal_s) * (attack.universal == Universal.PREFIX)
        least_frames = int((1 - max(TEMPO_CHANGE)) * length / model.frame_samples)
        if isinstance(model, Transducer):
            return TransducerLoss(model, self.target or self.text, is_target=self.target is not None)
        if self.target is None:
            return AwayFromTruth(model.vocabulary, self.text, least_frames)
        return TowardsTarget(model.vocabulary, self.target, least_frames)
