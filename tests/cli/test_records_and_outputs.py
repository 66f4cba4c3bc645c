"""`score` on odd records, and outputs whose names promise a format."""

import json
from pathlib import Path

import pandas as pd
import pytest
from conftest import write

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.cli.commands import main


def run(*arguments):
    main.main([*arguments, "--quiet"], standalone_mode=False)


def scored(*arguments):
    run("score", "t.nglm", *arguments, "--format", "jsonl", "-o", "out.jsonl")
    return list(map(json.loads, Path("out.jsonl").read_text().splitlines()))


def records(*rows):
    return str(write("a.jsonl", "\n".join(map(json.dumps, rows))))


def test_parquet_with_only_a_text_column(tiny):
    pd.DataFrame({"text": ["a b", "a c"]}).to_parquet("a.parquet")
    assert [row["line"] for row in scored("a.parquet", "--field", "text")] == [1, 2]
    with pytest.raises(NgramError, match="no field 'item'"):
        scored("a.parquet", "--field", "text", "--group", "item")


def test_a_group_that_comes_back_is_refused(tiny):
    write("a.csv", "item,word\n1,a\n2,a\n1,b\n2,c\n")
    with pytest.raises(NgramError, match="line 4: item '1' comes back"):
        scored("a.csv", "--field", "word", "--group", "item")


@pytest.mark.parametrize("first", ["a\n", "a\r\n", "a\t", "a"])
def test_a_normaliser_does_not_join_the_words_of_two_records(tiny, first):
    path = records({"text": first, "doc": {"id": 1}}, {"text": "b", "doc": {"id": 1}})
    rows = scored(path, "--field", "text", "--group", "doc.id", "--normalize", "ccnet")
    assert sum(row["log10_prob"] for row in rows) == pytest.approx(tiny.score("a b"), abs=1e-4)


def test_records_that_each_have_their_own_key_make_no_square_table(tiny):
    path = records(*({"text": "a b", "id": i, f"key{i}": 1} for i in range(2000)))
    with pytest.warns(NgramWarning, match="no column for some fields"):
        run("score", "t.nglm", path, "--field", "text", "-o", "out.csv")
    table = pd.read_csv("out.csv")
    assert list(table["id"]) == list(range(2000))
    assert len(table.columns) < 120
    assert scored(path, "--field", "text")[-1]["key1999"] == 1


@pytest.mark.parametrize(
    "command",
    [
        "score t.nglm t.txt -o x.parquet.gz",
        "score t.nglm t.txt -o x.xlsx",
        "score t.nglm t.txt --report x.png",
        "count t.txt -o x.csv",
        "count t.txt -o x/",
        "compare t.txt --test t.txt --report x.docx",
        "filter t.nglm t.txt --keep 1 -o x.parquet",
    ],
)
def test_an_output_is_what_its_name_says_or_is_refused(tiny, command):
    with pytest.raises(NgramError, match=r"x(/|\.\w+)"):
        run(*command.split())
    assert not list(Path().glob("x*"))


def test_the_name_of_a_table_chooses_its_format(tiny):
    run("score", "t.nglm", "t.txt", "-o", "out.jsonl")
    assert list(pd.read_json("out.jsonl", lines=True)["line"]) == [1, 2]


def test_count_says_which_options_to_repeat(tiny):
    with pytest.warns(NgramWarning, match="repeat .*words.*lowercase"):
        run("count", "t.txt", "--tokenizer", "words", "--lowercase", "-o", "t.counts")
    run("count", "t.txt", "-o", "t.counts")


def test_compare_names_its_orders(tiny):
    with pytest.raises(NgramError, match="`orders`"):
        ngram_lm.compare("t.txt", test="t.txt", order=3)


def test_predict_without_markers_and_into_a_file(tiny):
    run("predict", "t.nglm", "b", "-k", "3", "--no-markers", "-o", "words.parquet")
    run("predict", "t.nglm", "b", "-k", "1", "-o", "all.csv")
    assert pd.read_parquet("words.parquet")["token"].tolist() == ["a", "b", "c"]
    assert pd.read_csv("all.csv")["token"].tolist() == ["</s>"]


def test_explain_gives_numbers_to_a_spreadsheet(tiny):
    run("explain", "t.nglm", "a z", "--corpus", "t.txt", "-o", "steps.csv")
    assert pd.read_csv("steps.csv")["log10"].sum() == pytest.approx(tiny.score("a z"))
