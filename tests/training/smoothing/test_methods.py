import random

import naive
import numpy as np
import pytest
from conftest import FEW_COUNTS, as_bytes, entries, expects
from hypothesis import example, given
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.training.counting.held_out import blocks_to_set_aside, look_up
from ngram_lm.training.gathering import (
    count_statistics,
    read_text,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing import METHODS, smoother_for

STANDARD = [name for name in METHODS if smoother_for(name).compared_by_default]
GIVEN = {"lidstone": "lidstone:0.3", "jelinek-mercer": "jelinek-mercer:0.7"}
FIXED = [*(GIVEN.get(name, name) for name in STANDARD), "kneser-ney:1", "jelinek-mercer:0"]

thresholds = st.one_of(
    st.just([0]), st.lists(st.integers(0, 2), min_size=1, max_size=3).map(sorted)
)
vocabularies = st.sampled_from([None, None, ["a", "b", "z"]])


def assert_same(model, twin, test):
    assert sorted({*model.vocabulary} - {"<s>"}) == twin.vocabulary
    assert model.score_batch(test) == approx(list(map(twin.score, test)), abs=1e-4)
    assert model.info(check=True)["max_normalization_error"] < 1e-5


@expects("out of vocabulary", "vocabulary does not have", "drops every word", FEW_COUNTS)
@pytest.mark.parametrize("method", FIXED)
@given(naive.corpora, naive.corpora, st.integers(1, 5), thresholds, vocabularies)
@example([["a"]], [["a"], ["b", "a"]], 3, [0], None)
@example([["a"] * 4], [["a"]], 3, [1], None)
def test_agrees_with_the_naive_twin(method, corpus, test, order, prune, vocab):
    corpus = corpus if vocab is None else [*corpus, ["b"]]  # Some listed word must occur.
    model = ngram_lm.train(corpus, order, method, prune=prune[:order], vocab=vocab)
    twin = naive.Naive(corpus, order, method, prune[:order], vocab)
    assert_same(model, twin, corpus + test)
    for context in (["<s>", *corpus[0][:2]], test[0]):
        assert model.distribution(context).sum() == approx(1, abs=1e-5)


@pytest.mark.parametrize("method", FIXED)
def test_agrees_with_the_twin_on_real_text(method, emma):
    corpus = [line.split() for line in emma[:330]]
    model, twin = ngram_lm.train(corpus[:-8], 3, method), naive.Naive(corpus[:-8], 3, method)
    assert_same(model, twin, corpus[-10:])


@expects("too little text")
@pytest.mark.parametrize("method", ["lidstone", "jelinek-mercer"])
@given(naive.corpora, st.one_of(st.none(), naive.corpora), st.integers(1, 4), st.integers(1, 30))
def test_fitted_methods_sum_to_one(method, corpus, dev, order, copies):
    model = ngram_lm.train(corpus * copies, order, method, dev=dev)
    assert model.info(check=True)["max_normalization_error"] < 1e-5


@pytest.mark.parametrize(
    ("method", "values"),
    [("lidstone", (1e-4, 1e-3, 0.01, 0.1)), ("jelinek-mercer", (0.3, 0.5, 0.7))],
)
def test_fitting_beats_fixed_values(method, values, emma):
    counts, dev = ngram_lm.count(emma[:-800], 2), emma[-800:]
    best = min(counts.estimate(f"{method}:{x}").evaluate(dev).perplexity for x in values)
    assert counts.estimate(method, dev=dev).evaluate(dev).perplexity < best
    assert counts.estimate(method).evaluate(dev).perplexity < 1.02 * best


def test_taking_held_out_counts_off_equals_counting_without_them(emma):
    recipe, workspace = TrainOptions(order=3), Workspace(block=500)
    whole = count_statistics(recipe, read_text(recipe, emma[:500], workspace), workspace)
    tokens, words = whole.corpus.tokens, whole.corpus.vocabulary
    held = np.r_[tuple(blocks_to_set_aside(tokens, 1000))]
    text = " ".join(words[i] for i in np.delete(tokens, held)).replace("</s> ", "</s>\n")
    recipe = TrainOptions(order=3, vocab=words)
    rest = count_statistics(recipe, read_text(recipe, text.split("\n"), workspace), workspace)
    quick = look_up(tokens[held], whole.levels, True, workspace)
    slow = look_up(tokens[held], rest.levels, False, workspace)
    for name, values in vars(slow).items():
        assert np.array_equal(getattr(quick, name), values), name


@given(naive.corpora, st.integers(1, 9))
def test_counts(corpus, order):
    counts, expected = ngram_lm.count(corpus, order), naive.count(corpus, order)
    found = {tuple(g.split()): c for n in range(1, order + 1) for g, c in counts.most_common(n)}
    assert found == expected
    assert all(counts[g] == counts[" ".join(g)] == c for g, c in list(expected.items())[:10])
    assert counts["zz"] == 0
    most = sorted((c for g, c in expected.items() if len(g) == order), reverse=True)
    assert [c for _, c in counts.most_common(k=3)] == most[:3]


@pytest.mark.parametrize("method", STANDARD)
def test_counts_give_the_same_model_as_training(method, emma):
    estimated = ngram_lm.count(emma[:400], 4).estimate(method, order=3, prune="0,1")
    assert as_bytes(estimated) == as_bytes(ngram_lm.train(emma[:400], 3, method, prune=[0, 1]))


def test_neither_line_order_nor_threads_matter(emma, austen):
    shuffled = random.Random(0).sample(emma, len(emma))
    assert as_bytes(ngram_lm.train(shuffled, threads=5)) == as_bytes(austen)
    assert as_bytes(ngram_lm.train(emma, threads=1)) == as_bytes(austen)


@expects(FEW_COUNTS)
def test_limited_vocabularies():
    lines = ["a b", "a c", "a b d"]
    assert list(ngram_lm.train(lines, min_count=2).vocabulary)[3:] == ["a", "b"]
    assert list(ngram_lm.train(lines, max_vocab=3).vocabulary)[3:] == ["a", "b", "c"]
    listed = ngram_lm.train(lines, 2, vocab=["a b z"])
    assert listed.prob("z") > 0
    assert ("a", "<unk>") in entries(listed)


@expects(FEW_COUNTS, "ARPA cannot store")
@pytest.mark.parametrize("order", [1, 20, 50])
def test_extreme_orders_survive_both_formats(order):
    model = ngram_lm.train(["abracadabra " * 3, "abc"], order, tokenizer="chars")
    for name in ("m.nglm", "m.arpa"):
        model.save(name)
        loaded = ngram_lm.load(name, tokenizer="chars")
        assert loaded.order == order
        assert loaded.score("abracadabra cab") == approx(model.score("abracadabra cab"), abs=1e-5)


@pytest.mark.parametrize(
    "options",
    [
        {"order": 0},
        {"order": 51},
        {"smoothing": "kneser"},
        {"smoothing": "katz:1"},
        {"smoothing": "lidstone:0"},
        {"smoothing": "kneser-ney:nan"},
        {"smoothing": "jelinek-mercer:1"},
        {"prune": "0,2,1"},
        {"prune": "0,0,0,1"},
        {"prune": "x"},
        {"min_count": 2, "max_vocab": 2},
        {"min_count": 9},
        {"threads": 0},
        {"memory": "lots"},
        {"encoding": "base64"},
        {"tokenizer": "bpe"},
    ],
)
def test_bad_options_are_refused(options):
    with pytest.raises(ngram_lm.NgramError):
        ngram_lm.train(["a b"], **options)
