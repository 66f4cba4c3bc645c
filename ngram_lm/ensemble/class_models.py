"""Class models: ordinary Kneser-Ney models of a corpus in which each word is its class."""

import math
from dataclasses import replace

import numpy as np

from ngram_lm.arrays.limits import MAX_ORDER
from ngram_lm.counting.corpus import Corpus
from ngram_lm.counting.options import CountOptions
from ngram_lm.ensemble.clustering import Bigrams, exchange, movable_words, random_classes
from ngram_lm.errors import no_warnings
from ngram_lm.kernels import U32
from ngram_lm.smoothing import DEFAULT, smoother_for
from ngram_lm.smoothing.estimation import Estimator
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import SPECIAL_WORDS
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.trie.tables import Tables

_SHARES = 1 / 16, 1 / 8, 1 / 4, 1 / 2, 3 / 4, 1  # Of the largest number of classes.
_MOST_CLASSES = 1500
_GROUPS = 128
_PASSES, _PASSES_TO_REFINE = 4, 2
_LEAST_ORDER = 5
_THRESHOLDS = 0, 0, 1


def cluster(corpus: Corpus, has_classes: bool, workspace: Workspace) -> tuple[U32, U32]:
    """Each word's group for the gate, and its class in each class model."""
    words = len(movable_words(corpus.occurrences))
    most = min(8 * math.sqrt(words), words / 2, _MOST_CLASSES)
    sizes = [_GROUPS, *(max(round(most * share), 2) for share in _SHARES * has_classes)]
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
    corpus: Corpus, classes: U32, counting: CountOptions, workspace: Workspace
) -> list[Tables]:
    """Classes repeat more than words, so their contexts are longer. Pruning costs them little."""
    order = min(max(counting.order + 1, _LEAST_ORDER), MAX_ORDER)
    options = CountOptions(order, _THRESHOLDS, bos=counting.bos, eos=counting.eos)
    quiet = replace(workspace, progress=False)

    def estimate(of_word: U32) -> Tables:
        with no_warnings():  # So few unigrams never give discounts, and the user cannot help it.
            statistics = options.count(_in_classes(corpus, of_word), quiet)
            estimator = Estimator(smoother_for(DEFAULT), statistics)
        del statistics
        return estimator.tables()

    return list(map(estimate, workspace.shown(classes, classes, "class models")))


def _in_classes(corpus: Corpus, classes: U32) -> Corpus:
    occurrences = np.bincount(classes, corpus.occurrences).astype(np.int64)
    numbers = range(SPECIAL_WORDS.count(b"\n"), len(occurrences))
    names = Vocabulary.spelled(SPECIAL_WORDS + b"".join(b"%04d\n" % number for number in numbers))
    tokens = classes.take(corpus.tokens[:])
    return Corpus(names, corpus.tokenizer, tokens, occurrences)
