"""Calls that go straight to a kernel must behave like the Python methods that they stand for."""

import gc
import inspect
import pickle
import sys
import weakref

import pytest
from conftest import FEW_COUNTS, expects
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm import NgramError
from ngram_lm.compat import kenlm

LETTERS = "aAeé\u0301Éяй\u0306ΣσςİßⅧ\u212b字\u1100\u1161\u11a8가😀<s>/ \t\n\r\0\x1c\xa0\u2028\ufeff"


@pytest.fixture(scope="module", params=["whitespace", "exact", "words", "chars"])
def models(request):
    corpus = [" ".join(LETTERS), LETTERS, "ae é я 字 가"]
    return [ngram_lm.train(corpus, 2, tokenizer=request.param, lowercase=x) for x in (False, True)]


@expects("between their words", FEW_COUNTS, "out of vocabulary")
@given(st.text(LETTERS, max_size=8))
def test_a_str_is_tokenised_as_in_a_batch(models, sentence):
    for model in models:
        expected = model.score_batch([sentence])[0]
        assert [model.score(sentence) for _ in range(2)] == approx([expected] * 2)


def test_arguments_by_position_name_or_default(tiny):
    without_bos = tiny.score_batch(["a b"], bos=False)[0]
    built_name = "".join(["b", "os"])
    assert tiny.score("a b", False) == tiny.score(bos=0, sentence="a b") == approx(without_bos)
    assert tiny.score("a b", **{built_name: False}) == approx(without_bos)
    assert ngram_lm.Model.score(tiny, ("a", "b"), eos=True, bos=False) == approx(without_bos)
    assert tiny.prob(context="a", word="b") == approx(0.35)
    for arguments, keywords in [
        ((), {}),
        (("a", 1, 1, 1), {}),
        (("a", 1), {"bos": 1}),
        (("a",), {"x": 1}),
    ]:
        with pytest.raises(TypeError):
            tiny.score(*arguments, **keywords)


@pytest.mark.parametrize("sentence", [None, 3, b"a b", ["a", 3], "\ud800"])
def test_errors_come_through(tiny, sentence):
    for call in (tiny.score, tiny.token_scores, tiny.distribution, lambda x: tiny.prob("a", x)):
        with pytest.raises(NgramError):
            call(sentence)


def test_it_looks_and_pickles_like_a_method(tiny):
    assert list(inspect.signature(tiny.score).parameters)[:3] == ["sentence", "bos", "eos"]
    assert tiny.score.__doc__ == ngram_lm.Model.score.__doc__
    for score in (tiny.score, kenlm.Model("t.nglm").score):
        assert pickle.loads(pickle.dumps(score))("a b") == approx(-0.864867, abs=1e-6)


def test_a_subclass_may_override_it(tiny):
    class Halved(kenlm.Model):
        def score(self, sentence):
            return super().score(sentence) / 2

    model = Halved("t.nglm")
    assert [model.score("a b") for _ in range(2)] == approx([tiny.score("a b") / 2] * 2)


def test_a_model_is_freed_without_the_garbage_collector(tiny):
    gc.disable()
    try:
        model = ngram_lm.load("t.nglm")
        model.score("a"), model.prob("a"), model.generate(), model.score("z", spell_oov=True)
        storage = weakref.ref(model.storage)
        del model
        assert storage() is None
    finally:
        gc.enable()


def test_no_reference_leaks(tiny):
    other, state, words = kenlm.Model("t.nglm"), kenlm.State(), ["a", "zebra"]

    def blocks():
        for _ in range(1000):
            tiny.score(words), tiny.score("a " * 500), tiny.token_scores("a zebra")
            tiny.prob("zebra", words), list(other.full_scores(b"a z"))
            other.BaseScore(state, "a", state)
        return sys.getallocatedblocks(), sys.getrefcount(words)

    before, after = blocks(), blocks()
    assert after[0] - before[0] < 500
    assert after[1] == before[1]


def test_a_state_of_another_model_is_an_error(tiny, austen):
    austen.save("big.nglm")
    small, big, state = kenlm.Model("t.nglm"), kenlm.Model("big.nglm"), kenlm.State()
    big.BaseScore(state, "very", state)
    with pytest.raises(NgramError, match="another model"):
        small.BaseScore(state, "a", kenlm.State())
    for wrong in ((None, "a", state), (kenlm.State(), "a", None)):
        with pytest.raises(TypeError, match="State"):
            small.BaseScore(*wrong)
    small.BeginSentenceWrite(state)
    assert 10 ** small.BaseScore(pickle.loads(pickle.dumps(state)), "a", state) == approx(0.6)


def test_kenlm_keeps_a_back_off_of_minus_99():
    ngram_lm.train(["a b", "a c"], 3, "mle", output="mle.arpa")
    assert kenlm.Model("mle.arpa").score("a a") < -198
    ngram_lm.train(["a b", "a c"], 2, "mle", output="mle.arpa")
    assert kenlm.Model("mle.arpa").score("a a") == approx(-198.95, abs=0.005)
