"""Linear interpolation of back-off models into one back-off model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ngram_lm.errors import InputError, warn
from ngram_lm.runtime.arrays.logarithms import from_log10
from ngram_lm.runtime.kernels import F64
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import Storage
from ngram_lm.storage.trie.completion import with_suffixes
from ngram_lm.storage.trie.description import Description
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.lexicon import EOS, Lexicon
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.editing.normalization import Linked, normalized, require_usable_backoffs
from ngram_lm.training.editing.union import Part, Union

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
    for model in models:
        require_usable_backoffs(model)
    models = [with_suffixes(model, workspace).contiguous(workspace) for model in models]
    parts = list(map(Part, models, weights, joint.log10_unk_shares))
    union = Union(parts, joint.vocabulary, workspace)
    description = _described([model.description for model in models], weights, joint.tokenizer)
    tables = Tables(joint.vocabulary, union.table_levels(), description)
    return normalized(Linked(tables, union.links, workspace))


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
