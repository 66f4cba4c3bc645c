"""Entropy pruning (Stolcke 1998): drop the n-grams whose loss changes the model least."""

from dataclasses import dataclass

import numpy as np

from ngram_lm.errors import OptionError, option, real_number, whole_number
from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.arrays.largest import is_among_largest
from ngram_lm.runtime.arrays.logarithms import LN_10, from_log10
from ngram_lm.runtime.kernels import F32, F64, Bools
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import Run
from ngram_lm.storage.trie.normalization import Linked, normalized, require_usable_backoffs
from ngram_lm.storage.trie.selection import select
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.lexicon import BOS, EOS
from ngram_lm.text.reading.reader import Text, paths_in
from ngram_lm.training.counting.word_list import read_word_list
from ngram_lm.training.editing.limiting import limited_to
from ngram_lm.training.editing.sizing import SizeLimit
from ngram_lm.training.options import require_vocab_format

_TINY = 1e-300


@dataclass(frozen=True)
class Pruning:
    """What to drop. The options are checked here, before a model is read."""

    threshold: float | None = None
    max_ngrams: int | None = None
    vocab: Text | None = None
    encoding: str = "utf-8"  # Of `vocab`.
    vocab_format: str | None = None
    max_size: SizeLimit | None = None

    def __post_init__(self) -> None:
        if self._limits > 1:
            raise OptionError(
                f"give only one of {option('threshold')}, {option('max_ngrams')} and"
                f" {option('max_size')}"
            )
        if self.threshold is not None:
            real_number(self.threshold, option("threshold"), least=0)
        elif self.max_ngrams is not None:
            whole_number(self.max_ngrams, option("max_ngrams"), least=1)
        elif self.max_size is None and self.vocab is None:
            raise OptionError(
                f"say what to drop, with {option('threshold')}, {option('max_ngrams')},"
                f" {option('max_size')} or {option('vocab')}"
            )
        require_vocab_format(self.vocab, self.vocab_format)
        paths_in(self.vocab)  # A missing file is found before the work.

    @property
    def _limits(self) -> int:
        return sum(x is not None for x in (self.threshold, self.max_ngrams, self.max_size))

    def __call__(self, tables: Tables, workspace: Workspace) -> Tables:
        require_usable_backoffs(tables)
        if self.vocab is not None:
            tokenizer = tables.description.tokenizer
            words = read_word_list(self.vocab, tokenizer, self.encoding, self.vocab_format)
            tables = limited_to(words, tables, workspace)
        smoothing = (tables.description.smoothing or "unknown").removesuffix(", pruned")
        tables = tables.described(smoothing=f"{smoothing}, pruned")
        return self._by_entropy(tables, workspace) if self._limits else tables

    def _by_entropy(self, tables: Tables, workspace: Workspace) -> Tables:
        unigrams = tables.ngrams[0]
        if self.max_ngrams is not None and self.max_ngrams < unigrams:
            raise OptionError(
                f"{option('max_ngrams')} must be at least {unigrams:,}, because it never drops a"
                f" unigram; to drop words, use {option('vocab')}"
            )
        costs = _costs(linked := Linked.of(tables, workspace))
        every_word = np.ones(len(tables.vocabulary), np.bool_)

        def keeping(kept: list[Bools]) -> Tables:
            pruned = select(linked.tables, [every_word, *kept], workspace)
            return normalized(Linked.of(pruned, workspace))

        if self.max_size is not None:
            most = sum(map(len, costs))
            return self.max_size.largest(lambda n: keeping(_costliest(costs, n)), most, workspace)
        if self.max_ngrams is not None:
            return keeping(_costliest(costs, int(self.max_ngrams) - unigrams))
        return keeping([cost >= float(self.threshold or 0) for cost in costs])


def _costs(linked: Linked) -> list[F32]:
    """From order 2 up, the relative rise in perplexity for losing each n-gram.

    A prefix or a suffix costs at least as much as an n-gram that needs it, so it outlives it.
    """
    levels = linked.tables.levels
    context_probs = from_log10(levels[0].log10_probs[:])
    # Sentences begin as often as they end. If the model cannot say, as often as any word occurs.
    context_probs[BOS] = context_probs[EOS] or context_probs[EOS:].max()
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
        costs[run.ngrams] = np.expm1(LN_10 * change.clip(0, 30))
        joint[run.ngrams] = history * probs

    linked.workspace.run(judge, level.runs(linked.workspace), f"judging order {order}")
    return costs, joint


def _costliest(costs: list[F32], count: int) -> list[Bools]:
    """Ties go to lower orders, which keeps prefixes and suffixes."""
    kept = is_among_largest(np.concatenate([np.empty(0, np.float32), *costs]), count)
    return np.split(kept, np.cumsum([len(cost) for cost in costs]))[:-1]
