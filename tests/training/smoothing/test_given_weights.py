"""Interpolation with a weight for each order, against the textbook's sum."""

import naive
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ngram_lm


def test_the_worked_example():
    model = ngram_lm.train(["a b", "a c"], 2, "interpolation:0.4,0.6")
    assert model.prob("b", "a") == approx(0.4 / 6 + 0.6 / 2)
    assert model.prob("a", "b") == approx(0.4 * 2 / 6)
    assert model.prob("z") == 0
    assert model.smoothing == "jelinek-mercer:0.4,0.6"
    with_uniform = ngram_lm.train(["a b", "a c"], 2, "interpolation:0.1,0.3,0.6")
    assert with_uniform.prob("z", "a") == approx(0.1 / 5)
    assert with_uniform.info()["parameters"] == {"weights": [0.3, 0.6], "uniform_weight": 0.1}


@given(
    naive.corpora,
    naive.sentences,
    st.lists(st.integers(0, 3), min_size=2, max_size=5),
    st.booleans(),
)
def test_agrees_with_the_sum(corpus, test, parts, has_uniform):
    parts[0] += 1
    weights, order = [x / sum(parts) for x in parts], len(parts) - has_uniform
    model = ngram_lm.train(corpus, order, "jelinek-mercer:" + ",".join(map(str, weights)))
    counts, words = naive.count(corpus, order), sorted({*model.vocabulary} - {"<s>"})
    line = ["<s>", *(word if word in words else "<unk>" for word in test), "</s>"]
    for at, word in enumerate(line[1:], 1):
        terms = [(weights[0], 1 / len(words))] * has_uniform
        for length, weight in enumerate(weights[has_uniform:][: at + 1]):
            context = line[at - length : at]
            if total := sum(counts[(*context, each)] for each in words):
                terms.append((weight, counts[(*context, word)] / total))
        expected = sum(weight * prob for weight, prob in terms) / sum(x for x, _ in terms)
        assert model.prob(word, line[:at]) == approx(expected, rel=1e-5)
    assert model.info(check=True)["max_normalization_error"] < 1e-5


def test_all_weight_on_the_highest_order_is_mle(emma):
    test = emma[:20] + emma[200:220]
    scores = (
        ngram_lm.train(emma[:200], 3, x).score_batch(test) for x in ("interpolation:0,0,1", "mle")
    )
    assert next(scores) == approx(next(scores))


@pytest.mark.parametrize("weights", ["0.5,0.6,0.1", "-0.1,0.5,0.6", "0.5,x,0.5", "1,nan,0", "1,0,"])
def test_bad_weights(weights):
    with pytest.raises(ngram_lm.NgramError, match="sum to 1"):
        ngram_lm.train(["a b"], 3, f"interpolation:{weights}")


def test_too_few_weights_are_refused_before_the_text_is_read():
    text = iter(["a b"])
    with pytest.raises(ngram_lm.NgramError, match="has 2 weights"):
        ngram_lm.train(text, 3, "interpolation:0.4,0.6")
    assert list(text) == ["a b"]
    with pytest.raises(ngram_lm.NgramError, match="has 2 weights"):
        ngram_lm.count(["a b"], 3).estimate("interpolation:0.4,0.6")


@pytest.mark.parametrize("weights", ["0.1,0.3,0.6", "0.1,0.2,0.3,0.4", "0.2,0,0.5,0.3", "0,0,1"])
@pytest.mark.parametrize("options", [{}, {"min_count": 2}, {"prune": "0,1"}])
def test_explain_shows_the_sum(emma, weights, options):
    model = ngram_lm.train(emma[:100], 3, f"interpolation:{weights}", **options)
    sentence = "emma was a very good zorblax of the house"
    steps = model.explain(sentence, corpus=emma[:100])
    assert [step.log10 for step in steps] == approx(
        [x.log10_prob for x in model.token_scores(sentence)]
    )
    for step, plain in zip(steps, model.explain(sentence)):
        assert sum(term.weight for term in step.details) == approx(1)
        assert sum(x.weight * x.probability for x in plain.details) == approx(
            step.probability, rel=1e-4
        )
        for term in step.details:
            if term.step == "term" and "prune" not in options:
                assert term.probability == approx(term.count / term.context_count, rel=1e-4)
