"""`score` to Parquet and to folders, and `score_table`."""

import gzip
import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import cli, expects, write
from pytest import approx

from ngram_lm import NgramError, information
from ngram_lm.applications.tabulating import scores
from ngram_lm.cli.commands import main

FIGURES = ["line", "log10_prob", "tokens", "oov", "perplexity"]
SHEET = pd.DataFrame(
    {
        "item": [1, 1, 1, 1, 2, 2, 2, 3],
        "condition": list("xxxxxyyy"),
        "word": ["a", None, "b a", "", "a", np.nan, "c", None],
        "time": [0.5, np.nan, 1, 2, 3, 4, 5, 6],
    },
    index=range(10, 18),
)


def score(options):
    main.main(["score", "t.nglm", *options.split(), "--quiet"], standalone_mode=False)


def json_lines(name, *records):
    return write(name, "".join(json.dumps(record) + "\n" for record in records))


@pytest.mark.parametrize("flags", ["", "--tokens", "--words --keep-text"])
def test_score_table_gives_what_the_command_gives(tiny, flags):
    SHEET.to_csv("a.tsv", sep="\t", index=False)
    score(f"a.tsv --field word --group item --group condition --entropy --no-eos -o b.tsv {flags}")
    expected = pd.read_csv("b.tsv", sep="\t")
    options = {flag[2:].replace("-", "_"): True for flag in flags.split()}
    found = tiny.score_table(
        SHEET, field="word", group=["item", "condition"], entropy=True, eos=False, **options
    )
    assert all(isinstance(column, np.ndarray) for column in found.values())
    pd.testing.assert_frame_equal(
        pd.DataFrame(found), expected.assign(line=expected["line"] - 1), atol=1e-6
    )


def test_each_row_gets_one_row_and_the_entropy_before_it(tiny):
    def entropy(context):
        return information.entropy(tiny.distribution(context) / tiny.distribution(context).sum())

    table = tiny.score_table(SHEET, field="word", group="item", entropy=True, eos=False)
    contexts = ["<s>", None, "a", None, "<s>", None, "a", None]
    assert table["entropy"] == approx([entropy(x) if x else np.nan for x in contexts], nan_ok=True)
    assert table["tokens"].tolist() == [1, 0, 2, 0, 1, 0, 1, 0]
    assert 10 ** table["log10_prob"][6] == approx(tiny.prob("c", "a"))


def test_other_texts_for_score_table(tiny):
    expected = tiny.score_batch(["a b", "a c"])
    nested = [{"doc": {"text": "a b", "id": 1}}, {"doc": {"text": "a c", "id": 2}}]
    table = tiny.score_table(nested, field="doc.text")
    assert table["doc"].tolist() == [{"id": 1}, {"id": 2}] and "text" in nested[0]["doc"]
    for each in (table, tiny.score_table("t.txt"), tiny.score_table(iter(["a b", ["a", "c"]]))):
        assert each["log10_prob"] == approx(expected) and each["line"].tolist() == [1, 2]
    assert {x: len(y) for x, y in tiny.score_table([]).items()} == dict.fromkeys(FIGURES, 0)


@pytest.mark.parametrize("unit", ["", "--tokens"])
def test_parquet_keeps_the_types_of_its_columns(tiny, unit):
    columns = {
        "doc": [{"text": "a b", "id": b"\xff"}, None],
        "at": pa.array([1, 2], pa.timestamp("ns", "UTC")),
        "line": pa.array([Decimal("1.50"), None]),
        "kind": pa.array(["x", "y"]).dictionary_encode(),
    }
    write("in/_SUCCESS", "")
    pq.write_table(table := pa.table(columns), "in/a.parquet")
    pq.write_table(table[:0], "in/b.parquet")
    score(f"in --field doc.text --keep-text -o out/ {unit}")
    rows = table.take([0, 0, 0] if unit else [0, 1]).rename_columns(
        ["doc", "at", "input_line", "kind"]
    )
    found = pq.read_table("out").select(rows.column_names)
    assert found.schema == rows.schema and found.to_pylist() == rows.to_pylist()
    score("in --field doc.text -o all.parquet")
    found = pq.read_table("all.parquet").to_pydict()
    assert found["doc"] == [{"id": b"\xff"}, None]
    assert found["log10_prob"] == [approx(tiny.score("a b")), None]


def test_the_last_record_can_settle_a_type(tiny, monkeypatch):
    monkeypatch.setattr(scores, "PASSAGE_BYTES", 40)
    values = [None, None, None, 1, 2, 3, 4.5]
    json_lines("a.jsonl", *({"doc": {"text": "a"}, "x": x} for x in values))
    score("a.jsonl --field doc.text -o a.parquet")
    assert pq.read_table("a.parquet")["x"].to_pylist() == values
    json_lines("b.jsonl", *({"text": "a", "x": x} for x in [*values, "five"]))
    with pytest.raises(NgramError, match="do not fit one Parquet column"):
        score("b.jsonl --field text -o b.parquet")
    assert not Path("b.parquet").exists()


def test_a_folder_gets_each_input_in_its_format(tiny):
    text = "a b\r\n=a c\n"
    write("in/x/a.jsonl.gz", gzip.compress(json.dumps({"id": 7, "text": text}).encode()))
    pd.DataFrame({"id": [7], "text": [text]}).to_csv("in/b.csv", index=False)
    json_lines("in/c.jsonl")
    score("in --field text --keep-text -o out/")
    score("in --field text --keep-text -o typed/ --format parquet")
    tables = pd.read_json("out/x/a.jsonl.gz", lines=True), pd.read_csv("out/b.csv")
    for table in (*tables, *map(pd.read_parquet, ["typed/x/a.parquet", "typed/b.parquet"])):
        assert list(table) == [*FIGURES, "id", "text"] and table["text"].tolist() == [text]
    assert Path("out/c.jsonl").read_text() == "" and pd.read_parquet("typed/c.parquet").empty


def test_lines_get_a_table_with_their_text(tiny):
    score("t.txt --keep-text -o out/")
    assert pd.read_csv("out/t.tsv", sep="\t")["text"].tolist() == ["a b", "a c"]
    write("t.tsv", "")
    with pytest.raises(NgramError, match="same name"):
        score("t.txt t.tsv -o out/")


def test_single_words_may_be_rows(austen):
    words = ["she", "was", "very", "happy", "to", "see", "him", "there", "again"]
    assert austen.score_table(words)["log10_prob"] == pytest.approx(austen.score_batch(words))


def test_an_empty_first_shard_loses_no_field(austen):
    table = pa.table({"text": ["she was"], "id": [7]})
    (
        Path("c").mkdir(),
        pq.write_table(table[:0], "c/a.parquet"),
        pq.write_table(table, "c/b.parquet"),
    )
    write("d/a.jsonl", "\n" * 2_000_000), write("d/b.jsonl", '{"text": "she was", "id": 7}')
    for folder in "cd":
        assert austen.score_table(folder, field="text")["id"].tolist() == [7]


@pytest.mark.parametrize("model", [["t.nglm"], ["{}.nglm", "--model-field", "lang"]])
def test_the_scores_of_an_empty_shard_have_their_types(tiny, model):
    write("c/a.jsonl", ""), write("c/b.jsonl", '{"text": "a b", "lang": "t"}')
    cli(
        "score",
        *model,
        "c",
        *["--field", "text", "--tokens", "--entropy", "--format", "parquet", "-o", "o/"],
    )
    assert pq.read_table("o")["token"].to_pylist() == ["a", "b", "</s>"]


@expects("such records are left out")
def test_records_without_the_model_field_can_be_skipped(tiny):
    write("a.jsonl", '{"text": "a"}\n{"text": "a", "lang": null}\n{"text": "a", "lang": "t"}\n')
    command = "score {}.nglm a.jsonl --field text --model-field lang --skip-bad-records"
    assert [line[0] for line in cli(*command.split()).stdout.splitlines()[1:]] == ["3"]


def test_other_fields_keep_their_values_beside_empty_cells(austen):
    columns = {"text": ["a", "a"], "id": [2**60 + 1, None], "seen": [True, None]}
    table = austen.score_table(columns, field="text")
    assert (table["id"].tolist(), table["seen"][0] is True) == (columns["id"], True)


def test_kept_text_has_its_line_breaks(austen):
    assert austen.score_table(["she\nwas"], keep_text=True)["text"].tolist() == ["she\nwas"]


def test_a_column_with_empty_cells_is_told_to_bring_its_table(austen):
    with pytest.raises(NgramError, match=r"empty cells.*field="):
        austen.score_table(pd.Series(["she was", None]))
