"""Linear interpolation of back-off models into one back-off model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from ngram_lm.arrays.indexing import take
from ngram_lm.arrays.logarithms import from_log10, log10_of
from ngram_lm.editing.normalization import Linked, checked_suffix_links, normalized
from ngram_lm.errors import InputError, warn
from ngram_lm.kernels import F32, F64, U32
from ngram_lm.reading.options import TextOptions
from ngram_lm.storage.base import Storage
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS, UNK, Lexicon
from ngram_lm.text.spans import Spans
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.tokenizing.tokenizer import Tokenizer
from ngram_lm.trie.completion import back_off, translate, with_suffixes
from ngram_lm.trie.description import Description
from ngram_lm.trie.level import Level, Run
from ngram_lm.trie.merge import Source, merge_level
from ngram_lm.trie.tables import TableLevel, Tables

_LEAST_OVERLAP = 0.1
_ITERATIONS = 500


@dataclass(frozen=True)
class JointVocabulary:
    """One vocabulary and one tokenizer for several models.

    A model's `<unk>` probability is shared evenly among `<unk>` and the words that it lacks.
    """

    vocabulary: Vocabulary
    tokenizer: Tokenizer
    log10_unk_shares: list[float]

    @classmethod
    def of(cls, models: Sequence[Storage], workspace: Workspace) -> "JointVocabulary":
        lexicon = Lexicon()
        for model in models:
            lexicon.add(Spans.of_lines(model.vocabulary.lines))
        vocabulary = Vocabulary.sorted(lexicon.spelling, workspace)[0]
        sizes = [len(model.vocabulary) - EOS - 1 for model in models]
        if (shared := sum(sizes) - (len(vocabulary) - EOS - 1)) < _LEAST_OVERLAP * min(sizes):
            warn(
                f"the vocabularies barely overlap ({shared:,} words in common); were the texts in"
                " one language, and tokenised and cased alike?"
            )
        shares = [-np.log10(1 + len(vocabulary) - len(model.vocabulary)) for model in models]
        return cls(vocabulary, _common_tokenizer(models, vocabulary), shares)


def tokenizing_alike(
    models: Sequence[Storage], options: TextOptions, workspace: Workspace
) -> tuple[list[Storage], JointVocabulary]:
    """The models with one tokenizer, and the vocabulary that they have together."""
    models = [x.described(tokenizer=options.for_model(x)) for x in models]
    joint = JointVocabulary.of(models, workspace)
    return [model.described(tokenizer=joint.tokenizer) for model in models], joint


def _common_tokenizer(models: Sequence[Storage], vocabulary: Vocabulary) -> Tokenizer:
    tokenizers = {model.description.tokenizer for model in models}
    if len(tokenizers) == 1:
        return tokenizers.pop()
    alike = {
        replace(each, name="whitespace") if each.name == "exact" else each for each in tokenizers
    }
    if len(alike) > 1:
        flags = "; ".join(model.description.tokenizer.flags for model in models)
        raise InputError(
            f"the models tokenise differently ({flags}); train them alike, or name the text"
            " options that an ARPA file could not store"
        )
    return alike.pop().changed(Tokenizer.fitting(vocabulary.lines))


def fit_weights(log10_probs: F64) -> F64:
    """EM, from each model's (row's) probability for each held-out token."""
    best = log10_probs.max(axis=0)
    probs = from_log10(log10_probs[:, best > -np.inf] - best[best > -np.inf])
    if not probs.size:
        raise InputError("there are no words in the --dev text that any of the models can predict")
    weights = np.full(len(probs), 1 / len(probs))
    for _ in range(_ITERATIONS):
        mixture = np.einsum("i,ij", weights, probs)
        old, weights = weights, weights * np.einsum("ij,j", probs, 1 / mixture) / len(mixture)
        if np.abs(weights - old).max() < 1e-6:
            break
    return weights / weights.sum()


def mix_tables(
    models: Sequence[Tables], weights: F64, joint: JointVocabulary, workspace: Workspace
) -> Tables:
    """The union of the n-grams, each with the weighted sum of the models' full probabilities."""
    models = [with_suffixes(model, workspace).contiguous(workspace) for model in models]
    union = _unite(models, joint.vocabulary, workspace)
    mixture = _Mixture(union, checked_suffix_links(union, workspace), workspace)
    words = Spans.of_lines(joint.vocabulary.lines)
    for model, weight, share in zip(models, weights, joint.log10_unk_shares):
        mixture.add(model, weight, model.vocabulary.ids(words), share)
    description = _described([model.description for model in models], weights, joint.tokenizer)
    tables = Tables(joint.vocabulary, mixture.finish(), description)
    return normalized(Linked(tables, mixture.links, workspace))


def _described(parts: list[Description], weights: F64, tokenizer: Tokenizer) -> Description:
    """The mixture has each special word that any of its parts has."""
    unk_spellings = {part.unk_spelling for part in parts if part.lists_unk}
    return Description(
        smoothing="mixture:" + ",".join(f"{weight:.6g}" for weight in weights),
        tokenizer=tokenizer,
        lists_unk=bool(unk_spellings),
        has_bos=any(part.has_bos for part in parts),
        has_eos=any(part.has_eos for part in parts),
        unk_spelling=unk_spellings.pop() if len(unk_spellings) == 1 else "<unk>",
    )


def _unite(models: Sequence[Tables], vocabulary: Vocabulary, workspace: Workspace) -> list[Level]:
    """All vocabularies are in one order, so new ids leave each model's n-grams sorted."""
    ids = np.arange(len(vocabulary) + 1, dtype=np.uint32)
    levels = [Level(ids[[0, -1]], ids[:-1])]
    new_ids = [vocabulary.ids(Spans.of_lines(model.vocabulary.lines)) for model in models]
    places = dict(enumerate(new_ids))
    for index in range(1, max(model.order for model in models)):
        own = {i: model.levels[index] for i, model in enumerate(models) if index < model.order}
        sources = [
            Source(Level(level.starts, new_ids[i].take(level.words[:])), places[i])
            for i, level in own.items()
        ]
        union = merge_level(sources, len(levels[-1]), workspace)
        levels.append(union.level)
        places = {i: column[:] for i, column in zip(own, union.places)}
    return levels


class _Listed(NamedTuple):
    """What one model lists of a level of the union."""

    log10_probs: F32  # The model's own, and then NaN.
    log10_backoffs: F32  # The model's own, and then 0.
    contexts: U32  # For each of the union's contexts, its place in the model, or ABSENT.
    ngrams: U32  # The same for its n-grams.
    log10_shares: F32  # For each word, its share of the probability that the model lists.

    def copy_to(self, union: TableLevel, run: Run) -> None:
        probs, backoffs = union.log10_probs[run.ngrams], union.log10_backoffs[run.contexts]
        # ABSENT takes the last value, which stands for all that are not listed.
        take(self.log10_backoffs, self.contexts[run.contexts], backoffs)
        take(self.log10_probs, self.ngrams[run.ngrams], probs)
        probs += take(self.log10_shares, union.words[run.ngrams])


class _Mixture:
    """Weighted sums over the union. Models are added in turn, so more of them take no more room."""

    def __init__(self, union: list[Level], links: list[U32], workspace: Workspace) -> None:
        self.union, self.links, self.workspace = union, links, workspace
        self.probs = [np.zeros(len(level)) for level in union]
        # Only a first guess, for `normalized` to replace.
        self.backoffs = [np.zeros(len(level.starts) - 1) for level in union]

    def add(self, model: Tables, weight: float, word_ids: U32, log10_unk_share: float) -> None:
        """`word_ids` has the model's own id for each word, and `<unk>` for those that it lacks."""
        shares = np.where(word_ids == UNK, log10_unk_share, 0).astype(np.float32)
        lower, own = model.levels[0].log10_probs[:].take(word_ids) + shares, word_ids
        self.probs[0] += weight * from_log10(lower)
        for index, listed in enumerate(_extended(model.levels, len(self.union))[1:], 1):
            ngrams = translate(self.union[index], own, word_ids, listed, self.workspace)
            probs = np.append(listed.log10_probs[:], np.float32(np.nan))
            backoffs = np.append(listed.log10_backoffs[:], np.float32(0))
            values = _Listed(probs, backoffs, own, ngrams, shares)
            lower = self._add_level(index, values, lower, weight)
            own = ngrams

    def _add_level(self, index: int, listed: _Listed, lower: F32, weight: float) -> F32:
        """Returns the model's log10 probability for each n-gram of the union."""
        union, probs, backoffs = self.union[index], self.probs[index], self.backoffs[index]
        columns = np.empty(len(probs), np.float32), np.empty(len(backoffs), np.float32)
        level = TableLevel(union.starts, union.words, *columns)

        def add_up(run: Run) -> None:
            listed.copy_to(level, run)
            back_off(level, self.links[index], lower, run)
            probs[run.ngrams] += weight * from_log10(level.log10_probs[run.ngrams])
            backoffs[run.contexts] += weight * from_log10(level.log10_backoffs[run.contexts])

        self.workspace.run(add_up, union.runs(self.workspace), f"mixing order {index + 1}")
        return columns[0]

    def finish(self) -> list[TableLevel]:
        self.probs[0][BOS], self.backoffs[0][0] = 0, 1
        probs = self.workspace.run(partial(log10_of, ceiling=0), self.probs)
        backoffs = self.workspace.run(log10_of, self.backoffs)
        del self.probs, self.backoffs
        return [TableLevel(x.starts, x.words, *own) for x, *own in zip(self.union, probs, backoffs)]


def _extended(levels: list[TableLevel], order: int) -> list[TableLevel]:
    """With empty levels on top, up to a higher order."""
    while len(levels) < order:
        starts = np.zeros(len(levels[-1]) + 1, np.uint32)
        zeros = starts[1:].view(np.float32)
        levels = [*levels, TableLevel(starts, starts[:0], zeros[:0], zeros)]
    return levels
