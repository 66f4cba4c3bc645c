from collections import Counter

import numpy as np
import pytest
from conftest import FEW_COUNTS, expects
from pytest import approx
from scipy.stats import chisquare

import ngram_lm
from ngram_lm.scoring.backoff.nucleus import Nucleus
from ngram_lm.scoring.sampling import Sampling


@pytest.mark.parametrize("context", ["", "<s>", "<s> she", "it was not", "zzz of", ["of", "the"]])
def test_distribution_equals_prob_and_predict_is_its_top(austen, context):
    probs = austen.distribution(context)
    assert probs.sum() == approx(1, abs=1e-6)
    assert probs == approx([austen.prob(word, context) for word in austen.vocabulary], rel=1e-9)
    ranked = sorted(zip(austen.vocabulary, probs), key=lambda pair: -pair[1])
    assert austen.predict(context, k=500) == ranked[:500]
    assert (
        austen.predict(context, k=5, prefix="th")
        == [x for x in ranked if x[0].startswith("th")][:5]
    )
    assert austen.predict(context, prefix="zzz") == []


@pytest.mark.parametrize(
    ("method", "options"),
    [
        ("modified-kneser-ney", {}),
        ("katz", {}),
        ("witten-bell", {"temperature": 0.6}),
        ("modified-kneser-ney", {"top_k": 7}),
        ("modified-kneser-ney", {"top_p": 0.8}),
        ("modified-kneser-ney", {"top_p": 0.6, "temperature": 1.3}),
    ],
)
def test_samples_follow_the_distribution(emma, method, options):
    model, draws = ngram_lm.train(emma[:500], 3, method, min_count=2), 8000
    weights = model.distribution("<s> she was") ** (1 / options.get("temperature", 1))
    weights[model.vocabulary.index("<unk>")] = 0
    ranked = np.argsort(-weights, kind="stable")
    mass_before = (np.cumsum(weights[ranked]) - weights[ranked]) / weights.sum()
    allowed = ranked[(mass_before < options.get("top_p", 2)) & (weights[ranked] > 0)][
        : options.get("top_k")
    ]
    sampled = model.generate("she was", sentences=draws, seed=0, max_tokens=1, **options)
    seen = Counter([*line.split(), "</s>"][2] for line in sampled)
    observed = np.array([seen[model.vocabulary[i]] for i in allowed])
    assert observed.sum() == draws
    groups = np.minimum(np.arange(len(allowed)), 20 + np.arange(len(allowed)) // 60)
    expected = np.bincount(groups, weights[allowed]) * draws / weights[allowed].sum()
    assert chisquare(np.bincount(groups, observed), expected).pvalue > 0.001


def test_generation_is_seeded_and_never_emits_special_tokens(tiny):
    sentences = tiny.generate(sentences=300, seed=1)
    assert sentences == tiny.generate(sentences=300, seed=1) != tiny.generate(sentences=300, seed=2)
    assert set(" ".join(sentences).split()) == {"a", "b", "c"}
    assert any("b c" in sentence for sentence in sentences)  # Unseen, but possible when smoothed.
    assert tiny.generate(temperature=0) == tiny.generate(top_k=1) == "a b"


def test_a_character_model_reads_as_text():
    model = ngram_lm.train(["the cat sat"], 6, "mle", tokenizer="chars")
    assert model.generate() == model.generate("the ") == "the cat sat"
    assert model.predict("<s>the ", k=3) == [("c", 1)]
    assert model.prob(" ", "the") == 1


@expects(FEW_COUNTS)
def test_prob_uses_the_models_text_options():
    model = ngram_lm.train(["a b"], lowercase=True)
    assert model.prob("B", "<s> A") == model.prob("b", ["<s>", "a"])
    with pytest.raises(ngram_lm.NgramError, match="2 tokens"):
        model.prob("a b")


@pytest.mark.parametrize("method", ["modified-kneser-ney", "katz", "mle"])
@pytest.mark.parametrize("top_p", [0.05, 0.6])
def test_the_nucleus_is_that_of_the_sorted_distribution(emma, method, top_p):
    model = ngram_lm.train(emma[:200], 3, method)
    nucleus, verdicts = Nucleus(lists := model.lm.followers, model.lm.stepper), []
    for context in ("<s>", "of the", "she was", "zzz", "emma could"):
        state = model.start(bos=False, context=context).nodes
        probs = lists.distribution(state)
        probs[0] = 0
        members = set(Sampling(top_p=top_p).reshape(probs)[0].tolist())
        for word in np.argsort(-probs)[: np.count_nonzero(probs)][::3].tolist():
            verdicts.append(nucleus.holds(state, lists.contexts(state), probs[word], top_p))
            assert verdicts[-1] in (None, word in members)
    assert {False, True} <= set(verdicts)


def test_a_new_sentence_begins_after_the_end_marker(austen):
    first = 10 ** austen.token_scores("she was")[0].log10_prob
    for context in ("she left . </s>", ["<s>", "oh", "</s>"], "</s>", "a </s> <s>"):
        assert austen.prob("she", context) == approx(first)
        assert austen.predict(context) == austen.predict("<s>")


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    ("tokenizer", "finished", "rest"),
    [("words", "Mr. Elton left.", " She was here."), ("chars", "床前明月光。", "举头望明月。")],
)
def test_a_finished_sentence_predicts_what_token_scores_then_gives(tokenizer, finished, rest):
    model = ngram_lm.train([finished + rest] * 2, tokenizer=tokenizer, split_sentences=True)
    scores = model.token_scores(finished + rest)
    tokens, probs = ["<s>", *(x.token for x in scores)], [10**x.log10_prob for x in scores]
    index, end = model.vocabulary.index, tokens.index("</s>")
    assert [
        model.distribution(tokens[:i])[index(tokens[i])] for i in range(1, len(tokens))
    ] == approx(probs)
    for context in (finished, finished + " ", f"<s> {finished} </s>"):
        assert model.distribution(context)[index(tokens[end + 1])] == approx(probs[end])
    assert model.prob("</s>", finished) == approx(probs[end - 1])
    begun = finished + rest[: rest.index(tokens[end + 2])]
    assert model.prob(tokens[end + 2], begun) == approx(probs[end + 1])
    assert model.prob(tokens[2], f"<s> {tokens[1]}") == approx(probs[1])  # "Mr." ends nothing.
