"""Reads count files, as SRILM, Web 1T and `count -o` write them, and sums them."""

import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from ngram_lm.errors import InputError, warn
from ngram_lm.runtime.arrays.limits import MAX_COUNT, require_within
from ngram_lm.runtime.kernels import I64, U32
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS, Lexicon
from ngram_lm.text.reading.files import Lines, name_of
from ngram_lm.text.reading.inputs import read_lines
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import PASSAGE_BYTES, paths_in
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.checks import refuse_unreachable
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.count_lines import MAX_TOTAL, parse_counts
from ngram_lm.training.counting.counter import CountLevel
from ngram_lm.training.counting.reconciling import of_order, reconcile
from ngram_lm.training.counting.summing import Piece, sum_rows
from ngram_lm.training.counting.word_choice import WordChoice

_UPPER_SPECIAL = re.compile(rb"\n<(?:/?S|UNK)>(?=\n)")
_TOKENS_A_WORD = 8  # A distinct word takes about the memory that summing eight tokens does.
_TOKENS_A_BYTE = 16  # The same for a byte that is being parsed, with room to spare.


@dataclass
class _Reading:
    """The rows so far. A piece's ids lead to the lexicon."""

    lexicon: Lexicon = field(default_factory=Lexicon)
    pieces: list[Piece] = field(default_factory=list)
    tokens: int = 0
    total: float = 0
    misplaced: int = 0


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

    lexicon = Lexicon()
    folded_ids = lexicon.add(Spans.of_lines(_folded(read.lexicon.spelling, options)))
    seen = len(lexicon)
    lexicon.add(Spans.of_lines(listed.spelling if listed else b""))
    vocabulary, sorted_ids = Vocabulary.sorted(lexicon.spelling, workspace.at_home())
    ids, pieces = sorted_ids[folded_ids], read.pieces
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
        final_ids = np.append(ids[piece.ids[:]], np.uint32(len(vocabulary)))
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
    listed = list(files) if isinstance(files, Iterable) and not isinstance(files, str) else [files]
    if not listed or not all(isinstance(each, str | os.PathLike) for each in listed):
        raise InputError("counts are read from files: give a path, or a list of paths")
    return paths_in(list(map(Path, listed))) or []


def _read(paths: list[Path], options: TextOptions, workspace: Workspace) -> _Reading:
    def blocks() -> Iterator[tuple[str, Lines]]:
        size = min(workspace.capacity // (_TOKENS_A_BYTE * workspace.threads) + 1, PASSAGE_BYTES)
        return ((name_of(path), x) for path in paths for x in read_lines(path, options, size))

    read = _Reading()
    for parsed in workspace.at_home().stream(lambda x: parse_counts(*x), blocks(), "reading"):
        read.misplaced += parsed.misplaced
        if not len(parsed.rows.counts):
            continue
        ids = read.lexicon.add(Spans.of_lines(parsed.spelling))
        read.tokens += len(parsed.rows.tokens)
        read.total += float(parsed.rows.counts[:].sum(dtype=np.float64))
        workspace.reserve(read.tokens + _TOKENS_A_WORD * len(read.lexicon))
        rows, keep = parsed.rows, workspace.allocator.keep
        rows = replace(rows, tokens=keep(rows.tokens[:]), counts=keep(rows.counts[:]))
        read.pieces.append(Piece(rows, keep(ids)))
    return read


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
