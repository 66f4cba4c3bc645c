"""Class models: ordinary Kneser-Ney models of a corpus in which each word is its class."""

import math
from dataclasses import replace

import numpy as np

from ngram_lm.errors import no_warnings
from ngram_lm.runtime.arrays.indexing import take
from ngram_lm.runtime.arrays.limits import MAX_ORDER
from ngram_lm.runtime.kernels import F32, U32
from ngram_lm.runtime.tasks.columns import spans
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.ensemble.clustering import Bigrams, exchange, movable_words, random_classes
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.lexicon import SPECIAL_WORDS
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.gathering import (
    count_statistics,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing import DEFAULT, smoother_for
from ngram_lm.training.smoothing.estimation import Estimator

_MODELS, _MODELS_OF_LARGE = 12, 6
_LARGE = 3_000_000  # Tokens.
_MOST_CLASSES = 1500
_RANGE = 16  # The finest model has this many times the classes of the coarsest.
_GROUPS = 128
_PASSES, _PASSES_TO_REFINE = 4, 2
_LEAST_ORDER = 5
_STRETCH, _DAMPING = 3000, 0.6


def cluster(corpus: Corpus, has_classes: bool, workspace: Workspace) -> tuple[U32, U32]:
    """Each word's group for the gate, and its class in each class model.

    Models with other sizes and random starts make other mistakes, so their mixture beats each.
    """
    words = len(movable_words(corpus.occurrences))
    most = min(10 * math.sqrt(words), words / 2, _MOST_CLASSES)
    count = _MODELS_OF_LARGE if len(corpus.tokens) > _LARGE else _MODELS
    shares = np.geomspace(1 / _RANGE, 1, count * bool(has_classes)).tolist()
    sizes = [_GROUPS, *(max(round(most * share), 2) for share in shares)]
    starts = [random_classes(corpus.occurrences, size, seed) for seed, size in enumerate(sizes)]
    found = _improved(corpus, starts, _PASSES, workspace)
    return found[0], found[1:]


def refine(corpus: Corpus, classes: U32, workspace: Workspace) -> U32:
    """From classes that were found on a part of the corpus, those for all of it."""
    return _improved(corpus, list(classes), _PASSES_TO_REFINE, workspace)


def _improved(corpus: Corpus, starts: list[U32], passes: int, workspace: Workspace) -> U32:
    """The slowest go first, so that the threads finish together."""
    bigrams = Bigrams.of(corpus.tokens[:], corpus.occurrences)
    found = workspace.run(lambda x: exchange(bigrams, x, passes), starts[::-1], "clustering")
    return np.array(found[::-1], np.uint32)


def estimate_class_models(
    corpus: Corpus, classes: U32, counting: TrainOptions, workspace: Workspace
) -> list[Tables]:
    """Classes repeat more than words, so their contexts are longer. Pruning costs them little."""
    order = min(max(counting.order + 1, _LEAST_ORDER), MAX_ORDER)
    threshold = max(math.isqrt(len(corpus.tokens) // 1_000_000), 1)
    options = TrainOptions(order=order, prune=(0, 0, threshold), bos=counting.bos, eos=counting.eos)
    quiet = replace(workspace, progress=False)

    def estimate(of_word: U32) -> Tables:
        with no_warnings():  # So few unigrams never give discounts, and the user cannot help it.
            statistics = count_statistics(options, _in_classes(corpus, of_word), quiet)
            estimator = Estimator(smoother_for(DEFAULT), statistics)
        del statistics
        return estimator.tables()

    return list(map(estimate, workspace.shown(classes, classes, "class models")))


def damped_frequencies(corpus: Corpus) -> F32:
    """A word that one article repeats is rarer than its count says, so repeats count for less."""
    frequencies = np.zeros(len(corpus.vocabulary))
    for span in spans(len(corpus.tokens), _STRETCH):
        words, counts = np.unique(corpus.tokens[span], return_counts=True)
        frequencies[words] += counts**_DAMPING
    return frequencies.astype(np.float32)


def _in_classes(corpus: Corpus, classes: U32) -> Corpus:
    occurrences = np.bincount(classes, corpus.occurrences).astype(np.int64)
    numbers = range(SPECIAL_WORDS.count(b"\n"), len(occurrences))
    names = Vocabulary.spelled(SPECIAL_WORDS + b"".join(b"%04d\n" % number for number in numbers))
    tokens = take(classes, corpus.tokens[:])
    return Corpus(names, corpus.tokenizer, tokens, occurrences)
