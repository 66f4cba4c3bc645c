"""Lists the n-grams of a trie. It is a trie like ours, but of the n-grams read backwards."""

import numpy as np

from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.arrays.indexing import count_into, ranking_of, scatter, take
from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.runtime.kernels import F32, U32, Out, kernel
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.kenlm.nodes import as_log10_backoff
from ngram_lm.storage.kenlm.trie import TrieFile, TrieLookups
from ngram_lm.storage.trie.tables import TableLevel


def backward_levels(
    file: TrieFile, lookups: TrieLookups, workspace: Workspace
) -> tuple[list[TableLevel], U32]:
    """With the file's ids, less the gaps that repeated words leave; and that id for each of ours.

    The back-off weights of an order lie in the level above, as ever.
    """
    file_ids = file.words.numbering.file_ids
    used = np.sort(np.append(file_ids, file_ids.max() + 1))
    closed_up = used.searchsorted(np.arange(used[-1] + 1)).astype(np.uint32)
    ids = np.arange(len(file_ids) + 1, dtype=np.uint32)
    values = file.words.by_our_ids(file.unigram_values)[file_ids.argsort()]
    probs, backoffs = -np.abs(values[:, 0]), values[:, 1].copy()
    levels = [TableLevel(ids[[0, -1]], ids[:-1], probs, np.zeros(1, np.float32))]
    starts = file.unigram_pointers.astype(np.uint32).take(used, mode="clip")
    for order, shape in enumerate(file.shapes, 2):
        words, probs, own_backoffs, pointers = _unpacked(lookups, order, shape.size, workspace)
        words = closed_up.take(words[:-1], mode="clip")
        levels.append(TableLevel(starts, words, probs[:-1], backoffs))
        starts, backoffs = pointers, own_backoffs[:-1]
    for level in levels:
        for column in (level.log10_probs[:], level.log10_backoffs[:]):
            column[column <= LOG10_ZERO] = -np.inf
    return levels, closed_up[file_ids]


def _unpacked(
    lookups: TrieLookups, order: int, count: int, workspace: Workspace
) -> tuple[U32, F32, F32, U32]:
    """The fields of each record, and of the one after the last."""
    words, pointers = (np.empty(count + 1, np.uint32) for _ in range(2))
    probs, backoffs = (np.empty(count + 1, np.float32) for _ in range(2))

    def unpack(span: slice) -> None:
        _unpack(
            lookups, order, span.start, words[span], probs[span], backoffs[span], pointers[span]
        )

    workspace.run(unpack, spans(count + 1, workspace.block), f"reading order {order}")
    return words, probs, backoffs, pointers


@kernel
def _unpack(
    lookups: TrieLookups,
    order: int,
    first: int,
    words: Out[U32],
    log10_probs: Out[F32],
    log10_backoffs: Out[F32],
    pointers: Out[U32],
) -> None:
    records = lookups.records(order)
    for i in range(len(words)):
        words[i], pointers[i] = records.word(first + i), records.pointer(first + i)
        log10_probs[i] = min(records.log10_prob(first + i), 0)
        log10_backoffs[i] = as_log10_backoff(records.value(first + i, records.shape.backoff)) + 0


def forward_levels(
    backward: list[TableLevel], contexts: list[U32], file_ids: U32, workspace: Workspace
) -> list[TableLevel]:
    """The same n-grams by context and last word, with our ids.

    `contexts` are the suffix links of the backward trie, which lead to the n-grams' contexts.
    """
    first = backward[0]
    probs = first.log10_probs[:][file_ids]
    levels = [TableLevel(first.starts, first.words, probs, first.log10_backoffs)]
    ranking = file_ids  # For each n-gram in our order, its place in the backward level.
    last_words = _inverse(ranking)
    for level, own_contexts in workspace.shown(zip(backward[1:], contexts[1:]), None, "sorting"):
        backoffs = take(level.log10_backoffs[:], ranking)
        last_words = take(last_words, owners(level.starts[:]))
        parents = take(_inverse(ranking), own_contexts)
        starts = np.zeros(len(ranking) + 1, np.uint32)
        count_into(parents, -1, starts)
        ranking = ranking_of(parents, last_words)
        words, probs = take(last_words, ranking), take(level.log10_probs[:], ranking)
        levels.append(TableLevel(np.cumsum(starts, out=starts), words, probs, backoffs))
    return levels


def _inverse(permutation: U32) -> U32:
    inverse = np.empty_like(permutation)
    scatter(np.arange(len(permutation), dtype=np.uint32), permutation, inverse)
    return inverse
