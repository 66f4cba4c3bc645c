"""Reads ARPA files as any toolkit wrote them.

The n-grams of a section may come in any order. Threads find each line's context in the orders
already read, and the section is then sorted by context and word. The few lines whose context is
not listed are set aside, and grafted on at the end.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import numpy as np

from ngram_lm.errors import InputError, warn
from ngram_lm.formats.arpa_lines import Entries, Section, parse_section
from ngram_lm.formats.arpa_sections import sections
from ngram_lm.limits import MAX_NGRAMS, require_within
from ngram_lm.runtime.indexing import count_into
from ngram_lm.runtime.kernels import U32
from ngram_lm.runtime.workspace import Workspace
from ngram_lm.text.files import Lines
from ngram_lm.text.lexicon import SPECIAL_WORDS, UNK, Lexicon
from ngram_lm.text.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.trie.completion import fill_gaps, graft
from ngram_lm.trie.index import Index, locate
from ngram_lm.trie.level import ABSENT
from ngram_lm.trie.tables import TableLevel, Tables

_UNK_KEY, _, _EOS_KEY, _UPPER_UNK_KEY = (
    np.uint64(int.from_bytes(word, "little")) for word in [*SPECIAL_WORDS.split(), b"<UNK>"]
)
_CONTEXT, _WORD, _PROB, _BACKOFF, _LINE = range(5)  # The cells of a row. Floats keep their bits.
_CELLS = 5
_SHARES = 64  # Rows are sorted in this many ranges of contexts, each small enough for the cache.


def read_arpa(blocks: Iterable[Lines], name: str, workspace: Workspace) -> Tables:
    declared: dict[int, int] = {}
    by_order = groupby(sections(blocks, name, declared), lambda section: section.order)
    order, first = next(by_order, (0, ()))
    unigrams = [parse_section(section, name) for section in first if order == 1]
    reader = _Reader(name, *_vocabulary(unigrams, name, workspace), workspace)
    reader.add_level(reader.rows(1, entries) for entries in unigrams)
    for order, group in by_order:
        while len(reader.levels) < order - 1:
            reader.add_level([])
        reader.add_level(workspace.stream(reader.parse, group, f"reading order {order}"))
    while len(reader.levels) < max(declared):
        reader.add_level([])
    return reader.finish(declared)


def _vocabulary(
    unigrams: list[Entries], name: str, workspace: Workspace
) -> tuple[Vocabulary, np.uint64 | None]:
    """The words, and how the file spells the unknown word if it lists one."""

    def lists(key: np.uint64) -> bool:
        return any((entries.words.keys == key).any() for entries in unigrams)

    if not lists(_EOS_KEY):
        line = max((entries.lines.max(initial=1) for entries in unigrams), default=1)
        raise InputError(f"{name}, line {line}: the unigrams end without </s>")
    unk_key = next(filter(lists, (_UNK_KEY, _UPPER_UNK_KEY)), None)
    lexicon = Lexicon()
    for entries in unigrams:
        lexicon.add(entries.words[np.flatnonzero(entries.words.keys != unk_key)])
    return Vocabulary.sorted(lexicon.spelling, workspace)[0], unk_key


@dataclass
class _Rows:
    placed: U32  # One row for each line whose context is listed, grouped by share.
    bounds: list[int]  # Of the shares.
    orphans: U32  # The other lines' rows, each followed by all of its words.
    positive: int
    has_backoffs: bool


@dataclass
class _Reader:
    name: str
    vocabulary: Vocabulary
    unk_key: np.uint64 | None
    workspace: Workspace
    levels: list[TableLevel] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)  # From order 2 up.
    orphans: list[U32] = field(default_factory=list)  # By order.
    backoffs: np.ndarray = field(
        default_factory=partial(np.zeros, 1, np.float32)
    )  # The last level's.
    lines: Counter[int] = field(default_factory=Counter)  # By order.
    positive: int = 0
    has_backoffs: bool = False  # Whether the last level has any.

    def parse(self, section: Section) -> _Rows:
        return self.rows(section.order, parse_section(section, self.name))

    def rows(self, order: int, entries: Entries) -> _Rows:
        ids = self.vocabulary.ids(entries.words)
        unknown = np.flatnonzero(ids == UNK)
        if len(unlisted := unknown[entries.words.keys[unknown] != self.unk_key]):
            line, word = entries.lines[unlisted[0] // order], entries.words.token(unlisted[0])
            raise InputError(f"{self.name}, line {line}: the word {word[:80]!r} has no unigram")
        places, is_absent = ids.reshape(-1, order).T, np.isnan(entries.log10_backoffs)
        rows = np.empty((len(entries.lines), _CELLS), np.uint32)
        rows[:, _CONTEXT], rows[:, _WORD] = locate(self.indexes, places[:-1]), places[-1]
        rows[:, _PROB] = np.minimum(entries.log10_probs, 0).view(np.uint32)
        rows[:, _BACKOFF] = np.where(is_absent, 0, entries.log10_backoffs).view(np.uint32)
        rows[:, _LINE] = entries.lines
        lost = np.flatnonzero(rows[:, _CONTEXT] == ABSENT)
        shares = np.minimum(rows[:, _CONTEXT] // np.uint32(self.share_size), _SHARES).astype(
            np.uint8
        )
        shares[lost] = _SHARES
        bounds = np.cumsum([0, *np.bincount(shares, minlength=_SHARES)[:_SHARES].tolist()]).tolist()
        placed = rows.take(shares.argsort(kind="stable")[: bounds[-1]], axis=0)
        orphans = np.hstack([rows[lost], places.T[lost]])
        positive = int(np.count_nonzero(entries.log10_probs > 0))
        return _Rows(placed, bounds, orphans, positive, not is_absent.all())

    @property
    def share_size(self) -> int:
        return len(self.backoffs) // _SHARES + 1

    def add_level(self, parsed: Iterable[_Rows]) -> None:
        order = len(self.levels) + 1
        if order > 2:
            self.indexes.append(Index(self.levels[-1]))
        pieces = list(parsed)
        self._take_note(order, pieces)
        counts = np.zeros(len(self.backoffs) + 1, np.uint32)
        ngrams, kept = np.empty((3, self.lines[order]), np.uint32), 0
        shares = range(_SHARES if pieces else 0)
        for columns in self.workspace.stream(partial(self._sort_share, pieces, counts), shares):
            ngrams[:, kept : kept + columns.shape[1]] = columns
            kept += columns.shape[1]
        words, (probs, backoffs) = ngrams[0, :kept], ngrams[1:, :kept].view(np.float32)
        if order == 1:  # A special word that is not listed has probability 0.
            listed, size = (words, probs, backoffs), len(self.vocabulary)
            words, counts[1] = np.arange(size, dtype=np.uint32), size
            probs, backoffs = np.full(size, -np.inf, np.float32), np.zeros(size, np.float32)
            probs[listed[0]], backoffs[listed[0]] = listed[1:]
        self.levels.append(TableLevel(np.cumsum(counts, out=counts), words, probs, self.backoffs))
        self.backoffs = backoffs

    def _take_note(self, order: int, pieces: list[_Rows]) -> None:
        none = np.empty((0, _CELLS + order), np.uint32)
        self.orphans.append(np.concatenate([none, *(piece.orphans for piece in pieces)]))
        self.lines[order] = len(self.orphans[-1]) + sum(len(piece.placed) for piece in pieces)
        self.positive += sum(piece.positive for piece in pieces)
        self.has_backoffs = any(piece.has_backoffs for piece in pieces)
        what = f"{self.name}: the number of {order}-grams"
        require_within(MAX_NGRAMS, self.lines[order], what, "prune the model")

    def _sort_share(self, pieces: list[_Rows], counts: U32, share: int) -> U32:
        """Its words, probabilities and back-off weights, without repeats. Counts the followers."""
        rows = np.concatenate([x.placed[x.bounds[share] : x.bounds[share + 1]] for x in pieces])
        keys = rows[:, _CONTEXT].astype(np.uint64) << np.uint64(32) | rows[:, _WORD]
        if (keys[1:] <= keys[:-1]).any():
            order = keys.argsort()
            rows, repeats = rows.take(order, axis=0), np.flatnonzero(np.diff(keys.take(order)) == 0)
            self._require_equal(rows[repeats], rows[repeats + 1])
            rows = np.delete(rows, repeats, axis=0) if len(repeats) else rows
        columns = np.ascontiguousarray(rows[:, :_LINE].T)
        count_into(columns[_CONTEXT], -1, counts)
        return columns[_WORD:]

    def _require_equal(self, rows: U32, others: U32) -> None:
        values = (each[:, _PROB:_LINE].view(np.float32) for each in (rows, others))
        if (differ := np.not_equal(*values).any(axis=1)).any():
            first, second = sorted(each[differ][0, _LINE] for each in (rows, others))
            raise InputError(
                f"{self.name}, lines {first} and {second}: one n-gram with different values"
            )

    def finish(self, declared: dict[int, int]) -> Tables:
        """Tell of the faults that left no doubt about what was meant."""
        if any(map(len, self.orphans)):
            self._adopt_orphans()
            added = fill_gaps(self.levels)
            warn(f"{self.name}: added {added:,} missing prefix(es) with backed-off probabilities")
        if self.positive:
            warn(f"{self.name}: {self.positive:,} positive log probabilities were read as 0")
        if self.has_backoffs:
            warn(f"{self.name}: the back-off weights on the top order were ignored")
        if self.lines != Counter(declared):
            found = [self.lines[order] for order in declared]
            warn(f"{self.name}: the header counts {[*declared.values()]}, but there are {found}")
        tokenizer = Tokenizer.fitting(self.vocabulary.lines)
        return Tables(
            self.vocabulary, self.levels, tokenizer, None, self.unk_key is not None, False
        )

    def _adopt_orphans(self) -> None:
        spelled = [rows[:, _CELLS:].T for rows in self.orphans]
        self.levels = levels = graft(self.levels, spelled, self.workspace)
        indexes = list(map(Index, levels[1:]))
        for index, (rows, places) in enumerate(zip(self.orphans, spelled)):
            ngrams = locate(indexes, places)
            _, first, same = np.unique(ngrams, return_index=True, return_inverse=True)
            self._require_equal(rows, rows[first[same]])
            levels[index].log10_probs[:][ngrams] = rows[:, _PROB].view(np.float32)
            for above in levels[index + 1 : index + 2]:
                above.log10_backoffs[:][ngrams] = rows[:, _BACKOFF].view(np.float32)
