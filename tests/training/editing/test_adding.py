import math
from itertools import product
from pathlib import Path

import naive
import pytest
from conftest import FEW_COUNTS, as_bytes, cli, expects, write
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx
from subword_files import sentencepiece_model

import ngram_lm
from ngram_lm import NgramError, NgramWarning

pytestmark = expects(FEW_COUNTS)


def test_values_worked_by_hand(tiny):
    model = tiny.add_words({"x": 3, "B": 1}, like="b", share=0.4)
    # P(b|a) was 0.35, P(</s>|b) 0.65, and P(b) 0.2.
    assert [model.prob(x, "a") for x in "xBb"] == approx([0.35 * 0.3, 0.35 * 0.1, 0.35 * 0.6])
    assert (model.prob("</s>", "x"), model.prob("x")) == approx((0.65, 0.2 * 0.3))
    assert tiny.add_words(["x"]).prob("x") == approx(0.1 / 2)


@given(
    naive.corpora,
    st.integers(1, 4),
    st.sampled_from(["modified-kneser-ney", "katz", "laplace"]),
    st.sampled_from(["a", "<unk>"]),
    st.sampled_from([0.25, 1]),
    st.sampled_from([0, "0,1"]),
)
def test_every_probability_is_the_formulas(corpus, order, method, like, share, prune):
    corpus = [*corpus, ["a", "a", "<unk>", "<unk>", "b"]]
    old = ngram_lm.train(corpus, order, method, prune=prune if order > 1 else 0)
    weights = {"zz": 0.5, "0": 0.125, "aa": 0.375}
    new = old.add_words({x: 8 * q for x, q in weights.items()}, like=like, share=share)
    factors = {x: share * q for x, q in weights.items()} | {like: 1 - share}
    is_gone = share == 1 and like != "<unk>"
    assert {*new.vocabulary} == {*old.vocabulary, *weights} - {like if is_gone else ""}
    words = [x for x in ("a", "b", "<unk>", "zz", "0") if factors.get(x, 1)]
    for context in product(["<s>", *words], *[words] * max(order - 2, 0)):
        before = dict(
            zip(old.vocabulary, old.distribution([like if x in weights else x for x in context]))
        )
        expected = [before[like if x in weights else x] * factors.get(x, 1) for x in new.vocabulary]
        assert new.distribution(list(context)) == approx(expected, rel=1e-5)
    assert new.info(check=True)["max_normalization_error"] < 1e-5


@pytest.mark.parametrize("output", ["m.nglm", "m.arpa", "m.bin"])
def test_a_slot_is_filled_from_a_file(output):
    old = ngram_lm.train(["fly to $CITY", "from $CITY to $CITY"], output="slots.arpa")
    write("cities.txt", "\ufeffOslo\t2.5\r\n\r\n北京 .5\r\nRome\r\nRome\r\nOslo 1")
    cli("add-words", "slots.arpa", "cities.txt", "-o", output, "--like", "$CITY", "--share", 1)
    model = ngram_lm.load(output)
    expected = old.score("from $CITY to $CITY") + math.log10(0.7 * 0.1)
    assert model.score("from Oslo to 北京") == approx(expected, abs=1e-5)
    assert "$CITY" not in model.vocabulary


def test_the_models_text_options_and_layout_are_kept(emma):
    old = ngram_lm.train(emma[:200], lowercase=True, compact=True)
    with pytest.warns(NgramWarning, match="already has 1 of the words, such as 'taylor'"):
        model = old.add_words(["Zorblax", "Taylor"], like="Emma")
    assert model.prob("Zorblax", "said") == approx(old.prob("emma", "said") / 2, rel=0.03)
    assert model.info()["layout"] == "compact"


def test_a_list_a_dict_and_a_file_agree(tiny):
    forms = ["x", "y"], iter("xy"), {"y": 2, "x": 2}, "w.txt", write("w.txt", "x\ny\n")
    assert len({as_bytes(tiny.add_words(words)) for words in forms}) == 1


def test_the_size_is_refused_before_anything_is_built():
    model = ngram_lm.train(["a a a a"], 4)
    with pytest.raises(NgramError, match=r"would give at least [\d,]{11,} n-grams"):
        model.add_words([f"w{i}" for i in range(2000)], like="a")


@pytest.mark.parametrize(
    ("words", "options", "cause"),
    [
        (["x"], {"like": "z"}, "'z' is not one"),
        (["x"], {"like": "</s>"}, "is not one"),
        (["x"], {"share": 0}, "above 0"),
        (["x"], {"share": 1.5}, "from 0 to 1"),
        (["a", "<s>", "<UNK>"], {}, "already has every word"),
        ([], {}, "no words"),
        (["new york"], {}, "is 2 tokens"),
        (["x 3"], {}, "is 2 tokens"),
        ([""], {}, "is 0 tokens"),
        ([("x", 1)], {}, "weights in a dict"),
        ({"x": float("nan")}, {}, "weight of 'x'"),
        (b"x\ny -1.5\n", {}, "line 2: the weight of 'y'"),
        (b"x\ny W AY\n", {}, "line 2: .* is 3 tokens"),
        (7, {}, "a file, a list or a dict"),
    ],
)
def test_bad_words_and_options(words, options, cause, tiny):
    with pytest.raises(NgramError, match=cause):
        tiny.add_words(write("w.txt", words) if isinstance(words, bytes) else words, **options)


def test_models_that_cannot_take_words(tiny):
    for options, cause in [
        ({"closed_vocabulary": True}, "probability 0.*like="),
        ({"tokenizer": write("t.model", sentencepiece_model())}, "subword"),
    ]:
        with pytest.raises(NgramError, match=cause):
            ngram_lm.train("t.txt", **options).add_words(["x"])
    write("w.arpa", "x\n")
    assert "also an input" in cli("add-words", "t.nglm", "w.arpa", "-o", "w.arpa", status=1).stderr
    assert Path("w.arpa").read_text() == "x\n"
