"""One suite for every kind of model: each call must agree with `token_scores`."""

import pickle
from itertools import product
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pytest
from conftest import novel
from pytest import approx

import ngram_lm
from ngram_lm import NgramError, States
from ngram_lm.compat import kenlm
from ngram_lm.information import entropy
from ngram_lm.scoring.scorer import scorer_for
from ngram_lm.text.reading.reader import batches

EMMA, PERSUASION = novel("emma.txt"), novel("persuasion.txt")
TEST = [line.split() for line in [*EMMA[-6:], *PERSUASION[-4:], "she was qqq , she was qqq"]]
KINDS = ["back-off", "classes", "cache", "mixture", "mixture of all kinds", "mixture with a cache"]


@pytest.fixture(scope="module")
def models():
    corpus, dev = EMMA[:3000], EMMA[3000:3600]
    made = {x: ngram_lm.train(corpus, dev=dev, **{x: True}) for x in ("classes", "cache")}
    made["back-off"] = ngram_lm.train(corpus[:400], 3)
    compact = ngram_lm.train(PERSUASION[:300], 4, compact=True)
    made["mixture"] = ngram_lm.mix([made["back-off"], ngram_lm.train(dev, 2)], [0.6, 0.4])
    parts = [made["classes"], compact, made["mixture"]]
    made["mixture of all kinds"] = ngram_lm.mix(parts, dev=PERSUASION[300:320])
    made["mixture with a cache"] = ngram_lm.mix([made["cache"], compact], [0.5, 0.5])
    assert made["classes"].storage.has_classes and made["cache"].storage.has_cache
    return made


@pytest.fixture(params=KINDS)
def model(request, models):
    return models[request.param]


def terms(model, words, **options):
    return [score.log10_prob for score in model.token_scores(words, **options)]


def has_states(model, call):
    if model.storage.has_cache:
        with pytest.raises((NgramError, OSError), match="whole document"):
            call()
    return not model.storage.has_cache


@pytest.mark.parametrize("options", [{}, {"bos": False}, {"eos": False}, {"spell_oov": True}])
def test_sums(model, options):
    totals = approx([sum(terms(model, words, **options)) for words in TEST])
    assert [model.score(words, **options) for words in TEST] == totals
    assert model.score_batch(TEST, **options) == totals
    assert [model.evaluate([words], **options).log10_prob for words in TEST] == totals
    assert [sum(x.log10_prob for x in model.word_scores(y, **options)) for y in TEST] == totals
    assert [sum(x.log10 for x in model.explain(y, **options)) for y in TEST] == totals


def test_distributions_and_their_entropies(model):
    scorer = scorer_for(model.storage)
    for words in TEST[-1], TEST[0][:8]:
        entropies = scorer.entropies(scorer(next(batches([words]))))[1:]
        for length, score in enumerate(model.token_scores(words)):
            context, word = ["<s>", *words[:length]], "<unk>" if score.oov else score.token
            probs, expected = model.distribution(context), approx(10**score.log10_prob, rel=1e-5)
            assert probs.sum() == approx(1, abs=2e-3)
            assert probs[model.vocabulary.index(word)] == expected
            assert model.prob(word, context) == expected
            assert model.predict(context, 1) == [(model.vocabulary[probs.argmax()], probs.max())]
            assert entropies[length] == approx(entropy(probs / probs.sum()), abs=1e-5)


def test_predictions_without_markers(model):
    every = model.predict("<s> she was happy .", k=10**6)
    words = [pair for pair in every if pair[0] not in ("<unk>", "</s>")]
    assert len(words) == len(every) - 2
    assert model.predict("<s> she was happy .", k=3, markers=False) == words[:3]


def test_greedy_sentences(model):
    words = model.generate("she was", temperature=0, max_tokens=4).split()
    for length in range(2, len(words)):
        assert model.predict(["<s>", *words[:length]], 1, markers=False)[0][0] == words[length]
    assert len(words) > 2 and model.generate(seed=1) == model.generate(seed=1)


@pytest.mark.parametrize("bos", [True, False])
def test_states(model, bos):
    if not has_states(model, model.start):
        return
    lines = [words[:5] for words in TEST if len(words) >= 5] * 40  # More than one tile.
    states, totals = model.start(len(lines), bos), 0
    for words in zip(*lines):
        log10_probs, states = model.advance(states, words)
        totals += log10_probs
    assert totals == approx(model.score_batch(lines, bos, eos=False))
    started = States.concatenate(model.start(bos=bos, context=words) for words in lines[:5])
    assert (started == states[:5]).all()
    log10_probs, after = model.advance(states[0], np.arange(len(model.vocabulary)))
    expected = model.distribution(["<s>"] * bos + lines[0])
    assert 10 ** log10_probs[2:] == approx(expected[2:], rel=1e-5)
    assert (after[1:3] == model.start()).all()


def test_states_of_two_models_are_not_joined(models):
    with pytest.raises(NgramError, match="another model"):
        States.concatenate([models["mixture"].start(), models["classes"].start()])


def test_it_stands_in_for_kenlm(model):
    model.save("m.nglm")
    if not has_states(model, lambda: kenlm.Model("m.nglm")):
        return
    other = kenlm.Model("m.nglm")
    for words in TEST:
        other.BeginSentenceWrite(state := kenlm.State())
        found = [other.BaseScore(state, word, state) for word in [*words, "</s>"]]
        assert found == approx(terms(model, words))
        assert other.score(" ".join(words), bos=False) == approx(model.score(words, bos=False))


def test_copies_score_alike(model):
    model.save("m.nglm")
    model.save("compact.nglm", compact=True)
    loaded, expected = ngram_lm.load("m.nglm"), model.evaluate(TEST)
    loaded.save("again.nglm")
    assert Path("again.nglm").read_bytes() == Path("m.nglm").read_bytes()
    for copy in (loaded, pickle.loads(pickle.dumps(model)), pickle.loads(pickle.dumps(loaded))):
        assert copy.evaluate(TEST) == expected
        assert copy.info() | {"bytes": 0} == model.info() | {"bytes": 0}
    compact = ngram_lm.load("compact.nglm")
    assert compact.evaluate(TEST).perplexity == approx(expected.perplexity, rel=0.01)
    assert compact.info()["bytes"] < loaded.info()["bytes"] / 2
    assert 0 < loaded.info(check=True)["max_normalization_error"] < 0.01


def test_tables(model, models):
    sheet = [{"item": at, "word": word} for at, words in enumerate(TEST[-2:]) for word in words]
    table = model.score_table(sheet, field="word", group="item", eos=False, entropy=True)
    assert table["log10_prob"] == approx([x for y in TEST[-2:] for x in terms(model, y, eos=False)])
    probs = model.distribution("<s>")
    assert table["entropy"][0] == approx(entropy(probs / probs.sum()), abs=1e-5)
    line = " ".join(TEST[-1])
    [bits] = ngram_lm.classify({"own": model, "other": models["back-off"]}, [line])["own"]
    assert bits == approx(model.evaluate([line], spell_oov=True).bits_per_byte)


def test_searches(model):
    if has_states(model, lambda: model.best_path([])):
        slots = [["she", "he"], ["was", "qqq"], ["not", "very", "of"], ["well", "."]]
        expected = sorted(model.score_batch(list(map(list, product(*slots)))), reverse=True)
        assert [x.log10_prob for x in model.best_path(slots, nbest=5)] == approx(expected[:5])
        assert model.segment("shewasverywell") == ["she", "was", "very", "well"]
    if has_states(model, lambda: ngram_lm.Decoder(model, ["", *" " + ascii_lowercase])):
        decoder = ngram_lm.Decoder(model, ["", *" " + ascii_lowercase], alpha=1, beta=0)
        logits = 99 * np.eye(28)[list(map(decoder.labels.index, "she was very"))]
        assert decoder.decode(logits).score == approx(model.score("she was very") * np.log(10))
