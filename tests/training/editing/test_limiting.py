import subprocess
import sys

import naive
import numpy as np
import pytest
from conftest import FEW_COUNTS, cli, entries, expects, write
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import ngram_lm

SPECIAL = {"<unk>", "<s>", "</s>"}

methods = st.sampled_from(["modified-kneser-ney", "katz", "mle", "laplace"])
models = st.builds(ngram_lm.train, naive.corpora, st.integers(1, 4), methods)


def symbol_table(words):
    symbols = ["<eps>", *words, "#0", "<s>", "</s>"]
    return write("words.txt", "".join(f"{word} {i}\n" for i, word in enumerate(symbols)))


@expects(FEW_COUNTS)
@settings(max_examples=settings().max_examples // 2)
@given(models.filter(lambda model: len(model.vocabulary) > 3), st.data())
def test_the_words_that_are_left_keep_their_ratios(model, data):
    words = data.draw(st.sets(st.sampled_from(model.vocabulary[3:]), min_size=1))
    cut = model.prune(vocab=sorted(words))
    listed = set(entries(cut))
    assert listed == {g for g in entries(model) if set(g) <= words | SPECIAL}
    assert cut.info(check=True)["max_normalization_error"] < 1e-5
    ids = [model.vocabulary.index(word) for word in cut.vocabulary]
    for context in {ngram[:-1] for ngram in listed}:
        if (before := model.distribution(context)[ids]).any():
            assert cut.distribution(context) == approx(before / before.sum(), abs=1e-5)


def test_a_context_that_loses_all_of_its_followers_backs_off():
    cut = ngram_lm.train(["a b", "c"], 2, "mle").prune(vocab=["a", "c"])
    assert cut.distribution("a") == approx(cut.distribution())
    assert cut.prob("</s>", "a") == approx(0.5)


@expects(FEW_COUNTS)
@pytest.mark.parametrize("unknown", [[], ["<unk>"], ["<UNK>"]])
def test_a_symbol_table_decides_on_the_unknown_word(unknown):
    model = ngram_lm.train(["a b x", "a y b", "b a c c"], 2, min_count=2)
    cut = model.prune(vocab=symbol_table(["a", "b", *unknown]))
    assert {word for ngram in entries(cut) for word in ngram} == {"a", "b", "<s>", "</s>", *unknown}
    assert (cut.prob("x") > 0) == bool(unknown)
    assert cut.distribution("a").sum() == approx(1)


def test_a_list_and_a_size_together(austen):
    words = austen.vocabulary[3::2]
    both = austen.prune(vocab=words, max_ngrams=6000)
    assert (both.ngrams[0], sum(both.ngrams)) == (len(words) + 3, 6000)


def test_lists_that_do_not_fit(tiny):
    with pytest.raises(ngram_lm.NgramError, match="upper and lower case"):
        tiny.prune(vocab=["A", "B"])
    with pytest.warns(ngram_lm.NgramWarning, match="lacks 2 word"):
        assert tiny.prune(vocab=["a", "y", "z"]).vocabulary[3:] == ["a"]
    with pytest.raises(ngram_lm.NgramError, match="say what to drop"):
        tiny.prune()


@expects(FEW_COUNTS)
def test_the_command_with_a_pronunciation_lexicon():
    ngram_lm.train(["go stop", "go wait"], output="m.nglm")
    cli("prune", "m.nglm", "-o", "cut.arpa", "--vocab", write("lex", "go G OW\nstop S T AA P\n"))
    cut = ngram_lm.load("cut.arpa")
    assert (cut.vocabulary[3:], cut.score("wait")) == (["go", "stop"], -np.inf)


ARPA2FST = """
import kaldilm
print(kaldilm.arpa2fst("cut.arpa", read_symbol_table="words.txt", disambig_symbol="#0"))
"""


@pytest.mark.parametrize("unknown", [[], ["<UNK>"]])
def test_kaldi_skips_no_ngram(emma, unknown):
    pytest.importorskip("kaldilm")
    model = ngram_lm.train(emma[:500], 3, min_count=2)
    words = symbol_table([*model.vocabulary[3::2], *unknown])

    def complaints(model):
        model.save("cut.arpa")
        command = [sys.executable, "-c", ARPA2FST]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        return (done.stdout + done.stderr).count("skipped")

    assert complaints(model) > 0
    assert complaints(model.prune(vocab=words)) == 0
