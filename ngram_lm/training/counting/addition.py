"""The sum of two sets of counts that are in memory."""

from dataclasses import replace

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.arrays.limits import MAX_COUNT, require_within
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.count_lines import MAX_TOTAL
from ngram_lm.training.counting.counter import CountLevel, merge_counts
from ngram_lm.training.counting.reconciling import of_order
from ngram_lm.training.counting.statistics import Statistics


def add(left: Statistics, right: Statistics) -> Statistics:
    """The vocabulary is the union of both. The text is kept only if both have theirs."""
    parts, workspace, order = (left, right), left.workspace, max(left.order, right.order)
    corpora = left.corpus, right.corpus
    if left.corpus.absent != right.corpus.absent:
        raise InputError("counts with <s> or </s> cannot be added to counts without them")
    tokenizer = _common_tokenizer(*corpora)
    vocabulary, new_ids = Vocabulary.union([corpus.vocabulary for corpus in corpora], workspace)
    if tokenizer.fold(vocabulary.lines) != vocabulary.lines:
        raise InputError(
            f"only one of the two counts is in lower case; load both with {option(lowercase=True)}"
        )

    has_text = all(len(corpus.tokens) for corpus in corpora)
    has_text &= sum(len(corpus.tokens) for corpus in corpora) <= MAX_COUNT
    count_type = np.uint32 if has_text else np.int64
    slices = [
        [
            CountLevel(x.starts, take(ids, x.words[:]), x.counts[:].astype(count_type), x.suffixes)
            for x in of_order(part.levels, order, "one of the two counts", workspace)
        ]
        for part, ids in zip(parts, new_ids)
    ]
    levels = merge_counts(slices, workspace)
    require_within(MAX_TOTAL, int(levels[0].counts[:].max()), "a word's count", "add fewer counts")

    texts = [take(ids, corpus.tokens[:]) for corpus, ids in zip(corpora, new_ids) if has_text]
    tokens = np.concatenate([np.empty(0, np.uint32), *texts])
    corpus = replace(
        left.corpus,
        vocabulary=vocabulary,
        tokenizer=tokenizer,
        tokens=tokens,
        occurrences=levels[0].counts[:].astype(np.int64),
        is_cut_off=left.corpus.is_cut_off or right.corpus.is_cut_off,
        is_limited=left.corpus.is_limited or right.corpus.is_limited,
    )
    return Statistics(corpus, levels, order, workspace)


def _common_tokenizer(left: Corpus, right: Corpus) -> Tokenizer:
    """A count file does not say how its text was read, so it goes with any tokenizer."""
    known = [
        corpus.tokenizer
        for corpus in (left, right)
        if len(corpus.tokens) or corpus.tokenizer != Tokenizer.fitting(corpus.vocabulary.lines)
    ]
    if len(known) == 2 and known[0] != known[1]:
        flags = " and ".join(f"`{tokenizer.flags}`" for tokenizer in known)
        raise InputError(f"counts with different text options cannot be added: {flags}")
    if known:
        return known[0]
    return right.tokenizer if left.tokenizer == Tokenizer() else left.tokenizer
