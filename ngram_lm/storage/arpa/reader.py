"""Reads ARPA files as any toolkit wrote them.

Threads parse a section's lines, and then sort them a share at a time. The few lines whose context
is not listed are set aside, and added at the end.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import partial
from itertools import groupby

import numpy as np

from ngram_lm.errors import InputError, warn
from ngram_lm.runtime.arrays.indexing import count_into
from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.runtime.kernels import F32, U32
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.arpa.lines import Entries, Heading, SectionText, parse_section
from ngram_lm.storage.arpa.rows import (
    BACKOFF,
    PROB,
    WORDS,
    Partitioned,
    require_equal,
    shares_of_words,
    sort_share,
)
from ngram_lm.storage.arpa.sections import sections
from ngram_lm.storage.arpa.words import ArpaWords
from ngram_lm.storage.arpa.writer import LOG10_UNLISTED_UNK
from ngram_lm.storage.trie.completion import fill_gaps, suffixes_of, with_ngrams
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.search import Index, locate
from ngram_lm.storage.trie.tables import TableLevel, Tables
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.files import Lines
from ngram_lm.text.tokenizing.tokenizer import Tokenizer


def read_arpa(
    blocks: Iterable[Lines], name: str, workspace: Workspace, as_kenlm: bool = False
) -> Tables:
    """`as_kenlm` takes every value at its word, and `<unk>` and `<UNK>` as one word."""
    parse = partial(parse_section, log10_zero=-np.inf if as_kenlm else LOG10_ZERO)
    declared: dict[int, int] = {}
    by_order = groupby(sections(blocks, name, declared), lambda section: section.order)
    order, first = next(by_order, (0, ()))
    unigrams = [parse(section) for section in first if order == 1]
    if not any(len(entries.words) for entries in unigrams):
        raise InputError(f"{name} lists no unigrams, so it is not a model")
    words = ArpaWords.of([entries.words for entries in unigrams], workspace, as_kenlm)
    reader = _Reader(name, words, workspace, parse, as_kenlm)
    reader.add_level(unigrams)
    if as_kenlm:
        reader.take_last_unk(unigrams)
    for order, group in by_order:
        while len(reader.levels) < order - 1:
            reader.add_level([])
        reader.add_level(group)
    while len(reader.levels) < max(declared):
        reader.add_level([])
    return reader.finish(declared)


@dataclass
class _Reader:
    name: str
    words: ArpaWords
    workspace: Workspace
    parse: Callable[[SectionText], Entries]
    as_kenlm: bool
    levels: list[TableLevel] = field(default_factory=list)
    indexes: list[Index] = field(default_factory=list)  # From order 2 up.
    orphans: list[U32] = field(default_factory=list)  # By order.
    backoffs: F32 = field(default_factory=lambda: np.zeros(1, np.float32))  # The last level's.
    lines: Counter[int] = field(default_factory=Counter)  # By order.
    headings: dict[int, Heading] = field(default_factory=dict)  # By order.
    positive: int = 0
    has_backoffs: bool = False  # Whether the last level has any.

    def add_level(self, parts: Iterable[SectionText | Entries]) -> None:
        order = len(self.levels) + 1
        if order > 2:
            self.indexes.append(Index(self.levels[-1], self.workspace))
        shares = shares_of_words(self.levels, len(self.words.vocabulary))
        partition = partial(self._partition, order, shares)
        pieces = list(self.workspace.stream(partition, parts, f"reading order {order}"))
        self._count_lines(order, pieces)

        counts = np.zeros(len(self.backoffs) + 1, np.uint32)
        columns, kept = [np.empty(self.lines[order], np.uint32) for _ in range(3)], 0
        orphans = [np.empty((WORDS + order, 0), np.uint32)]
        sort = partial(sort_share, pieces, self.indexes, self.as_kenlm)
        for contexts, *values, lost in self.workspace.stream(
            sort, range(shares[-1] + 1 if pieces else 0)
        ):
            count_into(contexts, -1, counts)
            for column, cells in zip(columns, values):
                column[kept : kept + len(cells)] = cells
            kept += len(contexts)
            orphans.append(lost)
        self.orphans.append(np.hstack(orphans))

        words, probs, backoffs = (
            columns[0][:kept],
            *(x[:kept].view(np.float32) for x in columns[1:]),
        )
        if order == 1:  # A special word that is not listed has probability 0.
            listed, size = (words, probs, backoffs), len(self.words.vocabulary)
            words, counts[1] = np.arange(size, dtype=np.uint32), size
            probs, backoffs = np.full(size, -np.inf, np.float32), np.zeros(size, np.float32)
            probs[listed[0]], backoffs[listed[0]] = listed[1:]
        self.levels.append(TableLevel(np.cumsum(counts, out=counts), words, probs, self.backoffs))
        self.backoffs = backoffs

    def take_last_unk(self, unigrams: list[Entries]) -> None:
        """In KenLM, each unigram of the unknown word replaces the one before."""
        (probs := self.levels[0].log10_probs[:])[UNK] = LOG10_UNLISTED_UNK
        for entries in unigrams:
            for row in np.flatnonzero(self.words.ids(entries.words)[0] == UNK):
                probs[UNK] = min(entries.log10_probs[row], 0)
                self.backoffs[UNK] = np.nan_to_num(entries.log10_backoffs[row])

    def _partition(self, order: int, shares: U32, part: SectionText | Entries) -> Partitioned:
        entries = self.parse(part) if isinstance(part, SectionText) else part
        ids, is_unlisted = self.words.ids(entries.words)
        if len(unlisted := np.flatnonzero(is_unlisted)):
            line = entries.heading.line + int(entries.lines[unlisted[0] // order])
            word = entries.words.token(unlisted[0])
            raise InputError(f"{self.name}, line {line}: the word {word[:80]!r} has no unigram")
        return Partitioned.of(entries, ids, order, shares)

    def _count_lines(self, order: int, pieces: list[Partitioned]) -> None:
        self.headings[order] = pieces[0].heading if pieces else Heading(self.name, 0)
        self.lines[order] = sum(piece.bounds[-1] for piece in pieces)
        self.positive += sum(piece.positive for piece in pieces)
        self.has_backoffs = any(piece.has_backoffs for piece in pieces)

    def finish(self, declared: dict[int, int]) -> Tables:
        """Tell of the faults that left no doubt about what was meant."""
        if any(table.size for table in self.orphans):
            self._adopt_orphans()
            added = fill_gaps(self.levels, self.workspace)
            warn(f"{self.name}: added {added:,} missing prefix(es) with backed-off probabilities")
        if self.positive:
            warn(f"{self.name}: {self.positive:,} positive log probabilities were read as 0")
        if self.has_backoffs:
            warn(f"{self.name}: the back-off weights on the top order were ignored")
        if self.lines != Counter(declared):
            found = [self.lines[order] for order in declared]
            warn(f"{self.name}: the header counts {[*declared.values()]}, but there are {found}")
        vocabulary, special = self.words.vocabulary, self.words.special
        is_bos_used = any(
            x.starts[BOS : BOS + 1] < x.starts[EOS : EOS + 1] for x in self.levels[1:2]
        )
        description = Description(
            smoothing=None,
            tokenizer=Tokenizer.fitting(vocabulary.lines),
            lists_unk=UNK in special,
            lists_suffixes=False,
            has_bos=BOS in special or is_bos_used,
            has_eos=EOS in special,
            unk_spelling=self.words.unk_spelling,
        )
        return Tables(vocabulary, self.levels, description)

    def _adopt_orphans(self) -> None:
        """With their contexts, and the suffixes of those, which they back off to."""
        spelled = [table[WORDS:] for table in self.orphans]
        prefixes = [suffix for places in spelled for suffix in suffixes_of(places[:-1])]
        self.levels = levels = with_ngrams(self.levels, spelled + prefixes, self.workspace)
        indexes = list(map(Index, levels[1:]))
        for index, table in enumerate(self.orphans):
            ngrams = locate(indexes, table[WORDS:])
            _, first, same = np.unique(ngrams, return_index=True, return_inverse=True)
            require_equal(table, table[:, first[same]], self.headings[index + 1])
            levels[index].log10_probs[:][ngrams] = table[PROB].view(np.float32)
            for above in levels[index + 1 : index + 2]:
                above.log10_backoffs[:][ngrams] = table[BACKOFF].view(np.float32)
