"""The one kind of model: back-off tables on the trie, whatever method or file they came from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ngram_lm.runtime.arrays.exchange import gather_now
from ngram_lm.runtime.tasks.columns import Column, dense
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.level import Level
from ngram_lm.storage.trie.selection import cut_down
from ngram_lm.text.vocabulary import Vocabulary


@dataclass
class TableLevel(Level):
    """float32, with -inf for a probability or a weight of 0."""

    log10_probs: Column  # Of each n-gram.
    log10_backoffs: Column  # Of each context.

    by_context = "starts", "log10_backoffs"


@dataclass(frozen=True)
class Tables:
    """Every prefix of a listed n-gram is listed. Unigram i is word i."""

    vocabulary: Vocabulary
    levels: list[TableLevel]
    description: Description
    # For each level, its n-grams' suffixes in the level below. Only training may supply them.
    suffixes: list[Column] | None = None
    were_compact: bool = False  # Whether they were listed from that layout.
    are_split: bool = False  # Whether an ensemble weighs the unigrams apart from the rest.

    @property
    def order(self) -> int:
        return len(self.levels)

    @property
    def ngrams(self) -> list[int]:
        """How many are listed, by order."""
        return [self.description.listed_words(len(self.vocabulary)), *map(len, self.levels[1:])]

    def described(self, **changes: Any) -> "Tables":
        return replace(self, description=replace(self.description, **changes))

    def contiguous(self, workspace: Workspace) -> "Tables":
        """In memory and in plain arrays, as searches need them."""
        levels = [TableLevel(*workspace.run(dense, vars(level).values())) for level in self.levels]
        return replace(self, levels=levels)


def select(tables: Tables, kept: Sequence[Column], workspace: Workspace) -> Tables:
    """Just the kept n-grams, with their values unchanged. Their prefixes must be kept too.

    So must their suffixes, if the tables have links to those.
    """
    vocabulary, ids = tables.vocabulary.subset(kept[0][:])
    levels, suffixes = list[TableLevel](), list[Column]()
    new_ids, places_below = map(workspace.allocator.keep, (ids, np.zeros(1, np.uint32)))
    for level, *masks in zip(tables.levels, [np.ones(1, np.bool_), *kept], kept):
        selected = cut_down(level, masks, workspace)
        if len(vocabulary) < len(ids):
            selected.words = gather_now(new_ids, selected.words, workspace)
        if tables.suffixes:
            places = workspace.allocator.column(len(level), np.uint32)
            links = Level(level.starts, tables.suffixes[len(levels)])  # In place of the words.
            links = cut_down(links, masks, workspace, places)
            suffixes.append(gather_now(places_below, links.words, workspace))
            places_below = places
        levels.append(selected)
    return replace(tables, vocabulary=vocabulary, levels=levels, suffixes=suffixes or None)
