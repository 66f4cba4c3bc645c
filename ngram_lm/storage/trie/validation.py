"""Checks tables that came from a file, since the loops that edit and write tables trust them."""

from functools import partial

import numpy as np

from ngram_lm.runtime.kernels import U32, kernel
from ngram_lm.runtime.tasks.columns import dense, item, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.tables import TableLevel, Tables


def is_valid(tables: Tables, workspace: Workspace) -> bool:
    size = len(tables.vocabulary)
    for level in tables.levels:
        contexts = len(level.starts) - 1
        if (item(level.starts, 0), item(level.starts, contexts)) != (0, len(level)):
            return False
        check = partial(_is_valid_run, level, size)
        if not all(workspace.run(check, spans(contexts, workspace.block))):
            return False
    return len(tables.levels[0]) == size


def _is_valid_run(level: TableLevel, vocabulary_size: int, contexts: slice) -> bool:
    starts = level.starts_in(contexts)
    if (starts[1:] < starts[:-1]).any() or starts[-1] > len(level):
        return False
    ngrams = slice(int(starts[0]), int(starts[-1]))
    words = dense(level.words, ngrams)
    return bool(
        words.max(initial=0) < vocabulary_size
        and level.log10_probs[ngrams].max(initial=0) <= 0  # The maximum keeps any NaN.
        and level.log10_backoffs[contexts].max(initial=0) < np.inf
        and np.count_nonzero(words[1:] <= words[:-1]) == _descents_between_contexts(starts, words)
    )


@kernel
def _descents_between_contexts(starts: U32, words: U32) -> int:
    """Followers are in order if these are the only places where the words do not rise."""
    descents = 0
    for context in range(1, len(starts) - 1):
        first = np.int64(starts[context]) - starts[0]
        if 0 < first < len(words):
            descents += (starts[context + 1] > starts[context]) & (words[first] <= words[first - 1])
    return descents
