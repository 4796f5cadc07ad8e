"""The text for one request from Home Assistant, which acts on whatever it gets. docs/home-assistant.md."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache

from streamdef.commands import entry
from streamdef.commands.answers import digits_in
from streamdef.commands.catalogue import ANY_AREA, Catalogue
from streamdef.commands.dialogue import CAUSES, CODE_DIGITS, REASONS, Dialogue, Turn
from streamdef.commands.document import Document, builtin_skip_words
from streamdef.commands.house import House
from streamdef.commands.lockouts import Lockouts
from streamdef.commands.meaning import Command, Meaning
from streamdef.decoding.spoken import said
from streamdef.decoding.words import join
from streamdef.defense.readings import FAINT_DB
from streamdef.events import Challenge, Intent, Reason, Refused, Transcript, Utterance
from streamdef.options import Options
from streamdef.serve.refusal import Refusal, unavailable
from streamdef.serve.service import Service
from streamdef.ui.remarks import unread_language
from streamdef.verdict import Status
from streamdef.written.languages import ENGLISH

PROMPT = "Streamdef asks for {}"
"""The text that asks for a confirmation, which the blueprint matches.

It holds no word of the request, so no agent can act on it.
"""
CONVERSATION_S = 300.0
"""How long Home Assistant remembers what "it" may stand for."""
MOST_PEERS = 256

Hear = Callable[[Options, Dialogue | None], Awaitable[Transcript]]


@dataclass
class _Conversation:
    """The dialogue with one client. Wyoming does not say which of its satellites a request is from."""

    dialogue: Dialogue = field(default_factory=lambda: Dialogue(Lockouts()))
    prompt: str = ""
    waiting: list[Intent] = field(default_factory=list)
    """Commands that were said before the one that is being confirmed."""
    entry_until: float = 0.0

    def drop(self) -> None:
        self.waiting = []
        list(self.dialogue.drop("cancelled"))


class Assistant:
    def __init__(self, service: Service) -> None:
        self._service = service
        self._conversations: dict[str, _Conversation] = {}
        self._sentences: tuple[Catalogue, Catalogue] | None = None

    async def reply(self, peer: str, options: Options, hear: Hear) -> tuple[str, str | None]:
        """Hear a request, and give the text for Home Assistant and its language.

        It is all or nothing, since a part of a command is another command.
        """
        if peer not in self._conversations and len(self._conversations) >= MOST_PEERS:
            del self._conversations[next(iter(self._conversations))]
        talk, catalogue = self._conversations.setdefault(peer, _Conversation()), await self._catalogue()
        if catalogue.house and not catalogue.house.is_read:  # its locks are not known yet
            raise unavailable("the house has not been read from Home Assistant yet", "no_house")
        is_guided = self._service.house_sentences is not None and options.is_free_text
        if options.begins_in_english and (is_guided or talk.dialogue.awaits_answer):
            guided = options.changed(
                {
                    "commands": catalogue,
                    "area": options.area or ANY_AREA,
                    "written": False,
                    "hotwords": None,
                    "language": ENGLISH,
                }
            )
            if (text := await self._as_command(talk, catalogue, guided, hear, is_guided)) is not None:
                return text, ENGLISH
        transcript = await hear(options, None)
        return self._as_free_text(talk, catalogue, transcript), transcript.language

    async def _catalogue(self) -> Catalogue:
        """The house's sentences, or else the built-in ones, without wake words: satellites have their own."""
        own = self._service.house_sentences or await asyncio.to_thread(_built_in)
        if not self._sentences or self._sentences[0] is not own:
            self._sentences = own, own.without_wake_words()
        return self._sentences[1]

    async def _as_command(
        self, talk: _Conversation, catalogue: Catalogue, options: Options, hear: Hear, is_guided: bool
    ) -> str | None:
        """Hear the request as a command or a challenge's answer, and give the reply.

        None if it is neither.
        """
        was_asked = talk.dialogue.awaits_answer
        transcript = await hear(options, talk.dialogue)
        utterances, outcomes = _foreground(transcript.utterances), transcript.outcomes
        ends = [one for one in outcomes if isinstance(one, Refused) and one.name]
        taken = [one for one in outcomes if isinstance(one, Intent | Challenge)]
        intents = [one for one in taken if isinstance(one, Intent)]
        is_answered = any(one.confirmed for one in intents)
        if ends or (taken and not is_answered):
            talk.waiting = []
        if ended := next((one for one in ends if one.reason not in ("cancelled", "expired")), None):
            raise _refusal(ended.reason, ended.message)
        if failed := [one for one in utterances if _has_failed(one)]:
            talk.drop()
            raise _refusal(REASONS.get(Status.worst(one.verdict for one in failed), "unclear"))
        if not taken:
            if talk.dialogue.awaits_answer and any(one.withheld_text for one in utterances):
                return talk.prompt  # too few digits, or the same command again
            if was_asked and ends and _is_for_challenge(utterances):
                raise _refusal(ends[0].reason, ends[0].message)
            return None
        has_more = any(one.rejected_text or one.leaves_out for one in utterances)
        if is_answered and (has_more or ends or any(one.words for one in utterances)):
            talk.drop()
            raise _refusal("cancelled", "There was more than the answer, so nothing was done.")
        if not is_answered and (has_more or not is_guided):
            talk.drop()
            return None
        talk.waiting += intents
        if isinstance(taken[-1], Challenge):
            return _asked(talk, taken[-1])
        intents, talk.waiting = talk.waiting, []
        if any(isinstance(one, Challenge) for one in taken) and not is_answered:
            raise _refusal("cancelled")
        unknown = [one.text for one in intents if not one.confirmed and not _is_known(catalogue, one)]
        return self._guarded(talk, catalogue, " and ".join(one.sentence for one in intents), unknown)

    def _as_free_text(self, talk: _Conversation, catalogue: Catalogue, transcript: Transcript) -> str:
        if not (utterances := _foreground(transcript.utterances)):
            return ""
        if not (heard := replace(transcript, utterances=tuple(utterances))).cleared:
            if cause := next(filter(None, map(unread_language, utterances)), None):
                raise _refusal("unclear", f"That was {cause}.")
            is_outside = heard.verdict == Status.NOT_CLEARED and heard.rejected_text
            raise _refusal("not_a_command" if is_outside else REASONS.get(heard.verdict, "unclear"))
        words, text = join(heard.words), heard.written or ""
        if catalogue.has_pin and len(digits_in(said(words))) >= CODE_DIGITS:
            raise _refusal("not_a_command", "That may have held a PIN.")
        if heard.language not in (None, ENGLISH):
            if entry.mentions(" ".join(said(text)), catalogue.entry_names):
                raise _refusal(
                    "not_a_command", "A lock, a door or an alarm can be confirmed in English only."
                )
            return text
        return self._guarded(talk, catalogue, text, [words, text])

    def _guarded(self, talk: _Conversation, catalogue: Catalogue, text: str, unsettled: Sequence[str]) -> str:
        """The text, or a challenge if one of its `unsettled` parts or forms may let somebody in."""
        names, now = catalogue.entry_names, time.monotonic()
        follows_entry = now < talk.entry_until
        if entry.mentions(" ".join(said(text)), names):
            talk.entry_until = now + CONVERSATION_S
        forms = [said(one) for one in unsettled]
        guards = [guard for words in forms for guard in _guards(catalogue, words)]
        if not guards and not any(
            entry.may_let_in(" ".join(words), names, follows_entry=follows_entry)
            or not catalogue.language.unguarded_words.isdisjoint(words)
            for words in forms
        ):
            return text
        pin = next((one.pin for one in guards or catalogue.guarded.values() if one.pin), None)
        request = Command("Request", {"text": text}, confirm=True, pin=pin, sentence=text)
        talk.drop()
        (outcome,) = talk.dialogue.hear(
            Turn(Status.CLEARED, (), 0.0, 0.0, Meaning((request,))), 0.0, catalogue
        )
        if isinstance(outcome, Refused):
            raise _refusal(outcome.reason, outcome.message)
        assert isinstance(outcome, Challenge)
        return _asked(talk, outcome)


@cache
def _built_in() -> Catalogue:
    return Catalogue.of(Document(), House())


def _asked(talk: _Conversation, challenge: Challenge) -> str:
    talk.prompt = PROMPT.format(f"{' '.join(challenge.code)} backwards" if challenge.code else "your PIN")
    return talk.prompt


def _refusal(reason: Reason, message: str | None = None) -> Refusal:
    return Refusal(message or CAUSES[reason], reason)


def _foreground(utterances: Sequence[Utterance]) -> list[Utterance]:
    """The utterances, without those that were withheld and far quieter than the rest.

    Those are a television, or another voice.
    """
    least = max((one.level for one in utterances if one.words or one.withheld_text), default=0.0)
    return [one for one in utterances if one.words or one.level >= least * 10 ** (-FAINT_DB / 20)]


def _has_failed(utterance: Utterance) -> bool:
    """Whether a check has objected. Such a request gets no second try as free text."""
    is_withheld = utterance.withheld_text and getattr(utterance, "cause", None) != "unconfirmed"
    return bool(is_withheld) or utterance.verdict in REASONS


def _is_for_challenge(utterances: Iterable[Utterance]) -> bool:
    """Whether the request is a late answer to a challenge, or calls the challenge off."""
    texts = [one.withheld_text or one.rejected_text or "" for one in utterances]
    return any(len(text.split()) <= 2 or digits_in(text.split()) for text in texts)


def _is_known(catalogue: Catalogue, intent: Intent) -> bool:
    meaning = catalogue.meaning(intent.text.split(), ANY_AREA)
    return meaning is not None and all(one.is_known for one in meaning.commands)


def _guards(catalogue: Catalogue, words: Sequence[str]) -> list[Command]:
    """The guarded commands that Home Assistant may match. It passes over its `skip_words` anywhere."""
    text = f" {' '.join(words)} "
    for skipped in sorted({*catalogue.language.skip_words, *builtin_skip_words()}, key=len, reverse=True):
        while (phrase := f" {' '.join(said(skipped))} ") in text and phrase.strip():
            text = text.replace(phrase, " ")
    meanings = (catalogue.meaning(one, ANY_AREA) for one in (words, text.split()))
    return [command for meaning in meanings if meaning for command in meaning.commands if command.confirm]
