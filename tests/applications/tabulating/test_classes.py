import io
import math

import numpy as np
import pandas as pd
import pytest
from conftest import FEW_COUNTS, cli, expects, write
from pytest import approx

import ngram_lm
from ngram_lm import NgramError, NgramWarning


def backwards(lines):
    return [line[::-1] for line in lines]


@pytest.fixture
def models(emma):
    return {
        "en": ngram_lm.train(emma[:500], 2, output="en.nglm"),
        "ne": ngram_lm.train(backwards(emma[:500]), 2, min_count=3, output="ne.arpa.gz"),
    }


@expects("out of vocabulary")
def test_the_figures_are_those_of_spelled_scores(models):
    texts = ["she was", "saw ehs\né", "a", "", None]
    table = ngram_lm.classify(models, texts)
    assert table["best"].tolist()[:2] == ["en", "ne"] and table["best"].tolist()[3:] == [None] * 2
    for row, text in enumerate(texts[:3]):
        probs = {
            x: 10 ** sum(y.score_batch(text.split("\n"), spell_oov=True)) for x, y in models.items()
        }
        assert table["probability"][row] == approx(max(probs.values()) / sum(probs.values()))
        for name, prob in probs.items():
            assert table[name][row] == approx(-math.log2(prob) / (len(text.encode()) + 1))
    assert np.isnan([table[name][3:] for name in ("probability", "en", "ne")]).all()


def test_a_model_that_knows_few_words_does_not_win(models, persuasion):
    lines = [line for line in persuasion[:300] if len(line) > 20]
    assert set(ngram_lm.classify(models, lines)["best"]) == {"en"}
    assert set(ngram_lm.classify(models, backwards(lines))["best"]) == {"ne"}


@expects(FEW_COUNTS)
def test_a_probability_of_zero_decides_nothing():
    models = {x: ngram_lm.train([f"a {x}"], 2, "mle") for x in ("b", "c")}
    assert ngram_lm.classify(models, ["c z", "b z"])["best"].tolist() == ["c", "b"]


def test_the_command(models):
    write("a.csv", "text,author\nshe was,x\nsaw ehs,y\n")
    done = cli("classify", "a.csv", "--models", "en.nglm", "ne.arpa.gz", "--field", "text")
    found = pd.read_csv(io.StringIO(done.stdout), sep="\t")
    assert list(found) == ["line", "best", "probability", "en", "ne", "author"]
    expected = ngram_lm.classify(["en.nglm", "ne.arpa.gz"], "a.csv", field="text")
    pd.testing.assert_frame_equal(found, pd.DataFrame(expected), atol=1e-6)


def test_models_that_cannot_be_told_apart_or_compared(tiny):
    with pytest.raises(NgramError, match="two or more"):
        ngram_lm.classify([tiny], ["a"])
    for models in (["t.nglm", "./t.nglm"], {"best": tiny, "worst": tiny}):
        with pytest.raises(NgramError, match="rename a model"):
            ngram_lm.classify(models, ["a"])
    with pytest.warns(NgramWarning, match="folded ignores case"):
        ngram_lm.classify({"plain": tiny, "folded": ngram_lm.load("t.nglm", lowercase=True)}, ["a"])
