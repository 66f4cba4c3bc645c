"""Puts words into classes with the exchange algorithm (Martin, Liermann and Ney 1998).

Each word in turn moves to the class that makes the corpus likeliest under a class bigram model.
One clustering is one thread's work, so the result does not depend on the number of threads.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.groups import group
from ngram_lm.runtime.kernels import F32, I64, U32, Out, kernel, routine
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.text.lexicon import BOS, EOS, UNK

_FEWEST_OCCURRENCES = 3  # A rarer word would only be fitted to its one or two contexts.
_WORDS_A_CALL = 1 << 10
# When n joins a count N, N ln N grows by n (1 + ln(N + t n)), for some t between 1/e and 1/2.
_T = np.float32(0.4)
_LOG2_SERIES = tuple(map(np.float32, [0.4380733, -0.6747666, 0.3170007, -0.0803074]))


class Neighbours(NamedTuple):
    """For each word, the words on one side of it, and how often each stands there."""

    starts: U32
    words: U32
    counts: U32

    @classmethod
    def of(cls, matrix: Any) -> "Neighbours":
        return cls(*(x.astype(np.uint32) for x in (matrix.indptr, matrix.indices, matrix.data)))


class Bigrams(NamedTuple):
    after: Neighbours
    before: Neighbours
    occurrences: I64

    @classmethod
    def of(cls, tokens: U32, occurrences: I64) -> "Bigrams":
        from scipy import sparse

        pairs = tokens[:-1], tokens[1:]
        matrix = sparse.csr_array((np.ones_like(pairs[0]), pairs), (len(occurrences),) * 2)
        return cls(Neighbours.of(matrix), Neighbours.of(matrix.tocsc()), occurrences)


class ClassCounts(NamedTuple):
    """The bigram counts are kept both ways round, so that rows and columns are both contiguous."""

    by_first: Out[U32]
    by_second: Out[U32]
    totals: Out[U32]


class NeighbourClasses(NamedTuple):
    """One word's neighbours on one side, by class."""

    counts: Out[U32]  # For every class.
    classes: Out[U32]  # Those whose count is not 0.


def random_classes(occurrences: I64, size: int, seed: int) -> U32:
    """A start. Each marker has a class to itself, and the rarest words share that of `<unk>`."""
    words = movable_words(occurrences)
    classes = np.full(len(occurrences), UNK, np.uint32)
    classes[[BOS, EOS]] = BOS, EOS
    classes[words] = EOS + 1 + np.random.default_rng(seed).permutation(len(words)) % size
    return classes


def movable_words(occurrences: I64) -> U32:
    """The commonest come first."""
    words = np.argsort(-occurrences, kind="stable").astype(np.uint32)
    return words[(words > EOS) & (occurrences[words] >= _FEWEST_OCCURRENCES)]


def exchange(bigrams: Bigrams, start: U32, passes: int) -> U32:
    """Better classes than those of `start`. None of them becomes empty."""
    classes, size, (starts, followers, counts) = start.copy(), int(start.max()) + 1, bigrams.after
    cells = classes.repeat(np.diff(starts)) * size + classes[followers]
    pairs = np.bincount(cells, counts, size * size).astype(np.uint32)
    totals = np.bincount(classes, bigrams.occurrences, size).astype(np.uint32)
    table = ClassCounts(pairs, pairs.reshape(size, size).T.flatten(), totals)
    after, before = (NeighbourClasses(*np.zeros((2, size + 1), np.uint32)) for _ in range(2))
    words, gains = np.tile(movable_words(bigrams.occurrences), passes), np.empty(size, np.float32)
    for span in spans(len(words), _WORDS_A_CALL):
        _exchange(bigrams, words[span], classes, table, after, before, gains)
    return classes


@routine
def _log2(x: Any) -> Any:
    """Good to four decimals, and in a form that the compiler runs in vectors."""
    bits = np.float32(x).view(np.int32)
    fraction = np.float32(np.int32(bits & 0x7FFFFF)) * np.float32(2.0**-23)
    a, b, c, d = _LOG2_SERIES
    bend = fraction * (a + fraction * (b + fraction * (c + fraction * d)))
    return np.float32(np.int32(bits - (127 << 23))) * np.float32(2.0**-23) + bend


@routine
def _add_gains(counts: U32, joining: Any, weight: Any, gains: F32) -> None:
    offset, factor = _T * np.float32(joining), np.float32(weight) * np.float32(joining)
    for k in range(len(gains)):
        gains[k] += factor * _log2(np.float32(np.int32(counts[k])) + offset)


@routine
def _tally(
    neighbours: Neighbours, word: Any, classes: U32, tally: NeighbourClasses
) -> tuple[U32, int]:
    """Returns the classes that were met, and how often the word is its own neighbour."""
    met = repeats = 0
    for i in group(neighbours.starts, word):
        if neighbours.words[i] == word:
            repeats = neighbours.counts[i]
            continue
        tally.classes[np.uint64(met)] = other = classes[neighbours.words[i]]
        met += tally.counts[other] == 0
        tally.counts[other] += neighbours.counts[i]
    return tally.classes[:met], repeats


@routine
def _move(rows: U32, columns: U32, size: int, own: int, met: U32, counts: U32, sign: int) -> None:
    for other in met:
        rows[np.uint64(own * size + other)] += sign * counts[other]
        columns[np.uint64(other * size + own)] += sign * counts[other]


@kernel
def _exchange(
    bigrams: Bigrams,
    words: U32,
    classes: Out[U32],
    table: ClassCounts,
    after: NeighbourClasses,
    before: NeighbourClasses,
    gains: Out[F32],
) -> None:
    (by_first, by_second, totals), size = table, len(gains)
    for word in words:
        own: Any = np.int64(classes[word])
        count = bigrams.occurrences[word]
        if own != UNK and totals[own] == count:
            continue
        following, repeats = _tally(bigrams.after, word, classes, after)
        preceding, _ = _tally(bigrams.before, word, classes, before)
        for sign in (-1, 1):  # The word leaves its class, and then joins the best one.
            _move(by_first, by_second, size, own, following, after.counts, sign)
            _move(by_second, by_first, size, own, preceding, before.counts, sign)
            by_first[own * size + own] += sign * repeats
            by_second[own * size + own] += sign * repeats
            totals[own] += sign * count
            if sign < 0:
                gains[:] = 0
                _add_gains(totals, count, -2, gains)
                for other in following:
                    _add_gains(by_second[other * size :], after.counts[other], 1, gains)
                for other in preceding:
                    _add_gains(by_first[other * size :], before.counts[other], 1, gains)
                for k in range(size if repeats else 0):
                    _add_gains(by_first[k * size + k :], repeats, 1, gains[k : k + 1])
                for k in range(EOS + 1, size):
                    own = k if gains[k] > gains[own] else own
        classes[word] = own
        after.counts[:] = 0
        before.counts[:] = 0
