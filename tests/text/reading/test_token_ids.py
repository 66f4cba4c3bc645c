"""Ids give the same models and figures as the text that they encode."""

import gzip
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sentencepiece
from conftest import FEW_COUNTS, as_bytes, cli, expects, novel, write
from hypothesis import given
from hypothesis import strategies as st
from subword_files import METASPACE, sentencepiece_model, tokenizer_json

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import read
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

pytestmark = expects(FEW_COUNTS)

PIECES = sentencepiece_model(byte_fallback=True)
LINES = novel("emma.txt")[:60]
ROWS = sentencepiece.SentencePieceProcessor(model_proto=PIECES).encode(LINES)
BOS, EOS = 1, 2
STREAM = [id_ for row in ROWS for id_ in (*row, EOS)]
PADDED = np.array([row + [EOS] * (max(map(len, ROWS)) - len(row)) for row in ROWS])


def npy(array):
    np.save("a.npy", array)
    return "a.npy", {}


def raw(name, dtype, pack=bytes):
    return write(name, pack(np.array(STREAM, dtype).tobytes())), {"input_format": dtype}


def parquet(kind):
    pq.write_table(pa.table({"ids": pa.array([*ROWS, None], kind)}), "a.parquet")
    return "a.parquet", {"field": "ids"}


def small_files():
    for number, row in enumerate([*ROWS, None, []]):
        write(f"d/{number:02}.jsonl", json.dumps({"doc": {"ids": row}}))
    return "d", {"field": "doc.ids"}


FORMS = {
    "lists": lambda: (ROWS, {}),
    "with markers": lambda: ([[BOS, *row, EOS] for row in ROWS], {}),
    "arrays": lambda: ((np.array(row, np.int16) for row in ROWS), {}),
    "flat list": lambda: (STREAM, {}),
    "stream": lambda: (np.array(STREAM), {}),
    "column": lambda: (pd.Series(STREAM), {}),
    "padded": lambda: (PADDED, {}),
    "npy": lambda: npy(np.array(STREAM, ">u2")),
    "2-D npy": lambda: npy(PADDED),
    "npy by column": lambda: npy(np.asfortranarray(PADDED)),
    "uint16": lambda: raw("a.bin", "uint16"),
    "uint32": lambda: raw("a.bin.gz", "uint32", gzip.compress),
    "jsonl": small_files,
    "parquet": lambda: parquet(pa.list_(pa.int32())),
    "large parquet": lambda: parquet(pa.large_list(pa.uint16())),
    "frame": lambda: (pd.DataFrame({"ids": list(map(np.array, ROWS))}), {"field": "ids"}),
}


@pytest.fixture
def model():
    return ngram_lm.train(LINES, tokenizer=write("sp.model", PIECES), output="m.nglm")


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_model_and_the_figures_of_the_text(model, form):
    ids, options = FORMS[form]()
    assert as_bytes(ngram_lm.train(ids, tokenizer="sp.model", **options)) == as_bytes(model)
    ids, options = FORMS[form]()
    assert model.evaluate(ids, **options) == model.evaluate(LINES)


def test_single_calls_and_batches_take_ids(model):
    expected = model.score_batch(LINES)
    assert model.score(ROWS[5]) == model.score(np.array(ROWS[5])) == model.score(LINES[5])
    assert model.token_scores(ROWS[5]) == model.token_scores(LINES[5])
    assert model.predict([BOS, *ROWS[5][:2]]) == model.predict(
        ["<s>", *(each.token for each in model.token_scores(LINES[5])[:2])]
    )
    assert model.score_batch(ROWS).tolist() == model.score_batch(PADDED).tolist() == list(expected)
    assert list(model.score_documents(ROWS)["log10_prob"]) == list(expected)


def test_score_has_a_row_for_each_sentence_of_a_stream(model):
    path, _ = raw("a.bin", "uint16")
    by_ids = cli("score", "m.nglm", path, "--input-format", "uint16").stdout
    assert by_ids == cli("score", "m.nglm", stdin="\n".join(LINES)).stdout


def test_without_a_tokenizer_each_number_is_a_word():
    text = [" ".join(map(str, row)) for row in ROWS] + ["4294967295 0"]
    assert as_bytes(ngram_lm.train([*ROWS, [2**32 - 1, 0]])) == as_bytes(ngram_lm.train(text))
    counts = ngram_lm.count(np.array([7, 8, 0, 7, 8, 9]), eos_token=0)
    assert (counts["<s> 7 8"], counts[[7, 8]], counts["8 </s>"]) == (2, 2, 1)


@given(st.lists(st.integers(0, 3), max_size=40), st.integers(1, 60))
def test_a_stream_is_cut_alike_in_passages_of_any_size(ids, size):
    passages = read(np.array(ids, int), TextOptions(eos_token=0), size)
    expected = "".join(map(str, ids)).removesuffix("0").split("0") if ids else []
    assert ["".join(map(str, row)) for each in passages for row in each.rows] == expected


@pytest.mark.parametrize("eos", ["<mask>", 3])
def test_the_eos_token_is_stored_and_ends_sentences_in_text_too(eos):
    file = write("tokenizer.json", tokenizer_json(pre_tokenizer=METASPACE))
    pieces, lines = Tokenizer.named(file).subwords, ["the tea", "she was", "as the"]
    ids = [id_ for row in pieces.encode(lines) for id_ in (*map(pieces.id_of, row), 3)]
    by_text = ngram_lm.train(["<mask>".join(lines)], tokenizer=file, eos_token="<mask>")
    ngram_lm.train(ids, tokenizer=file, eos_token=eos, output="m.nglm")
    model = ngram_lm.load("m.nglm")
    assert as_bytes(model) == as_bytes(by_text)
    assert model.info()["eos_token"] == "<mask>"
    assert "<mask>" not in model.vocabulary
    assert model.evaluate(ids).sentences == 3
    assert model.score([3, *ids, 3]) == pytest.approx(sum(model.score_batch(lines)))
    words = [each.word for each in model.word_scores("the tea <mask> she was")]
    assert words == ["the", "tea", "</s>", "she", "was", "</s>"]


def test_a_word_can_be_the_eos_token():
    model = ngram_lm.train(["a b <eos> a c <eos>", "x<eos>"], 2, eos_token="<eos>")
    plain = ngram_lm.train(["a b", "a c", "x<eos>"], 2)
    assert model.score("<eos> a b <eos>") == plain.score("a b")
    assert model.prob("<eos>", "b") == plain.prob("</s>", "b")
    assert model.prob("a", "b <eos>") == plain.prob("a", "<s>")


def test_raw_ids_may_start_like_a_compressed_file():
    write("a.bin", np.array([0x8B1F, 8, 5], "<u2").tobytes())
    assert ngram_lm.count("a.bin", input_format="uint16")["35615 8 5"] == 1


def test_ids_that_are_read_at_half_their_width_get_a_warning():
    with pytest.warns(NgramWarning, match="uint32"):
        ngram_lm.count(raw("a.bin", "uint32")[0], input_format="uint16")


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: ([[5, 500]], {}), "no id 500, and its highest is 499"),
        (lambda: (np.array([5, -100]), {}), "not -100"),
        (lambda: ([[5, 2**70]], {}), "is an integer from 0"),
        (lambda: ([[5, 1.5]], {}), r"not 1\.5"),
        (lambda: ([[5], 6], {}), "a sentence must be"),
        (lambda: (np.ones((2, 2, 2), int), {}), "one or two dimensions"),
        (lambda: npy(np.ones(3)), "holds float64"),
        (lambda: (write("b.npy", Path(npy(STREAM)[0]).read_bytes()[:-8]), {}), "damaged"),
        (lambda: (write("b.npy", "a b"), {}), r"not a \.npy file"),
        (lambda: (write("a.bin", b"\5\0\5"), {"input_format": "uint16"}), "middle of an id"),
        (lambda: (write("a.bin", b"\5\0\5\0"), {}), 'input_format="uint16"'),
        (lambda: ([{"x": [5]}, {"x": "a"}], {"field": "x"}), "others hold text"),
        (lambda: (ROWS, {"ids": True}), "need no option"),
        (lambda: (ROWS, {"eos_token": "<|end|>"}), "is neither"),
        (lambda: (ROWS, {"eos_token": "end", "tokenizer": None}), "only a tokenizer knows"),
    ],
)
def test_bad_ids_are_refused(make, cause):
    ids, options = make()
    with pytest.raises(NgramError, match=cause):
        ngram_lm.train(ids, **{"tokenizer": write("sp.model", PIECES)} | options)


def test_what_needs_text_refuses_ids(model):
    with pytest.raises(NgramError, match="no written words"):
        model.word_scores(ROWS[0])
    with pytest.raises(NgramError, match="cannot write the array"):
        model.filter(npy(PADDED)[0], keep=0.5).write("kept")
    assert len(list(model.filter([{"ids": row} for row in ROWS], field="ids", keep=1))) == 60


@pytest.mark.parametrize(
    "options",
    [
        "a.txt a.npy --words",
        "a.txt a.npy --words -o scored/",
        "a.jsonl --field ids --words --format csv",
        "a.jsonl --field ids --group item",
    ],
)
def test_ids_are_refused_before_anything_is_written(tiny, options):
    npy(PADDED), write("a.txt", "a b\n"), write("a.jsonl", '{"ids": [4, 5], "item": 1}\n')
    before = set(Path().iterdir())
    done = cli("score", "t.nglm", *options.split(), status=1 if "jsonl" in options else 2)
    assert "token ids" in done.stderr
    assert (done.stdout, set(Path().iterdir())) == ("", before)


def test_classify_takes_ids_only_if_they_mean_the_same_to_every_model(model, tiny):
    assert set(ngram_lm.classify({"a": model, "b": model}, ROWS)["best"]) == {"a"}
    with pytest.raises(NgramError, match="mean other pieces"):
        ngram_lm.classify({"a": model, "b": tiny}, ROWS)
