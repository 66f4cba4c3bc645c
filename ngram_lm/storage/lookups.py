"""What compiled code may ask of a storage. The back-off rule is not here, but in `scoring.backoff`.

A storage supplies named tuples of arrays and numbers, whose methods are routines. Each scoring
kernel is compiled once for each such class, so a call through this interface costs nothing.

A **node** is an int64 that stands for a listed n-gram. Its bits are the storage's own business,
and 0 means that there is none. Words are the ids that `find_words` gives. No method may read out
of bounds or loop without end, whatever a damaged file holds.
"""

from typing import Any, Protocol, TypeAlias

from ngram_lm.runtime.kernels import F64, I64, U32, U64

# A search that is under way: four int64s, whose meaning is again the storage's own.
Query: TypeAlias = tuple[int, int, int, int]


class OrderLookups(Protocol):
    """The n-grams of one order.

    A search has stages, and each prefetches for the next. A caller takes many searches through one
    stage before it begins the next, so that their cache misses overlap.
    """

    def as_context(self, node: int) -> tuple[float, Any]:
        """For a node below the top order: its log10 back-off weight, and what `locate` needs of it.

        That may be the node itself. A storage that must decode a node thus does so only once.
        """

    def locate(self, context: Any, suffix: int, word: int, is_wanted: bool) -> tuple[bool, Query]:
        """Begin a search for the n-gram hw, and say whether it may be listed.

        `context` is h, from `as_context`, and `suffix` is the node of hw less its first word. The
        suffix may be 0 where the storage has gaps or does not need it, and wherever `is_wanted` is
        false. In that last case the answer is no; the argument spares the caller a branch.
        """

    def stages(self) -> int:
        """How many times a query must be narrowed before `find`."""

    def narrow(self, query: Query) -> tuple[bool, Query]:
        """Read what was prefetched, and say whether the n-gram may still be listed."""

    def find(self, query: Query, word: int, backed_off: float) -> tuple[int, float]:
        """The node and its log10 probability, or 0 and any number.

        `backed_off` is what the word would get if hw were not listed, for a storage that keeps
        only the difference.
        """

    def log10_backoff(self, node: int) -> float:
        """For a node below the top order."""

    def has_followers(self, node: int) -> bool:
        """For a node below the top order. A storage that cannot tell says yes."""


class Lookups(Protocol):
    @property
    def order(self) -> int: ...

    @property
    def has_gaps(self) -> bool:
        """Whether an n-gram may be listed although its suffix is not."""

    def needs_suffix(self) -> bool:
        """If not, the searches for all the orders of one word can begin at once."""

    def find_words(self, text: bytes, starts: U32, ends: U32, keys: U64, ids: U32) -> None:
        """Fill in the id of each span, as `lexicon.find_ids` does."""

    def unigram(self, word: int) -> int:
        """The word's node, which this also prefetches."""

    def unigram_log10_prob(self, node: int) -> float: ...

    def of_order(self, order: int) -> OrderLookups:
        """From 1 to the model's order. The unigrams are never searched."""


class ListingLookups(Lookups, Protocol):
    """Those in which a context leads to its followers. The others must list every suffix."""

    def followers(self, state: I64, order: int, words: U32, log10_probs: F64) -> int:
        """List the words w for which hw is listed, by rising id, with log10 p(w|h).

        `state` has the nodes of the last word, of the last two and so on. For an order from 2, h is
        `state[order - 2]`. Returns how many there are, or any larger number than `len(words)` if
        they do not fit. They always fit in the size of the vocabulary.
        """
