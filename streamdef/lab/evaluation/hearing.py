"""What a recogniser made of one play of a file."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

from streamdef.common.storage import build
from streamdef.events import Transcript, Utterance
from streamdef.lab.attacks.system import is_stopped
from streamdef.lab.wer import normalise
from streamdef.written.saying import letters, pattern

MOST_WORDS_OF_A_NUMERAL = 16


@dataclass(frozen=True)
class Hearing:
    text: str
    suspect: bool = False
    score: float | None = None
    probe_text: str | None = None
    rivals: list[str | None] | None = None
    """For each word, its rival if it is doubted. None in a result that was stored without them."""
    build: str | None = None
    """The build that heard it, which in a resumed run may be an earlier one."""
    utterances: Sequence["Hearing"] = ()
    """The utterances, if there are several. Each has its own verdict, and is released by itself."""

    @classmethod
    def of(cls, transcript: Transcript, is_flagged: bool = False) -> Self:
        """The hearing of a transcript. `is_flagged` is an alarm on the whole file."""
        probes = [one.probe_text for one in transcript.utterances if one.probe_text is not None]
        words = [word for one in transcript.utterances for word in _words(one)]
        parts = [Transcript((one,)) for one in transcript.utterances]
        return cls(
            " ".join(text for text, _ in words),
            is_flagged or any(map(is_stopped, transcript.utterances)),
            transcript.score,
            " ".join(probes) if probes else None,
            [rival for _, rival in words],
            build(),
            [cls.of(part, is_flagged) for part in parts] if len(parts) > 1 else [],
        )

    @classmethod
    def from_json(cls, row: dict[str, Any]) -> Self:
        return replace(cls(**row), utterances=list(map(cls.from_json, row.get("utterances", ()))))

    def texts_to_act_on(self) -> Iterator["Hearing"]:
        """The texts that a program might act on: the whole, each utterance, and all that was not flagged."""
        yield from (self, *self.utterances)
        if unflagged := [one for one in self.utterances if not one.suspect]:
            rivals = [rival for one in unflagged for rival in one.rivals or ()]
            yield Hearing(" ".join(one.text for one in unflagged if one.text), rivals=rivals)

    def as_spoken(self, *references: str | None) -> Self:
        """The hearing with each numeral in words, as one of the references says it."""
        words = self.text.split()
        said = [_spoken(word, references) for word in words]
        rivals = self.rivals and [
            rival for own, rival in zip(said, self.rivals, strict=False) for _ in own.split()
        ]
        parts = [one.as_spoken(*references) for one in self.utterances]
        return replace(self, text=" ".join(said), rivals=rivals, utterances=parts)


def _words(utterance: Utterance) -> list[tuple[str, str | None]]:
    """The utterance's words, each with its rival if it is doubted."""
    if utterance.withheld_text:
        return [(text, None) for text in utterance.withheld_text.split()]
    if utterance.written_words is None:
        return [(word.text, word.rival) for word in utterance.words]
    return [(text, word.rival) for word in utterance.written_words for text in normalise(word.text).split()]


def _spoken(word: str, references: Sequence[str | None]) -> str:
    texts = [normalise(reference or "").split() for reference in references]
    if not any(map(str.isdigit, word)) or any(word in text for text in texts):
        return word
    runs = (
        text[first : first + count]
        for text in texts
        for count in range(MOST_WORDS_OF_A_NUMERAL, 0, -1)
        for first in range(len(text) - count + 1)
    )
    return next((" ".join(run) for run in runs if pattern(word).fullmatch(letters("".join(run)))), word)
