"""Held-out text, and what the counts say about each of its tokens."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from ngram_lm.arrays.indexing import sum_by
from ngram_lm.counting.corpus import Corpus
from ngram_lm.counting.counter import CountLevel
from ngram_lm.errors import InputError
from ngram_lm.kernels import F64, I64, U32
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.reader import Text, read
from ngram_lm.tasks.columns import Column
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import BOS
from ngram_lm.trie.level import ABSENT, Level, Run
from ngram_lm.trie.search import Index

_BLOCKS = 10
_SCAN = 1 << 12


def read_held_out(text: Text, options: TextOptions, corpus: Corpus) -> U32:
    """A `--dev` text as ids in the corpus's vocabulary."""
    chunks = [
        Framed.of(corpus.vocabulary.ids(p.spans(corpus.tokenizer)), options.keep_empty_lines).tokens
        for p in read(text, options)
    ]
    if not any(map(len, chunks)):
        raise InputError("there are no words in the --dev text")
    return np.concatenate(chunks)


def blocks_to_set_aside(tokens: Column, size: int) -> list[slice]:
    """Up to ten evenly spread runs of whole sentences, with about `size` tokens in all.

    Neighbouring sentences share their topic, so scattered ones would be too easy to predict.
    """
    ends = (len(tokens) * (block + 1) // _BLOCKS for block in range(_BLOCKS))
    blocks = [
        slice(*(_next_sentence(tokens, max(x, 1)) for x in (end - size // _BLOCKS, end)))
        for end in ends
    ]
    return [block for block in blocks if block.start < block.stop]


def _next_sentence(tokens: Column, position: int) -> int:
    for start in range(position, len(tokens), _SCAN):
        if len(found := np.flatnonzero(tokens[start : start + _SCAN] == BOS)):
            return start + int(found[0])
    return len(tokens)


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


def look_up(
    tokens: U32, levels: Sequence[CountLevel], is_part_of_corpus: bool, workspace: Workspace
) -> HeldOut:
    """If the text is part of the corpus, its own counts are taken off: no need to count again."""
    predicted = tokens != BOS
    table = np.zeros((3, len(levels), len(tokens)))
    contexts = np.zeros(len(tokens), np.uint32)
    for level, (counts, totals, followers) in zip(levels, table.transpose(1, 0, 2)):
        ngrams, (counts[:], totals[:], followers[:]) = _search(level, contexts, tokens, workspace)
        if level is levels[0]:  # `<s>` is listed, but it follows nothing.
            totals -= level.counts[BOS : BOS + 1][0]
            followers -= 1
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
    """Sorts the questions by context, so that each run of the level is read at most once."""
    by_context = np.argsort(contexts)
    runs = level.runs(workspace)
    firsts = np.array([*(run.contexts.start for run in runs), ABSENT], np.uint32)
    shares = np.split(by_context, np.searchsorted(contexts[by_context], firsts))[1:-1]
    asked = [(run, share) for run, share in zip(runs, shares) if len(share)]
    jobs = [(run, contexts[share], words[share]) for run, share in asked]
    ngrams, figures = np.full(len(words), ABSENT, np.uint32), np.zeros((3, len(words)))
    for (_, share), answer in zip(asked, workspace.run(partial(_search_run, level), jobs)):
        ngrams[share], figures[:, share] = answer
    return ngrams, figures


def _search_run(level: CountLevel, job: tuple[Run, U32, U32]) -> tuple[U32, F64]:
    run, contexts, words = job
    starts = level.starts_in(run.contexts)
    index = Index(Level(starts - starts[0], level.words[run.ngrams]))
    contexts = contexts - np.uint32(run.contexts.start)
    found = index.find(contexts, words)
    counts = np.append(level.counts[run.ngrams], np.uint32(0))
    first, last = index.starts[contexts], index.starts[contexts + 1]
    totals, followers = (np.cumsum(np.roll(x, 1), dtype=np.int64) for x in (counts, counts > 0))
    figures = [counts.take(found, mode="clip"), *(x[last] - x[first] for x in (totals, followers))]
    ngrams = np.where(found == ABSENT, found, found + np.uint32(run.ngrams.start))
    return ngrams, np.array(figures, np.float64)
