"""Models without <unk>, <s> or </s>."""

from pathlib import Path

import naive
import pytest
from conftest import FEW_COUNTS, as_bytes, entries, expects, write
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm.training.smoothing import METHODS, smoother_for

GIVEN = {"lidstone": "lidstone:0.3", "jelinek-mercer": "jelinek-mercer:0.7"}
FIXED = [GIVEN.get(name, name) for name in METHODS if not smoother_for(name).needs_text]
NONE_OF_THEM = {"closed_vocabulary": True, "bos": False, "eos": False}


def keywords(absent):
    closed, no_bos, no_eos = (word in absent for word in ("<unk>", "<s>", "</s>"))
    return {"closed_vocabulary": closed, "bos": not no_bos, "eos": not no_eos}


def error_of(model):
    return model.info(check=True)["max_normalization_error"]


@expects(FEW_COUNTS, "out of vocabulary", "vocabulary does not have")
@given(
    naive.corpora,
    st.sets(st.sampled_from(["<unk>", "<s>", "</s>"]), min_size=1),
    st.integers(2, 4),
    st.sampled_from([(0,), (0, 1)]),
    st.sampled_from([None, ["a", "b", "z"]]),
    st.randoms(),
)
def test_agrees_with_the_naive_twin(corpus, absent, order, prune, vocab, random):
    corpus, test = [*corpus, ["a", "b"]], [*corpus, ["b", "b", "a"], ["a", "q"]]
    for method in random.sample(FIXED, 4):
        model = ngram_lm.train(corpus, order, method, prune=prune, vocab=vocab, **keywords(absent))
        twin = naive.Naive(corpus, order, method, prune, vocab, absent)
        assert model.score_batch(test) == approx(list(map(twin.score, test)), abs=1e-4)
        assert model.distribution(corpus[0][:2]).sum() == approx(1, abs=1e-5)
        assert error_of(model) < 1e-5
    assert absent.isdisjoint(word for ngram in entries(model) for word in ngram)


@expects("too little text", FEW_COUNTS, "too few new sentences")
@pytest.mark.parametrize("method", METHODS)
def test_ten_equally_likely_digits_have_perplexity_ten(method):
    ngram_lm.train(["0 1 2 3 4 5 6 7 8 9"], 1, method, output="m.arpa", **NONE_OF_THEM).save(
        "m.nglm"
    )
    for name in ("m.nglm", "m.arpa"):
        assert ngram_lm.load(name).evaluate(["3 1 4 1 5"]).perplexity == approx(10, abs=1e-4)


@pytest.mark.parametrize("absent", [["<s>"], ["</s>"], ["<unk>"], ["<unk>", "<s>", "</s>"]])
def test_an_arpa_file_scores_the_same(absent, emma):
    model = ngram_lm.train(emma[:300], output="m.arpa", **keywords(absent))
    loaded = ngram_lm.load("m.arpa")
    assert loaded.score_batch(emma[290:310]) == approx(model.score_batch(emma[290:310]), abs=1e-4)
    assert loaded.info()["ngrams"] == model.info()["ngrams"]
    assert error_of(loaded) < 1e-5


@pytest.mark.parametrize("method", ["lidstone", "jelinek-mercer", "learned"])
def test_fitting_still_gains(method, emma):
    text, fixed = emma[:2500], GIVEN.get(method, "modified-kneser-ney")
    fitted, plain = (
        ngram_lm.train(text, 2, name, min_count=2, **NONE_OF_THEM) for name in (method, fixed)
    )
    assert error_of(fitted) < 1e-5
    perplexities = [x.evaluate(emma[2500:3000]).perplexity_excluding_oov for x in (fitted, plain)]
    assert perplexities[0] < perplexities[1]


@expects("cannot be kept")
def test_the_disk_gives_the_same_bytes(emma):
    options = {"smoothing": "jelinek-mercer", "min_count": 2, **NONE_OF_THEM}
    bounded = ngram_lm.train(emma, memory="1M", **options)
    assert as_bytes(bounded) == as_bytes(ngram_lm.train(emma, **options))


@expects(FEW_COUNTS)
def test_an_arpa_file_spells_unk_as_the_word_list_does():
    write("words.txt", "<eps> 0\n<UNK> 1\ngo 2\n#0 3\n")
    model = ngram_lm.train(["go on", "go <UNK>"], 2, vocab="words.txt", output="m.nglm")
    assert list(model.vocabulary) == ["<unk>", "<s>", "</s>", "go"]
    ngram_lm.load("m.nglm").save("m.arpa")
    text = Path("m.arpa").read_text()
    assert "\tgo <UNK>\n" in text
    assert "<unk>" not in text
    assert ngram_lm.load("m.arpa").score("go x") == approx(model.score("go x"))
