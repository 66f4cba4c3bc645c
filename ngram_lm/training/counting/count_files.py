"""Reads count files, as SRILM, Web 1T, Google Books and `count -o` write them, and sums them."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ngram_lm.errors import InputError, as_list, notice, option, warn
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.arrays.limits import MAX_COUNT, MAX_ORDER, require_within
from ngram_lm.runtime.kernels import I64, U32
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS, Lexicon
from ngram_lm.text.reading.files import name_of
from ngram_lm.text.reading.inputs import read_lines
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import paths_in
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.checks import refuse_unreachable
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.count_layouts import CountLines, Layout, files_with_counts, laid_out
from ngram_lm.training.counting.count_lines import MAX_TOTAL, Parsed, parse_counts
from ngram_lm.training.counting.counter import CountLevel
from ngram_lm.training.counting.google_books import is_from_google_books, untagged
from ngram_lm.training.counting.reconciling import of_order, reconcile
from ngram_lm.training.counting.summing import Piece, sum_rows
from ngram_lm.training.counting.word_choice import WordChoice

_UPPER_SPECIAL = re.compile(rb"\n<(?:/?S|UNK)>(?=\n)")
_TOKENS_A_WORD = 8  # A distinct word takes about the memory that summing eight tokens does.
_TOKENS_A_BYTE = 16  # The same for a byte that is being parsed, with room to spare.
_BLOCK_BYTES = 1 << 21  # Each block numbers its words anew, and count files have many.


@dataclass
class _RowsRead:
    """The rows so far. A piece's ids lead to the lexicon."""

    lexicon: Lexicon = field(default_factory=Lexicon)
    pieces: list[Piece] = field(default_factory=list)
    tokens: int = 0
    total: float = 0
    misplaced: int = 0
    tagged: int = 0
    names: list[str] = field(default_factory=list)  # Of each piece's file.

    def add(self, name: str, parsed: Parsed, workspace: Workspace) -> None:
        self.misplaced += parsed.misplaced
        self.tagged += parsed.tagged
        if not len(parsed.rows.counts):
            return
        ids = self.lexicon.add(Spans.of_lines(parsed.spelling))
        self.tokens += len(parsed.rows.tokens)
        self.total += float(parsed.rows.counts[:].sum(dtype=np.float64))
        workspace.reserve(self.tokens + _TOKENS_A_WORD * len(self.lexicon))
        rows, keep = parsed.rows, workspace.allocator.keep
        rows = replace(rows, tokens=keep(rows.tokens[:]), counts=keep(rows.counts[:]))
        self.pieces.append(Piece(rows, keep(ids)))
        self.names.append(name)


def read_counts(
    files: Any,
    order: int | None,
    options: TextOptions,
    choice: WordChoice,
    workspace: Workspace,
) -> tuple[Corpus, list[CountLevel]]:
    """The counts up to an order, by default the files' highest. The corpus has no text."""
    paths = _paths(files)
    listed, read = choice.read_list(options), _read(paths, options, workspace)
    name = name_of(paths[0]) if len(paths) == 1 else "the count files"
    if not read.pieces:
        raise InputError(f"there are no counts in {name}")
    # No count can be higher, not even one that is summed from the longer n-grams.
    most = int(read.total) * max(len(piece.rows.sizes) for piece in read.pieces)
    require_within(MAX_TOTAL, most, f"{name}: the counts' sum times their order", "is it damaged?")
    if read.misplaced:
        warn(f"{name}: left out {read.misplaced:,} n-gram(s) with <s> or </s> in the middle")
    if read.tagged:
        notice(f"{name}: left out {read.tagged:,} line(s) with Google's part-of-speech tags")

    lexicon = Lexicon()
    folded_ids = lexicon.add(Spans.of_lines(_folded(read.lexicon.spelling, options)))
    seen = len(lexicon)
    lexicon.add(Spans.of_lines(listed.spelling if listed else b""))
    vocabulary, sorted_ids = Vocabulary.sorted(lexicon.spelling, workspace.at_home())
    ids, pieces = sorted_ids[folded_ids], read.pieces
    _refuse_lower_orders(read, order or MAX_ORDER, ids)
    fitting = Tokenizer.fitting(vocabulary.lines)
    if (tokenizer := options.applied_to(fitting)) != fitting:
        is_counted = np.bincount(ids, minlength=len(vocabulary)) > 0
        refuse_unreachable(tokenizer, vocabulary.subset(is_counted)[0])
    if listed or choice != WordChoice():
        occurrences = _occurrences(pieces, ids, len(vocabulary), every_order=not listed)
        occurrences[sorted_ids[:seen]] = occurrences[sorted_ids[:seen]].clip(1)
        vocabulary, kept_ids = vocabulary.subset(choice.kept(vocabulary, occurrences, listed))
        ids = kept_ids[ids]
    for index, piece in enumerate(pieces):
        final_ids = np.append(take(ids, piece.ids[:]), np.uint32(len(vocabulary)))
        pieces[index] = Piece(piece.rows, workspace.allocator.keep(final_ids))

    levels = sum_rows(
        pieces, len(vocabulary), np.uint32 if most <= MAX_COUNT else np.int64, workspace
    )
    order = len(levels) if order is None else order
    levels = of_order(levels, max(order, len(levels)), name, workspace)
    is_cut_off = reconcile(levels, order, name, workspace)
    counts = levels[0].counts[:]
    if not np.delete(counts, [BOS, EOS]).any():
        raise InputError(f"there are only markers in {name}, and no words")
    corpus = Corpus(
        vocabulary,
        tokenizer,
        tokens=np.empty(0, np.uint32),
        occurrences=counts.astype(np.int64),
        word_list=listed,
        absent=tuple(marker for marker in (BOS, EOS) if not counts[marker]),
        is_cut_off=is_cut_off,
    )
    return corpus, levels[:order]


def _paths(files: Any) -> list[Path]:
    """Unlike in a corpus, a `str` in a list is a path too."""
    listed = as_list(files)
    if not listed or not all(isinstance(each, str | os.PathLike) for each in listed):
        raise InputError("counts are read from files: give a path, or a list of paths")
    return files_with_counts(paths_in(list(map(Path, listed))) or [])


def _read(paths: list[Path], options: TextOptions, workspace: Workspace) -> _RowsRead:
    size = min(workspace.capacity // (_TOKENS_A_BYTE * workspace.threads) + 1, _BLOCK_BYTES)
    blocks = (x for path in paths for x in laid_out(path, read_lines(path, options, size)))

    def parse(block: CountLines) -> tuple[str, Parsed]:
        parsed = parse_counts(block)
        return block.name, untagged(parsed) if block.layout is Layout.BY_YEAR else parsed

    read = _RowsRead()
    for name, parsed in workspace.at_home().stream(parse, blocks, "reading"):
        read.add(name, parsed, workspace)
    # The counts of any other text, with its own markers, may have a word such as _END_ or _X_.
    has_markers = (np.isin(piece.rows.tokens[:], [BOS, EOS]).any() for piece in read.pieces)
    if not is_from_google_books(known := read.lexicon.spelling) or any(has_markers):
        return read
    words, again = np.array(known.split(b"\n"), object), _RowsRead(misplaced=read.misplaced)
    for name, piece in zip(read.names, read.pieces):
        spelling = b"\n".join([*words[piece.ids[:]], b""])
        again.add(name, untagged(Parsed(piece.rows, spelling, 0)), workspace)
    return again


def _refuse_lower_orders(read: _RowsRead, order: int, ids: U32) -> None:
    """One text's counts may be split over files. But a word in two files was counted in two texts.

    Each of those must have the longest n-grams, unless its sentences were too short for them.
    """
    files: dict[str, list[Piece]] = {}
    for name, piece in zip(read.names, read.pieces):
        files.setdefault(name, []).append(piece)
    highest = {name: max(len(x.rows.sizes) for x in pieces) for name, pieces in files.items()}
    order = min(order, max(highest.values()))
    if min(highest.values()) >= order:
        return

    def place(name: str, order: int, index: int) -> Iterator[U32]:
        return (x.ids[:].take(x.rows.table(order)[:, index]) for x in files[name])

    is_in_another = np.zeros(len(ids), np.bool_)
    for words in (x for name in files if highest[name] >= order for x in place(name, 1, 0)):
        is_in_another[words] = True
    for name, own in highest.items():
        if own >= order or not any(is_in_another[x].any() for x in place(name, 1, 0)):
            continue
        ends = (0, BOS), (own - 1, EOS)
        if not any(
            all((ids[x] == marker).all() for x in place(name, own, i)) for i, marker in ends
        ):
            raise InputError(
                f"the n-grams of {name} go only up to order {own}, and those of other files to"
                f" {order}; use {option(order=own)}, or count its text again"
            )


def _folded(spelling: bytes, options: TextOptions) -> bytes:
    """The words are tokens already, so of the tokenizer only `--lowercase` applies to them."""
    spelling = options.applied_to(Tokenizer()).fold(spelling)
    return _UPPER_SPECIAL.sub(lambda special: special[0].lower(), spelling)


def _occurrences(pieces: list[Piece], ids: U32, size: int, every_order: bool) -> I64:
    """How often each word occurs: the most that the rows of one order show in one place."""
    orders = {n for piece in pieces for n, rows in enumerate(piece.rows.sizes, 1) if rows}
    most = np.zeros(size, np.int64)
    for order in orders if every_order else [min(orders)]:
        for place in range(order):
            totals = np.zeros(size, np.int64)
            for piece in pieces:
                tokens, rows = piece.rows.of_order(order)
                words = ids[piece.ids[:]].take(piece.rows.tokens[tokens][place :: order + 1])
                np.add.at(totals, words, piece.rows.counts[rows].astype(np.int64))
            np.maximum(most, totals, out=most)
    return most
