"""Cuts a model down to the words of a list, such as a decoder's lexicon."""

import numpy as np

from ngram_lm.errors import InputError, option, warn
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.normalization import Linked, rescaled
from ngram_lm.storage.trie.selection import made_of, select
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.lexicon import EOS, UNK
from ngram_lm.training.counting.word_list import WordList


def limited_to(words: WordList, tables: Tables, workspace: Workspace) -> Tables:
    """Without the n-grams that have an unlisted word, and normalised again."""
    words.require_some_of(tables.vocabulary.lines, "the model")
    tables, is_listed = tables.contiguous(workspace), words.among(tables.vocabulary)
    lists_unk = tables.description.lists_unk and words.allows_unk
    kept = made_of(np.append(lists_unk, is_listed[UNK + 1 :]), tables.levels, workspace)
    limited = select(tables, [is_listed, *kept[1:]], workspace)
    if not lists_unk:  # It keeps its place in the vocabulary, and no more.
        limited.levels[0].log10_probs[:][UNK] = -np.inf
    if limited.levels[0].log10_probs[EOS:].max() == -np.inf:
        raise InputError(
            f"the model gives probability 0 to every word of the {option('vocab')} list"
        )
    if lacking := words.spelling.count(b"\n") - len(limited.vocabulary):
        warn(
            f"the model lacks {lacking:,} word(s) of the {option('vocab')} list, and pruning adds"
            " none"
        )
    unk_spelling = words.unk_spelling or tables.description.unk_spelling
    limited = limited.described(lists_unk=lists_unk, unk_spelling=unk_spelling)
    return rescaled(Linked.of(limited, workspace))
