"""The union of several models' n-grams, with the weighted sums of their probabilities."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.indexing import scatter, take
from ngram_lm.runtime.arrays.logarithms import from_log10, log10_of
from ngram_lm.runtime.kernels import F32, U32
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.completion import back_off, checked_suffix_links, translate
from ngram_lm.storage.trie.level import ABSENT, Level, Run, padded
from ngram_lm.storage.trie.merge import Source, merge_level
from ngram_lm.storage.trie.tables import TableLevel, Tables
from ngram_lm.text.lexicon import BOS, UNK
from ngram_lm.text.spans import Spans
from ngram_lm.text.vocabulary import Vocabulary


class Part(NamedTuple):
    """One model of a mixture."""

    tables: Tables  # In memory, and with every suffix.
    weight: float
    log10_unk_share: float  # Of its `<unk>` probability, for each word that it lacks.


class _Listed(NamedTuple):
    """What one model lists of a level of the union."""

    log10_probs: F32  # The model's own, and then NaN.
    log10_backoffs: F32  # The model's own, and then 0.
    contexts: U32  # For each of the union's contexts, its place in the model, or ABSENT.
    ngrams: U32  # The same for its n-grams.

    def copy_to(self, union: TableLevel, run: Run) -> None:
        """ABSENT takes the last value."""
        take(self.log10_backoffs, self.contexts[run.contexts], union.log10_backoffs[run.contexts])
        take(self.log10_probs, self.ngrams[run.ngrams], union.log10_probs[run.ngrams])


class ModelUnion:
    """The parts are added in turn, so that memory does not grow with their number."""

    def __init__(self, parts: Sequence[Part], vocabulary: Vocabulary, workspace: Workspace) -> None:
        self.workspace = workspace
        self.levels, places = _unite([part.tables for part in parts], vocabulary, workspace)
        self.links = checked_suffix_links(self.levels, workspace)
        self.probs = [np.zeros(len(level)) for level in self.levels]
        self.backoffs = [np.zeros(len(level.starts) - 1) for level in self.levels]
        words = Spans.of_lines(vocabulary.lines)
        for part in parts:
            self._add(part, part.tables.vocabulary.ids(words), places.pop(0))

    def _add(self, part: Part, word_ids: U32, places: list[U32]) -> None:
        """`word_ids` has the model's own id for each word, and `<unk>` for those that it lacks."""
        shares = np.where(word_ids == UNK, part.log10_unk_share, 0).astype(np.float32)
        log10_probs = part.tables.levels[0].log10_probs[:].take(word_ids) + shares
        self.probs[0] += part.weight * from_log10(log10_probs)
        for index, listed in enumerate(self._listed_by(part.tables, word_ids, places), 1):
            log10_probs = self._add_level(index, part.weight, listed, shares, log10_probs)

    def _listed_by(self, model: Tables, word_ids: U32, places: list[U32]) -> Iterator[_Listed]:
        """From order 2 up. An n-gram with `<unk>` stands for many, which only a search can find."""
        contexts, own_levels = word_ids, padded(model.levels, len(self.levels), Allocator())[1:]
        has_unk = any(x.starts[:][UNK + 1] or UNK in x.words[:] for x in own_levels[:1])
        for index, (level, own) in enumerate(zip(self.levels[1:], own_levels), 1):
            if has_unk:
                ngrams = translate(level, contexts, word_ids, own, self.workspace)
            else:
                ngrams = np.full(len(level), ABSENT, np.uint32)
                if len(own):
                    scatter(np.arange(len(own), dtype=np.uint32), places[index], ngrams)
            probs = np.append(own.log10_probs[:], np.float32(np.nan))
            yield _Listed(probs, np.append(own.log10_backoffs[:], np.float32(0)), contexts, ngrams)
            contexts = ngrams

    def _add_level(
        self, index: int, weight: float, listed: _Listed, log10_shares: F32, lower: F32
    ) -> F32:
        """Returns the model's log10 probability for each n-gram of the union."""
        union, probs, backoffs = self.levels[index], self.probs[index], self.backoffs[index]
        log10_probs, log10_backoffs = (np.empty(len(x), np.float32) for x in (probs, backoffs))
        level = TableLevel(union.starts, union.words, log10_probs, log10_backoffs)

        def add_up(run: Run) -> None:
            listed.copy_to(level, run)
            log10_probs[run.ngrams] += take(log10_shares, level.words[run.ngrams])
            back_off(level, self.links[index], lower, run)
            probs[run.ngrams] += weight * from_log10(log10_probs[run.ngrams])
            backoffs[run.contexts] += weight * from_log10(log10_backoffs[run.contexts])

        self.workspace.run(add_up, union.runs(self.workspace), f"mixing order {index + 1}")
        return log10_probs

    def table_levels(self) -> list[TableLevel]:
        """The back-off weights are only a first guess, for `normalized` to replace."""
        self.probs[0][BOS], self.backoffs[0][0] = 0, 1
        probs = self.workspace.run(partial(log10_of, ceiling=0), self.probs)
        backoffs = self.workspace.run(log10_of, self.backoffs)
        columns = zip(self.levels, probs, backoffs)
        return [TableLevel(level.starts, level.words, *values) for level, *values in columns]


def _unite(
    models: Sequence[Tables], vocabulary: Vocabulary, workspace: Workspace
) -> tuple[list[Level], list[list[U32]]]:
    """The levels; and for each model and order, the places that its n-grams have in them.

    All vocabularies are in one order, so new ids leave each model's n-grams sorted.
    """
    ids = np.arange(len(vocabulary) + 1, dtype=np.uint32)
    levels = [Level(ids[[0, -1]], ids[:-1])]
    places = [[vocabulary.ids(Spans.of_lines(model.vocabulary.lines))] for model in models]
    for index in range(1, max(model.order for model in models)):
        own = [(x.levels[index], at) for x, at in zip(models, places) if index < x.order]
        sources = [Source(Level(x.starts, take(at[0], x.words[:])), at[-1]) for x, at in own]
        union = merge_level(sources, len(levels[-1]), workspace)
        levels.append(union.level)
        for (_, at), column in zip(own, union.places):
            at.append(column[:])
    return levels, places
