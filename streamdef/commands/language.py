"""All that may be said: a wake word, then commands that "and" joins, among words of courtesy."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Self

from hassil.intents import Intents

from streamdef.commands.automaton import ANY, END, GAP, Position, TooLarge
from streamdef.commands.document import is_builtin
from streamdef.commands.risks import DETERMINERS, Risk, find_risks, may_be_risky
from streamdef.commands.templates import Block, Compiler, Mark, Sentences
from streamdef.decoding.signs import tokens
from streamdef.errors import StreamdefError

FILLERS = ("", "um", "uh", "okay", "ok", "hey", "alright", "and", "now")
BEFORE = ("", "please", "can you", "could you", "can you please", "could you please")
AFTER = ("", "please", "now", "now please", "thanks", "thank you")
JOINERS, MOST_COMMANDS = ("and", "and then", "then"), 3
LEAST_FIXED_WORDS = 2
"""The fewest fixed words beside a wildcard in a risky sentence.

With fewer, nearly any speech could match it.
"""
MOSTLY_WILDCARD = f"a risky sentence needs {LEAST_FIXED_WORDS} words of its own beside a wildcard"

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Language:
    sentences: Sentences
    start: int
    entries: Mapping[Block, int]
    """The state at which each template begins. One that cannot be used is left out."""
    risks: Mapping[str, Sequence[Risk]]
    """By intent, the user's own wordings that unlock, open, disarm, pay or buy."""
    faults: Mapping[str, Sequence[Block]]
    """The reason for each thing that is left out, with the templates that it is missing from."""
    skip_words: Sequence[str]
    unguarded_words: frozenset[str]
    """The words of the risky sentences that are left out. Home Assistant still has those sentences."""

    @classmethod
    def compile(cls, intents: Intents, wake_words: Sequence[str]) -> Self:
        compiler = Compiler(sentences := Sentences(), intents)
        entries: dict[Block, int] = {}
        faults: dict[str, list[Block]] = defaultdict(list)
        for block in _blocks(intents):
            try:
                entry = compiler.sentence(block)
                _check(sentences, block, entry)
            except TooLarge:
                raise
            except (StreamdefError, RecursionError) as error:
                block.faults[:] = [str(error) if isinstance(error, StreamdefError) else "it is too long"]
            else:
                entries[block] = entry
            for fault in dict.fromkeys(block.faults):
                if is_guarded(block):
                    raise StreamdefError(_named(block, fault))
                faults[fault].append(block)
        if not entries:
            causes = (_named(blocks[0], fault) for fault, blocks in faults.items())
            raise StreamdefError(next(causes, "there are no `intents`"))
        own = (entry for block, entry in entries.items() if not is_builtin(block.intent, block.data))
        risks = find_risks(sentences, own)
        # What is left out may have been the one wording that showed the intent to be risky.
        unguarded: set[str] = set()
        for block in {block for blocks in faults.values() for block in blocks} - entries.keys():
            if not is_builtin(block.intent, block.data) and (
                MOSTLY_WILDCARD in block.faults or may_be_risky(block)
            ):
                risks.setdefault(block.intent, []).append(Risk((), {}, ()))
                rules = intents.expansion_rules | block.data.expansion_rules
                texts = [
                    rules[name].text or "" for name in re.findall("<(.+?)>", block.text) if name in rules
                ]
                unguarded.update(
                    re.findall(r"[a-z']+", re.sub(r"{.*?}", " ", " ".join([block.text, *texts])).lower())
                )
        start = _surround(compiler, list(entries.values()), wake_words)
        return cls(
            sentences,
            start,
            entries,
            risks,
            dict(faults),
            intents.skip_words,
            frozenset(unguarded) - {*DETERMINERS},
        )

    def warn(self, place: object) -> None:
        """Log the sentences and values that are left out.

        The built-in sentences for what a house lacks, such as floors, are left out quietly.
        """
        for fault, blocks in self.faults.items():
            if named := [
                one for one in blocks if one in self.entries or not is_builtin(one.intent, one.data)
            ]:
                more = f", and of {len(named) - 1} more sentences" if len(named) > 1 else ""
                what = "A value is left out of" if named[0] in self.entries else "Left out:"
                more = more if named[0] in self.entries else more.replace(" of ", " ")
                log.warning("%s: %s %s%s.", place, what, _named(named[0], fault), more)


def is_guarded(block: Block) -> bool:
    metadata = block.data.metadata or {}
    return bool("pin" in metadata or metadata.get("confirm"))


def _blocks(intents: Intents) -> Iterator[Block]:
    for name, intent in intents.intents.items():
        yield from (Block(name, data, text) for data in intent.data for text in data.sentence_texts)


def _named(block: Block, fault: str) -> str:
    return f'{block.intent}: {fault} ("{block.text[:80]}")'


def _check(sentences: Sentences, block: Block, entry: int) -> None:
    if is_builtin(block.intent, block.data) and not is_guarded(block):
        return
    if "" in sentences.following((entry,)):
        raise StreamdefError("a sentence needs a word that is not optional")
    if (
        not any(slot.is_wildcard for slot in block.slots)
        or (block.data.metadata or {}).get("confirm") is False
    ):
        return
    is_risky = is_guarded(block) or find_risks(sentences, [entry])
    if is_risky and _is_mostly_wildcard(sentences, (entry,)):
        raise StreamdefError(MOSTLY_WILDCARD)


def _is_mostly_wildcard(sentences: Sentences, start: Position) -> bool:
    """Whether some wording has a wildcard, and too few words beside it and the articles."""
    queue, seen = [(start, 0, False)], set[tuple[Position, int, bool]]()
    for position, fixed, is_wild in queue:
        for word, ends in sentences.following(position).items():
            if not word and is_wild:
                return True
            more = fixed + (word not in (ANY, *DETERMINERS))
            steps = {
                (target, more, is_wild or word == ANY)
                for target, _ in ends
                if word and more < LEAST_FIXED_WORDS
            }
            queue += steps - seen
            seen |= steps
    return False


def _surround(compiler: Compiler, entries: Sequence[int], wake_words: Sequence[str]) -> int:
    """Join the templates, with fillers, wake words, courtesies and "and" around them.

    Gives the first state.
    """
    sentences, skipped = compiler.automaton, compiler.intents.skip_words
    any_sentence, start, last = (sentences.new_state() for _ in range(3))
    for entry in entries:
        sentences.add(any_sentence, target=entry)
    state = compiler.one_of(FILLERS, start)
    if wake_words:
        if not all(map(tokens, wake_words)):
            raise StreamdefError("wake_words: one of them has no word in it")
        woken = compiler.one_of(wake_words, sentences.add(state, tag=Mark.WAKE_WORD))
        sentences.add(woken, target=END)
        sentences.add(woken, target=(both := sentences.add(state)))
        state = both
    state = compiler.one_of({*BEFORE, *skipped}, state)
    for count in range(MOST_COMMANDS):
        state = sentences.call(compiler.one_of(JOINERS, state) if count else state, any_sentence)
        sentences.add(state, target=last)
    sentences.add(compiler.one_of({*AFTER, *skipped}, last), GAP, target=END)
    return start
