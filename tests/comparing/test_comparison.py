import csv
import json
import shlex

import pytest
from conftest import cli, write
from pytest import approx

import ngram_lm


def test_results_are_those_of_train_and_evaluate(emma, persuasion):
    corpus, test = emma[:600], persuasion[:200]
    comparison = ngram_lm.compare(iter(corpus), iter(test), min_count=2)
    assert len(comparison) == 55
    ranked = [result.perplexity_excluding_oov for result in comparison]
    assert ranked == sorted(ranked)
    assert len({result.signature for result in comparison}) == 1
    for result in comparison[::6]:
        model = ngram_lm.train(corpus, result.order, result.smoothing, min_count=2)
        assert model.evaluate(test).as_dict().items() <= result.as_dict().items()
        assert sum(result.matched_orders) == result.tokens - result.oov
    assert "learned" in str(comparison)
    assert "<table" in comparison._repr_html_()


def test_significance(emma, persuasion):
    methods = ["laplace", "lidstone:1", "lidstone:5"]
    results = ngram_lm.compare(emma[:600], persuasion[:300], orders=2, smoothing=methods)
    assert [result.p_value for result in results] == [1, 1, approx(0, abs=0.001)]


def test_without_a_test_text_blocks_are_held_out(emma):
    comparison = ngram_lm.compare(emma, orders=[2], smoothing="katz")
    assert "held out" in str(comparison)
    assert comparison.best.words == approx(len(" ".join(emma).split()) / 10, rel=0.05)
    assert comparison.best.oov > 100
    with pytest.raises(ngram_lm.NgramError, match="--test"):
        ngram_lm.compare(["a b"])


def test_overlap_draws_a_warning(emma):
    with pytest.warns(ngram_lm.NgramWarning, match=r"[45]\d% of the test text also occurs"):
        ngram_lm.compare(emma[:600], emma[400:800], orders=2, smoothing="katz")


def test_the_command_and_the_train_command_that_it_recommends(emma, persuasion):
    write("a b.txt", "\n".join(emma[:500])), write("test.txt", "\n".join(persuasion[:99]))
    options = [
        "--test",
        "test.txt",
        "--orders",
        "1,3",
        "--smoothing",
        "mle,katz",
        "--prune",
        "0,0,1",
    ]
    results = json.loads(cli("compare", "a b.txt", *options, "--json", "-o", "r.csv").stdout)[
        "results"
    ]
    assert results[-1]["perplexity"] is None
    with open("r.csv", encoding="utf-8-sig") as file:
        assert [row["smoothing"] for row in csv.DictReader(file)] == [
            x["smoothing"] for x in results
        ]
    cli(*shlex.split(cli("compare", "a b.txt", *options).stdout.split("ngram-lm")[-1]))
    assert ngram_lm.load("model.nglm").evaluate("test.txt").perplexity == results[0]["perplexity"]
