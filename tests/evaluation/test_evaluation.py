import math
from itertools import islice

import numpy as np
import pytest
from conftest import FEW_COUNTS, cli, expects, write
from pytest import approx

import ngram_lm
from ngram_lm.evaluation import bootstrap
from ngram_lm.evaluation.tally import Blocks

TRIALS = 1000  # A rate of 5% then has a standard error of 0.7%.


def sentences(rng, count):
    """Tokens cost 2 on average, with some difficulty that a whole sentence shares."""
    tokens = 1.0 + rng.geometric(1 / 20, count)
    return -rng.gamma(3 * tokens, 2 / 3) * rng.gamma(50, 1 / 50, count), tokens


def in_blocks(*figures):
    blocks = Blocks(len(figures))
    blocks.add(np.array(figures))
    return blocks.sums


@pytest.mark.parametrize("count", [30, 600])
def test_the_interval_covers_the_truth_95_times_in_100(count):
    rng = np.random.default_rng(0)
    intervals = (bootstrap.interval(*in_blocks(*sentences(rng, count))) for _ in range(TRIALS))
    assert np.mean([low < -2 < high for low, high in intervals]) == approx(0.95, abs=0.02)


@pytest.mark.parametrize(("count", "gap", "rate"), [(30, 0, 0.05), (600, 0, 0.05), (30, 0.3, 1)])
def test_the_paired_test_finds_a_false_gap_5_times_in_100_and_a_clear_one_always(count, gap, rate):
    rng, rejections = np.random.default_rng(0), 0
    for _ in range(TRIALS):
        shared, tokens = sentences(rng, count)
        one, other = shared + rng.laplace(0, 0.3 * np.sqrt(tokens), (2, count))
        rejections += bootstrap.p_value(*in_blocks(one, other - gap * tokens, tokens)) < 0.05
    assert rejections / TRIALS == approx(rate, abs=0.02)


def test_an_interval_needs_thirty_sentences(austen, persuasion):
    assert austen.evaluate(persuasion[:1]).perplexity_interval is None
    assert austen.evaluate(persuasion[:29]).perplexity_interval is None
    low, high = (result := austen.evaluate(persuasion[:30])).perplexity_interval
    assert low < result.perplexity < high


def test_bytes_are_those_of_utf8_with_one_for_each_line_end(tiny):
    # `a b` and `a z` score -0.864867 and -2.045757, and é takes two bytes.
    result = tiny.evaluate(write("test.txt", "\ufeff\na b\r\n\r\na é"))
    assert (result.bytes, result.bits_per_byte) == (9, approx(2.910624 * math.log2(10) / 9))
    records = write("test.jsonl", '{"text": "a b\\r\\na \\u00e9", "more": 1}\n')
    assert tiny.evaluate(records, field="text") == result == tiny.evaluate(["a b", "a é"])
    assert tiny.evaluate("test.txt", keep_empty_lines=True).bytes == 11


@expects("out of vocabulary")
@pytest.mark.parametrize(
    ("options", "ignored"),
    [
        ({}, ()),
        ({"tokenizer": "chars"}, ()),
        ({"spell_oov": False}, ("the spelling of OOV words",)),
        ({"lowercase": True, "tokenizer": "words"}, ("case", "spacing")),
        ({"normalize": "ccnet"}, ("case", "accents", "digits")),
        ({"eos": False}, ("line ends",)),
    ],
)
def test_what_makes_bits_per_byte_too_low(tiny, options, ignored):
    assert tiny.evaluate(["a z"], **{"spell_oov": True} | options).ignored == ignored


@expects(FEW_COUNTS)
def test_the_report_of_a_character_model_on_one_sentence():
    ngram_lm.train(["床前明月光"], tokenizer="chars", lowercase=True, output="m.nglm")
    report = cli("evaluate", "m.nglm", stdin="明月\n").stdout
    assert "no interval: that needs 30 sentences" in report
    assert "too low: it ignores case" in report
    assert "per-character" in report and "2 characters" in report and "word" not in report


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    ("options", "plain", "spelled"),
    [
        ({"max_vocab": 100}, 0.756, 3.478),
        ({"max_vocab": 5000}, 1.372, 1.912),
        ({"min_count": 2}, 1.525, 1.830),
        ({}, 1.681, 1.926),
        ({"order": 7, "tokenizer": "chars"}, 1.862, 1.862),
    ],
)
def test_bits_per_byte_on_books(peers, options, plain, spelled):
    model = ngram_lm.train(peers / "text/books-1m.txt", **options)
    with open(peers / "text/books-heldout.txt", encoding="utf-8") as file:
        test = write("test.txt", "".join(islice(file, 4000)))
    found = [model.evaluate(test, spell_oov=each).bits_per_byte for each in (False, True)]
    assert found == approx([plain, spelled], rel=0.01)
