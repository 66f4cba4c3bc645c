"""Finds hotwords as the text grows, with the automaton of Aho and Corasick (1975)."""

from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.applications.decoding.arcs import Pairing
from ngram_lm.applications.lattices.units import is_unspaced
from ngram_lm.errors import OptionError
from ngram_lm.runtime.kernels import F64, I64, U32, routine
from ngram_lm.text.spans import SPACE
from ngram_lm.text.tokenizing.unicode import lower, normalize


class Hotwords(NamedTuple):
    """Values are in words. Part of a phrase earns its share, which is taken back if it fails."""

    columns: I64  # By byte. Column 0 is for the bytes that no phrase has.
    width: int
    moves: U32  # A row for each state.
    earned: F64  # On arriving in a state.
    lent: F64  # For as long as the text stays in it.

    @routine
    def move(self, state: int, byte: int) -> tuple[Any, float]:
        after = np.int64(self.moves[state * self.width + self.columns[byte]])
        return after, self.earned[after] + self.lent[after] - self.lent[state]


def phrases_of(given: Iterable[str] | None, pairing: Pairing) -> list[str]:
    """Each once, as the labels would write it."""
    listed = [] if given is None else list(given) if np.iterable(given) else [given]
    if isinstance(given, str) or not all(isinstance(phrase, str) for phrase in listed):
        raise OptionError(f"hotwords= is a list of words or phrases, not {given!r:.40}")
    return list(dict.fromkeys(_as_written(phrase, pairing) for phrase in listed if phrase.strip()))


def _as_written(phrase: str, pairing: Pairing) -> str:
    def lacking(text: str) -> list[str]:
        return [x for x in text if x != " " and x.encode().translate(None, pairing.written)]

    text = " ".join(normalize(phrase).split())
    written = min(pairing.fold(text), lower(text), text.upper(), key=lambda x: len(lacking(x)))
    if letters := lacking(written):
        raise OptionError(
            f"no label writes the {letters[0]!r} of the hotword {phrase!r:.60}; spell it as the"
            " network would"
        )
    return written


def automaton(phrases: list[str], has_spaces: bool) -> Hotwords:
    patterns = {_pattern(phrase, has_spaces): phrase.count(" ") + 1 for phrase in phrases}
    alphabet = sorted({*b"".join(patterns)})
    columns = np.zeros(256, np.int64)
    columns[alphabet] = range(1, len(alphabet) + 1)
    shares = {b"": 0.0}
    for pattern, words in patterns.items():
        for size in range(1, len(pattern) + 1):
            share = words * len(pattern[:size].lstrip()) / len(pattern) * (size < len(pattern))
            shares[pattern[:size]] = max(shares.get(pattern[:size], 0), share)
    prefixes = sorted(shares, key=len)
    states = {prefix: state for state, prefix in enumerate(prefixes)}
    moves = np.zeros((len(states), len(alphabet) + 1), np.uint32)
    earned, lent = np.zeros((2, len(states)))
    children: list[list[int]] = [[] for _ in prefixes]
    for prefix in prefixes[1:]:
        children[states[prefix[:-1]]].append(states[prefix])
    suffixes = [0] * len(states)  # The longest proper suffix that is a state too.
    for state, prefix in enumerate(prefixes):
        suffix = suffixes[state]
        moves[state] = moves[suffix]
        earned[state] = patterns.get(prefix, 0) + earned[suffix]
        lent[state] = max(shares[prefix], lent[suffix])
        for child in children[state]:
            column = columns[prefixes[child][-1]]
            suffixes[child], moves[state, column] = moves.item(state, column), child
    return Hotwords(columns, len(alphabet) + 1, moves.ravel(), earned, lent)


def _pattern(phrase: str, has_spaces: bool) -> bytes:
    """Spaces at its edges keep it from matching inside a word."""
    if not has_spaces:
        return phrase.replace(" ", "").encode()
    before, after = (bytes([SPACE]) * (not is_unspaced(x)) for x in (phrase[0], phrase[-1]))
    return before + phrase.encode() + after
