"""Written markers mean the same in a sentence, in a context and to a state."""

import numpy as np
import pytest
from conftest import FEW_COUNTS, expects
from pytest import approx

import ngram_lm
from ngram_lm.compat import kenlm


@pytest.fixture(scope="module", params=["whitespace", "exact", "words", "chars", "classes"])
def model(request, emma):
    options = {"classes": True} if request.param == "classes" else {"tokenizer": request.param}
    return ngram_lm.train(emma[:3000], 3, **options)


@expects(FEW_COUNTS)
def test_the_padding_of_textbooks():
    assert ngram_lm.train(["a b", "a c"], 3).prob("a", "<s> <s>") == approx(0.6)


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    "context", ["<s> <s>", "she was happy . </s>", "a </s> </s>", "a </s> <s>", "</s> <s> <s>"]
)
def test_after_the_end_of_a_sentence_comes_the_start_of_one(model, context):
    for given in (context, context.split()):
        assert model.distribution(given) == approx(model.distribution("<s>"))


@expects(FEW_COUNTS)
def test_a_state_starts_again_after_the_end_of_a_sentence(model):
    _, states = model.advance(model.start(2), ["a", "i"])
    assert (model.advance(states, "</s>")[1] == model.start()).all()


@expects(FEW_COUNTS)
def test_an_end_and_then_a_start_part_two_sentences(model):
    expected = model.score("a b") + model.score("i am")
    for line in ("<s> a b </s> <s> i am </s>", "a b </s> </s> <s> <s> i am"):
        assert model.score(line) == approx(expected)
        assert sum(each.log10_prob for each in model.word_scores(line)) == approx(expected)
        assert model.evaluate([line]).sentences == 2


@expects(FEW_COUNTS)
@pytest.mark.parametrize("context", ["a <s> b ", "a </s> b ", "<s> a <s> ", "a </s> <s> b "])
def test_a_context_is_read_as_the_start_of_a_sentence_is(model, context):
    last = model.token_scores(f"{context}a", eos=False)[-1]
    assert np.log10(model.prob("a", f"<s> {context}")) == approx(last.log10_prob, abs=1e-5)


@pytest.mark.parametrize("word", [17, None, 1.5])
def test_the_stand_in_for_kenlm_takes_only_text_as_a_word(tiny, word):
    model = kenlm.Model("t.nglm")
    for call in (model.BaseScore, model.BaseFullScore):
        with pytest.raises(TypeError, match="str or bytes"):
            call(kenlm.State(), word, kenlm.State())
    with pytest.raises(TypeError, match="str or bytes"):
        model.__contains__(word)
