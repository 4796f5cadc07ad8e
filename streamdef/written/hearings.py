"""Guard's readings where the second reader leads. docs/defense.md explains the score.

A transducer has no posteriors apart from a text, so these compare transcripts, letter by letter.
bench/languages.py gives the figures behind the limits.
"""

from collections import Counter
from collections.abc import Sequence

import numpy as np
import torch
from rapidfuzz.distance import Levenshtein

from streamdef.decoding.differences import Change, changes
from streamdef.decoding.greedy import is_credible
from streamdef.decoding.marks import bare
from streamdef.decoding.reading import Reading
from streamdef.decoding.spoken import in_letters
from streamdef.decoding.words import Word, join, middle_s
from streamdef.defense.detector import PRIOR_LETTERS, SETTLED, STRETCH_S, Evidence
from streamdef.defense.probe import Probe
from streamdef.defense.readings import Readings
from streamdef.written.languages import AUTO, identify
from streamdef.written.reader import is_made_up

PROBE_LIMITS, PLAIN_LIMITS = (0.28, 13.0), (0.25, 12.0)
"""The edits, per letter and in the worst stretch, at which a score is 1."""
DOUBTING_PROBES = 2
"""So many must hear the same rival."""


class Hearings:
    def __init__(self, readings: Readings, language: str, words: Sequence[Word]) -> None:
        """`words` are all that the view heard in the samples."""
        self._readings, self._words = readings, words
        self._language = identify(join(words)) if language == AUTO else language

    def against_plain(self, judged_s: float) -> Evidence:
        """Words before `judged_s` have had their verdict. To hear nothing is not to hear something else."""
        return self._weighed([_bare(self._readings.plain)], judged_s, PLAIN_LIMITS, counts_missing=False)

    def plain_text(self) -> str:
        """For audio in which the view heard nothing."""
        words = self._readings.plain.words()
        return " ".join(_bare(self._readings.plain)) if is_credible(words) and not is_made_up(words) else ""

    def against_probes(self, judged_s: float) -> Evidence:
        first = self._weighed([self._probed(Probe.WHITE)], judged_s, PROBE_LIMITS)
        if first.score < SETTLED:
            return first
        return self._weighed([self._probed(kind) for kind in Probe], judged_s, PROBE_LIMITS)

    def rivals(self) -> list[Change]:
        """What several probes agree on, in the place of some words."""
        text, votes = [word.text for word in self._words], Counter[Change]()
        for n, kind in enumerate(Probe):
            if votes or len(Probe) - n >= DOUBTING_PROBES:
                votes.update(changes(text, self._probed(kind)))
        return [
            change
            for change, count in votes.items()
            if count >= DOUBTING_PROBES
            and self._letters(change.words) != self._letters(text[change.first : change.end])
        ]

    def _probed(self, kind: Probe) -> list[str]:
        return _bare(self._readings.whole(kind))

    def _letters(self, words: Sequence[str]) -> str:
        """The reader writes a number now in digits and now in words."""
        return "".join(in_letters(word, self._language) for word in words)

    def _weighed(
        self,
        others: Sequence[Sequence[str]],
        judged_s: float,
        limits: tuple[float, float],
        *,
        counts_missing: bool = True,
    ) -> Evidence:
        spelled = [self._letters([word.text]) for word in self._words]
        owners = [n for n, letters in enumerate(spelled) for _ in letters] + [len(spelled) - 1]
        edits = np.zeros(len(spelled))  # for each word, as the mean of the other readings
        for other in others:
            for edit in Levenshtein.editops("".join(spelled), self._letters(other)):
                edits[owners[edit.src_pos]] += (counts_missing or edit.tag != "delete") / len(others)
        times_s = np.array([middle_s(word) for word in self._words])
        is_new = times_s >= judged_s
        per_letter = edits @ is_new / (np.array([*map(len, spelled)]) @ is_new + PRIOR_LETTERS)
        apart_s = times_s - times_s[:, None]
        stretches = (apart_s >= 0) & (apart_s < STRETCH_S) & is_new  # [first word, word]
        worst = int((stretches @ edits).argmax())
        score = max(per_letter / limits[0], stretches[worst] @ edits / limits[1])
        last = worst + int((times_s[worst:] < times_s[worst] + STRETCH_S).sum()) - 1
        return Evidence(
            round(float(score), 3), self._words[worst].start, self._words[last].end, " ".join(others[0])
        )


def _bare(reading: Reading) -> list[str]:
    with torch.inference_mode():
        return [bare(word.text) for word in reading.words()]
