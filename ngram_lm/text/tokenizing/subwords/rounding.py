"""When the rest of a sentence can change the pieces that a SentencePiece model gives a word.

A unigram model takes the best path through the pieces, by float32 sums that run from the start of
the sentence. Each piece adds an error that grows with the sum, so far into a long text a word's two
best paths may swap places. This finds how close they are. Without it, a unigram model could not use
the word cache, and filtering with one would take nearly three times as long.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F32, F64, I64, U8, U32, U64, Out, kernel, routine
from ngram_lm.text.lexicon import SPECIAL_WORDS, UNK, find_ids
from ngram_lm.text.spans import Spans, make_keys
from ngram_lm.text.vocabulary import Vocabulary

_UNKNOWN_PENALTY = 10  # An unknown character scores so much less than the rarest piece.
_RELATIVE_ERROR = 2.0**-24  # Of one float32 addition.


class Rounding(NamedTuple):
    """For each word: what it adds to the sum, and the sum below which its pieces are certain."""

    costs: F32
    safe_sums: F32

    @classmethod
    def exact(cls, size: int) -> "Rounding":
        return cls(np.zeros(size, np.float32), np.full(size, np.inf, np.float32))


class _PieceCosts(NamedTuple):
    table: U64
    spelling: U8
    costs: F64  # Negated scores, by id.


class _Paths(NamedTuple):
    """For each place in a word, the two cheapest ways to get there."""

    best: Out[F64]
    second: Out[F64]
    steps: Out[I64]  # In the best.


class _Prefixes(NamedTuple):
    """The strings that begin at one place, up to the length of the longest piece."""

    starts: Out[U32]
    ends: Out[U32]
    keys: Out[U64]
    ids: Out[U32]


class Lattice:
    def __init__(self, scores: dict[str, float]) -> None:
        """From each piece, spelled as a token, to its score."""
        costs = -np.array([min(scores.values()) - _UNKNOWN_PENALTY, -np.inf, -np.inf])
        pieces = {k: v for k, v in scores.items() if k.encode() not in SPECIAL_WORDS.split()}
        words = Vocabulary.spelled(SPECIAL_WORDS + "".join(f"{x}\n" for x in pieces).encode())
        costs = np.append(costs, -np.array(list(pieces.values())))
        self._pieces = _PieceCosts(words.table, words.spelling, costs)
        self._longest = int(np.diff(words.bounds).max())

    def rounding(self, tokens: bytes) -> Rounding:
        """Each word's tokens are followed by LF."""
        words = Spans.of_lines(tokens.replace(b" ", b""))
        room, rounding = int((words.ends - words.starts).max()) + 1, Rounding.exact(len(words))
        paths = _Paths(np.empty(room), np.empty(room), np.empty(room, np.int64))
        starts, ends, ids = np.empty((3, self._longest), np.uint32)
        edges = _Prefixes(starts, ends, np.empty(self._longest, np.uint64), ids)
        _measure(self._pieces, words.text, words.starts, words.ends, paths, edges, *rounding)
        return rounding


@routine
def _find_edges(pieces: _PieceCosts, text: bytes, start: Any, stop: Any, edges: _Prefixes) -> int:
    count = 0
    for end in range(start + 1, min(stop, start + len(edges.ids)) + 1):
        edges.starts[count], edges.ends[count] = start, end
        count += text[end] & 0xC0 != 0x80
    starts, ends, keys = edges.starts, edges.ends, edges.keys[:count]
    make_keys(text, starts, ends, keys)
    find_ids(pieces.table, pieces.spelling, text, starts, ends, keys, edges.ids)
    return count


@kernel
def _measure(
    pieces: _PieceCosts,
    text: bytes,
    starts: U32,
    ends: U32,
    paths: _Paths,
    edges: _Prefixes,
    costs: Out[F32],
    safe_sums: Out[F32],
) -> None:
    best, second, steps = paths.best, paths.second, paths.steps
    for word in range(len(starts)):
        origin, size = np.int64(starts[word]), np.int64(ends[word]) - np.int64(starts[word])
        for place in range(size + 1):
            best[place], second[place], steps[place] = np.inf if place else 0.0, np.inf, 0
        for place in range(size):
            if best[place] == np.inf:  # Inside a character.
                continue
            for i in range(_find_edges(pieces, text, origin + place, origin + size, edges)):
                if i == 0 or edges.ids[i] != UNK:  # Only a single character can be unknown.
                    cost, to = pieces.costs[edges.ids[i]], np.int64(edges.ends[i]) - origin
                    total = best[place] + cost
                    second[to] = min(second[to], second[place] + cost, max(best[to], total))
                    if total < best[to]:
                        best[to], steps[to] = total, steps[place] + 1
        costs[word] = best[size]
        safe_sums[word] = (second[size] - best[size]) / (2 * steps[size] + 2) / _RELATIVE_ERROR
