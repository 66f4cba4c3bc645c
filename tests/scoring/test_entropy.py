import re
from pathlib import Path

import numpy as np
import pytest
from conftest import FEW_COUNTS, expects, write
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm.information import entropy
from ngram_lm.scoring import stepper
from ngram_lm.scoring.scorer import scorer_for
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import batches
from ngram_lm.training.smoothing import METHODS

corpora = st.lists(
    st.lists(st.sampled_from("abcd"), min_size=1, max_size=6), min_size=1, max_size=8
)
texts = st.lists(st.lists(st.sampled_from("abcdz"), max_size=6), min_size=1, max_size=3)


def check(model, text, bos=True):
    scorer = scorer_for(model.storage, TextOptions(keep_empty_lines=True), bos)
    scored, entropies = scorer(next(batches(text))), scorer.entropies
    contexts = (["<s>"] * bos + words[:i] for words in text for i in range(len(words) + 1))
    expected = [entropy(probs / probs.sum()) for probs in map(model.distribution, contexts)]
    first = entropies(scored)
    assert first[scored.predicted] == approx(expected, abs=1e-6)
    assert np.array_equal(entropies(scored), first)  # Now with the sums that it remembers.


@expects("too little text", FEW_COUNTS, "too few new sentences")
@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=settings.default.max_examples // 5)
@given(corpora, texts, st.integers(1, 4), st.booleans(), st.booleans())
def test_entropy_is_that_of_the_distribution(method, corpus, text, order, bos, compact):
    check(ngram_lm.train(corpus, order, method, compact=compact), text, bos)


def test_a_real_model_in_many_blocks(austen, persuasion, monkeypatch):
    monkeypatch.setattr(stepper, "_TRACED", 7)
    check(austen, [line.split() for line in persuasion[:3]])


def test_an_absurd_back_off_weight_is_named(tiny):
    tiny.save("t.arpa")
    text = re.sub(r"\ta\t.*", r"\ta\t400", Path("t.arpa").read_text())
    scorer = scorer_for(ngram_lm.load(write("t.arpa", text)).storage)
    with pytest.raises(ngram_lm.NgramError, match="back-off weight"):
        scorer.entropies(scorer(next(batches(["a a"]))))
