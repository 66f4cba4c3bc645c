"""What an ensemble keeps, and what its class models learn."""

import numpy as np
import pytest
from conftest import expects

import ngram_lm
from ngram_lm.scoring.ensemble import fitting
from ngram_lm.scoring.ensemble.tiles import WORD_PARTS


def gains_of(standard_errors, size):
    """In ln p. Their mean is so many standard errors above 0."""
    noise = np.random.default_rng(0).standard_normal(size)
    return (noise - noise.mean()) / noise.std() + standard_errors / size**0.5


@expects("no clear gain")
@pytest.mark.parametrize(
    ("rival", "standard_errors", "is_kept"),
    [("words", 1.9, False), ("words", 2.1, True), ("gate", 0.9, False), ("gate", 1.1, True)],
)
def test_a_gain_within_the_margin_is_no_gain(emma, rival, standard_errors, is_kept, monkeypatch):
    """The cache must beat the word model by two errors, and a gate without a cache by one."""

    def mixed(_odds, _masses, probs):
        plain = probs[:WORD_PARTS].sum(0, np.float64)
        if len(probs) == WORD_PARTS:
            return plain * (2 if rival == "gate" else 0.5)
        return plain * (2 if rival == "gate" else 1) * np.exp(gains_of(standard_errors, len(plain)))

    monkeypatch.setattr(fitting, "mixed", mixed)
    model = ngram_lm.train(emma[:1000], 2, dev=emma[1000:1100], cache=True)
    assert bool(model.info().get("cache")) == is_kept


def test_a_word_that_comes_in_a_burst_has_less_of_its_class(emma):
    """The two have the same n-grams, and words so rare share a class."""
    corpus = ["a zspread", *emma[:3000], "a zspread", "a zburst", "a zburst"]
    plain, model = (
        ngram_lm.train(corpus, 2),
        ngram_lm.train(corpus, 2, dev=emma[3000:3500], classes=True),
    )
    assert plain.prob("zburst", "the") == plain.prob("zspread", "the")
    assert 2**0.6 / 2 < model.prob("zburst", "the") / model.prob("zspread", "the") < 0.95
