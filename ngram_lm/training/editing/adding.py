"""Adds words to a model, each made like a word u that it has, which may be `<unk>`.

Every n-gram with u is listed again with the new word v in its place. For a share s and the list's
weights q, p(v|h) = s q(v) p(u|h), and u keeps (1 - s) p(u|h). What follows v is what follows u.
"""

from dataclasses import dataclass, replace

import numpy as np

from ngram_lm.errors import InputError, OptionError, option, real_number, warn
from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.arrays.limits import MAX_NGRAMS
from ngram_lm.runtime.arrays.logarithms import log10_of
from ngram_lm.runtime.kernels import F32, I64, U32
from ngram_lm.runtime.tasks.machine import available_memory
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.selection import made_of, select
from ngram_lm.storage.trie.tables import TableLevel, Tables
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.passage import encode_lines
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.editing.new_words import NewWords

_BYTES_AN_NGRAM = 80  # At the peak of building and packing.


@dataclass(frozen=True)
class WordAddition:
    """The options are checked here, before a model is read."""

    words: NewWords
    like: str = "<unk>"
    share: float = 0.5

    def __post_init__(self) -> None:
        if not real_number(self.share, option("share"), 0, 1):
            raise OptionError(
                f"{option('share')} must be above 0, or the new words would get no probability"
            )

    def __call__(self, tables: Tables, workspace: Workspace) -> Tables:
        old, tables = tables.vocabulary, tables.contiguous(workspace)
        weights, like = self._unknown_to(tables), self._id_in(tables)
        _require_room(tables, like, len(weights))
        vocabulary, ids = Vocabulary.sorted(old.lines + encode_lines(list(weights)), workspace)
        stand_ins = np.append(ids[like], ids[len(old) :])
        factors, own = np.ones(len(vocabulary)), np.array(list(weights.values()))
        factors[stand_ins] = np.append(1 - self.share, self.share * own / own.sum())
        levels, origins = [], np.zeros(1, np.int64)
        for level in workspace.shown(tables.levels, tables.levels, "adding words"):
            level = replace(level, words=ids.take(level.words[:]))
            copied, origins = _copied(level, origins, stand_ins, log10_of(factors))
            levels.append(copied)
        smoothing = (tables.description.smoothing or "unknown").removesuffix(", words added")
        tables = replace(tables, vocabulary=vocabulary, levels=levels, suffixes=None)
        tables = tables.described(smoothing=f"{smoothing}, words added")
        return _without(stand_ins[0], tables, workspace) if self.share == 1 else tables

    def _unknown_to(self, tables: Tables) -> dict[str, float]:
        weights = self.words.as_tokens(tables.description.tokenizer)
        new = {word: weight for word, weight in weights.items() if word not in tables.vocabulary}
        if not new:
            raise InputError(f"the model already has every word of {self.words.name}")
        if known := [word for word in weights if word not in new]:
            warn(
                f"the model already has {len(known):,} of the words, such as {known[0][:40]!r}, and"
                " those keep their probabilities; to raise them, mix it with a model of their text"
            )
        return new

    def _id_in(self, tables: Tables) -> int:
        ids, like = tables.vocabulary.id_of, str(self.like)
        token = tables.description.tokenizer.split(encode_lines([like])).decode().strip()
        word = ids.get(like, UNK if like == "<UNK>" else ids.get(token))
        if word is None or word in (BOS, EOS):
            raise OptionError(
                f"{option('like')} takes one of the model's words, and {like[:40]!r} is not one"
            )
        if tables.levels[0].log10_probs[word : word + 1][0] == -np.inf:
            raise InputError(
                f"the model gives {like[:40]!r} probability 0, so it has none to share; name a"
                f" word that is used as the new ones are, with {option(like='WORD')}"
            )
        return word


def _require_room(tables: Tables, like: int, new_words: int) -> None:
    """An n-gram that has u twice gets a copy for each pair of new words."""
    copies, total = np.ones(1), 0.0
    for level in tables.levels:
        copies = copies.take(owners(level.starts[:])) * (1.0 + new_words * (level.words[:] == like))
        if (total := total + copies.sum()) > min(available_memory() / _BYTES_AN_NGRAM, MAX_NGRAMS):
            raise InputError(
                f"{new_words:,} words like {tables.vocabulary[like][:40]!r} would give at least"
                f" {total:,.0f} n-grams, which is more than there is room for; add fewer words, or"
                f" name a rarer one with {option(like='WORD')}"
            )


def _copied(
    level: TableLevel, origins: I64, stand_ins: U32, log10_factors: F32
) -> tuple[TableLevel, I64]:
    """Each new context gets the followers of its origin. Returns the new n-grams' origins too."""
    starts, words, rows = _with_followers(level, stand_ins)
    sizes = np.diff(starts).take(origins)
    new_starts = np.cumsum(np.append(0, sizes))
    chosen = np.repeat(starts.take(origins) - new_starts[:-1], sizes) + np.arange(new_starts[-1])
    words, rows = words.take(chosen), rows.take(chosen)
    log10_probs = level.log10_probs[:].take(rows) + log10_factors.take(words)
    log10_backoffs = level.log10_backoffs[:].take(origins)
    return TableLevel(new_starts.astype(np.uint32), words, log10_probs, log10_backoffs), rows


def _with_followers(level: TableLevel, stand_ins: U32) -> tuple[I64, U32, I64]:
    """The starts and the words once the new ones follow wherever u does, and each one's origin."""
    contexts, added = owners(level.starts[:]), stand_ins[1:]
    with_like = np.flatnonzero(level.words[:] == stand_ins[0])
    rows = np.append(np.arange(len(level)), np.repeat(with_like, len(added)))
    words = np.append(level.words[:], np.tile(np.sort(added), len(with_like)))
    # These are two sorted runs, which a stable sort merges in one pass.
    ranking = np.argsort(contexts.take(rows).astype(np.uint64) << 32 | words, kind="stable")
    starts = level.starts[:] + len(added) * with_like.searchsorted(level.starts[:])
    return starts, words.take(ranking), rows.take(ranking)


def _without(word: int, tables: Tables, workspace: Workspace) -> Tables:
    """`<unk>` keeps its place in the vocabulary, and no more."""
    is_kept = np.arange(len(tables.vocabulary)) != word
    masks = made_of(is_kept, tables.levels, workspace)[1:]
    tables = select(tables, [np.append(True, is_kept[UNK + 1 :]), *masks], workspace)
    if word != UNK:
        return tables
    for level in tables.levels[1:2]:
        level.log10_backoffs[:][UNK] = 0
    return tables.described(lists_unk=False)
