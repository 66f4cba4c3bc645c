"""Kneser-Ney's continuation counts, where an n-gram's predecessors may not all be listed."""

from functools import partial
from itertools import pairwise

import numpy as np

from ngram_lm.runtime.arrays.exchange import histogram
from ngram_lm.runtime.tasks.columns import Column, spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS
from ngram_lm.training.counting.counter import CountLevel


def continuation_counts(levels: list[CountLevel], workspace: Workspace) -> list[Column]:
    """How many distinct words precede each n-gram, plus its occurrences after no listed word.

    Those come after an absent `<s>` or `<unk>`, or after a word that a cut-off hid. Each is taken
    to be a new context, as the usual rule does for the n-grams that begin with `<s>`.
    """
    # In memory a histogram is a single task, so it is the orders that share the threads.
    orders = workspace if workspace.allocator.folder is None else Workspace()
    columns = orders.run(partial(_of_one_order, workspace), list(pairwise(levels))[::-1])[::-1]
    columns[0][BOS : BOS + 1] = np.zeros(1, columns[0].dtype)  # It is never predicted.
    return columns


def _of_one_order(workspace: Workspace, pair: tuple[CountLevel, CountLevel]) -> Column:
    level, above = pair
    distinct = histogram(above.suffixes, len(level), workspace)
    preceded = histogram(above.suffixes, len(level), workspace, above.counts)
    adjusted = workspace.allocator.column(len(level), level.counts.dtype)
    blocks = spans(len(level), 4 * workspace.block)
    workspace.run(partial(_adjust, level.counts, distinct, preceded, adjusted), blocks)
    return adjusted


def _adjust(raw: Column, distinct: Column, preceded: Column, adjusted: Column, span: slice) -> None:
    adjusted[span] = raw[span] - preceded[span] + distinct[span]
