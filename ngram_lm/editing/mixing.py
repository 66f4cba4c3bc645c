"""Linear interpolation of back-off models into one back-off model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ngram_lm.arrays.groups import owners
from ngram_lm.arrays.indexing import take
from ngram_lm.arrays.logarithms import from_log10, log10_of
from ngram_lm.editing.normalization import Linked, normalized
from ngram_lm.errors import InputError, warn
from ngram_lm.kernels import F32, F64, U32
from ngram_lm.reading.options import TextOptions
from ngram_lm.storage.base import Storage
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS, UNK, Lexicon
from ngram_lm.text.spans import Spans
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.tokenizing.tokenizer import Tokenizer
from ngram_lm.trie.completion import suffix_links, translate, with_suffixes
from ngram_lm.trie.description import Description
from ngram_lm.trie.level import ABSENT, Level, Run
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
    links = suffix_links(union, workspace)
    words = Spans.of_lines(joint.vocabulary.lines)
    parts = [
        _Component(model, model.vocabulary.ids(words), share)
        for model, share in zip(models, joint.log10_unk_shares)
    ]
    unigrams = np.einsum("i,ij", weights, [from_log10(part.log10_probs) for part in parts])
    unigrams[BOS] = 0
    no_backoff = np.zeros(1, np.float32)
    levels = [TableLevel(union[0].starts, union[0].words, log10_of(unigrams), no_backoff)]
    for order, (level, suffixes) in enumerate(zip(union[1:], links[1:]), 2):
        levels.append(_mix_level(order, level, suffixes, parts, weights, workspace))
    smoothing = "mixture:" + ",".join(f"{weight:.6g}" for weight in weights)
    lists_unk = any(model.description.lists_unk for model in models)
    tables = Tables(joint.vocabulary, levels, Description(smoothing, joint.tokenizer, lists_unk))
    return normalized(Linked(tables, links, workspace))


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


class _Component:
    """One model's view of the union's n-grams of the order last reached."""

    def __init__(self, model: Tables, word_ids: U32, log10_unk_share: float) -> None:
        self.model, self.word_ids = model, word_ids
        self.nodes = word_ids  # The model's own n-gram, with `<unk>` for words that it lacks.
        self.shares = np.where(word_ids == UNK, log10_unk_share, 0).astype(np.float32)
        self.log10_probs: F32 = model.levels[0].log10_probs[:].take(word_ids) + self.shares

    def step_up(self, order: int, level: Level, suffixes: U32, workspace: Workspace) -> F32:
        """Move on to a level, and return the model's back-off weight for each of its contexts."""
        lower = self.log10_probs
        if order > self.model.order:
            self.log10_probs = lower.take(suffixes)
            return np.zeros(len(level.starts) - 1, np.float32)
        own = self.model.levels[order - 1]
        backoffs = np.append(own.log10_backoffs[:], np.float32(0)).take(self.nodes, mode="clip")
        self.nodes = translate(level, self.nodes, self.word_ids, own, workspace)
        self.log10_probs = np.empty(len(level), np.float32)

        def score(run: Run) -> None:
            weights = backoffs[run.contexts].take(owners(level.starts_in(run.contexts)))
            values = weights + take(lower, suffixes[run.ngrams])
            listed = np.flatnonzero(self.nodes[run.ngrams] != ABSENT)
            shares = self.shares.take(level.words[run.ngrams].take(listed))
            values[listed] = own.log10_probs[:].take(self.nodes[run.ngrams].take(listed)) + shares
            self.log10_probs[run.ngrams] = values

        workspace.run(score, level.runs(workspace), f"mixing order {order}")
        return backoffs


def _mix_level(
    order: int,
    level: Level,
    suffixes: U32,
    parts: list[_Component],
    weights: F64,
    workspace: Workspace,
) -> TableLevel:
    """The back-off weights are only a first guess, for `normalized` to replace."""
    backoffs = [part.step_up(order, level, suffixes, workspace) for part in parts]
    probs = [part.log10_probs for part in parts]
    mixed = TableLevel(level.starts, level.words, *map(np.empty_like, (probs[0], backoffs[0])))

    def weighted(columns: list[F32], span: slice) -> F32:
        return log10_of(sum(weight * from_log10(x[span]) for weight, x in zip(weights, columns)))

    def add_up(run: Run) -> None:
        mixed.log10_probs[run.ngrams] = np.minimum(weighted(probs, run.ngrams), 0)
        mixed.log10_backoffs[run.contexts] = weighted(backoffs, run.contexts)

    workspace.run(add_up, level.runs(workspace))
    return mixed
