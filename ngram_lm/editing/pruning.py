"""Entropy pruning (Stolcke 1998): drop the n-grams whose loss changes the model least."""

import numpy as np

from ngram_lm.arrays.groups import owners
from ngram_lm.arrays.largest import is_among_largest
from ngram_lm.arrays.logarithms import from_log10
from ngram_lm.editing.normalization import Linked, normalized
from ngram_lm.errors import OptionError
from ngram_lm.kernels import F32, F64, Bools
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS
from ngram_lm.trie.level import Run
from ngram_lm.trie.tables import Tables, select

_TINY = 1e-300


def prune(
    tables: Tables, threshold: float | None, max_ngrams: int | None, workspace: Workspace
) -> Tables:
    if (threshold is None) == (max_ngrams is None):
        raise OptionError("give either --threshold or --max-ngrams")
    if threshold is not None and not threshold >= 0:
        raise OptionError(f"--threshold must be 0 or more, not {threshold}")
    if max_ngrams is not None and max_ngrams < len(tables.vocabulary):
        raise OptionError(
            f"--max-ngrams must be at least {len(tables.vocabulary):,}, since unigrams are never"
            " pruned; to drop words, train with --max-vocab"
        )
    costs = _costs(linked := Linked.of(tables, workspace))
    if max_ngrams is None:
        kept = [cost >= (threshold or 0) for cost in costs]
    else:
        kept = _costliest(costs, max_ngrams - len(tables.vocabulary))
    pruned = select(linked.tables, [np.ones(len(tables.vocabulary), np.bool_), *kept], workspace)
    smoothing = f"{(tables.description.smoothing or 'unknown').removesuffix(', pruned')}, pruned"
    return normalized(Linked.of(pruned.described(smoothing=smoothing), workspace))


def _costs(linked: Linked) -> list[F32]:
    """From order 2 up, the relative rise in perplexity for losing each n-gram.

    A prefix or a suffix costs at least as much as an n-gram that needs it, so it outlives it.
    """
    levels = linked.tables.levels
    context_probs = from_log10(levels[0].log10_probs[:])
    context_probs[BOS] = context_probs[EOS]
    costs = []
    for order in range(2, len(levels) + 1):
        cost, context_probs = _costs_of_order(linked, order, context_probs)
        costs.append(cost)
    for order in range(len(levels), 2, -1):
        for needed in (owners(levels[order - 1].starts[:]), linked.links[order - 1]):
            np.maximum.at(costs[order - 3], needed, costs[order - 2])
    return costs


def _costs_of_order(linked: Linked, order: int, context_probs: F64) -> tuple[F32, F64]:
    """The costs, and the chain-rule probability of each n-gram."""
    level = linked.tables.levels[order - 1]
    costs, joint = np.empty(len(level), np.float32), np.empty(len(level))

    def log10(values: F64) -> F64:
        return np.log10(np.maximum(values, _TINY))

    def judge(run: Run) -> None:
        contexts, probs, lower, listed_mass, lower_mass = linked.followers(order, run)
        spare, room = (np.maximum(1 - mass, 0).take(contexts) for mass in (listed_mass, lower_mass))
        old = np.maximum(level.log10_backoffs[run.contexts], np.log10(_TINY)).take(contexts)
        new = log10(spare + probs) - log10(room + lower)
        history = context_probs[run.contexts].take(contexts)
        change = -history * (probs * (log10(lower) + new - log10(probs)) + spare * (new - old))
        costs[run.ngrams] = np.expm1(np.log(10) * change.clip(0, 30))
        joint[run.ngrams] = history * probs

    linked.workspace.run(judge, level.runs(linked.workspace), f"judging order {order}")
    return costs, joint


def _costliest(costs: list[F32], count: int) -> list[Bools]:
    """Ties go to lower orders, which keeps prefixes and suffixes."""
    kept = is_among_largest(np.concatenate([np.empty(0, np.float32), *costs]), count)
    return np.split(kept, np.cumsum([len(cost) for cost in costs]))[:-1]
