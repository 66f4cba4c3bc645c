import datetime
import json
import sys
import warnings
from pathlib import Path

import numpy as np
import pytest
from conftest import FEW_COUNTS, as_bytes, cli, expects, write

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import read

pd = pytest.importorskip("pandas")
pa = pytest.importorskip("pyarrow")
pq = pytest.importorskip("pyarrow.parquet")

TEXTS = ["a b\r\na c\n", None, "c a", "", "b\n\nb z"]
RECORDS = [{"id": index, "text": text} for index, text in enumerate(TEXTS)]
COLUMNS = {"id": list(range(len(TEXTS))), "text": TEXTS}


def as_json_lines(name, records):
    return write(name, "".join(json.dumps(record) + "\n" for record in records))


def as_parquet(name="a.parquet", kind=pa.string()):  # noqa: B008
    pq.write_table(pa.table(COLUMNS | {"text": pa.array(TEXTS, kind)}), name, row_group_size=2)
    return Path(name)


def as_csv():
    pd.DataFrame(COLUMNS).to_csv("a.csv", index=False)
    return Path("a.csv")


def as_dataset():
    return pytest.importorskip("datasets").Dataset.from_dict(COLUMNS)


FORMS = {
    "JSON Lines": lambda: as_json_lines("a.jsonl", RECORDS),
    "CSV": as_csv,
    "Parquet": as_parquet,
    "Parquet with no suffix": lambda: as_parquet("a", pa.large_string()),
    "Parquet of categories": lambda: as_parquet(kind=pa.dictionary(pa.int8(), pa.string())),
    "mappings": lambda: iter(RECORDS),
    "columns": lambda: COLUMNS,
    "DataFrame": lambda: pd.DataFrame(COLUMNS, index=list("vwxyz")),
    "DataFrame with NA": lambda: pd.DataFrame(COLUMNS).convert_dtypes(),
    "Arrow table": lambda: pa.table(COLUMNS),
    "Dataset": as_dataset,
}


@expects(FEW_COUNTS)
@pytest.mark.parametrize("form", FORMS)
def test_documents_are_the_same_whichever_way_they_come(tiny, form):
    sentences = ["a b", "a c", "c a", "b", "b z"]
    trained = ngram_lm.train(FORMS[form](), field="text")
    assert as_bytes(trained) == as_bytes(ngram_lm.train(sentences))
    assert tiny.evaluate(FORMS[form](), field="text") == tiny.evaluate(sentences)
    spelled = tiny.evaluate(sentences, spell_oov=True)
    assert tiny.evaluate(FORMS[form](), field="text", spell_oov=True) == spelled
    exact = tiny.score_documents(TEXTS)["perplexity"][4]
    bounds = {"min_perplexity": exact, "max_perplexity": exact}
    (kept,) = tiny.filter(FORMS[form](), field="text", **bounds)
    assert "b z" in str(kept)


@pytest.mark.parametrize("form", FORMS)
def test_records_are_refused_without_a_field_or_with_a_wrong_one(tiny, form):
    for call in (ngram_lm.train, tiny.evaluate):
        with pytest.raises(NgramError, match="field="):
            call(FORMS[form]())
        with pytest.raises(NgramError, match=r"no field 'body'.*'id', 'text'"):
            call(FORMS[form](), field="body")


@pytest.mark.parametrize("call", ["score", "score_batch", "score_documents"])
def test_column_names_are_never_scored(tiny, call):
    for records in (COLUMNS, pd.DataFrame(COLUMNS), RECORDS):
        with pytest.raises(NgramError):
            getattr(tiny, call)(records)


@pytest.mark.parametrize("column", [list, iter, pd.Series, pa.array, np.array])
def test_score_documents(tiny, column):
    scores = tiny.score_documents(column(TEXTS))
    totals = [tiny.score("a b") + tiny.score("a c"), np.nan, tiny.score("c a"), np.nan]
    totals.append(tiny.score("b") + tiny.score("b z"))
    assert list(scores) == ["log10_prob", "tokens", "oov", "perplexity"]
    assert (scores["tokens"].tolist(), scores["oov"].tolist()) == ([6, 0, 3, 0, 5], [0, 0, 0, 0, 1])
    assert scores["log10_prob"] == pytest.approx(totals, nan_ok=True)
    assert scores["perplexity"] == pytest.approx(10 ** -(totals / scores["tokens"]), nan_ok=True)
    assert pd.DataFrame(tiny.score_documents([])).shape == (0, 4)


def test_score_carries_the_other_columns_of_parquet(tiny):
    day = datetime.date(2024, 1, 31)
    table = {"Text": ["a b\na c"], "day": [day], "raw": [b"\xff"], "meta": [{"n": [2**60]}]}
    pq.write_table(pa.table(table), "a.parquet")
    done = cli("score", "t.nglm", "a.parquet", "--field", "text", "--format", "jsonl")
    row = json.loads(done.stdout)
    assert (row["day"], row["raw"], row["meta"]) == ("2024-01-31", "ff", {"n": [2**60]})
    assert row["perplexity"] == pytest.approx(tiny.score_documents(table["Text"])["perplexity"][0])


def test_parquet_that_cannot_be_read(monkeypatch):
    with pytest.raises(NgramError, match="'id' holds int64"):
        ngram_lm.train(as_parquet(), field="id")
    with pytest.raises(NgramError, match=r"cut\.parquet: the Parquet data is cut short"):
        ngram_lm.train(write("cut.parquet", as_parquet().read_bytes()[:-9]), field="text")
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "ngram_lm.text.reading.parquet")
    with pytest.raises(NgramError, match="pip install pyarrow"):
        ngram_lm.train("a.parquet", field="text")


@pytest.mark.parametrize("extra", [float("nan"), float("-inf"), "\ud800", 10**30])
def test_json_as_python_writes_it(tiny, extra):
    path = as_json_lines("a.txt", [{"text": "a b", "x": extra}, {"text": None}])
    assert tiny.evaluate(path, field="text") == tiny.evaluate(["a b"])
    (passage,) = read(path, TextOptions(field="text"))
    assert repr(passage.other_fields()) == repr([{"x": extra}, {}])
    with pytest.raises(NgramError, match="JSON Lines; choose one of 'text', 'x'"):
        tiny.evaluate(path)


BAD = [
    b'{"text": "cut o',
    '{"text": "茶'.encode()[:-1],
    b'{"text": "\\ud800"}',
    b'{"text": 5}',
    b'{"id": 5}',
    b"[1]",
    b'{"text": "a", "x": ' + b"[" * 100_000 + b"]" * 100_000 + b"}",
]


@expects("bad record")
@pytest.mark.parametrize("bad", BAD, ids=range(len(BAD)))
def test_a_bad_record_is_named_or_skipped(tiny, bad):
    path = write("a.jsonl", b'{"text": "a b"}\n%s\n{"text": "a c"}\n' % bad)
    with pytest.raises(NgramError, match=r"a\.jsonl, line 2: .*skip_bad_records=True"):
        tiny.evaluate(path, field="text")
    with pytest.warns(NgramWarning, match=r"skipped 1 bad record\b.*line 2"):
        assert tiny.evaluate(path, field="text", skip_bad_records=True) == tiny.evaluate("t.txt")
    selection = tiny.filter(path, field="text", skip_bad_records=True, keep=1)
    assert list(selection) == ['{"text": "a b"}', '{"text": "a c"}']


def test_skipping_every_record_is_an_error(tiny):
    path = as_json_lines("a.jsonl", RECORDS)
    with pytest.raises(NgramError, match=r"no record could be read.*'body'"):
        list(tiny.filter(path, field="body", skip_bad_records=True, keep=1))


@pytest.mark.parametrize("depth", [300, 1000])
def test_fields_too_deep_to_write_out_again(depth):
    path = write("a.jsonl", '{"text": "a", "x": ' + "[" * depth + "]" * depth + "}")
    (passage,) = read(path, TextOptions(field="text"))
    assert passage.text == b"a\n"
    with pytest.raises(NgramError, match="line 1: the record is nested too deeply"):
        passage.other_fields()


def test_a_loop_over_documents_warns_once(tiny):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for length in range(2, 50):
            tiny.score_documents(["a" + " z" * length])
    assert [each.filename for each in caught] == [__file__]


def test_a_missing_text_as_pandas_writes_it(tiny):
    records = [{"text": float("nan")}, {"text": "a b"}]
    path = write("a.jsonl", "\n".join(map(json.dumps, records)))
    assert tiny.evaluate(path, field="text") == tiny.evaluate(["a b"])
