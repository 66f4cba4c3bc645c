"""Held-out text, and what the counts say about each of its tokens."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.arrays.indexing import sum_by
from ngram_lm.runtime.kernels import F64, I64, U32, Out, kernel
from ngram_lm.runtime.tasks.columns import Allocator, Column, concatenated
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.index import search
from ngram_lm.storage.trie.level import ABSENT, Run
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import BOS
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import PASSAGE_BYTES, Text, read
from ngram_lm.text.spans import Spans
from ngram_lm.training.counting.corpus import Corpus, passage_size
from ngram_lm.training.counting.counter import CountLevel, next_sentence, sentence_slices

_BLOCKS = 10
_TOKENS_A_HELD_OUT_TOKEN = 3  # It takes the memory that counting this many does.


def dev_passages(
    text: Text, options: TextOptions, corpus: Corpus, size: int = PASSAGE_BYTES
) -> Iterator[tuple[Passage, Spans, Framed]]:
    """A `--dev` text, in the corpus's tokens and vocabulary."""
    has_words = False
    for passage in read(text, options, size):
        spans = passage.spans(corpus.tokenizer)
        framed = Framed.of(corpus.vocabulary.ids(spans), options.keep_empty_lines)
        has_words |= len(framed.tokens) > 0
        yield passage, spans, framed
    if not has_words:
        raise InputError(f"there are no words in the {option('dev')} text")


def read_held_out(text: Text, options: TextOptions, corpus: Corpus, workspace: Workspace) -> Column:
    """All its ids. They count towards the workspace's budget."""
    chunks, size = [], 0
    for _, _, framed in dev_passages(text, options, corpus, passage_size(workspace)):
        size += len(framed.tokens)
        workspace.reserve(len(corpus.tokens) + _TOKENS_A_HELD_OUT_TOKEN * size)
        chunks.append(workspace.allocator.keep(framed.tokens.copy()))
    return concatenated(chunks, workspace.allocator)


def blocks_to_set_aside(tokens: Column, size: int) -> list[slice]:
    """Up to ten evenly spread runs of whole sentences, with about `size` tokens in all.

    Neighbouring sentences share their topic, so scattered ones would be too easy to predict.
    """
    ends = (len(tokens) * (block + 1) // _BLOCKS for block in range(_BLOCKS))
    blocks = [
        slice(*(next_sentence(tokens, max(x, 1)) for x in (end - size // _BLOCKS, end)))
        for end in ends
    ]
    return [block for block in blocks if block.start < block.stop]


@dataclass(frozen=True)
class HeldOut:
    """One row for each order, and one column for each predicted token w after its context h."""

    counts: F64  # c(hw)
    totals: F64  # C(h), or 0 if h was never seen or the sentence is too short for it.
    followers: F64  # T(h)
    longest: I64  # The highest order that the sentence so far is long enough for.

    def up_to(self, order: int) -> "HeldOut":
        counts, totals, followers = (x[:order] for x in (self.counts, self.totals, self.followers))
        return HeldOut(counts, totals, followers, np.minimum(self.longest, order))


@dataclass(frozen=True)
class HeldOutText:
    """A `HeldOut` for each part of a text. They are read one at a time, since they may be files."""

    parts: list[list[Column]]
    order: int

    @classmethod
    def of(cls, parts: Iterable[HeldOut], allocator: Allocator) -> "HeldOutText":
        kept, order = [], 0
        for part in parts:
            kept.append([allocator.keep(array.ravel()) for array in vars(part).values()])
            order = len(part.counts)
        return cls(kept, order)

    def up_to(self, order: int) -> "HeldOutText":
        return replace(self, order=order)

    def __iter__(self) -> Iterator[HeldOut]:
        for *tables, longest in self.parts:
            counts, totals, followers = (table[:].reshape(-1, len(longest)) for table in tables)
            yield HeldOut(counts, totals, followers, longest[:]).up_to(self.order)


def look_up_in_parts(
    tokens: Column, levels: Sequence[CountLevel], workspace: Workspace, absent: Sequence[int] = ()
) -> HeldOutText:
    size = workspace.part // (2 * len(levels) + 2) + 1
    slices = sentence_slices(tokens, size)
    parts = (look_up(tokens[x], levels, False, workspace, absent) for x in slices)
    return HeldOutText.of((part for part in parts if len(part.longest)), workspace.allocator)


def look_up(
    tokens: U32,
    levels: Sequence[CountLevel],
    is_part_of_corpus: bool,
    workspace: Workspace,
    absent: Sequence[int] = (),
) -> HeldOut:
    """If the text is part of the corpus, its own counts are taken off: no need to count again."""
    predicted = ~np.isin(tokens, [BOS, *absent])
    table = np.zeros((3, len(levels), len(tokens)))
    contexts = np.zeros(len(tokens), np.uint32)
    for level, (counts, totals, followers) in zip(levels, table.transpose(1, 0, 2)):
        ngrams, (counts[:], totals[:], followers[:]) = _search(level, contexts, tokens, workspace)
        if level is levels[0]:  # `<s>` is listed, but it follows nothing.
            totals -= level.counts[BOS : BOS + 1][0]
            followers -= BOS not in absent
        if is_part_of_corpus:
            asked = predicted & (contexts != ABSENT)
            repeats = _sum_by(ngrams[asked], np.ones(asked.sum()))
            counts[asked] -= repeats
            totals[asked] -= _sum_by(contexts[asked], np.ones(asked.sum()))
            followers[asked] -= _sum_by(contexts[asked], (counts[asked] == 0) / repeats).round()
        contexts = np.where(predicted, np.roll(ngrams, 1), np.uint32(ABSENT))
    positions = np.arange(len(tokens))
    longest = positions - np.maximum.accumulate(positions * ~predicted) + 1
    counts, totals, followers = np.ascontiguousarray(table[:, :, predicted])
    return HeldOut(counts, totals, followers, longest[predicted])


def _sum_by(groups: U32, values: F64) -> F64:
    """For each item, the sum over its group."""
    _, dense_groups = np.unique(groups, return_inverse=True)
    return sum_by(dense_groups.astype(np.uint32), values, len(groups))[dense_groups]


def _search(level: CountLevel, contexts: U32, words: U32, workspace: Workspace) -> tuple[U32, F64]:
    """Each n-gram, and three rows: its count, and its context's total and number of followers.

    The contexts are sorted, so that each run of the level is read at most once.
    """
    by_context, runs = np.argsort(contexts), level.runs(workspace)
    bounds = np.searchsorted(contexts[by_context], runs.contexts)
    needed = np.flatnonzero(np.diff(bounds)).tolist()
    queries = [by_context[bounds[run] : bounds[run + 1]] for run in needed]
    jobs = [(runs[run], contexts[own], words[own]) for run, own in zip(needed, queries)]
    ngrams, figures = np.full(len(words), ABSENT, np.uint32), np.zeros((3, len(words)))
    for own, answer in zip(queries, workspace.run(partial(_search_run, level), jobs)):
        ngrams[own], figures[:, own] = answer
    return ngrams, figures


def _search_run(level: CountLevel, job: tuple[Run, U32, U32]) -> tuple[U32, F64]:
    run, contexts, words = job
    starts, counts = level.starts_in(run.contexts), level.counts[run.ngrams].astype(np.int64)
    ngrams, figures = np.empty_like(words), np.zeros((3, len(words)))
    contexts = contexts - np.uint32(run.contexts.start)
    _find(starts, level.words[run.ngrams], counts, contexts, words, ngrams, *figures)
    return ngrams, figures


@kernel
def _find(
    starts: U32,
    listed: U32,
    listed_counts: I64,
    contexts: U32,
    words: U32,
    ngrams: Out[U32],
    counts: Out[F64],
    totals: Out[F64],
    followers: Out[F64],
) -> None:
    """Equal contexts come together, so each one's followers are summed once."""
    total = distinct = 0
    for i in range(len(words)):
        first = np.int64(starts[contexts[i]]) - np.int64(starts[0])
        size = np.int64(starts[contexts[i] + 1]) - np.int64(starts[contexts[i]])
        if i == 0 or contexts[i] != contexts[i - 1]:
            total = distinct = 0
            for count in listed_counts[first : first + size]:
                total, distinct = total + count, distinct + (count > 0)
        totals[i], followers[i], ngrams[i] = total, distinct, ABSENT
        rank = search(listed, first, 1, size, words[i]) if size else -1
        if rank >= 0:
            ngrams[i], counts[i] = starts[contexts[i]] + rank, listed_counts[first + rank]
