import math

import naive
import pytest
from conftest import FEW_COUNTS, cli, expects, write
from pytest import approx

import ngram_lm
from ngram_lm import NgramWarning

PROSE = "the river floods the valley every spring , so farmers plant late ."
JUNK = "qzx , vvk and jjw , pqq and kkx ."


def as_bytes(word):
    return [f"{byte:02x}" for byte in word.encode()]


def test_the_cost_is_that_of_a_5_gram_of_the_vocabularys_bytes(emma):
    model = ngram_lm.train(emma[:60], 2)
    alphabet = [f"{byte:02x}" for byte in range(256)]
    words = list(map(as_bytes, model.vocabulary[3:]))
    twin = naive.Naive(words, 5, "modified-kneser-ney", vocabulary=alphabet)
    for word in ("unhappily", "qzx", "字é", "<unk>"):
        plain, spelled = (model.token_scores(f"she {word}", spell_oov=x) for x in (False, True))
        assert spelled[1].log10_prob - plain[1].log10_prob == approx(twin.score(as_bytes(word)))
        assert [spelled[0], spelled[2]] == [approx(plain[0]), approx(plain[2])]


def test_every_way_of_scoring_spells_alike(tiny):
    expected = tiny.score("a zebra", spell_oov=True)
    assert expected < tiny.score("a zebra") - 5
    assert tiny.score_batch(["b", "a zebra"], spell_oov=True)[1] == approx(expected)
    spelled = tiny.evaluate(["a zebra"], spell_oov=True)
    assert spelled.log10_prob == approx(expected)
    assert spelled.signature != tiny.evaluate(["a zebra"]).signature
    row = cli("score", "t.nglm", "--spell-oov", stdin="a zebra\n").stdout.splitlines()[1]
    assert float(row.split("\t")[1]) == approx(expected, abs=1e-6)


@expects(FEW_COUNTS)
def test_an_unknown_character_is_spelled():
    model = ngram_lm.train(["床前明月光"], 2, tokenizer="chars")
    assert -math.inf < model.score("明天", spell_oov=True) < model.score("明天") - 3


def test_filter_spells_if_unk_was_trained(emma):
    model, text = ngram_lm.train(emma, min_count=2), write("x.txt", f"{PROSE}\n{JUNK}\n")
    with pytest.warns(NgramWarning, match="spelling"):
        assert list(model.filter(text, keep=0.5)) == [PROSE]
    assert list(model.filter(text, keep=0.5, spell_oov=False)) == [JUNK]


@pytest.mark.filterwarnings("error")
def test_other_models_keep_their_figures(austen):
    limit = austen.evaluate([PROSE]).perplexity * 1.001
    assert list(austen.filter([PROSE], max_perplexity=limit)) == [PROSE]
    assert list(austen.filter([PROSE], max_perplexity=limit, spell_oov=True)) == []
