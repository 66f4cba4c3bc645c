"""`logits` are the model's distributions, in the order of its tokenizer's ids."""

import math

import numpy as np
import pytest
import sentencepiece
from conftest import FEW_COUNTS, expects, novel, write
from subword_files import sentencepiece_model, wordpiece_json

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.compat.transformers import LogitsProcessor

pytestmark = expects(FEW_COUNTS, "cannot store")

PIECES, LINES = sentencepiece_model(byte_fallback=True), novel("emma.txt")[:300]
ROWS = sentencepiece.SentencePieceProcessor(model_proto=PIECES).encode(LINES)
BOS, EOS = 1, 2
BATCH = np.array([ROWS[4][:12], [BOS, *ROWS[7][:5], EOS, *ROWS[9][:5]], [EOS, *ROWS[5][:11]]])


def trained(lines=LINES, **options):
    return ngram_lm.train(lines, tokenizer=write("sp.model", PIECES), **options)


def saved_as(name):
    trained().save(name)
    return ngram_lm.load(name, tokenizer="sp.model")


KINDS = {
    "fast": lambda: trained(order=4),
    "unigram": lambda: trained(order=1),
    "compact": lambda: trained(order=4, compact=True),
    "pruned": lambda: trained(order=4).prune(1e-5),
    "no start": lambda: trained(bos=False),
    "mle": lambda: trained(smoothing="mle"),
    "arpa": lambda: saved_as("m.arpa"),
    "kenlm": lambda: saved_as("m.bin"),
    "mixture": lambda: ngram_lm.mix([trained(), trained(LINES[:50], order=2)], [0.3, 0.7]),
    "cache": lambda: trained(novel("emma.txt")[:600], cache=True),
}


@pytest.mark.parametrize("kind", KINDS)
def test_logits_agree_with_token_scores(kind):
    model = KINDS[kind]()
    logits = model.logits(BATCH)
    assert (logits.shape, logits.dtype) == ((3, 12, 500), np.float32)
    assert np.exp(logits).sum(axis=2) == pytest.approx(1, abs=0.02 if kind == "compact" else 1e-4)
    for row, own in zip(BATCH, logits):
        scores = [each.log10_prob * math.log(10) for each in model.token_scores(row, eos=True)]
        assert own[range(12), [*row[1:], EOS]] == pytest.approx(scores[-12:], abs=1e-4)
    np.testing.assert_allclose(model.logits(BATCH, last=True), logits[:, -1], atol=1e-6)
    np.testing.assert_allclose(model.logits(BATCH[1].tolist()), logits[1], atol=1e-6)
    np.testing.assert_allclose(model.logits([], last=True), logits[1, 0], atol=1e-6)


def test_pieces_that_the_model_lacks_share_the_unknown_word():
    model = trained(min_count=3)
    probs = np.exp(model.logits([BOS], last=True))
    assert probs.sum() == pytest.approx(1, abs=1e-4)
    lacking = 500 - len(model.vocabulary) + 1
    assert probs[3] == probs[0] == pytest.approx(model.prob("<unk>", "<s>") / lacking, rel=1e-4)


def test_a_model_of_numbers_has_a_column_for_each():
    model = ngram_lm.train([4, 2, 0, 4, 1, 0], 2, "mle", eos_token=0)
    expected = [[0, 0.5, 0.5, 0, 0], [1, 0, 0, 0, 0], [0, 0, 0, 0, 1]]
    assert np.exp(model.logits([4, 2, 0])) == pytest.approx(np.array(expected))


def test_what_has_no_logits_is_refused(tiny):
    with pytest.raises(NgramError, match="have no ids"):
        tiny.logits([[1]])
    for ids, cause in (
        ([[500] + [5] * 9], "no id 500"),
        ([[1], [1, 2]], "one length"),
        (5, "shape"),
    ):
        with pytest.raises(NgramError, match=cause):
            trained().logits(ids, last=True)


def test_the_processor_adds_weighted_logs():
    model, scores = trained(), np.ones((3, 512), np.float32)
    found = LogitsProcessor(model, 0.5)(BATCH, scores)
    np.testing.assert_allclose(found[:, :500], 1 + 0.5 * model.logits(BATCH, last=True))
    assert (found[:, 500:] == -np.inf).all()
    assert (LogitsProcessor(model, 0)(BATCH, scores) == 1).all()
    with pytest.raises(NgramError, match="network's tokenizer"):
        LogitsProcessor(model)(BATCH, np.ones((3, 50257)))
    with pytest.warns(NgramWarning, match="keep the text from ending"):
        LogitsProcessor(ngram_lm.train(LINES[:9], tokenizer=write("t.json", wordpiece_json())))


@pytest.mark.parametrize("search", [{"do_sample": True}, {"num_beams": 3}])
def test_the_processor_steers_generate(search):
    transformers, torch = pytest.importorskip("transformers"), pytest.importorskip("torch")
    sizes = {"vocab_size": 500, "n_embd": 8, "n_layer": 1, "n_head": 1}
    config = transformers.GPT2Config(**sizes, bos_token_id=BOS, eos_token_id=EOS, pad_token_id=EOS)
    processor = LogitsProcessor(
        ngram_lm.train([ROWS[4]], 9, "mle", tokenizer=write("sp.model", PIECES))
    )
    found = transformers.GPT2LMHeadModel(config).generate(
        torch.tensor([[BOS]]), logits_processor=[processor], max_new_tokens=200, **search
    )
    assert found[0].tolist() == [BOS, *ROWS[4], EOS]
