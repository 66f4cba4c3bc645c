import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm.information import entropy
from ngram_lm.querying import stepping
from ngram_lm.querying.entropy import Entropies
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.reader import batches
from ngram_lm.scorer import scorer_for
from ngram_lm.smoothing import METHODS

corpora = st.lists(
    st.lists(st.sampled_from("abcd"), min_size=1, max_size=6), min_size=1, max_size=8
)
texts = st.lists(st.lists(st.sampled_from("abcdz"), max_size=6), min_size=1, max_size=3)


def check(model, text, bos=True):
    scorer = scorer_for(model.storage, TextOptions(keep_empty_lines=True), bos)
    scored, entropies = scorer(next(batches(text))), Entropies(scorer)
    contexts = (["<s>"] * bos + words[:i] for words in text for i in range(len(words) + 1))
    expected = [entropy(model.distribution(context)) for context in contexts]
    first = entropies(scored)
    assert first[scored.predicted] == approx(expected, abs=1e-6)
    assert np.array_equal(entropies(scored), first)  # Now with the sums that it remembers.


@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=settings.default.max_examples // 5)
@given(corpora, texts, st.integers(1, 4), st.booleans())
def test_entropy_is_that_of_the_distribution(method, corpus, text, order, bos):
    check(ngram_lm.train(corpus, order, method), text, bos)


def test_a_real_model_in_many_blocks(austen, persuasion, monkeypatch):
    monkeypatch.setattr(stepping, "_TRACED", 7)
    check(austen, [line.split() for line in persuasion[:3]])
