"""Hear a sentence of a fixed language: find it, weigh its meaning against the others, and say when it ends.

docs/voice-commands.md gives the rules. Their limits were chosen on the tuning sets of bench/orders.py.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

from streamdef.decoding.ctc import CtcReading, of_ctc
from streamdef.decoding.stakes import NEGATIONS
from streamdef.decoding.words import Word
from streamdef.defense.comparison import OtherMeanings
from streamdef.defense.probe import Probe
from streamdef.interpreters.base import Interpreter, Pace
from streamdef.interpreters.choosing import LEAST_LIMIT, MARGIN_NATS, SURE_NATS, Choice, limit_for, weighed
from streamdef.interpreters.foreground import REACH_S, Foreground
from streamdef.interpreters.spotting import Language, Sentence, Spot, Spotter
from streamdef.options import Options
from streamdef.segment import Hypothesis, Part, Segment
from streamdef.settings import Defense

LOST_NATS = 6.0
"""How much worse than another's a reading's best sentence must fit to have no say in the choice."""
NEAR_NATS = 8.0
"""How far past its limit a sentence may be, for speech that was probably meant as a command."""
PACE_NATS, BEGINNING_NATS = 20.0, 8.0
"""The regrets up to which a reading probably says a sentence, or probably begins one."""
BEFORE_NEGATION_S = 4.0
EDGE_S = 0.12
"""About how far apart two readings put the same word."""


class Sentences(Interpreter):
    def __init__(self, options: Options, language: Language) -> None:
        super().__init__(options)
        self._language = language
        self._is_guarded = options.defense == Defense.GUARD
        """Whether readings beside the view have a say.

        Any other defense than the guard is all in its view.
        """
        self.rivals = OtherMeanings(language.start, language.meaning)

    def pace(self, segment: Segment, quiet_s: float = 0.0) -> Pace | None:
        spotter = self._spotter(segment)
        own = spotter.foreground.own(spotter.reading.words())
        if not own or segment.start_s + own[-1].end + quiet_s > segment.end_s:
            return None
        spot = spotter.spot(PACE_NATS)
        if spot and spot.sentence.meaning.commands and not _is_negated(own, spot.sentence, 0.0):
            # A poor fit may be the beginning of another sentence: "set the heating to" is near "... to ten".
            is_begun = spot.sentence.found.regret > LEAST_LIMIT and spotter.begins_sentence(LEAST_LIMIT)
            end_s = segment.start_s + max(spot.words_s[1], own[-1].end)
            return Pace(is_begun or self._language.may_go_on(spot.sentence.meaning), end_s)
        is_open = spot or any(word.text in NEGATIONS for word in own[-3:])
        return Pace(may_go_on=True) if is_open or spotter.begins_sentence(BEGINNING_NATS) else None

    def continues(self, earlier: Segment, segment: Segment) -> bool:
        spotter, first_part = self._spotter(segment), self._spotter(earlier)
        from_s = max(word.end for word in first_part.foreground.own(first_part.reading.words())) + 2 * REACH_S
        own = spotter.foreground.own(spotter.reading.words())
        before, after = (
            [word for word in own if (word.start >= from_s) == is_new] for is_new in (False, True)
        )
        if not after or any(word.text in NEGATIONS for word in before[-3:]):
            return True
        if (spot := spotter.spot(PACE_NATS)) and spot.words_s[0] < from_s < spot.words_s[1]:
            return True
        first = first_part.spot(PACE_NATS)
        return (
            after[0].text in first.sentence.found.node.words
            if first
            else spotter.begins_sentence(BEGINNING_NATS)
        )

    def __call__(self, segment: Segment) -> Hypothesis:
        spotter = self._spotter(segment)
        foreground, spotters = spotter.foreground, [spotter]
        if self._is_guarded:
            spotters.append(replace(spotter, reading=of_ctc(segment.readings.plain)))
        spots = filter(None, (one.spot() for one in spotters))
        spot = min(spots, key=lambda one: one.sentence.cost, default=None)
        start_s, end_s = _stretch(spot, spotters)
        own = [word for word in foreground.own(spotter.reading.words()) if start_s <= word.start <= end_s]
        is_lone = len(own) <= 1 or (
            len(own) == 2 and spot is not None and len(spot.sentence.found.words) == 1
        )
        lone_s = foreground.lone_word_s() if is_lone and self._is_guarded else None
        if lone_s and own and not lone_s[0] <= own[-1].start <= lone_s[1]:
            lone_s = None
        if not (own or lone_s):
            return segment.rejected()
        words_s = lone_s or (spot.words_s if spot else (own[0].start, own[-1].end))
        if not (part := segment.part(start_s, end_s, words_s, is_lone_word=bool(lone_s))):
            return segment.rejected()
        choice = self._choice(part, is_lone=bool(lone_s))
        rejected = replace(segment.rejected(), is_speech=self._is_speech(part, is_lone=bool(lone_s)))
        if (
            not choice
            or choice.excess > NEAR_NATS
            or not (choice.is_clear or segment.words or rejected.is_speech)
        ):
            return rejected
        sentence = choice.sentence
        words = choice.reading.spelling(sentence.found.words).words
        if not words or self._is_negated(segment, part, sentence, foreground):
            return rejected
        last_s = words[-1].end + part.start_s - segment.start_s + 2 * REACH_S
        is_cut_short = self._language.may_go_on(sentence.meaning) and foreground.may_mask(last_s, last_s + 1)
        if not choice.is_clear or is_cut_short or not _wakes_clearly(choice, words, part):
            return replace(rejected, meaning=sentence.meaning)
        leaves_out = bool(spot and (math.isfinite(spot.start_s) or math.isfinite(spot.end_s)))
        final = tuple(word.shifted(part.start_s) for word in words)
        return Hypothesis(
            final, range(len(final)), self.rivals, meaning=sentence.meaning, part=part, leaves_out=leaves_out
        )

    def _spotter(self, segment: Segment, reading: CtcReading | None = None) -> Spotter:
        view = of_ctc(segment.reading)
        return Spotter(
            self._language, reading or view, Foreground(segment.samples, (reading or view).words())
        )

    def _choice(self, part: Part, *, is_lone: bool) -> Choice | None:
        """Weigh the sentences that a part's readings propose.

        A third reading is made only where the view and the plain one leave any doubt.
        """
        view = self._spotter(part)
        if not self._is_guarded:
            return weighed([view], [view.sentences()], [view, view])
        plain = self._spotter(part, of_ctc(part.readings.plain))
        found = [view.sentences(), plain.sentences()]
        choice = weighed([view, plain], found, [view, plain])
        is_sure = all(one and one[0].found.regret <= SURE_NATS for one in found)
        if choice and choice.is_clear and is_sure and choice.margin >= 2 * MARGIN_NATS and not is_lone:
            return choice
        aided = [self._spotter(part, of_ctc(one)) for one in part.readings.aided]
        found += (one.sentences() for one in aided)
        if is_lone:  # the view and the plain reading mishear a lone word alike, so neither has a veto
            return weighed([view, *aided], found, aided, may_dispute=False)
        spotters = [view, plain, *aided]
        regrets = [min((one.found.regret for one in own), default=math.inf) for own in found]
        least = min(regrets[0], regrets[-1])  # not the plain reading's, which is what any attack is fitted to
        fitting = [one for one, regret in zip(spotters, regrets, strict=True) if regret <= least + LOST_NATS]
        choice = weighed(fitting, found, spotters)
        is_plain_alone = choice and least > choice.limit + LOST_NATS
        return None if is_plain_alone else choice

    @staticmethod
    def _is_speech(part: Part, *, is_lone: bool) -> bool:
        """Whether the part is a lone word in which at least two readings hear something.

        Noise gives stray words, but seldom in two readings.
        """
        return is_lone and sum(bool(one.words()) for one in (part.reading, *part.readings.aided)) > 1

    def _is_negated(self, segment: Segment, part: Part, sentence: Sentence, foreground: Foreground) -> bool:
        """Whether any reading has a negation in or around the sentence.

        In the sentence's own stretch, the guard looks for a "don't" too. Around it, only this does.
        """
        heard = [*segment.reading.words(), *(segment.readings.plain.words() if self._is_guarded else ())]
        if part.readings.is_cut and self._is_guarded:
            shift_s = part.start_s - segment.start_s
            heard += (word.shifted(shift_s) for word in part.readings.uncut(Probe.SOFT).words())
        return _is_negated(foreground.own(heard), sentence, part.start_s - segment.start_s)


def _is_negated(heard: Sequence[Word], sentence: Sentence, start_s: float) -> bool:
    """Whether a negation that the sentence lacks lies in it, after it, or shortly before `start_s`."""
    said = {*sentence.found.words, *sentence.found.spellings}
    return any(word.text in NEGATIONS - said for word in heard if word.end >= start_s - BEFORE_NEGATION_S)


def _stretch(spot: Spot | None, spotters: Sequence[Spotter]) -> tuple[float, float]:
    """The time span of the sentence, or else of the foreground.

    It has no limit on a side that has no other words.
    """
    foreground = spotters[0].foreground
    words = [word for one in spotters for word in one.reading.words()]
    start_s, end_s = foreground.span_s
    if spot:
        start_s, end_s = min(start_s, spot.words_s[0]), max(end_s, spot.words_s[1])
    start_s, end_s = start_s - EDGE_S, end_s + EDGE_S
    return (
        max(
            spot.start_s if spot else -math.inf,
            start_s if any(w.start < start_s for w in words) else -math.inf,
        ),
        min(
            spot.end_s if spot else math.inf,
            end_s if any(w.end > end_s + EDGE_S for w in words) else math.inf,
        ),
    )


def _wakes_clearly(choice: Choice, words: Sequence[Word], part: Part) -> bool:
    """Whether the wake word before a command, if there is one, is within its own limit of regret.

    The limit of a long command would let another word pass for it.
    """
    meaning, found = choice.sentence.meaning, choice.sentence.found
    if not (meaning.wakes and meaning.commands):
        return True
    count = next(
        n
        for n in range(1, len(words))
        if found.words[n:][: len(meaning.commands[0].words)] == meaning.commands[0].words
    )
    until_s = (words[count - 1].end + words[count].start) / 2
    for reading in (choice.reading, of_ctc(part.reading), of_ctc(part.readings.plain)):
        head = reading.only(-math.inf, until_s)
        own, free = head.log_likelihoods([found.spellings[:count], head.free_words]).tolist()
        if free - own <= limit_for(3, -free):
            return True
    return False
