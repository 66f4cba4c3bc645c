import json
import pickle
import warnings
from pathlib import Path

import naive_ensemble
import numpy as np
import pytest
from conftest import FEW_COUNTS, as_bytes, cli, expects, write
from hypothesis import given, settings
from hypothesis import strategies as st

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.scorer import scorer_for
from ngram_lm.storage import nglm
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import read

BOTH = {"classes": True, "cache": True}
WORDS = st.sampled_from(["the", "of", "she", "was", "very", "mr", "emma", ",", "qqq", "<unk>"])


@pytest.fixture(scope="module")
def corpus(emma):
    return emma[:5000]


@pytest.fixture(scope="module")
def dev(emma):
    return emma[5000:6000]


@pytest.fixture(scope="module")
def text(emma):
    return emma[-500:]


@pytest.fixture(scope="module")
def models(corpus, dev):
    with warnings.catch_warnings():
        warnings.simplefilter("error", NgramWarning)
        choices = {"classes": {"classes": True}, "cache": {"cache": True}, "both": BOTH}
        return {name: ngram_lm.train(corpus, dev=dev, **x) for name, x in choices.items()}


@pytest.fixture
def both(models):
    return models["both"]


def assert_is_a_distribution(model, sentence, bos=True):
    """Each token's score is its entry in a distribution that has not seen what follows."""
    for length, score in enumerate(model.token_scores(sentence, bos=bos)):
        probs = model.distribution(["<s>"] * bos + sentence[:length])
        assert probs.sum() == pytest.approx(1, abs=1e-5)
        entry = probs[model.vocabulary.index("<unk>" if score.oov else score.token)]
        assert 10**score.log10_prob == pytest.approx(entry, rel=1e-4)


@pytest.mark.parametrize("name", ["classes", "cache", "both"])
@settings(max_examples=15)
@given(st.lists(WORDS, max_size=12), st.booleans())
def test_never_looks_ahead_and_sums_to_one(models, name, sentence, bos):
    assert_is_a_distribution(models[name], sentence, bos)


@pytest.mark.parametrize("name", ["classes", "cache", "both"])
def test_scores_follow_the_definitions(models, name):
    lines = ["she was very qqq", "mr knightley was very much pleased", "she was very much pleased"]
    expected = naive_ensemble.log10_probs(models[name], map(str.split, lines))
    [found] = scorer_for(models[name].storage).stream(
        lambda _, scored: scored.log10_probs[scored.predicted],
        read(lines, TextOptions()),
        Workspace(),
    )
    assert found == pytest.approx(expected, abs=1e-4)


def test_a_document_is_scored_as_its_history_predicts(both):
    lines = ["she was very qqq", "mr knightley was very"]
    first = both.score(lines[0])
    words = ["<s>", *lines[0].split(), "</s>", "<s>", *lines[1].split(), "</s>"]
    second = sum(np.log10(both.prob(words[i], words[:i])) for i in range(7, len(words)))
    assert both.evaluate(lines).log10_prob == pytest.approx(first + second, abs=1e-4)
    assert abs(second - both.score(lines[1])) > 0.01


def test_each_option_lowers_the_perplexity(models, corpus, text):
    plain = ngram_lm.train(corpus).evaluate(text).perplexity_excluding_oov
    found = {name: x.evaluate(text).perplexity_excluding_oov for name, x in models.items()}
    assert found["both"] < min(found["classes"], found["cache"])
    assert max(found.values()) < 0.96 * plain


@pytest.mark.parametrize(
    "options",
    [
        {"smoothing": "katz", "prune": "0,0,1"},
        {"smoothing": "mle", "order": 1},
        {"smoothing": "jelinek-mercer", "min_count": 2},
        {"smoothing": "lidstone"},
        {"bos": False, "eos": False},
    ],
    ids=str,
)
def test_other_word_models_without_dev(corpus, options):
    model = ngram_lm.train(corpus, **BOTH, **options)
    assert model.info()["class_models"]
    assert_is_a_distribution(model, ["she", "was", "qqq", "very", ","] * 2)


def test_threads_change_no_byte(corpus):
    one, three = (ngram_lm.train(corpus, **BOTH, threads=n) for n in (1, 3))
    assert one.info()["cache"] and as_bytes(one) == as_bytes(three)


def test_threads_and_passages_change_no_score(both, text):
    paths = [write(f"{i}.txt", "\n".join(text[i::2])) for i in range(2)]

    def scores(paths, size, threads):
        found = scorer_for(both.storage).stream(
            lambda _, scored: scored.log10_probs[scored.predicted],
            read(paths, TextOptions(), size),
            Workspace(threads),
        )
        return np.concatenate(list(found)).tolist()

    apart = scores(paths[:1], 1 << 20, 1) + scores(paths[1:], 1 << 20, 1)
    assert scores(paths, 1 << 20, 1) == scores(paths, 700, 3) == apart


def test_sentences_and_records_are_documents(both, text):
    alone = [both.score(line) for line in text[:20]]
    assert both.score_batch(text[:20]).tolist() == alone
    assert both.score_documents(text[:20])["log10_prob"].tolist() == alone
    whole = both.score_documents(["\n".join(text[:20])])["log10_prob"].item()
    assert whole == pytest.approx(both.evaluate(text[:20]).log10_prob)
    assert whole > sum(alone)


def test_texts_without_words(both):
    assert np.isnan(both.score_documents(["", None])["log10_prob"]).all()
    assert both.score("") == pytest.approx(np.log10(both.prob("</s>", "<s>")), abs=1e-5)


def test_oov_words_stay_out_of_the_cache(corpus, dev):
    lines = [[line.replace(" very ", " <unk> ") for line in each] for each in (corpus, dev)]
    model = ngram_lm.train(lines[0], dev=lines[1], cache=True)
    fresh = model.prob("<unk>", "she was")
    assert model.prob("<unk>", "she was qqq " * 30 + "she was") < 1.5 * fresh
    assert model.prob("<unk>", "she was <unk> " * 30 + "she was") > 5 * fresh


def test_explain_gives_each_part(both):
    sentence = "she was qqq she was"
    steps = both.explain(sentence, spell_oov=True)
    assert sum(x.log10 for x in steps) == pytest.approx(both.score(sentence, spell_oov=True))
    mixed = [step for step in steps if step.step == "ensemble"]
    assert len(mixed) == 6
    for step in mixed:
        assert sum(part.weight for part in step.details) == pytest.approx(1)
        total = sum(part.weight * part.probability for part in step.details)
        assert total == pytest.approx(step.probability, rel=1e-5)


def test_saved_and_pickled_copies_score_alike(both, text):
    both.save("m.nglm")
    loaded, expected = ngram_lm.load("m.nglm"), both.evaluate(text)
    assert "|cache:yes|" in expected.signature
    assert as_bytes(loaded) == Path("m.nglm").read_bytes()
    for copy in (loaded, pickle.loads(pickle.dumps(both)), pickle.loads(pickle.dumps(loaded))):
        assert copy.evaluate(text) == expected


def test_the_compact_layout(both, text):
    both.save("small.nglm", compact=True)
    small = ngram_lm.load("small.nglm")
    assert (both.info()["layout"], small.info()["layout"]) == ("fast", "compact")
    assert small.evaluate(text).perplexity == pytest.approx(both.evaluate(text).perplexity, 0.01)


def test_info_lists_a_class(both):
    both.save("m.nglm")
    fields = json.loads(cli("info", "m.nglm", "--class-of", "could", "--json").stdout)
    assert fields["cache"] and len(fields["class_models"]) == 12
    assert {"could", "should"} <= set(fields["class_models"][0]["words"])


def test_compare_puts_an_ensemble_beside_the_plain_models(corpus, dev, text, both):
    comparison = ngram_lm.compare(
        corpus, text, orders=[2, 3], smoothing="modified-kneser-ney", dev=iter(dev), **BOTH
    )
    found = [(x.order, x.classes, x.cache) for x in comparison]
    assert found == [(3, True, True), (3, False, False), (2, False, False)]
    assert comparison.best.perplexity == both.evaluate(text).perplexity
    assert "--classes --cache --dev" in comparison.train_command


@expects(FEW_COUNTS)
@pytest.mark.parametrize("size", [1, 100])
def test_too_little_text_gives_the_plain_model(corpus, size):
    with pytest.warns(NgramWarning, match="no word classes and no cache"):
        model = ngram_lm.train(corpus[:size], **BOTH)
    assert as_bytes(model) == as_bytes(ngram_lm.train(corpus[:size]))


@expects(FEW_COUNTS)
def test_a_cache_that_shows_no_gain_is_left_out():
    """Words come in three kinds that take turns, and are otherwise drawn at random."""
    draws = np.random.default_rng(0).integers(100, size=(4000, 9))
    lines = [[f"{'abc'[i % 3]}{word}" for i, word in enumerate(row)] for row in draws]
    with pytest.warns(NgramWarning, match="has no cache"):
        info = ngram_lm.train(lines, **BOTH).info()
    assert info["class_models"] and not info["cache"]


@pytest.mark.parametrize(
    ("options", "reason"),
    [
        ({"output": "m.arpa"}, "ARPA cannot hold"),
        ({"memory": "1G"}, "fits in this machine's memory"),
        ({"scheduler": "local"}, "fits in this machine's memory"),
        ({"counts": True}, "the text itself"),
        ({"closed_vocabulary": True}, "needs <unk>"),
        ({"prune": 1}, "the same words"),
    ],
)
def test_training_is_refused_before_the_work(options, reason):
    lines = iter(["a b"])
    with pytest.raises(NgramError, match=reason):
        ngram_lm.train(lines, cache=True, **options)
    assert list(lines) == ["a b"]


def test_what_needs_a_backoff_model_is_refused(both):
    for call in (
        lambda: both.save("m.arpa"),
        lambda: both.prune(1e-7),
        lambda: ngram_lm.mix([both, both], [0.5, 0.5], merge=True),
    ):
        with pytest.raises(NgramError, match="is an ensemble"):
            call()
    assert not Path("m.arpa").exists()


def use(path):
    model = ngram_lm.load(path, verify=False)
    figures = model.evaluate(["she was very much pleased with the idea", "she was qqq"])
    assert figures.log10_prob <= 0
    model.generate("she was", seed=0, max_tokens=2)
    model.info(class_of="she")


def test_damaged_files_give_an_error_or_figures(both, examples):
    data, random = np.frombuffer(as_bytes(both), np.uint8), np.random.default_rng(0)
    refused = 0
    for example in range(examples):
        damaged = data.copy()
        first, places = (len(data) - 150_000, 1) if example % 2 else (2000, 40)  # Arrays are last.
        for start in random.integers(first, len(data), places):
            damaged[start : start + 64] = random.integers(256)
        try:
            use(write("m.nglm", damaged.tobytes()))
        except NgramError:
            refused += 1
    assert 0 < refused < examples


@pytest.mark.parametrize(
    "forge",
    [
        lambda header: header.update(cache=False),
        lambda header: header["shapes"][0].reverse(),
        lambda header: header["shapes"][4].reverse(),
        lambda header: header["shapes"][1].append(1),
        lambda header: header["shapes"][1].extend([-1, -1]),
        lambda header: header["shapes"].append([0]),
        lambda header: header["model_bytes"].reverse(),
        lambda header: header.update(model_bytes=[]),
    ],
)
def test_forged_headers_are_refused(both, forge):
    container = nglm.Container.parse(both.storage.data, "m")
    forge(container.header)
    body = container.data[nglm.CELL * container.header_cells :]
    write(
        "m.nglm",
        nglm._encode(container.data[:8].tobytes(), container.header).tobytes() + body.tobytes(),
    )
    with pytest.raises(NgramError, match="copy or train it again"):
        use("m.nglm")
