import pickle
import tracemalloc

import numpy as np
import pytest
from conftest import FEW_COUNTS, expects
from pytest import approx

import ngram_lm
from ngram_lm import NgramError


def test_the_two_line_values(tiny):
    log10_probs, states = tiny.advance(tiny.start(3), ["a", "a", "z"])
    assert 10**log10_probs == approx([0.6, 0.6, 0.05])
    ids = np.array([tiny.vocabulary.index(word) for word in ("b", "</s>", "b")])
    for words in (ids, ids.astype(np.uint8), ids.tolist(), np.array(["b", "</s>", "b"])):
        assert 10 ** tiny.advance(states, words)[0] == approx([0.35, 0.15, 0.2])
    assert 10 ** tiny.advance(tiny.start(2, bos=False), ids[0])[0] == approx([0.2, 0.2])


def test_states_are_chosen_repeated_and_compared(austen):
    _, states = austen.advance(austen.start(4), ["she", "he", "qqq", "she"])
    assert (states == states[0]).tolist() == [True, False, False, True]
    assert (states[[3, 3, 1]] != states[:3]).tolist() == [False, True, True]
    assert len(states[np.array([True, False, True, False])]) == 2
    for word in ("was", "very"):  # Two words fill a trigram's memory, so all of them merge.
        assert len(set(states)) > 1
        _, states = austen.advance(states, word)
    assert states.groups().tolist() == [0, 0, 0, 0]
    assert len(set(states)) == 1
    assert states.nbytes == 4 * 8 * (austen.order - 1)
    assert (pickle.loads(pickle.dumps(states)) == states).all()


def test_a_context_that_nothing_follows_is_forgotten(austen):
    assert austen.advance(austen.start(), "qqq")[1] == austen.start(bos=False)


def test_iterating_takes_no_memory_for_the_other_states(tiny):
    states = iter(tiny.start(200_000))
    tracemalloc.start()
    assert len(next(states)) == 1
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000


@pytest.mark.parametrize("word", ["我们", b"abc", ["我", "我们", "们"]])
@expects(FEW_COUNTS)
def test_a_word_must_be_one_token(word):
    model = ngram_lm.train(
        ["我们"] + [chr(0x4E00 + code) for code in range(200)], tokenizer="chars"
    )
    with pytest.raises(NgramError, match=r"2 tokens|must all be"):
        model.advance(model.start(3), word)


@expects(FEW_COUNTS)
def test_unigram_models_and_empty_beams():
    model = ngram_lm.train(["a b", "a c"], 1)
    log10_probs, states = model.advance(model.start(2), ["a", "b"])
    assert 10**log10_probs == approx([model.prob("a"), model.prob("b")])
    assert states[[1, 0, 0]].groups().tolist() == [0, 0, 0]
    assert len(model.advance(states[:0], [])[1]) == 0


@pytest.mark.parametrize(
    "words", [[3, 6], [-1, 3], [3], ["a"], [3.5, 4.0], ["a", 3], [3, "a"], ["a b", "c"], None]
)
def test_bad_words_are_refused(tiny, words):
    with pytest.raises(NgramError):
        tiny.advance(tiny.start(2), words)


def test_another_models_states_are_refused(tiny, austen):
    with pytest.raises(NgramError, match="another model"):
        tiny.advance(austen.start(), "a")
