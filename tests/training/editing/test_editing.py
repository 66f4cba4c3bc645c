import math
import re
import tracemalloc
from pathlib import Path

import naive
import numpy as np
import pytest
from conftest import FEW_COUNTS, cli, entries, expects, write
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ngram_lm

methods = st.sampled_from(["modified-kneser-ney", "katz", "mle", "laplace"])
models = st.builds(ngram_lm.train, naive.corpora, st.integers(1, 4), methods)


def error(model):
    return model.info(check=True)["max_normalization_error"]


def exact_mixture(parts, weights, vocabulary, word, context):
    return sum(
        weight
        * part.prob(word, context)
        / (
            1
            if word in part.vocabulary and word != "<unk>"
            else 1 + len(vocabulary) - len(part.vocabulary)
        )
        for part, weight in zip(parts, weights)
    )


@expects(FEW_COUNTS, "barely overlap")
@given(models, models, st.sampled_from([0.0, 0.3, 0.5]))
def test_a_mixture_lists_the_union_with_the_weighted_sums(first, second, weight):
    weights = [weight, 1 - weight]
    mixed = ngram_lm.mix([first, second], weights, merge=True)
    assert error(mixed) < 1e-5
    assert set(entries(mixed)) == set(entries(first)) | set(entries(second))
    table = entries(mixed)
    for context in {ngram[:-1] for ngram in table}:
        words = [ngram[-1] for ngram in table if ngram[:-1] == context]
        exact = [
            exact_mixture([first, second], weights, mixed.vocabulary, word, context)
            for word in words
        ]
        # Where backing off can reach no other word, the listed ones share all of the mass.
        others = [word for word in mixed.vocabulary if word not in words]
        is_full = sum(mixed.prob(word, context[1:]) for word in others) < 1e-12
        expected = np.array(exact) / (sum(exact) if is_full and sum(exact) else 1)
        assert [mixed.prob(word, context) for word in words] == approx(expected, abs=1e-5)


@expects(FEW_COUNTS)
def test_mixing_many_models_takes_no_more_memory_than_mixing_two(emma):
    def peak(parts):
        models = [ngram_lm.train(emma[i:2000:parts], 3) for i in range(parts)]
        tracemalloc.start()
        ngram_lm.mix(models, [1 / parts] * parts, merge=True, threads=1)
        _, most = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        return most

    peak(2)  # Loads the kernels.
    assert peak(40) < 2 * peak(2)


def unigram_model(*words):
    lines = "".join(f"{math.log10(1 / len(words))} {word}\n" for word in words)
    return ngram_lm.load(write("u.arpa", f"\\data\\\n\\1-grams:\n{lines}\\end\\\n"))


@expects("the header counts")
def test_mixing_models_without_markers(tiny):
    bare = ngram_lm.mix([unigram_model("a", "b"), unigram_model("a")], [0.5, 0.5])
    assert (bare.ngrams, bare.info()["bos"], bare.info()["eos"]) == ([2], False, False)
    assert bare.score("a b") == approx(math.log10(0.75 * 0.25))
    # Only the second model can end a sentence, so it earns a weight of 1/4.
    parts = [unigram_model("a"), unigram_model("</s>")]
    mixed = ngram_lm.mix(parts, dev=["a a a"])
    assert (mixed.prob("a"), error(mixed)) == approx((0.75, 0), abs=1e-5)
    assert error(ngram_lm.mix([parts[0], tiny], dev=["a b"])) < 1e-5


@expects("the header counts", "barely overlap")
def test_a_false_claim_to_list_all_suffixes_is_named_as_damage(tiny):
    words = "".join(f"-0.7 {word}\n" for word in ("<s>", "</s>", "x", "y", "z"))
    text = f"\\data\\\n\\1-grams:\n{words}\\2-grams:\n-1 x y\n\\3-grams:\n-1 x y z\n\\end\\\n"
    storage = ngram_lm.load(write("gap.arpa", text)).storage
    ngram_lm.Model(storage.described(lists_suffixes=True)).save("liar.nglm")
    liar = ngram_lm.load("liar.nglm")
    for work in (
        lambda: ngram_lm.mix([liar, tiny], [0.5, 0.5], merge=True),
        lambda: liar.prune(1e-9),
        lambda: liar.info(check=True),
    ):
        with pytest.raises(ngram_lm.NgramError, match=r"damaged.*suffix"):
            work()


def test_mixing_unsmoothed_models():
    mixed = ngram_lm.mix([ngram_lm.train([line], 2, "mle") for line in ("a b", "a c")], [0.5, 0.5])
    assert (mixed.prob("b", "a"), mixed.prob("c", "a"), mixed.prob("a", "a")) == approx(
        (0.5, 0.5, 0)
    )
    assert np.isfinite(list(entries(mixed).values())).all()


def test_fitted_weights_are_best_and_the_mixture_is_close_to_exact(austen, persuasion):
    parts, dev = [austen, ngram_lm.train(persuasion[:-300], 4)], persuasion[-300:]
    mixed = ngram_lm.mix(parts, dev=dev)
    weight = float(mixed.smoothing.removeprefix("mixture:").split(",")[0])

    def exact(first):
        lines = [["<s>", *line.split(), "</s>"] for line in dev]
        probs = [
            exact_mixture(parts, [first, 1 - first], mixed.vocabulary, line[i], line[:i])
            for line in lines
            for i in range(1, len(line))
        ]
        return math.exp(-np.log(probs).mean())

    assert exact(weight) < min(exact(weight - 0.02), exact(weight + 0.02))
    assert mixed.evaluate(dev).perplexity < 1.02 * exact(weight)


@expects(FEW_COUNTS)
def test_what_may_be_mixed(tiny):
    with pytest.raises(ngram_lm.NgramError, match="tokenise differently"):
        ngram_lm.mix([tiny, ngram_lm.train(["a"], lowercase=True)], [0.5, 0.5])
    for weights in ([1], [0.7, 0.7], [2, -1], [math.nan, 1], ["a", "b"], 1, None):
        with pytest.raises(ngram_lm.NgramError, match="weights="):
            ngram_lm.mix([tiny, tiny], weights)
    with pytest.warns(ngram_lm.NgramWarning, match="barely overlap"):
        assert (
            ngram_lm.mix([tiny, ngram_lm.train(["x y"], tokenizer="exact")], [0.5, 0.5]).order == 3
        )


def test_models_and_the_dev_text_may_be_any_iterable(tiny):
    expected = ngram_lm.mix([tiny, "t.nglm"], dev=["a b", "c"]).smoothing
    assert ngram_lm.mix(iter([tiny, "t.nglm"]), dev=np.array(["a b", "c"])).smoothing == expected
    for models, cause in [(tiny, "two models"), ("t.nglm", "two models"), ([tiny, 3], "not 3")]:
        with pytest.raises(ngram_lm.NgramError, match=cause):
            ngram_lm.mix(models, [0.5, 0.5])


def test_an_absurd_back_off_weight_is_refused(tiny):
    tiny.save("t.arpa")
    text = re.sub(r"\ta\t.*", r"\ta\t400", Path("t.arpa").read_text())
    Path("t.arpa").write_text(text)
    for edit in (
        lambda x: x.prune(1e-3),
        lambda x: ngram_lm.mix([x, tiny], [0.5, 0.5], merge=True),
    ):
        with pytest.raises(ngram_lm.NgramError, match=r"weight of 10\^400"):
            edit(ngram_lm.load("t.arpa"))


@expects(FEW_COUNTS)
@given(models, st.integers(0, 40))
def test_pruning_to_a_size(model, extra):
    size = len(model.vocabulary) + extra
    pruned = model.prune(max_ngrams=size)
    table = entries(pruned)
    assert len(table) == min(size, sum(model.ngrams))
    assert all(g[1:] in table and g[:-1] in table for g in table if len(g) > 1)
    assert error(pruned) < 1e-5


def test_the_threshold_is_the_rise_in_perplexity(tiny):
    """Dropping `a b` alone changes p(.|a) by a KL divergence, weighted by p(a)."""
    before, unigrams = tiny.distribution("a"), tiny.distribution()
    after = unigrams * (1 - 0.35) / (1 - 0.2)
    after[tiny.vocabulary.index("c")] = 0.35
    rise = math.exp(0.2 * sum(p * math.log(p / q) for p, q in zip(before, after) if p)) - 1
    assert ("a", "b") in entries(tiny.prune(0.999 * rise))
    assert ("a", "b") not in entries(tiny.prune(1.001 * rise))


@expects(FEW_COUNTS)
def test_pruning_everything_keeps_the_special_tokens():
    pruned = ngram_lm.train(["a b"]).prune(threshold=1e9)
    assert set(entries(pruned)) == {("<unk>",), ("<s>",), ("</s>",), ("a",), ("b",)}
    assert ngram_lm.load("entries.arpa").ngrams == [5, 0, 0]


def test_info_shows_each_orders_parameters_and_the_layout():
    ngram_lm.train(["a b", "a c"], 2, "kneser-ney:0.5", output="m.nglm")
    rows = dict(re.split("  +", row) for row in cli("info", "m.nglm").stdout.splitlines())
    assert (rows["discounts, order 1"], rows["discounts, order 2"]) == ("0.5", "0.5")
    assert (rows["ngrams"], rows["layout"]) == ("6 + 5", "fast")


def test_the_check_finds_a_context_that_does_not_sum_to_one(tiny):
    tiny.save("m.arpa")
    with open("m.arpa") as file, open("bad.arpa", "w") as bad:
        bad.write(file.read().replace("-0.4559320\ta b", "-1\ta b"))
    assert error(ngram_lm.load("bad.arpa")) == approx(0.25, abs=1e-5)
