import subprocess

import numpy as np
import pytest
from conftest import FEW_COUNTS, as_bytes, cli, expects, write
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm import NgramError
from ngram_lm.storage import nglm

pytestmark = expects(FEW_COUNTS, "barely overlap")


def sentences(letters):
    return st.lists(
        st.lists(st.sampled_from(letters), min_size=1, max_size=5), min_size=1, max_size=6
    )


def weighted_sum(parts, weights, word, context):
    """The naive twin. A part shares its <unk> among <unk> and the words that it lacks."""
    words, total = {word for part in parts for word in part.vocabulary}, 0
    for part, weight in zip(parts, weights):
        is_shared = word == "<unk>" or word not in part.vocabulary
        sharers = 1 + len(words) - len(part.vocabulary) if is_shared else 1
        total += weight * part.prob(word, context) / sharers
    return total


def assert_is_the_weighted_sum(mixed, parts, weights, text):
    for words in text:
        line = ["<s>", *words, "</s>"]
        expected = [weighted_sum(parts, weights, line[i], line[:i]) for i in range(1, len(line))]
        assert [10**x.log10_prob for x in mixed.token_scores(words)] == approx(expected, rel=1e-6)


@given(
    st.tuples(sentences("abc"), sentences("bcd"), sentences("ade")),
    st.lists(st.integers(1, 4), min_size=3, max_size=3),
    st.sampled_from(["mle", "katz", "modified-kneser-ney"]),
    sentences("abcdez"),
)
def test_it_is_the_weighted_sum(corpora, orders, method, text):
    parts = [ngram_lm.train(*each, method) for each in zip(corpora, orders)]
    assert_is_the_weighted_sum(ngram_lm.mix(parts, [0.2, 0.5, 0.3]), parts, [0.2, 0.5, 0.3], text)
    nested = [ngram_lm.mix(parts[:2], [0.9, 0.1]), parts[2]]
    assert_is_the_weighted_sum(ngram_lm.mix(nested, [0.4, 0.6]), nested, [0.4, 0.6], text)


def test_unlisted_ngrams_are_exact_unless_it_is_merged():
    """After `a`, which only `b` and `c` followed, `a` has just the unigram model's 2/6."""
    parts = [ngram_lm.train(["a b", "a c"], order, "mle") for order in (1, 2, 3)]
    assert ngram_lm.mix(parts, [0.1, 0.3, 0.6]).prob("a", "<s> a") == approx(0.1 * 2 / 6)
    assert ngram_lm.mix(parts, [0.1, 0.3, 0.6], merge=True).info()["layout"] == "fast"


def test_a_probing_file_is_a_part(peers, austen, tiny, persuasion):
    austen.save("m.arpa")
    subprocess.run([peers / "bin/build_binary", "m.arpa", "m.bin"], check=True, capture_output=True)
    parts = [ngram_lm.load("m.bin"), tiny]
    ngram_lm.mix(parts, [0.9, 0.1]).save("m.nglm")
    text = [line.split() for line in [*persuasion[:3], "a b"]]
    assert_is_the_weighted_sum(ngram_lm.load("m.nglm"), parts, [0.9, 0.1], text)


def test_the_commands_say_when_they_merge(tiny):
    weighted = "mix", "t.nglm", "t.nglm", "--weights", "0.5,0.5", "-o"
    assert "merged" not in cli(*weighted, "m.nglm").stderr
    assert "part 2" in cli("info", "m.nglm").stdout
    assert "merged" in cli(*weighted, "m.arpa").stderr
    assert "merged" in cli("prune", "m.nglm", "--threshold", "0.1", "-o", "p.nglm").stderr
    cli(*weighted, "merged.nglm", "--merge")
    merged = ngram_lm.mix([tiny, tiny], [0.5, 0.5], merge=True)
    assert as_bytes(ngram_lm.load("merged.nglm")) == as_bytes(merged)


def test_explain_gives_each_part_and_the_counts(tiny):
    mixed = ngram_lm.mix([tiny, ngram_lm.train(["a a"], 1, "mle")], [0.75, 0.25])
    step = mixed.explain("a b", corpus="t.txt")[1]
    assert (step.step, step.ngram, step.count, step.context_count) == ("mixture", "a b", 1, 2)
    assert [(x.weight, x.probability) for x in step.details] == [(0.75, approx(0.35)), (0.25, 0)]


def test_other_weights_make_another_model(tiny):
    one, other = (ngram_lm.mix([tiny, tiny], weights) for weights in ([0.5, 0.5], [0.1, 0.9]))
    with pytest.raises(NgramError, match="another model"):
        one.advance(other.start(), "a")


@pytest.mark.parametrize(
    "forged", [{"weights": [1]}, {"weights": [2, -1]}, {"weights": [np.nan, 1]}, {"part_bytes": []}]
)
def test_forged_headers_are_refused(tiny, forged):
    data = np.frombuffer(as_bytes(ngram_lm.mix([tiny, tiny], [0.5, 0.5])), np.uint8)
    container = nglm.Container.parse(data, "m")
    body = data[nglm.CELL * container.header_cells :]
    write(
        "m.nglm",
        nglm._encode(container.data[:8].tobytes(), container.header | forged).tobytes()
        + body.tobytes(),
    )
    with pytest.raises(NgramError, match="copy or train it again"):
        ngram_lm.load("m.nglm")
