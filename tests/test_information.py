import itertools
import math

import numpy as np
import pytest
from conftest import Tensor
from hypothesis import given
from hypothesis import strategies as st

from ngram_lm.errors import InputError
from ngram_lm.information import (
    PerplexityMeter,
    cross_entropy,
    entropy,
    huffman_code,
    kl_divergence,
    perplexity,
    surprisal,
)

P = [1 / 2, 1 / 4, 1 / 8, 1 / 8]
Q = [1 / 4] * 4


def distributions(size):
    counts = st.lists(st.integers(0, 50), min_size=size, max_size=size).filter(any)
    return counts.map(lambda counts: np.array(counts) / sum(counts))


def softmax(logits):
    weights = np.exp(logits)
    return weights / weights.sum(axis=-1, keepdims=True)


def test_worked_values():
    # 1/2 * 1 + 1/4 * 2 + 2 * 1/8 * 3 = 1.75, against 2 bits for every symbol under Q.
    assert (entropy(P), cross_entropy(P, Q), kl_divergence(P, Q)) == (1.75, 2, 0.25)
    assert surprisal(1 / 8) == 3
    assert huffman_code(P) == {0: "0", 1: "10", 2: "110", 3: "111"}
    assert entropy(P, base=math.e) == pytest.approx(1.75 * math.log(2))


def test_zeros_and_certainty():
    assert str(entropy([1, 0])) == str(surprisal(1)) == "0.0"
    assert surprisal(0) == cross_entropy([0.5, 0.5], [1, 0]) == perplexity([1, 0]) == math.inf
    assert huffman_code({"a": 1, "b": 0}) == {"a": "0"}


def test_mappings_are_matched_by_symbol():
    assert cross_entropy({"a": 1}, {"b": 0.75, "a": 0.25}) == 2
    assert kl_divergence({"a": 1}, {"b": 1}) == math.inf


@pytest.mark.parametrize("base", [2, math.e, 10])
def test_perplexity_is_the_same_in_every_base(base):
    assert perplexity(np.full(1_000_000, 0.1), base=base) == pytest.approx(10)
    assert perplexity([1, 1], base=base) == 1


def test_float32_softmax_is_accepted():
    p = softmax(np.random.default_rng(0).normal(size=200_000).astype(np.float32))
    assert 0 < entropy(p) < math.log2(len(p))


@given(distributions(5), distributions(5))
def test_cross_entropy_is_entropy_plus_divergence(p, q):
    assert kl_divergence(p, q) >= kl_divergence(p, p) == 0
    assert cross_entropy(p, q) == pytest.approx(entropy(p) + kl_divergence(p, q))


@given(st.integers(1, 5).flatmap(distributions), st.integers(2, 4))
def test_huffman_code_is_a_shortest_prefix_code(p, base):
    code = huffman_code(p, base=base)
    assert not any(a.startswith(b) for a, b in itertools.permutations(code.values(), 2))
    # Kraft's inequality says which lengths a prefix code can have.
    best = min(
        np.dot(sorted(p[p > 0], reverse=True), lengths)
        for lengths in itertools.combinations_with_replacement(range(1, 5), len(code))
        if sum(base ** (4 - length) for length in lengths) <= base**4
    )
    assert sum(p[symbol] * len(word) for symbol, word in code.items()) == pytest.approx(best)


@pytest.mark.parametrize(
    ("function", "arguments", "options"),
    [
        (surprisal, [-0.1], {}),
        (surprisal, [1.1], {}),
        (surprisal, ["0.5"], {}),
        (entropy, [[math.nan, 1]], {}),
        (entropy, [[0.5, 0.4]], {}),
        (entropy, [[]], {}),
        (entropy, [[P]], {}),
        (entropy, [[[0.5], 0.5]], {}),
        (entropy, [P], {"base": 1}),
        (cross_entropy, [P, [1]], {}),
        (kl_divergence, [{"a": 1}, [1]], {}),
        (perplexity, [[]], {}),
        (huffman_code, [P], {"base": 2.5}),
    ],
)
def test_bad_input_is_refused(function, arguments, options):
    with pytest.raises(InputError):
        function(*arguments, **options)


def test_meter_pools_batches_of_probabilities_or_logits():
    random = np.random.default_rng(0)
    logits, targets = random.normal(size=(3, 5, 7)), random.integers(7, size=(3, 5))
    expected = perplexity(np.take_along_axis(softmax(logits), targets[..., None], axis=-1))
    meter = PerplexityMeter()
    meter.update(logits[:2] + 1000, targets[:2], logits=True)
    meter.update(softmax(logits[2, 1:]).astype(np.float32), targets[2, 1:])
    meter.update(softmax(logits[2, 0]), targets[2, 0])
    assert meter.tokens == 15
    assert meter.perplexity == pytest.approx(expected)
    assert meter.entropy == pytest.approx(math.log2(expected))


def test_meter_leaves_out_padding():
    meter = PerplexityMeter(base=4)
    meter.update([Q], [0], ignore_index=0)
    meter.update([Q, [math.nan] * 4], [1, -100], ignore_index=-100)
    assert (meter.tokens, meter.entropy, meter.perplexity) == (1, 1, 4)


def test_meter_survives_extreme_logits():
    meter = PerplexityMeter()
    meter.update([[0, -5000, -math.inf]], [1], logits=True)
    assert meter.entropy == pytest.approx(5000 / math.log(2))
    assert meter.perplexity == math.inf


@pytest.mark.parametrize(
    ("predictions", "targets", "logits", "message"),
    [
        ([P], [0, 1], False, "shapes"),
        ([P], [0.0], False, "integer"),
        ([P], [4], False, "outside the vocabulary"),
        ([P], [-1], False, "ignore_index=-1"),
        ([[2, -1]], [0], False, "logits=True"),
        ([[0.5, 0.4]], [0], False, "sum to 1"),
        ([[0, math.nan]], [0], True, "NaN"),
    ],
)
def test_meter_refuses_a_bad_batch_and_stays_empty(predictions, targets, logits, message):
    meter = PerplexityMeter()
    with pytest.raises(InputError, match=message):
        meter.update(predictions, targets, logits=logits)
    with pytest.raises(InputError, match="no tokens"):
        _ = meter.perplexity


def test_logits_in_bfloat16_that_need_a_gradient():
    meter = PerplexityMeter()
    meter.update(Tensor([[7.0] * 4] * 2), Tensor([0, 3], 8, False), logits=True)
    assert (meter.tokens, meter.perplexity) == (2, pytest.approx(4))


def test_logits_as_jax_gives_them():
    logits = np.array([[7, 7, 7, 7]], pytest.importorskip("ml_dtypes").bfloat16)
    meter = PerplexityMeter()
    meter.update(logits, [1], logits=True)
    assert meter.perplexity == pytest.approx(4)


@pytest.mark.parametrize("base", [np.int64(3), 3.0])
def test_the_base_of_a_code_may_be_any_whole_number(base):
    assert sorted(huffman_code([0.5, 0.25, 0.25], base=base).values()) == ["0", "1", "2"]
