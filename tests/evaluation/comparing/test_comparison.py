import csv
import json
import shlex
from pathlib import Path

import pytest
from conftest import FEW_COUNTS, cli, expects, write
from pytest import approx

import ngram_lm


@expects(FEW_COUNTS)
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


def test_typed_names_and_fitted_parameters(emma, persuasion):
    typed = "add-k, lidstone,interpolation:0.1,0.3,0.6,katz"
    comparison = ngram_lm.compare(emma[:600], persuasion[:99], orders=[1, 3], smoothing=typed)
    found = {(each.smoothing, each.order): each for each in comparison}
    others = {(name, order) for name in ("add-k", "katz") for order in (1, 3)}
    assert set(found) == {("interpolation:0.1,0.3,0.6", 3), *others}
    fitted = ngram_lm.train(emma[:600], 3, "add-k").info()["parameters"]
    assert found["add-k", 3].as_dict()["parameters"] == fitted
    assert f"k = {fitted['k']:.2g} " in str(comparison)


def test_significance(emma, persuasion):
    methods = ["laplace", "lidstone:1", "lidstone:5"]
    results = ngram_lm.compare(emma[:600], persuasion[:300], orders=2, smoothing=methods)
    assert [result.p_value for result in results] == [1, 1, approx(0, abs=0.001)]


def test_without_a_test_text_blocks_are_held_out(emma):
    comparison = ngram_lm.compare(emma, orders=[2], smoothing="katz")
    assert "held out" in str(comparison)
    assert comparison.best.words == approx(len(" ".join(emma).split()) / 10, rel=0.05)
    assert comparison.best.oov > 100
    with pytest.raises(ngram_lm.NgramError, match="test="):
        ngram_lm.compare(["a b"])


def test_overlap_draws_a_warning(emma):
    with pytest.warns(ngram_lm.NgramWarning, match=r"[45]\d% of the test text also occurs"):
        ngram_lm.compare(emma[:600], emma[400:800], orders=2, smoothing="katz")


def test_more_than_a_few_long_sentences_that_leaked_draw_a_warning(emma, persuasion):
    corpus, options = emma[:600], {"orders": 2, "smoothing": "katz"}
    long, short = ([x for x in corpus if len(x.split()) in n] for n in (range(15, 99), range(8)))
    ngram_lm.compare(corpus, persuasion[:400] + long[:5] + short[:30], **options)
    with pytest.warns(ngram_lm.NgramWarning, match=r"6 of the 3\d\d longer test sentences also"):
        ngram_lm.compare(corpus, persuasion[:400] + long[:6], **options)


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


@pytest.mark.parametrize("sentences", [2, 29, 30])
def test_a_verdict_needs_thirty_sentences(emma, persuasion, sentences):
    methods = ["katz", "laplace"]
    comparison = ngram_lm.compare(emma[:300], persuasion[:sentences], orders=2, smoothing=methods)
    is_enough, text = sentences >= 30, str(comparison)
    assert (comparison[1].p_value is not None) == is_enough == ("significant" in text)
    assert ("need 30 test sentences" in text) != is_enough


def test_sizes_are_the_first_sentences_in_the_whole_vocabulary(emma, persuasion):
    corpus, test = (
        [line.split()[:4] for line in emma[:900] if line.count(" ") > 3][:600],
        persuasion[:99],
    )
    words, dev = [[word] for line in corpus for word in line], persuasion[99:300]
    options = {"orders": 2, "smoothing": "jelinek-mercer", "dev": iter(dev)}
    comparison = ngram_lm.compare(corpus, test, sizes=[0.1, 1, 0.5], **options)
    assert [row["size"] for row in comparison.as_dict()["results"]] == [1, 0.5, 0.1]
    assert len({result.signature for result in comparison}) == 1
    for result in comparison:
        part = corpus[: round(600 * result.size)]
        model = ngram_lm.train(part, 2, "jelinek-mercer", vocab=words, dev=dev)
        assert result.log10_prob == approx(model.evaluate(test).log10_prob)


@expects(FEW_COUNTS, "out of vocabulary")
def test_saved_models_are_ranked_by_bits_per_byte(emma, persuasion):
    corpus, test = emma[:600], persuasion[:80]
    ngram_lm.train(corpus, 2, max_vocab=20, output="few.arpa")
    ngram_lm.train(corpus, 5, tokenizer="chars", output="chars.nglm")
    ngram_lm.train(corpus, 2, "mle", output="mle.nglm")
    models = ["mle.nglm", "few.arpa", ngram_lm.load("chars.nglm"), "chars.nglm"]
    comparison = ngram_lm.compare(models=models, test=iter(test))
    assert [Path(x.model).stem for x in comparison] == ["chars", "chars", "few", "mle"]
    assert [x.p_value for x in comparison] == approx([1, 1, 0, 0], abs=0.001)
    for result in comparison:
        figures = ngram_lm.load(result.model).evaluate(test, spell_oov=True).as_dict()
        assert figures.items() <= result.as_dict().items()
    write("test.txt", "\n".join(test))
    done = cli("compare", "--models", "few.arpa", "chars.nglm", "--test", "test.txt", "--json")
    assert json.loads(done.stdout)["results"][1]["bits_per_byte"] == comparison[2].bits_per_byte


@expects(FEW_COUNTS)
def test_models_that_split_sentences_differently_are_paired_by_line(emma, persuasion):
    corpus = [line.title() for line in emma[:600]]
    test = [" ".join(persuasion[i : i + 3]).title() for i in range(0, 120, 3)]
    models = {
        "folded": ngram_lm.train(
            corpus, 3, tokenizer="words", split_sentences=True, lowercase=True
        ),
        "letters": ngram_lm.train(corpus, 1, tokenizer="chars"),
    }
    folded, letters = comparison = ngram_lm.compare(models=models, test=test)
    assert folded.sentences > letters.sentences == 40 and letters.p_value < 0.01
    assert "not comparable" in str(comparison)
    assert "folded is too low: it ignores case and spacing" in str(comparison)
    spaced_out = [line for each in test[:20] for line in (each, "")]
    assert ngram_lm.compare(models=models, test=spaced_out)[1].p_value is None


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"models": ["t.nglm"]}, "test="),
        ({"models": ["t.nglm"], "test": "t.txt", "min_count": 2}, "min_count= is for training"),
        ({"models": ["t.nglm"], "test": "t.txt", "sizes": 1}, "sizes= is for training"),
        ({"models": ["t.nglm"], "test": "t.txt", "report": "t.nglm"}, "ends in .html"),
        ({"models": ["t.nglm"], "test": "t.html", "report": "t.html"}, "also an input"),
        ({"models": ["t.nglm"], "test": [""]}, "no words"),
        ({"models": ["t.nglm"], "test": "t.txt", "bos": False}, "bos=False is for training"),
        ({"models": {"a": 3}, "test": "t.txt"}, "must be a Model"),
        ({"models": [], "test": "t.txt"}, "empty"),
        ({"models": ["t.nglm"], "corpus": "t.txt"}, "either"),
        ({"corpus": "t.txt", "smoothing": "interpolation:0.5,0.5", "orders": 4}, "none of the"),
        ({"corpus": "t.txt", "sizes": [10, 100]}, "shares"),
        ({"corpus": "t.txt", "sizes": [0.5, 1], "prune": 1}, "one vocabulary"),
    ],
)
def test_refusals(tiny, options, message):
    write("t.html", "a b\n")
    with pytest.raises(ngram_lm.NgramError, match=message):
        ngram_lm.compare(**options)


def test_the_command_takes_the_options_of_textbook_examples():
    digits = write("digits.txt", "0 1 2 3 4 5 6 7 8 9\n")
    flags = [
        "--orders",
        "1",
        "--smoothing",
        "add-one",
        "--closed-vocabulary",
        "--no-bos",
        "--no-eos",
    ]
    done = cli("compare", digits, "--test", write("pi.txt", "3 1 4\n"), *flags)
    assert done.stdout.split("\n")[1].split()[:4] == ["add-one", "1", "10.00", "10.00"]
    assert done.stdout.rstrip().endswith("--closed-vocabulary --no-bos --no-eos")
