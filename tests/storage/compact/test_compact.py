"""The compact layout against the exact one, which other suites hold to the formulas."""

import random
from pathlib import Path

import naive
import numpy as np
import pytest
from conftest import FEW_COUNTS, cli, entries, expects, write
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm.compat import kenlm
from ngram_lm.runtime.tasks.columns import Allocator
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.compact import factoring, packing
from ngram_lm.storage.saving import saving
from ngram_lm.training.gathering import (
    count_statistics,
    read_text,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing import METHODS, smoother_for
from ngram_lm.training.smoothing.estimation import estimate

COUNT_BASED = [name for name in METHODS if not smoother_for(name).needs_memory]


def compacted(model):
    model.save("compact.nglm", compact=True)
    return ngram_lm.load("compact.nglm")


def token_scores(model, text):
    scores = [score for line in text for score in model.token_scores(line)]
    return np.array([x.log10_prob for x in scores]), [x.order for x in scores]


def assert_within_bounds(exact, text, small=None):
    """The bounds are the stated ones. The listing and the distributions must match the scores."""
    small, order = small or compacted(exact), exact.order
    assert (small.info()["layout"], small.ngrams) == ("compact", exact.ngrams)
    (expected, orders), (found, own_orders) = token_scores(exact, text), token_scores(small, text)
    assert own_orders == orders
    np.testing.assert_allclose(found, expected, rtol=0, atol=0.001 * order)
    if (is_possible := np.isfinite(expected)).any():
        assert 10 ** np.mean(expected[is_possible] - found[is_possible]) == approx(1, abs=0.0005)
    worst, own = (x.info(check=True)["max_normalization_error"] for x in (exact, small))
    assert own <= worst + 0.002 * order * (1 + worst)

    small.save("listed.nglm", compact=False)
    listed = ngram_lm.load("listed.nglm")
    np.testing.assert_allclose(token_scores(listed, text)[0], found, rtol=1e-6, atol=1e-5)
    for line in text[:3]:
        context = ["<s>", *(line.split() if isinstance(line, str) else line)[:order]]
        np.testing.assert_allclose(small.distribution(context), listed.distribution(context), 1e-4)


@expects("too little text", FEW_COUNTS)
@pytest.mark.parametrize("method", [*COUNT_BASED, "kneser-ney:1", "jelinek-mercer:0"])
@settings(max_examples=max(settings().max_examples // 4, 1))
@given(naive.corpora, naive.corpora, st.integers(1, 6), st.sampled_from([0, 0, 1]))
def test_the_bounds_hold_on_generated_corpora(method, corpus, test, order, threshold):
    options = {"smoothing": method, "prune": [0, threshold][:order]}
    small = ngram_lm.train(corpus, order, compact=True, **options)
    assert_within_bounds(ngram_lm.train(corpus, order, **options), corpus + test, small)


@pytest.mark.parametrize("method", METHODS)
def test_the_bounds_hold_on_a_novel(method, emma, persuasion):
    """Here the bins have their full width, and contexts have thousands of followers."""
    assert_within_bounds(ngram_lm.train(emma[:4000], 3, method), emma[:60] + persuasion[:60])


@pytest.mark.parametrize(
    ("method", "order", "part"),
    [("laplace", 4, "cache"), ("laplace", 2, "classes"), ("lidstone:50", 3, "cache")],
)
def test_the_bound_holds_where_an_ensemble_scales_up_a_small_share(method, order, part, emma):
    exact, text = ngram_lm.train(emma[:4000], order, method, **{part: True}), emma[3950:4050]
    found, expected = (token_scores(model, text)[0] for model in (compacted(exact), exact))
    np.testing.assert_allclose(found, expected, rtol=0, atol=0.001 * order)
    assert Path("compact.nglm").stat().st_size < exact.info()["bytes"] / 3


def test_the_bounds_hold_for_pruned_and_mixed_models(austen, persuasion):
    other = ngram_lm.train(persuasion[:1500], 4, "katz")
    text = persuasion[1450:1550]
    pruned = austen.prune(max_ngrams=30_000, compact=True)
    assert_within_bounds(austen.prune(max_ngrams=30_000), text, pruned)
    assert_within_bounds(ngram_lm.mix([austen, other], [0.6, 0.4], merge=True), text)


@expects(FEW_COUNTS)
def test_errors_do_not_pile_up_over_fifty_orders(emma):
    model = ngram_lm.train(emma[:150], 50, tokenizer="chars")
    assert_within_bounds(model, emma[140:160])


@pytest.mark.parametrize(
    "options", [{"bos": False}, {"eos": False}, {"closed_vocabulary": True, "min_count": 2}]
)
def test_models_without_a_special_word(options, emma):
    small = ngram_lm.train(emma[:100], 3, compact=True, **options)
    assert_within_bounds(ngram_lm.train(emma[:100], 3, **options), emma[90:110], small)


@st.composite
def arpa_files(draw):
    """Any set of n-grams with any values: gaps, zeros, empty orders and weights above 1."""
    rng, ngrams = draw(st.randoms(use_true_random=True)), [[("<s>",), ("</s>",), *zip("abc")]]
    for share in draw(st.lists(st.sampled_from([0, 0.3, 0.6, 1]), max_size=4)):
        longer = [(*h, w) for h in ngrams[-1] if h[-1] != "</s>" for w in ["</s>", *"abc"]]
        ngrams.append([ngram for ngram in longer if rng.random() < share])
    lines = ["\\data\\", *(f"ngram {n}={len(own)}" for n, own in enumerate(ngrams, 1))]
    for order, own in enumerate(ngrams, 1):
        lines.append(f"\\{order}-grams:")
        for ngram in own:
            prob = rng.choice([-99, 0, -60, *[rng.uniform(-3, 0)] * 9])
            backoff = rng.choice([-99, 0, *[rng.uniform(-2, 0.5)] * 6]) * (order < len(ngrams))
            lines.append(f"{prob:.5f}\t{' '.join(ngram)}\t{backoff:.5f}")
    return "\n".join([*lines, "\\end\\\n"])


@expects("top order were ignored")
@given(arpa_files())
def test_any_arpa_file_keeps_its_ngrams_and_scores(text):
    rng = random.Random(0)
    test = [rng.choices("abc", k=6) for _ in range(15)]
    exact = ngram_lm.load(write("any.arpa", text))
    small = compacted(exact)
    (expected, orders), (found, own_orders) = token_scores(exact, test), token_scores(small, test)
    assert own_orders == orders
    np.testing.assert_allclose(found, expected, rtol=0, atol=0.001)
    for line in test[:5]:
        np.testing.assert_allclose(small.distribution(line), exact.distribution(line), 0.002)
    before, after = entries(exact), entries(small)
    assert list(after) == list(before)
    np.testing.assert_allclose(list(after.values()), list(before.values()), rtol=0, atol=0.001)
    for line in map(" ".join, test[:3]):
        scores = [kenlm.Model(name).score(line) for name in ("compact.nglm", "any.arpa")]
        assert scores[0] == approx(scores[1], abs=0.01)


@expects("missing prefix")
@pytest.mark.parametrize(
    "name",
    [
        "srilm-katz/republic.pruned.arpa.gz",
        "srilm-kneser-ney/missing_test_fourgram.arpa",
        "opengrm/earnest.arpa.gz",
        "kenlm/test.arpa",
        "cmu/turtle.lm",
    ],
)
def test_other_toolkits_files(name, foreign):
    exact = ngram_lm.load(foreign / name)
    ngrams = random.Random(0).choices(list(entries(exact)), k=300)
    assert_within_bounds(exact, [[x for x in ngram if x[0] != "<"] for ngram in ngrams])


@pytest.mark.parametrize("options", [{}, {"bos": False}, {"cache": True}])
def test_a_compact_model_is_saved_as_it_is(options, emma):
    small = ngram_lm.train(emma[:3000], output="small.nglm", compact=True, **options)
    ngram_lm.load("small.nglm").save("1.nglm")
    small.save("2.nglm", compact=True)
    cli("convert", "small.nglm", "-o", "3.nglm")
    assert len({Path(f"{name}.nglm").read_bytes() for name in ("small", 1, 2, 3)}) == 1
    cli("convert", "small.nglm", "-o", "split.nglm", "--split-sentences")
    split = ngram_lm.load("split.nglm")
    assert (split.info()["layout"], split.tokenizer.split_sentences) == ("compact", True)
    assert split.score("she was happy") == small.score("she was happy")
    cli("convert", "small.nglm", "-o", "fast.nglm", "--no-compact")
    assert ngram_lm.load("fast.nglm").info()["layout"] == "fast"


def test_pruning_keeps_the_layout(austen):
    small = compacted(austen)
    for options in ({"max_ngrams": 20_000}, {"vocab": ["she", "was"]}):
        assert small.prune(**options).info()["layout"] == "compact"
        assert small.prune(**options, compact=False).info()["layout"] == "fast"
        assert austen.prune(**options).info()["layout"] == "fast"
    for output, flags, layout in (
        ("m.nglm", [], "compact"),
        ("m.nglm", ["--no-compact"], "fast"),
        ("m.arpa", [], "arpa"),
    ):
        cli("prune", "compact.nglm", "--threshold", 1e-5, "-o", output, *flags)
        assert ngram_lm.load(output).info()["layout"] == layout


def test_it_is_a_fraction_of_the_size(austen):
    assert compacted(austen).info()["bytes"] < austen.info()["bytes"] / 7


def test_corrections_shrink_a_model_that_was_pruned_by_entropy(austen, persuasion, monkeypatch):
    pruned = austen.prune(max_ngrams=60_000)
    assert_within_bounds(pruned, persuasion[:60], small := compacted(pruned))
    monkeypatch.setattr(factoring, "_corrections", lambda *arrays: np.zeros_like(arrays[-1]))
    assert small.info()["bytes"] < 0.92 * compacted(pruned).info()["bytes"]


@pytest.mark.parametrize("prune", [0, "0,1"])
def test_the_bytes_do_not_depend_on_where_the_work_is_done(prune, emma, monkeypatch):
    monkeypatch.setattr(packing, "_RUN", 1000)
    Path("spill").mkdir()
    recipe, files = TrainOptions(order=3, prune=prune), []
    corpus = write("corpus.txt", "\n".join(emma[:500]))
    on_disk = Workspace(2, False, Allocator("spill"), block=700, part=2000, capacity=5000)
    for workspace, has_links in (Workspace(), False), (Workspace(2), True), (on_disk, True):
        statistics = count_statistics(recipe, read_text(recipe, corpus, workspace), workspace)
        with saving("m.nglm", workspace, compact=True) as save:
            save(estimate(smoother_for("kneser-ney"), statistics, keep_suffixes=has_links))
        files.append(Path("m.nglm").read_bytes())
    assert files[0] == files[1] == files[2]
    exact = ngram_lm.train(corpus, 3, "kneser-ney", prune=prune)
    assert_within_bounds(exact, emma[450:520], ngram_lm.load("m.nglm"))


def test_scoring_does_not_unpack_the_vocabulary(austen, persuasion):
    small = compacted(austen)
    assert small.evaluate(persuasion[:20]).oov == austen.evaluate(persuasion[:20]).oov
    assert small.score("Emma smiled") < 0
    assert "vocabulary" not in vars(small.storage)
    assert small.storage.vocabulary_digest == austen.storage.vocabulary_digest


@expects("cannot be kept")
def test_a_cluster_and_a_budget_give_the_same_compact_bytes(emma):
    distributed = pytest.importorskip("distributed")
    corpus = write("corpus.txt", "\n".join(emma[:1500]))
    local = {"host": "127.0.0.1", "dashboard_address": None, "silence_logs": 50}
    with (
        distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster,
        distributed.Client(cluster) as client,
    ):
        modes = {}, {"memory": "1M"}, {"scheduler": client}
        models = [ngram_lm.train(corpus, 3, compact=True, **mode) for mode in modes]
    assert len({model.storage.data.tobytes() for model in models}) == 1
