"""The one kind of model: back-off tables on the trie, whatever method or file they came from."""

from dataclasses import dataclass, replace
from typing import Any

from ngram_lm.errors import damaged
from ngram_lm.runtime.tasks.columns import Column, dense
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.level import Level
from ngram_lm.text.vocabulary import Vocabulary

NOTHING = 1e-12  # Probability mass this small is only rounding error.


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


def require_usable_weight(log10_backoff: float, name: str = "the model") -> None:
    """No model has a higher one unless it is damaged, and sums with it would overflow."""
    if not log10_backoff <= 100:
        raise damaged(name, f"a context has a back-off weight of 10^{log10_backoff:.0f}")
