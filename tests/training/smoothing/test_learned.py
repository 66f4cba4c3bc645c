"""The method `learned`: its parts against naive twins, then the models that it makes."""

import os
import subprocess
import sys
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
from conftest import FEW_COUNTS, as_bytes, expects

import ngram_lm
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import spell_run
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.training.counting import folds
from ngram_lm.training.counting.held_out import read_held_out
from ngram_lm.training.gathering import (
    count_statistics,
    read_text,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing.learned import Hyperparameters, Learned
from ngram_lm.training.smoothing.learned.batches import Batcher
from ngram_lm.training.smoothing.learned.bursts import GAP, count_bursts
from ngram_lm.training.smoothing.learned.features import INPUTS, Features
from ngram_lm.training.smoothing.learned.likelihood import Likelihood
from ngram_lm.training.smoothing.learned.network import Network
from ngram_lm.training.smoothing.learned.training import Trainer
from ngram_lm.training.smoothing.learned.vectors import Vectors

FALLS_BACK = "using modified-kneser-ney"
EVERY_FOLLOWER = 10_000


def documents(count, seed):
    """Sentences in runs of 40. Each run has pet phrases of its own, which Kneser-Ney overrates."""
    random, sentences = np.random.default_rng(seed), []
    for _ in range(count):
        pets = random.integers(2000, size=(6, 2))
        for _ in range(40):
            common = random.zipf(1.3, size=(4, 2)) % 2000
            phrases = np.where(random.random((4, 1)) < 0.3, random.choice(pets, 4), common)
            sentences.append([f"w{word}" for word in phrases.ravel()])
    return sentences


TRAIN, DEV, TEST = documents(50, seed=1), documents(10, seed=2), documents(15, seed=3)


def statistics_of(sentences, order, **options):
    counting, workspace = TrainOptions(order=order, **options), Workspace()
    return count_statistics(counting, read_text(counting, sentences, workspace), workspace)


def batch_of(statistics, sentences, draws):
    tokens = read_held_out(sentences, TrainOptions().text, statistics.corpus, Workspace())
    return Batcher(Features(statistics), tokens).batch(draws, np.flatnonzero(tokens != BOS))


def random_network(order, hidden):
    network, random = Network(order, (INPUTS, *hidden)), np.random.default_rng(0)
    network.weights = [random.normal(0, 0.1, weights.shape) for weights in network.weights]
    return network


@pytest.mark.parametrize(("hidden", "prune"), [((), 0), ((8,), 0), ((8, 4), (1, 1, 2))])
def test_gradient_matches_finite_differences(hidden, prune):
    batch = batch_of(statistics_of(TRAIN[:300], 3, prune=prune), DEV[:10], draws=8)
    network, random, step = random_network(3, hidden), np.random.default_rng(1), 1e-7
    for weights, gradient in zip(network.weights, Likelihood(network, batch).gradients()):
        for order in range(3):
            direction, losses = random.normal(size=weights[order].shape), []
            for move in (step, -2 * step):
                weights[order] += move * direction
                losses.append(-np.log(Likelihood(network, batch).probs).sum())
            weights[order] += step * direction
            slope = (losses[0] - losses[1]) / (2 * step)
            assert np.vdot(gradient[order], direction) == pytest.approx(slope, rel=1e-4)


@pytest.mark.parametrize("prune", [0, (0, 1, 1), 1])
def test_the_likelihood_that_is_trained_is_that_of_the_model(prune, monkeypatch):
    network = random_network(3, (8,))
    trained = {"network": network, "has_passed": True}
    monkeypatch.setattr(Trainer, "train_on_folds", lambda self: vars(self).update(trained))
    batch = batch_of(statistics_of(TRAIN, 3, prune=prune), DEV[:30], EVERY_FOLLOWER)
    for method, twin in (("learned", network), ("modified-kneser-ney", Network(3, (INPUTS,)))):
        model = ngram_lm.train(TRAIN, 3, method, prune=prune)
        expected = np.log10(Likelihood(twin, batch).probs).sum()
        assert model.score_batch(DEV[:30]).sum() == pytest.approx(expected, rel=1e-6)


def test_sampled_followers_stand_for_all_of_them():
    statistics = statistics_of(TRAIN, 2)
    exact, sampled = (
        batch_of(statistics, DEV[:10], draws).orders for draws in (EVERY_FOLLOWER, 50)
    )
    for every, some in zip(exact, sampled):
        assert len(some.listed) < len(every.listed) / 2
        assert some.masses.sum(axis=1) == pytest.approx(every.masses.sum(axis=1), rel=0.1)
        assert np.array_equal(some.masses[:, some.seen_as], every.masses[:, every.seen_as])


def test_bursts_match_a_naive_count():
    statistics = statistics_of(TRAIN, 4)
    tokens = statistics.corpus.tokens[:].tolist()
    for order, bursts in enumerate(count_bursts(statistics), 1):
        positions = defaultdict(list)
        for start in range(len(tokens)):
            positions[tuple(tokens[start : start + order])].append(start)
        ngrams = spell_run(statistics.levels[:order], slice(0, len(bursts))).T.tolist()
        gaps = (np.diff([-2 * GAP, *positions[tuple(ngram)]]) for ngram in ngrams)
        assert bursts.tolist() == [np.count_nonzero(each > GAP) for each in gaps]


def test_likeness_is_the_mean_cosine_with_the_rest_of_the_group():
    statistics = statistics_of(TRAIN, 3)
    vectors = Vectors(statistics.levels, statistics.workspace)
    words = np.array([5, 6, 7, 8], np.uint32)
    with_first = vectors.cosines(vectors.words, np.full(4, 5, np.uint32), words)
    likeness = vectors.likeness(np.array([0, 3, 4], np.uint32), words)
    assert with_first[0] == pytest.approx(1, abs=0.02)
    assert likeness[0] == pytest.approx(with_first[1:3].sum() / 2.5, abs=1e-6)
    assert likeness[3] == 0


def test_each_sentence_is_left_out_once():
    tokens = np.array([[BOS, word, EOS] for word in range(3, 98)], np.uint32).ravel()
    splits = [folds.split(tokens, fold) for fold in range(folds.FOLDS)]
    assert np.array_equal(np.concatenate([left_out for _, left_out in splits]), tokens)
    assert all(set(counted) & set(left_out) == {BOS, EOS} for counted, left_out in splits)


def test_a_surplus_of_unknown_words_is_not_trained_on():
    counted = np.array([BOS, UNK, 3, 3, 3, 3, 3, 3, 3, EOS] * 2, np.uint32)
    held_out = np.array([BOS, UNK, UNK, UNK, UNK, 3, 3, 3, 3, EOS], np.uint32)
    assert sorted(held_out[folds.predicted(held_out, counted)]) == [UNK, EOS, 3, 3, 3, 3]


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    "options",
    [
        {"order": 1},
        {"order": 2},
        {"order": 12},  # Longer than any sentence.
        {"dev": DEV},
        {"prune": (0, 1, 1)},
        {"prune": 2},
        {"min_count": 3},
        {"max_vocab": 500},
        {"vocab": [[f"w{word}" for word in range(3000)]]},
    ],
    ids=lambda options: str(options)[:20],
)
def test_sums_to_one_and_beats_kneser_ney(options):
    model = ngram_lm.train(TRAIN, smoothing="learned", **options)
    plain = ngram_lm.train(TRAIN, **{**options, "dev": None})
    assert model.ngrams == plain.ngrams
    assert model.info(check=True)["max_normalization_error"] < 1e-5
    ours, theirs = model.evaluate(TEST), plain.evaluate(TEST)
    assert ours.perplexity < theirs.perplexity
    assert ours.perplexity_excluding_oov < theirs.perplexity_excluding_oov


def test_an_unseen_word_gets_the_unigram_probability_of_kneser_ney():
    learned, plain = ngram_lm.train(TRAIN, 2, "learned"), ngram_lm.train(TRAIN, 2)
    assert learned.prob("<unk>") == pytest.approx(plain.prob("<unk>"), rel=1e-6)


@expects("out of vocabulary")
@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    ("corpus", "dev"),
    [
        (["a"], None),
        (["a b", "a c"], None),
        (TRAIN[:100], None),
        ([[word for sentence in TRAIN for word in sentence]], None),
        (TRAIN[:1000] * 2, None),
        (TRAIN[:500], DEV[:1]),
        (TRAIN[:500], TRAIN[:500]),
    ],
    ids=["a word", "two lines", "small", "one long line", "doubled", "tiny dev", "dev is corpus"],
)
def test_stays_kneser_ney_without_held_out_text_to_trust(corpus, dev):
    with pytest.warns(ngram_lm.NgramWarning, match=FALLS_BACK):
        model = ngram_lm.train(corpus, 4, "learned", dev=dev)
    assert model.smoothing == "modified-kneser-ney"
    assert as_bytes(model) == as_bytes(ngram_lm.train(corpus, 4))


@pytest.mark.parametrize(
    ("standard_errors", "method"), [(1.9, "modified-kneser-ney"), (2.1, "learned")]
)
@expects(FALLS_BACK)
def test_a_gain_must_be_more_than_two_standard_errors(standard_errors, method, monkeypatch):
    gains = np.tile([-1.0, 1.0], 5000) + standard_errors / 100
    monkeypatch.setattr(Trainer, "_probs", lambda *_: (np.exp(gains) / 10, 1 / 10))
    assert ngram_lm.train(TRAIN[:1200], 2, "learned").smoothing == method


def test_a_lower_order_from_the_same_counts_is_the_same_model():
    derived = ngram_lm.count(TRAIN, 4).estimate("learned", order=2)
    direct = ngram_lm.train(TRAIN, 2, "learned")
    assert np.array_equal(derived.score_batch(TEST), direct.score_batch(TEST))


def test_omitted_features_change_the_model(monkeypatch):
    whole = ngram_lm.train(TRAIN, 2, "learned").evaluate(TEST).perplexity
    monkeypatch.setattr(
        Learned, "hyperparameters", Hyperparameters(omitted=["burstiness", "context burstiness"])
    )
    assert ngram_lm.train(TRAIN, 2, "learned").evaluate(TEST).perplexity > whole


def test_any_number_of_threads_gives_the_same_file(tmp_path):
    corpus = tmp_path / "corpus.txt"
    corpus.write_text("".join(" ".join(sentence) + "\n" for sentence in TRAIN))
    for threads in "13":
        command = [sys.executable, "-m", "ngram_lm", "train", corpus, "--smoothing", "learned"]
        command += ["--threads", threads, "-o", tmp_path / f"{threads}.nglm"]
        environment = {**os.environ, "OPENBLAS_NUM_THREADS": threads}
        result = subprocess.run(command, env=environment, check=True, capture_output=True)
        assert FALLS_BACK.encode() not in result.stderr
    assert (tmp_path / "1.nglm").read_bytes() == (tmp_path / "3.nglm").read_bytes()


@pytest.mark.skipif("NGRAM_PEERS" not in os.environ, reason="needs the benchmark texts")
def test_penn_treebank():
    train, test = (Path(os.environ["NGRAM_PEERS"], f"text/ptb-{x}.txt") for x in ("train", "test"))
    assert ngram_lm.train(train, 5, "learned").evaluate(test).perplexity < 0.94 * 141.19
