"""With written text: which model leads in an utterance, and in which language.

The English model leads wherever it can, since it streams and has the finer checks. The second reader takes
over in other languages, and where only it has heard a word. Under `off` it leads unless it leaves a gap.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache

import numpy as np

from streamdef.audio import Samples
from streamdef.decoding.greedy import is_credible, without_hums
from streamdef.decoding.reading import Passage
from streamdef.decoding.words import Word, join, middle_s
from streamdef.models.loading import load_second_reader
from streamdef.options import Options
from streamdef.segment import Unread
from streamdef.settings import Defense
from streamdef.stream.stages import Stages
from streamdef.stream.utterance import OpenUtterance
from streamdef.written import evidence
from streamdef.written.gaps import gaps
from streamdef.written.languages import ENGLISH, can_write, identify
from streamdef.written.reader import SecondReader

Reread = Callable[[Stages, Passage | None], OpenUtterance]
"""Reads the same utterance under other stages. If the second reader leads there, its passage is given."""

FAINTEST = 0.4
"""The least confidence of a word that neither model is sure of."""
SWITCHING_WORDS = 3
"""The fewest words that change the language of a stream that has one. Fewer may be "OK" or a name."""


class Router:
    """Chooses the leading model and the language for one stream's utterances, until its options change."""

    def __init__(self, options: Options) -> None:
        self.options = options
        self.is_routing = options.writes and options.is_free_text and options.begins_in_english
        self.language: str | None = ENGLISH
        """The language of the latest speech. None if it is none of ours."""
        self._others = tuple(code for code in options.languages if code != ENGLISH)
        self._has_heard, self._is_off = False, options.defense == Defense.OFF
        self._stages: dict[tuple[bool, bool], Stages] = {}
        self.stages = (
            self._of(is_english=True, reader_leads=self._is_off) if self.is_routing else Stages(options)
        )
        """The stages under which the next utterance begins."""
        if self.is_routing:
            self._reader = SecondReader(
                load_second_reader(options), options.languages, options.bias, not self._is_off
            )
            # Draws of its own, so that a seed gives the same checked words with and without written text.
            self._rng = np.random.default_rng(None if options.seed is None else [options.seed, 1])

    def choose(
        self, first: OpenUtterance, samples: Samples, context: Samples, until_s: float, reread: Reread
    ) -> OpenUtterance:
        """The utterance, read in the best way. `first` has been read if the English model leads in it.

        Words from `until_s` on are left to the next.
        """
        has_read = not first.stages.options.second_reader_leads
        english = cache(lambda: first if has_read else reread(self.english, None))

        def heard() -> Sequence[Word]:
            return english().words or english().reading

        def write(reader: SecondReader) -> Passage:
            own = first.words if has_read and first.words else None
            passage = reader.write(samples, first.start_s, self._rng, context, own)
            return replace(passage, words=tuple(one for one in passage.words if middle_s(one) < until_s))

        passage = write(self._reader)
        language = self._language_of(passage.words, heard) if self._others else ENGLISH
        if language == ENGLISH:
            if not can_write((ENGLISH,), join(passage.words)):
                passage = write(replace(self._reader, languages=(ENGLISH,)))
            is_enough = (
                self._is_off and _is_sure(passage) and not any(gaps(passage.words, samples, first.start_s))
            )
            if is_enough or (self._may_promote and not english().words and self._is_speech(passage, heard)):
                chosen = reread(self._of(is_english=True, reader_leads=True), passage)
            else:
                chosen = english()
                chosen.second = passage
        else:
            is_readable = language is not None and self.options.may_leave_english
            if not (is_readable and self._is_speech(passage, heard)):
                passage = Passage(passage.reading)
            chosen = reread(self._of(is_english=False, reader_leads=True), passage)
            if not is_readable and (language or without_hums(heard())):
                chosen.unread = Unread(language)
        self._has_heard |= bool(chosen.words)
        if self.options.may_leave_english and (chosen.words or chosen.unread):
            self.language, is_english = language, language == ENGLISH
            self.stages = self._of(is_english=is_english, reader_leads=self._is_off or not is_english)
        return chosen

    @property
    def english(self) -> Stages:
        """The stages in which the English model leads."""
        return self._of(is_english=True, reader_leads=False)

    @property
    def _may_promote(self) -> bool:
        """Whether a word that only the reader has heard gets out. It is checked, but by that model."""
        return not self.options.acts and (self._is_off or self.options.defense == Defense.GUARD)

    def _is_speech(self, passage: Passage, heard: Callable[[], Sequence[Word]]) -> bool:
        """Whether the reader's words are speech: it is sure of them, or the English model bears them out.

        A stream's first sound is likelier to be meant than a rustle between its sentences.
        """
        least = FAINTEST if self._has_heard else 0.0
        return _is_sure(passage) or (
            any(word.confidence > least for word in passage.words)
            and evidence.is_borne_out(passage.words, heard())
        )

    def _language_of(self, written: Sequence[Word], heard: Callable[[], Sequence[Word]]) -> str | None:
        """The language of an utterance, or None if it is none of ours.

        The English model is asked only where the reader's own words leave a doubt.
        """
        is_abroad = self.language not in (ENGLISH, None)
        foreign = evidence.foreign_sentences(written, self.options.languages)
        telling = [
            word
            for sentence in foreign
            if evidence.is_sure(sentence)
            and (len(sentence) >= SWITCHING_WORDS or len(sentence) == len(written))
            if is_abroad or evidence.is_surer(sentence, heard())
            for word in sentence
        ]
        if len(telling) >= SWITCHING_WORDS or (telling and not self._has_heard):
            return identify(join(word for sentence in foreign for word in sentence), self._others)
        if evidence.is_gibberish(written, heard, is_expected=self.language is None):
            return None
        if is_abroad and not written and is_credible(heard()):
            return ENGLISH if evidence.sounds_english(heard()) else None
        if is_abroad and (foreign or len(written) < SWITCHING_WORDS):
            return self.language
        return ENGLISH

    def _of(self, *, is_english: bool, reader_leads: bool) -> Stages:
        if (key := (is_english, reader_leads)) not in self._stages:
            language = ENGLISH if is_english else ",".join(self._others)
            self._stages[key] = Stages(self.options.narrowed(language, reader_leads=reader_leads))
        return self._stages[key]


def _is_sure(passage: Passage) -> bool:
    return bool(passage.words) and not evidence.is_made_up(passage.words)
