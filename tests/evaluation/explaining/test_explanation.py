import json
import math
from itertools import groupby, pairwise

import pytest
from conftest import FEW_COUNTS, cli, expects
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.training.smoothing import METHODS, smoother_for

SAM = ["I am Sam", "Sam I am", "I do not like green eggs and ham"]
corpora = st.lists(
    st.lists(st.sampled_from("abcd"), min_size=1, max_size=6), min_size=1, max_size=8
)
sentences = st.lists(st.sampled_from("abcdz"), max_size=6)


def by_token(explanation):
    return [list(steps) for _, steps in groupby(explanation, lambda step: step.position)]


@expects("too little text", FEW_COUNTS, "too few new sentences")
@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=settings.default.max_examples // 5)
@given(corpora, sentences, st.integers(1, 4), st.booleans(), st.booleans())
def test_steps_add_up_and_each_order_is_what_it_kept_and_passed_on(
    method, corpus, sentence, order, bos, eos
):
    model = ngram_lm.train(corpus, order, method)
    explanation = model.explain(sentence, corpus=corpus, bos=bos, eos=eos)
    for steps, score in zip(
        by_token(explanation), model.token_scores(sentence, bos, eos), strict=True
    ):
        assert sum(step.log10 for step in steps) == approx(score.log10_prob, abs=1e-9)
        assert [step.step for step in steps] == ["backoff"] * (len(steps) - 1) + ["listed"]
        assert (steps[0].token, len(steps[-1].ngram.split())) == (score.token, score.order)
        rows = [*steps, *steps[-1].details]
        for row in filter(lambda row: row.ngram, rows):
            *context, word = row.ngram.split()
            assert row.probability == approx(model.prob(word, context))
        assert (rows[-1].step == "uniform") == smoother_for(method).interpolates
        for row, lower in pairwise(rows if rows[-1].step == "uniform" else []):
            assert row.probability == approx(row.kept + row.passed_on * lower.probability, rel=2e-5)


@expects("too little text", FEW_COUNTS, "too few new sentences")
@pytest.mark.parametrize("method", METHODS)
@settings(max_examples=settings.default.max_examples // 10)
@given(corpora, sentences, st.integers(1, 4))
def test_the_steps_of_a_compact_model_add_up(method, corpus, sentence, order):
    model = ngram_lm.train(corpus, order, method, compact=True)
    sums = [sum(x.log10 for x in steps) for steps in by_token(model.explain(sentence))]
    assert sums == approx([score.log10_prob for score in model.token_scores(sentence)], abs=1e-6)


@given(corpora, sentences, st.booleans(), st.booleans(), st.sampled_from([None, 2]))
def test_the_counts_give_kneser_neys_formula(corpus, sentence, bos, eos, max_vocab):
    model = ngram_lm.train(corpus, 3, "kneser-ney:0.75", bos=bos, eos=eos, max_vocab=max_vocab)
    for step in model.explain(sentence, corpus=corpus):
        for row in (step, *step.details):
            if row.kept is not None and row.adjusted_context_count:
                kept = max(row.adjusted_count - 0.75, 0) / row.adjusted_context_count
                assert row.kept == approx(kept, abs=1e-6)


def bigrams(model, sentence, counts):
    firsts = (steps[0] for steps in by_token(model.explain(sentence, counts)))
    return [(x.ngram, x.count, x.context_count, approx(x.probability)) for x in firsts]


def test_i_am_sam():
    """Jurafsky and Martin, Speech and Language Processing, chapter 3."""
    counts = ngram_lm.count(SAM, 2)
    assert bigrams(counts.estimate("mle"), "I am Sam", counts) == [
        ("<s> I", 2, 3, 2 / 3),
        ("I am", 2, 3, 2 / 3),
        ("am Sam", 1, 2, 1 / 2),
        ("Sam </s>", 1, 2, 1 / 2),
    ]
    assert bigrams(counts.estimate("mle"), "Sam I do", counts)[::2] == [
        ("<s> Sam", 1, 3, 1 / 3),
        ("I do", 1, 3, 1 / 3),
    ]
    # Twelve words can be predicted: ten from the text, </s> and <unk>.
    assert bigrams(counts.estimate("laplace"), "I am ham", counts)[1:3] == [
        ("I am", 2, 3, (2 + 1) / (3 + 12)),
        ("am ham", 0, 2, (0 + 1) / (2 + 12)),
    ]


def test_two_lines(tiny):
    # Continuation counts are 1, 1, 1 and 2 for </s>, and the discounts are 0.5 for 1 and 1 for 2.
    expected = """
        position token ngram step log10 probability count context_count
            adjusted_count adjusted_context_count kept passed_on
        1  a     <s> a   listed   -0.221849  0.6   2 2  2 2  0.5   0.5
        1  a     a       lower               0.2   2 6  1 5  0.1   0.5
        1  a             uniform             0.2
        2  b     a b     listed   -0.455932  0.35  1 2  1 2  0.25  0.5
        2  b     b       lower               0.2   1 6  1 5  0.1   0.5
        2  b             uniform             0.2
        3  </s>  b </s>  listed   -0.187087  0.65  1 1  1 1  0.5   0.5
        3  </s>  </s>    lower               0.3   2 6  2 5  0.2   0.5
        3  </s>          uniform             0.2
    """.split()  # noqa: SIM905
    assert str(tiny.explain("a b", ngram_lm.count("t.txt", 3))).split() == expected
    assert cli("explain", "t.nglm", "a b", "--corpus", "t.txt").stdout.split() == expected
    rows = cli("explain", "t.nglm", "a z", "--format", "jsonl").stdout.splitlines()
    assert [(x["ngram"], x["step"], 10 ** x["log10"]) for x in map(json.loads, rows)] == [
        ("<s> a", "listed", approx(0.6)),
        ("a <unk>", "backoff", approx(0.5)),
        ("<unk>", "listed", approx(0.1)),
        ("<unk> </s>", "backoff", 1),
        ("</s>", "listed", approx(0.3)),
    ]


@expects(FEW_COUNTS)
def test_sentences_and_spelling():
    model = ngram_lm.train(["He left. She left."], tokenizer="words", split_sentences=True)
    explanation = model.explain("He went. She left.", spell_oov=True)
    assert [x.token for x in explanation if x.step == "spelling"] == ["went"]
    assert by_token(explanation)[4][0].ngram == "<s> She"
    total = math.fsum(step.log10 for step in explanation)
    assert total == approx(model.score("He went. She left.", spell_oov=True))


@expects(FEW_COUNTS)
def test_counts_that_do_not_fit_the_model(tiny):
    with pytest.raises(NgramError, match="up to order 1"):
        tiny.explain("a", ngram_lm.count("t.txt", 1))
    with pytest.raises(NgramError, match="words that the model does not"):
        ngram_lm.train("t.txt", 2, min_count=2).explain("a", ngram_lm.count("t.txt", 2))
    with pytest.raises(NgramError, match="corpus="):
        tiny.explain("a", "t.txt")
    with pytest.warns(NgramWarning, match="trained on other text"):
        tiny.explain("a b", corpus=["b a c"])
