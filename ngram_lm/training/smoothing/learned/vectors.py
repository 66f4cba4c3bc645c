"""Word vectors, by which an n-gram can be told to be typical of its kind or a fluke.

They are bytes: sums of integers are exact in any order, so the compiler may vectorise them.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ngram_lm.runtime.kernels import F32, I64, U32, Out, kernel
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.training.counting.counter import CountLevel

I8: TypeAlias = NDArray[np.int8]

_SIZE = 32
_UNIT = 127
_ITERATIONS = 3
_PRIOR = 5  # Added to each word's total, so that rare words do not take over the dimensions.


class Vectors:
    """A truncated SVD of which words come just before a word, just after it, and two before."""

    def __init__(self, levels: Sequence[CountLevel], workspace: Workspace) -> None:
        before, two_before = workspace.run(partial(_pairs, levels), (2, 3))
        matrices = [two_before, before, before.T]
        basis = np.random.default_rng(0).standard_normal((len(levels[0]), _SIZE + 1), np.float32)
        for _ in range(_ITERATIONS):
            products = workspace.run(partial(_there_and_back, basis), matrices)
            basis = _orthonormal(np.sum(products, axis=0))
        basis = basis[:, 1:]  # The first dimension says only how frequent a word is.
        self.words = _directions(basis)
        # For each word, the direction of the words that it expects next but one, and next.
        self.next_but_one, self.next = workspace.run(lambda x: _directions(x @ basis), matrices[:2])

    def cosines(self, vectors: I8, firsts: U32, lasts: U32) -> F32:
        """Between each first word's entry in `vectors` and each last word's own vector."""
        cosines = np.empty(len(lasts), np.float32)
        _cosines(vectors, firsts, self.words, lasts, _SIZE, cosines)
        return cosines

    def likeness(self, starts: U32, words: U32) -> F32:
        """For consecutive groups of words, each word's mean cosine with the others in its group."""
        likeness = np.zeros(len(words), np.float32)
        _likeness(self.words, starts - starts[0], words, np.empty(_SIZE, np.int64), likeness)
        return likeness


def _pairs(levels: Sequence[CountLevel], order: int) -> Any:
    """A sparse matrix of the first and last words of bigrams or of trigrams.

    Each entry is divided by the square roots of its row's total and of its column's.
    """
    from scipy import sparse

    shape = len(levels[0]), len(levels[0])
    if order > len(levels):
        return sparse.csr_matrix(shape, dtype=np.float32)
    level, starts = levels[order - 1], levels[1].starts[:]
    if order == 2:
        weights = np.log1p(level.counts[:], dtype=np.float32)
    else:
        weights, starts = np.ones(len(level), np.float32), level.starts[:][starts]
    matrix = sparse.csr_matrix((weights, level.words[:], starts), shape).tocsc()
    matrix.sum_duplicates()
    rows, columns = ((np.ravel(matrix.sum(axis)) + _PRIOR) ** -0.5 for axis in (1, 0))
    matrix.data *= rows.take(matrix.indices) * np.repeat(columns, np.diff(matrix.indptr))
    return matrix


def _there_and_back(basis: F32, matrix: Any) -> F32:
    return matrix.T @ (matrix @ basis)


def _orthonormal(columns: F32) -> F32:
    """Gram-Schmidt, without LAPACK, whose rounding may depend on its number of threads."""
    rows = columns.T.copy()
    for done, row in enumerate(rows):
        row -= np.einsum("i,ij", np.einsum("ij,j", rows[:done], row), rows[:done])
        row /= np.sqrt(np.square(row).sum()) + 1e-6
    return rows.T.copy()


def _directions(vectors: F32) -> I8:
    lengths = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)) + 1e-12
    return np.rint(vectors * (_UNIT / lengths)[:, None]).astype(np.int8).ravel()


@kernel
def _cosines(left: I8, firsts: U32, right: I8, lasts: U32, size: int, cosines: Out[F32]) -> None:
    for i in range(len(cosines)):
        first, last, product = left[size * firsts[i] :], right[size * lasts[i] :], 0
        for k in range(size):
            product += first[k] * last[k]
        cosines[i] = product / _UNIT**2


@kernel
def _likeness(vectors: I8, starts: U32, words: U32, total: Out[I64], likeness: Out[F32]) -> None:
    size = len(total)  # Given the constant, the compiler would unroll rather than vectorise.
    for group in range(len(starts) - 1):
        start, stop = np.int64(starts[group]), np.int64(starts[group + 1])
        if stop - start < 2:
            continue
        for k in range(size):
            total[k] = 0
        for i in range(start, stop):
            vector = vectors[size * words[i] :]
            for k in range(size):
                total[k] += vector[k]
        for i in range(start, stop):
            vector, product = vectors[size * words[i] :], 0
            for k in range(size):
                product += (total[k] - vector[k]) * vector[k]
            likeness[i] = product / (_UNIT**2 * (stop - start - 0.5))
