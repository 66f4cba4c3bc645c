"""Text as documents, for an index: a row is one run of words, whatever sentences it has."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.limits import MAX_COUNT, require_within
from ngram_lm.runtime.kernels import I64, U32, Out, kernel
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import BOS, EOS
from ngram_lm.text.reading.passage import Passage, as_rows
from ngram_lm.text.tokenizing.tokenizer import Tokenizer


class Sources(NamedTuple):
    """Where the documents of a passage came from."""

    lines: I64  # Each one's. If the rows have no numbers, they are counted from the passage's.
    files: list[tuple[str | None, int]]  # Each file's name, and how many of them it has.
    unnumbered_rows: int

    @classmethod
    def of(cls, passage: Passage, rows: I64, row_count: int) -> "Sources":
        """`rows` has each document's."""
        names = [x.source if x.source != Passage.source else None for x in passage.parts]
        if not len(passage.lines):
            return cls(rows + 1, [(names[0], len(rows))], row_count)
        ends = rows.searchsorted(np.cumsum([len(part.lines) for part in passage.parts]))
        lines = np.fromiter(passage.lines, np.int64, len(passage.lines))[rows]
        return cls(lines, list(zip(names, np.diff(ends, prepend=0).tolist())), 0)

    def numbered_from(self, rows_before: int) -> I64:
        lines = self.lines + rows_before * bool(self.unnumbered_rows)
        require_within(MAX_COUNT, int(lines.max(initial=0)), "a line's number", "split the file")
        return lines


def split_documents(passage: Passage, framed: Framed) -> tuple[U32, Sources]:
    """The words, with `</s>` after each document. A row without words is none.

    Among token ids, `--eos-token` ends a document too.
    """
    ends = framed.row_ends
    if passage.has_token_ids:
        ends = (np.flatnonzero(framed.tokens == EOS) + 1).astype(np.uint32)
    tokens, _ = join_sentences(replace(framed, row_ends=ends), EOS, keep_empty=False)
    rows = framed.row_ends.searchsorted(ends[np.diff(ends, prepend=np.uint32(0)) > 0])
    return tokens, Sources.of(passage, rows, len(framed.row_ends))


def as_records(passage: Passage, tokenizer: Tokenizer) -> Passage:
    """A line break in a Python `str` must give the subwords that it gives in a record."""
    rows = passage.original if isinstance(passage.original, list) else []
    is_plain = not (passage.other_fields or passage.ids or passage.is_unwrapped)
    if not (tokenizer.file and is_plain and rows and isinstance(rows[0], str)):
        return passage
    return replace(passage, content=as_rows(rows, lambda text: text.replace("\n", "\r")))


def join_sentences(framed: Framed, closing: int, keep_empty: bool) -> tuple[U32, U32]:
    """The words, with `closing` after each row; and for each row, the offset after that."""
    tokens = np.empty(len(framed.tokens) + len(framed.row_ends), np.uint32)
    row_ends = np.empty_like(framed.row_ends)
    size = _join_sentences(framed.tokens, framed.row_ends, closing, keep_empty, tokens, row_ends)
    return tokens[:size], row_ends


@kernel
def _join_sentences(
    framed: U32,
    framed_ends: U32,
    closing: int,
    keep_empty: bool,
    tokens: Out[U32],
    row_ends: Out[U32],
) -> int:
    size = start = 0
    for row in range(len(row_ends)):
        first, end = size, int(framed_ends[row])
        for word in framed[start:end]:
            tokens[np.uint64(size)] = word
            size += (word != BOS) & (word != EOS)
        tokens[size] = closing
        size += keep_empty or size > first
        row_ends[row], start = size, end
    return size
