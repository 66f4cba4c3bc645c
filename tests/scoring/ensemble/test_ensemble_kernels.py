import numpy as np
import pytest

from ngram_lm.scoring.ensemble.clustering import Bigrams, exchange, random_classes
from ngram_lm.scoring.ensemble.counter import HALF_LIVES, WINDOW, Clock, FadingCounter
from ngram_lm.text.lexicon import BOS, EOS, UNK


def test_fading_counts_match_their_definition():
    """Most keys are new, so the table is full. The text outlasts the window and two documents."""
    size, random = 3 * WINDOW, np.random.default_rng(0)
    ids = np.where(random.random(size) < 0.3, random.integers(50, size=size), np.arange(size) + 50)
    keys = random.integers(1 << 64, size=size + 50, dtype=np.uint64)[ids]
    times, is_counted = np.arange(size) + 1, random.random(size) < 0.9
    starts = np.array([1, 100, 5000])[np.searchsorted([100, 5000], times, "right")]
    clock = Clock(times, np.maximum(starts, times - WINDOW + 1), is_counted)
    sums = np.empty((4, size), np.float32)
    FadingCounter.with_room(size).add(keys, clock, np.zeros(size, np.float32), sums)
    for i in [*range(90, 130), *random.integers(size, size=200)]:
        earlier = np.flatnonzero(((ids == ids[i]) & is_counted & (times >= starts[i]))[:i])
        expected = (0.5 ** ((i - earlier)[:, None] / HALF_LIVES)).sum(axis=0)
        assert sums[:3, i] == pytest.approx(expected, rel=1e-4, abs=1e-5)


def test_exchange_finds_the_classes_that_made_a_text():
    """Each sentence has a word from each of four runs of ten ids."""
    words = np.random.default_rng(0).integers(10, size=(500, 4)) + 10 * np.arange(4) + EOS + 1
    tokens = np.pad(words, [(0, 0), (1, 1)], constant_values=(BOS, EOS)).astype(np.uint32).ravel()
    occurrences = np.bincount(tokens)
    classes = exchange(Bigrams.of(tokens, occurrences), random_classes(occurrences, 4, 0), 4)
    assert classes[: EOS + 1].tolist() == [UNK, BOS, EOS]
    runs = classes[EOS + 1 :].reshape(4, 10)
    assert (runs == runs[:, :1]).all() and len(set(runs[:, 0])) == 4
