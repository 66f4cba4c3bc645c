import numpy as np
import pytest
from conftest import FEW_COUNTS, expects

import ngram_lm
from ngram_lm.scoring.compiled import Rules, TokenRun
from ngram_lm.scoring.ensemble import parts
from ngram_lm.scoring.ensemble.clustering import Bigrams, exchange, random_classes
from ngram_lm.scoring.ensemble.counter import HALF_LIVES, WINDOW
from ngram_lm.storage.ensemble.parts import Parts
from ngram_lm.text.lexicon import BOS, EOS, UNK


@expects(FEW_COUNTS)
def test_fading_counts_match_their_definition(monkeypatch):
    """Most bigrams are new, so their table is full. The last document outlasts the window."""
    monkeypatch.setattr(parts, "_STEP", WINDOW + 1000)
    size, random = 3 * WINDOW, np.random.default_rng(0)
    words = ngram_lm.train([list(map(str, range(5000)))], 2).storage
    ids = random.integers(EOS + 1, np.where(random.random(size) < 0.3, 8, 5000), dtype=np.uint32)
    ids[random.random(size) < 0.1] = UNK
    starts, ones = np.array([0, 100, 5000]), np.ones(len(words.vocabulary), np.float32)
    scorer = parts.PartScorer(
        Parts(words, [], np.empty((0, len(ones)), np.uint32), ones, True, True)
    )
    run = TokenRun(ids, np.zeros(size, np.uint8), 0, Rules.usual(True)).with_documents(starts)
    places = np.unique([*range(90, 130), *random.integers(130, size, 300)])
    examples = scorer.examples(run, places)
    rows = [scorer.names.index(f"2-gram cache, half-life {life}") for life in HALF_LIVES]
    for i, probs in zip(places, examples.probs[rows].T):
        earlier = np.arange(max(starts[starts <= i][-1], 1), i)
        earlier = earlier[(ids[earlier - 1] == ids[i - 1]) & (ids[earlier] != UNK)]
        shares = 0.5 ** ((i - earlier)[:, None] / HALF_LIVES)
        expected = shares[ids[earlier] == ids[i]].sum(axis=0) / (shares.sum(axis=0) + 0.01)
        assert probs == pytest.approx(expected, rel=1e-4, abs=1e-5)
    assert np.count_nonzero(examples.probs[rows]) > 50


def test_exchange_finds_the_classes_that_made_a_text():
    """Each sentence has a word from each of four runs of ten ids."""
    words = np.random.default_rng(0).integers(10, size=(500, 4)) + 10 * np.arange(4) + EOS + 1
    tokens = np.pad(words, [(0, 0), (1, 1)], constant_values=(BOS, EOS)).astype(np.uint32).ravel()
    occurrences = np.bincount(tokens)
    classes = exchange(Bigrams.of(tokens, occurrences), random_classes(occurrences, 4, 0), 4)
    assert classes[: EOS + 1].tolist() == [UNK, BOS, EOS]
    runs = classes[EOS + 1 :].reshape(4, 10)
    assert (runs == runs[:, :1]).all() and len(set(runs[:, 0])) == 4
