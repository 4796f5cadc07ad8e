"""A ROVER vote (Fiscus 1997) among several readings of the same audio."""

from collections import Counter
from collections.abc import Sequence

from rapidfuzz.distance import Levenshtein

from streamdef.decoding.words import Word, join


def vote(readings: Sequence[list[Word]]) -> list[Word]:
    """Align all readings to the most central one, and take the commonest entry of each slot."""
    texts = [[word.text for word in reading] for reading in readings]
    centre = min(texts, key=lambda text: sum(Levenshtein.distance(text, other) for other in texts))
    ballots = []
    for reading, text in zip(readings, texts, strict=True):
        # Odd slots stand for the centre's words, even ones for the gaps around them.
        slots: list[list[Word]] = [[] for _ in range(2 * len(centre) + 1)]
        for op in Levenshtein.opcodes(centre, text):
            for n, word in enumerate(reading[op.dest_start : op.dest_end]):
                slots[2 * op.src_start if op.tag == "insert" else 2 * (op.src_start + n) + 1].append(word)
        ballots.append(slots)
    words = []
    for entries in zip(*ballots, strict=True):
        spellings = [join(entry) for entry in entries]
        words += entries[spellings.index(Counter(spellings).most_common(1)[0][0])]
    return words
