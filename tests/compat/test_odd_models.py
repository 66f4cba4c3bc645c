"""Files that KenLM takes and that few toolkits write. The real package gives the right scores."""

import random
import subprocess
from itertools import product

import pytest
from conftest import entries, write
from pytest import approx
from real_kenlm import real_kenlm

import ngram_lm
from ngram_lm import NgramError
from ngram_lm.compat import kenlm as ours

TYPES = ["probing", "trie", "-q 8 -b 8 -a 22 trie", "-v probing", "-v trie"]
UNIGRAMS = ["-2\t<unk>\t-0.3", "-99\t<s>\t-0.5", "-0.7\t</s>", "-0.4\ta\t-0.25", "-0.6\tb\t-0.1"]
BIGRAMS = ["-0.3\t<s> a\t-0.1", "-0.2\ta b\t-0.15", "-0.35\tb </s>"]
TRIGRAMS = ["-0.05\t<s> a b"]
TEXT = [" ".join(words) for words in product(["a", "b", "c", "z", "<unk>", "<UNK>"], repeat=3)]


def arpa(*orders):
    lines = ["\\data\\", *(f"ngram {n}={len(own)}" for n, own in enumerate(orders, 1))]
    for n, own in enumerate(orders, 1):
        lines += ["", f"\\{n}-grams:", *own]
    return write("m.arpa", "\n".join([*lines, "", "\\end\\", ""]))


def binary(peers, options):
    command = [peers / "bin/build_binary", *options.split(), "m.arpa", "m.bin"]
    subprocess.run(command, check=True, capture_output=True)
    return "m.bin"


def assert_kenlms_scores(path, text=TEXT):
    real, model = real_kenlm().Model(str(path)), ours.Model(path)
    for line in text:
        expected, found = ([x[::2] for x in each.full_scores(line)] for each in (real, model))
        assert found == [(approx(score, rel=1e-6, abs=1e-6), oov) for score, oov in expected], line
        assert model.score(line) == approx(real.score(line), rel=1e-6, abs=1e-5)
        word = line.split()[0]
        expected = real.BaseScore(*_states(real_kenlm(), real, word))
        assert model.BaseScore(*_states(ours, model, word)) == approx(expected, rel=1e-6)
    if path == "m.bin":
        expected = [real.score(line) for line in text]
        assert [ngram_lm.load(path).score(line) for line in text] == approx(expected, abs=1e-3)


def _states(package, model, word):
    model.BeginSentenceWrite(state := package.State())
    return state, word, package.State()


@pytest.mark.parametrize("low", ["-99", "-100", "-1000", "-inf"])
@pytest.mark.parametrize("options", [None, "probing", "trie"])
def test_very_low_values(low, options, request):
    weight = low.replace("inf", "500")  # KenLM refuses an infinite one.
    for unk in ([f"{low}\t<unk>"], UNIGRAMS[:1], []):
        unigrams = [*unk, *UNIGRAMS[1:], f"{low}\tc\t{weight}"]
        path = arpa(unigrams, [*BIGRAMS, f"{low}\tb a"], TRIGRAMS)
        assert_kenlms_scores(binary(request.getfixturevalue("peers"), options) if options else path)


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("options", [None, "probing"])
def test_both_spellings_of_the_unknown_word(step, options, request):
    bigrams = [*BIGRAMS, "-0.9\ta <UNK>", "-0.8\ta <unk>", "-0.45\t<UNK> b"]
    path = arpa([*UNIGRAMS, "-3\t<UNK>\t-0.7"][::step], bigrams[::step], TRIGRAMS)
    assert_kenlms_scores(binary(request.getfixturevalue("peers"), options) if options else path)
    assert "<UNK>" not in ours.Model(path)


@pytest.mark.parametrize("options", TYPES[:3])
@pytest.mark.parametrize("word", ["x\0y", "a\0", "\0", "x\0c"])
def test_a_nul_in_a_word(word, options, peers):
    for place in (3, 5):
        arpa([*UNIGRAMS[:place], f"-3\t{word}", *UNIGRAMS[place:]], BIGRAMS, TRIGRAMS)
        assert_kenlms_scores(binary(peers, options), TEXT[::7])
        with pytest.raises(NgramError, match="NUL"):
            ngram_lm.load("m.bin").predict()


def test_a_quantised_value_above_0(peers):
    """`build_binary` fills in the suffix `c b`, as c's weight times the probability of b."""
    bigrams, trigrams = [*BIGRAMS, "-0.3\ta c\t-0.1"], [*TRIGRAMS, "-0.1\ta c b"]
    for weight, options in product((0.9, 2), TYPES[:3]):
        arpa([*UNIGRAMS, f"-1\tc\t{weight}"], [*bigrams, "0\tb b"], trigrams)
        assert_kenlms_scores(binary(peers, options))
    assert max(log10_prob for log10_prob, _ in entries(ngram_lm.load("m.bin")).values()) == 0


@pytest.mark.parametrize("options", [None, *TYPES])
def test_a_unigram_twice(options, peers):
    rng, words = (
        random.Random(0),
        ["a", "b", "</s>", "<s>", "<unk>", *(f"w{i}" for i in range(300))],
    )
    again = [f"{-rng.random():.3f}\t{word}\t-0.2" for word in words + words[5:150] * 2]
    path = arpa(UNIGRAMS + again, BIGRAMS, TRIGRAMS)
    assert_kenlms_scores(binary(peers, options) if options else path, TEXT[::7] + words[5:])
    if options == "trie":
        model = ngram_lm.load("m.bin")
        model.save("m.nglm")
        assert model.ngrams[0] == len(model.vocabulary) == len(words)
        assert ngram_lm.load("m.nglm").score_batch(words[5:]) == approx(
            model.score_batch(words[5:])
        )
        assert ngram_lm.load("m.nglm").score("a b a") == approx(model.score("a b a"))
