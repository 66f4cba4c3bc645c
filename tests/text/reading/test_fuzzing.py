import csv
import gzip
import io
import json
from contextlib import suppress

from conftest import FEW_COUNTS, as_bytes, expects, write
from hypothesis import given
from hypothesis import strategies as st

import ngram_lm
from ngram_lm import NgramError

FRAGMENTS = ["a", " ", "\n", "\r", "\t", '"', ",", "<s>", "</s>", "text", "\0", ". A", "é。"]
SWITCHES = ["lowercase", "split_sentences", "unwrap", "keep_empty_lines"]
tokenizers = st.sampled_from(["whitespace", "exact", "words", "chars"])
switches = st.dictionaries(st.sampled_from(SWITCHES), st.just(True))
pieces = st.sampled_from([*map(str.encode, FRAGMENTS), json.dumps({"text": "a\nb"}).encode()])


def check(model, name, options):
    """Training and scoring share one reader, so they see the same words."""
    assert not any(x in word for word in model.vocabulary for x in "\0\t\n\v\f\r ")
    assert model.evaluate(name, **options).oov == ngram_lm.count(name, 1, **options)["<unk>",]


@expects(FEW_COUNTS)
@given(
    st.lists(st.one_of(pieces, st.binary(max_size=3))).map(b"".join),
    st.sampled_from(["a.txt", "a.csv", "a.tsv"]),
    switches,
    st.fixed_dictionaries(
        {},
        optional={
            "tokenizer": tokenizers,
            "field": st.just("text"),
            "encoding": st.sampled_from(["utf-16", "latin-1"]),
            "ids": st.booleans(),
            "skip_bad_records": st.booleans(),
        },
    ),
)
def test_any_bytes_give_a_model_or_an_error(content, name, switches, options):
    model = None
    with suppress(NgramError):
        model = ngram_lm.train(write(name, content), **switches, **options)
    if model is not None:
        check(model, name, switches | options)


def saved(documents, name):
    if name == "a.txt":
        return "\n".join(documents)
    if name == "a.jsonl":
        return "\n".join(json.dumps({"text": text}) for text in documents)
    if name == "a.tsv":  # With a tab, each line of a quoted cell could be a row of its own.
        documents = [text.replace("\t", " ") for text in documents]
    sheet = io.StringIO()
    rows = [("text", "id"), *((text, "1") for text in documents)]
    csv.writer(sheet, delimiter="," if name == "a.csv" else "\t").writerows(rows)
    return sheet.getvalue()


@expects(FEW_COUNTS, "between their words", "out of vocabulary", "many unknown words")
@given(
    st.lists(st.lists(st.sampled_from([x for x in FRAGMENTS if x != "\0"])).map("".join)),
    st.sampled_from(["a.txt", "a.jsonl", "a.csv", "a.tsv"]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "gb18030"]),
    st.sampled_from([bytes, gzip.compress]),
    st.sampled_from(["whitespace", "exact", "chars"]),
    st.booleans(),
)
def test_a_proper_file_is_never_refused(documents, name, encoding, pack, tokenizer, lowercase):
    documents = ["some words", *documents]
    write(name, pack(saved(documents, name).encode(encoding)))
    common = {"tokenizer": tokenizer, "lowercase": lowercase}
    options = common | {"encoding": encoding, "field": None if name == "a.txt" else "text"}
    model = ngram_lm.train(name, **options)
    lines = [line for text in documents for line in text.splitlines()]
    assert as_bytes(model) == as_bytes(ngram_lm.train(lines, **common))
    check(model, name, options)
