"""Gives words their ids: first in each passage, then in each shard of the corpus, then in all."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from ngram_lm.errors import option
from ngram_lm.runtime.arrays.indexing import add_into, count_into, take
from ngram_lm.runtime.arrays.limits import MAX_TOKEN_BYTES, require_within
from ngram_lm.runtime.kernels import I64, U32
from ngram_lm.runtime.tasks.columns import Column
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.framing import Framed, warn_of_inner_markers
from ngram_lm.text.lexicon import UNK, Lexicon
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import Text, read
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.training.counting.documents import Sources, as_records, split_documents
from ngram_lm.training.counting.segmentation import measure_scripts

_TOKENS_A_WORD = 2  # A distinct word takes about the memory that counting two tokens does.


@dataclass
class Shard:
    """Text as ids in a numbering of its own."""

    spelling: bytes
    chunks: list[Column]
    occurrences: I64
    scripts: I64  # From `measure_scripts`.
    is_changed: bool  # Whether the default tokenizer's normalising changed or split a token.
    # If it was read as documents: where they came from. A passage has only `sources`.
    sources: Sources | None = None
    lines: list[Column] = field(default_factory=list)
    files: list[tuple[str | None, int]] = field(default_factory=list)


def read_shard(
    text: Text, options: TextOptions, workspace: Workspace, size: int, as_documents: bool = False
) -> Shard:
    """Threads number a passage's words apart; only its distinct words meet the shared lexicon."""
    lexicon = Lexicon()
    shard = _empty_shard(lexicon)
    total, chunks = 0, _Chunks(workspace)
    lines, rows = _Chunks(workspace), 0
    number = partial(_number_passage, options, options.applied_to(Tokenizer()), as_documents)
    for piece in workspace.at_home().stream(number, read(text, options, size), "reading"):
        ids = _absorb(shard, lexicon, piece)
        total += len(piece.chunks[0])
        workspace.reserve(total + _TOKENS_A_WORD * len(lexicon))
        take(ids, piece.chunks[0][:], chunks.extend_by(len(piece.chunks[0])))
        if sources := piece.sources:
            lines.extend_by(len(sources.lines))[:] = sources.numbered_from(rows)
            shard.files += sources.files
            rows += sources.unnumbered_rows
    shard.chunks, shard.lines = chunks.close(), lines.close()
    return _finished(shard, lexicon)


class _Chunks:
    """Collects passages in a few large columns, which take less keeping than one for each."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace, self._closed = workspace, list[Column]()
        self._open, self._used = np.empty(0, np.uint32), 0

    def extend_by(self, size: int) -> U32:
        """Room for so many tokens."""
        if self._used + size > len(self._open):
            self.close()
            self._open = np.empty(max(size, self._workspace.part), np.uint32)
        self._used += size
        return self._open[self._used - size : self._used]

    def close(self) -> list[Column]:
        if self._used:
            self._closed.append(self._workspace.allocator.keep(self._open[: self._used]))
        self._open, self._used = np.empty(0, np.uint32), 0
        return self._closed


def _number_passage(
    options: TextOptions, tokenizer: Tokenizer, as_documents: bool, passage: Passage
) -> Shard:
    passage = as_records(passage, tokenizer) if as_documents else passage
    text = passage.tokenized(tokenizer)
    spans = Spans.of(text)
    longest = int((spans.ends - spans.starts).max(initial=0))
    fix = f"for text without spaces use {option(tokenizer='chars')}"
    require_within(MAX_TOKEN_BYTES, longest, f"{passage.source}: a token's length in bytes", fix)
    lexicon = Lexicon.for_corpus(min(len(spans) // 4, 1 << 16))
    ids = lexicon.add(spans)
    framed = Framed.of(ids, options.keep_empty_lines and not as_documents)
    tokens, sources = split_documents(passage, framed) if as_documents else (framed.tokens, None)
    occurrences = np.zeros(len(lexicon), np.uint32)
    count_into(tokens, 0, occurrences)
    if occurrences[UNK]:
        warn_of_inner_markers(ids, tokens)
    spelling, is_raw = lexicon.spelling, not (passage.is_tokenized or passage.has_token_ids)
    goes_by_spaces = is_raw and options.tokenizer in (None, "words")
    scripts = measure_scripts(passage.text if goes_by_spaces else b"")
    may_be_changed = is_raw and options.tokenizer is None and text != passage.text
    is_changed = may_be_changed and tokenizer.would_normalize(passage.text)
    counts = occurrences.astype(np.int64)
    return Shard(spelling, [tokens.copy()], counts, scripts, is_changed, sources)


def _absorb(shard: Shard, lexicon: Lexicon, piece: Shard) -> U32:
    """Add a piece's words and tallies to a shard, and return its words' ids there."""
    ids = lexicon.add(Spans.of_lines(piece.spelling))
    if len(lexicon) > len(shard.occurrences):
        shard.occurrences = np.pad(shard.occurrences, (0, len(lexicon)))
    add_into(ids, piece.occurrences, shard.occurrences)
    shard.scripts += piece.scripts
    shard.is_changed |= piece.is_changed
    return ids


def combine(shards: list[Shard], listed: bytes) -> tuple[Shard, Iterable[U32]]:
    if len(shards) == 1 and not listed:
        return shards[0], [np.arange(len(shards[0].occurrences), dtype=np.uint32)]
    lexicon = Lexicon()
    lexicon.add(Spans.of_lines(listed))
    total = _empty_shard(lexicon)
    ids = [_absorb(total, lexicon, shard) for shard in shards]
    return _finished(total, lexicon), ids


def _empty_shard(lexicon: Lexicon) -> Shard:
    return Shard(b"", [], np.zeros(len(lexicon), np.int64), np.zeros(3, np.int64), False)


def _finished(shard: Shard, lexicon: Lexicon) -> Shard:
    return replace(shard, spelling=lexicon.spelling, occurrences=shard.occurrences[: len(lexicon)])
