import math
from collections import Counter

import pytest
from conftest import FEW_COUNTS, expects, write
from pytest import approx

import ngram_lm
from ngram_lm.training.smoothing.katz import katz_ratios


def test_two_lines(tiny):
    # Continuation counts are 1, 1, 1 and 2 for </s>. Discounts of 0.5 and 1 free 2.5 of 5,
    # which five words share: p(a) = 0.5/5 + 0.1, and p(a|<s>) = (2 - 1)/2 + p(a)/2.
    unigrams = dict(zip(tiny.vocabulary, tiny.distribution()))
    assert unigrams == approx({"<unk>": 0.1, "<s>": 0, "</s>": 0.3, "a": 0.2, "b": 0.2, "c": 0.2})
    pairs = ("a", "<s>"), ("b", "a"), ("</s>", "b"), ("b", "never seen")
    assert [tiny.prob(*pair) for pair in pairs] == approx([0.6, 0.35, 0.65, 0.2])
    assert tiny.score_batch(["a b", "a z"]) == approx([-0.864867, -2.045757], abs=1e-6)
    assert [x.surprisal for x in tiny.token_scores("a b")] == approx(
        [0.737, 1.515, 0.621], abs=1e-3
    )
    matches = [(x.token, x.order, x.oov) for x in tiny.token_scores("a z")]
    assert matches == [("a", 2, False), ("z", 1, True), ("</s>", 1, False)]
    result = tiny.evaluate(["a b", "a z"])
    assert (result.perplexity, result.oov) == (approx(3.056, abs=1e-3), 1)
    assert result.entropy == approx(math.log2(result.perplexity))


def test_without_markers(tiny):
    assert 10 ** tiny.score("a b", bos=False) == approx(0.2 * 0.35 * 0.65)
    assert 10 ** tiny.score_batch(["a b"], eos=False) == approx([0.6 * 0.35])
    assert 10 ** tiny.score("") == approx(0.5 * 0.3)
    assert tiny.evaluate(["a b"], bos=False, eos=False).perplexity == approx((0.2 * 0.35) ** -0.5)


@expects(FEW_COUNTS)
def test_four_lines():
    model = ngram_lm.train(write("four.txt", "a b c\na b\nb c a\n\n"), keep_empty_lines=True)
    assert model.ngrams == [6, 9, 7]
    test = ["a b c", "a zz b", ""]
    assert list(map(model.score, test)) == approx([-1.3017362, -3.2640464, -0.5109795], abs=1e-6)
    result = model.evaluate(test, keep_empty_lines=True)
    assert (result.sentences, result.words, result.tokens, result.oov) == (3, 6, 9, 1)
    assert (result.perplexity, result.perplexity_excluding_oov) == approx((3.665090, 2.678821))


def test_laplace():
    assert ngram_lm.train(["a b", "a c"], 2, "laplace").prob("b", "a") == approx(2 / 7)


def test_katz_ratios():
    n = Counter(dict(enumerate([271981, 57170, 24789, 14210, 9255, 6346, 4882, 3701], 1)))
    expected = [0.349593, 0.607696, 0.735527, 0.791421, 0.801176, 0.885002, 0.850068, 1]
    assert katz_ratios(n)[1:] == approx(expected, abs=1e-6)


def test_the_user_is_told_which_orders_fell_back():
    with pytest.warns(ngram_lm.NgramWarning, match="orders 1, 2; falling back"):
        ngram_lm.train(["a b", "a c"], 2)


def test_zero_probabilities_are_not_skipped():
    result = ngram_lm.train(["a b", "a c"], 2, "mle").evaluate(["a b", "a a b"])
    assert (result.zero_probability, result.perplexity) == (1, math.inf)
