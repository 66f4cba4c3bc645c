"""What models need in order to be mixed: one tokenizer, and their weights."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ngram_lm.errors import InputError, option, warn
from ngram_lm.runtime.arrays.logarithms import from_log10
from ngram_lm.runtime.kernels import F64
from ngram_lm.storage.base import Storage
from ngram_lm.storage.mixture.storage import MixtureStorage
from ngram_lm.text.lexicon import EOS
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_LEAST_OVERLAP = 0.1
_ITERATIONS = 500


def mixture_of(
    models: Sequence[Storage], options: TextOptions, weights: F64 | None = None
) -> MixtureStorage:
    """The weights are equal, unless they are given."""
    weights = np.full(len(models), 1 / len(models)) if weights is None else weights
    mixture = MixtureStorage.of(models, weights, _common_tokenizer(models, options))
    sizes = [len(model.vocabulary) - EOS - 1 for model in models]
    if (shared := sum(sizes) - (len(mixture.vocabulary) - EOS - 1)) < _LEAST_OVERLAP * min(sizes):
        warn(
            f"the vocabularies barely overlap ({shared:,} words in common); were the texts in"
            " one language, and tokenised and cased alike?"
        )
    return mixture


def _common_tokenizer(models: Sequence[Storage], options: TextOptions) -> Tokenizer:
    tokenizers = list(map(options.for_model, models))
    if len(set(tokenizers)) == 1:
        return tokenizers[0]
    alike = {
        replace(each, name="whitespace") if each.name == "exact" else each for each in tokenizers
    }
    if len(alike) > 1:
        flags = "; ".join(tokenizer.flags for tokenizer in tokenizers)
        raise InputError(
            f"the models tokenise differently ({flags}); train them alike, or name the text"
            " options that an ARPA file could not store"
        )
    return alike.pop().changed(Tokenizer.fitting(b"".join(x.vocabulary.lines for x in models)))


def fit_weights(log10_probs: F64) -> F64:
    """EM, from each model's (row's) probability for each held-out token."""
    best = log10_probs.max(axis=0)
    probs = from_log10(log10_probs[:, best > -np.inf] - best[best > -np.inf])
    if not probs.size:
        raise InputError(
            f"there are no words in the {option('dev')} text that any of the models can predict"
        )
    weights = np.full(len(probs), 1 / len(probs))
    for _ in range(_ITERATIONS):
        mixture = np.einsum("i,ij", weights, probs)
        old, weights = weights, weights * np.einsum("ij,j", probs, 1 / mixture) / len(mixture)
        if np.abs(weights - old).max() < 1e-6:
            break
    return weights / weights.sum()
