import numpy as np
import pytest
from conftest import FEW_COUNTS, as_bytes, cli, expects
from pytest import approx

import ngram_lm


@pytest.mark.parametrize(
    ("prune", "advice"),
    [("01111", "0,1,1,1,1"), ("11122", "1,1,1,2,2"), ("0 0 1", "0,0,1"), (1111, "with commas")],
)
def test_thresholds_without_commas_are_refused(prune, advice):
    with pytest.raises(ngram_lm.NgramError, match=advice):
        ngram_lm.train(["a b", "a c"], 5, prune=prune)


def test_thresholds_with_spaces_are_not_taken_for_files(tiny):
    done = cli("train", "t.txt", "-o", "m.nglm", "--prune", 0, 0, 1, status=2)
    assert "--prune 0,0,1" in done.stderr


@expects(FEW_COUNTS)
def test_numpy_numbers_are_options_too():
    lines, prune = ["a b", "a c", "a b"], np.array([0, 1])
    model = ngram_lm.train(lines, np.int64(2), prune=prune, min_count=np.uint8(2))
    assert as_bytes(model) == as_bytes(ngram_lm.train(lines, 2, prune="0,1", min_count=2))


@pytest.mark.parametrize(("name", "same"), [("add-one", "laplace"), ("add-k:0.5", "lidstone:0.5")])
def test_textbook_names_lead_to_the_methods(name, same):
    assert as_bytes(ngram_lm.train(["a b"], 2, name)) == as_bytes(ngram_lm.train(["a b"], 2, same))


@expects(FEW_COUNTS)
def test_a_saved_model_tells_its_parameters(emma):
    def parameters(corpus, order, method):
        ngram_lm.train(corpus, order, method, output="m.nglm")
        return ngram_lm.load("m.nglm").info()["parameters"]

    # a, b and c occur once and </s> and d twice, so D = 3 / (3 + 2 * 2).
    assert parameters(["a b d", "c d"], 1, "kneser-ney") == {"discounts": [[approx(3 / 7)]]}
    assert parameters(["a b"], 2, "modified-kneser-ney") == {"discounts": [[0.5, 1, 1.5]] * 2}
    assert parameters(["a b"], 2, "jelinek-mercer:0.25") == {"weights": [0.25, 0.25]}
    assert parameters(["a b"], 2, "witten-bell") == {}
    k = parameters(emma[:500], 2, "lidstone")["k"]
    fitted, given = ngram_lm.load("m.nglm"), ngram_lm.train(emma[:500], 2, f"lidstone:{k}")
    assert fitted.score(emma[600]) == approx(given.score(emma[600]), abs=1e-3)
    unigrams, bigrams = parameters(emma[:500], 2, "jelinek-mercer")["weights"]
    assert 0 < bigrams < unigrams < 1
    ratios = parameters(emma[:500], 1, "katz")["discount_ratios"]
    assert np.shape(ratios) == (1, 7)
