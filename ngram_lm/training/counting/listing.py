"""N-grams as text: the most frequent ones of an order, or all of them as a count file."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial

import numpy as np

from ngram_lm.errors import OptionError, warn
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.arrays.largest import largest
from ngram_lm.runtime.kernels import I64, U8, U32, Out, kernel
from ngram_lm.runtime.kernels.instructions import prefetch
from ngram_lm.runtime.tasks.columns import Column, spans, whole
from ngram_lm.storage.saving import MODEL_SUFFIXES, refuse_order_as_name
from ngram_lm.storage.trie.level import spell, spell_run
from ngram_lm.text.digits import put_whole
from ngram_lm.text.reading.files import format_suffix
from ngram_lm.text.spans import LF, PADDING, SPACE, copy_text
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.text.writing.output import file_named, refuse_misnamed, writing
from ngram_lm.training.counting.counter import CountLevel
from ngram_lm.training.counting.statistics import Statistics

_TAB = ord("\t")
_ROOM_FOR_A_COUNT = 18


def most_frequent(level: CountLevel, k: int | None) -> tuple[U32, U32]:
    """The n-grams' indices, and their counts."""
    counts = level.counts[:]
    seen = int(np.count_nonzero(counts))
    ngrams = largest(counts, seen if k is None else min(k, seen)).astype(np.uint32)
    return ngrams, take(counts, ngrams)


def as_lines(levels: list[CountLevel], vocabulary: Vocabulary, ngrams: U32) -> bytes:
    """For n-grams of the last level, without their counts."""
    places = spell(levels, ngrams)
    return _lines(vocabulary.spelling, vocabulary.bounds, places, np.empty(0, np.int64)).tobytes()


@contextmanager
def count_file_writer(target: str | os.PathLike[str]) -> Iterator[Callable[[Statistics], None]]:
    """Claims the output before the work starts. The file takes its place when the block ends."""
    path = file_named(target)
    refuse_order_as_name(path)
    if format_suffix(path) in MODEL_SUFFIXES:
        raise OptionError(f"{path} is a name for a model, which `train` writes, and not for counts")
    fix = ". For a spreadsheet, list one order with `count --format csv > FILE`, without -o"
    refuse_misnamed(path, "a count file, with tabs", ".tsv", fix=fix)

    def write(statistics: Statistics) -> None:
        tokenizer, words = statistics.corpus.tokenizer, statistics.corpus.vocabulary
        if tokenizer != Tokenizer() and tokenizer != Tokenizer.fitting(words.lines):
            warn(f"a count file cannot store text options; repeat {tokenizer.flags} to train on it")
        file.writelines(_count_file_text(statistics))

    with writing(path) as file:
        yield write


def _count_file_text(statistics: Statistics) -> Iterator[memoryview]:
    """A line for each n-gram that occurs, shortest first. Threads format blocks of lines."""
    levels, vocabulary = statistics.levels, statistics.corpus.vocabulary
    workspace = statistics.workspace
    keep = workspace.allocator.keep
    spelling, bounds = keep(vocabulary.spelling), keep(vocabulary.bounds)
    for order, level in enumerate(levels, 1):
        task = partial(_format_block, levels[:order], spelling, bounds)
        blocks = spans(len(level), workspace.block)
        yield from (text.data for text in workspace.stream(task, blocks, f"writing order {order}"))


def _format_block(levels: list[CountLevel], spelling: Column, bounds: Column, span: slice) -> U8:
    places, counts = spell_run(levels, span), levels[-1].counts[span].astype(np.int64)
    if len(levels) == 1:  # The whole vocabulary is listed, whether a word occurs or not.
        places, counts = places[:, counts > 0], counts[counts > 0]
    return _lines(whole(spelling), whole(bounds), places, counts)


def _lines(spelling: U8, bounds: I64, places: U32, counts: I64) -> U8:
    words = places.ravel()
    text = np.empty(
        _length(bounds, words) + _ROOM_FOR_A_COUNT * len(counts) + len(PADDING), np.uint8
    )
    return text[: _write_lines(spelling, bounds, words, places.shape[1], counts, text)]


@kernel
def _length(bounds: I64, words: U32) -> int:
    length = 0
    for word in words:
        length += bounds[word + np.uint64(1)] - bounds[word]
    return length


@kernel
def _write_lines(
    spelling: U8, bounds: I64, words: U32, lines: int, counts: I64, text: Out[U8]
) -> int:
    """`words` has every line's first word, then every line's second. Returns the bytes written."""
    position, last = 0, len(words) - 1
    for line in range(lines):
        for place in range(line, len(words), lines):
            prefetch(spelling, bounds[words[np.uint64(min(place + 8, last))]])
            word = words[np.uint64(place)]
            position = copy_text(
                spelling, bounds[word], bounds[word + np.uint64(1)], text, position
            )
            text[np.uint64(position - 1)] = SPACE
        if len(counts):
            text[np.uint64(position - 1)] = _TAB
            position = put_whole(counts[line], text, position) + 1
        text[np.uint64(position - 1)] = LF
    return position
