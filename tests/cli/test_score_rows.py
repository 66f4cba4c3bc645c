"""The columns and the kinds of row that `score` prints."""

import json
import os
import re
import tracemalloc
from pathlib import Path

import numpy as np
import pytest
from conftest import FEW_COUNTS, cli, expects, write
from hypothesis import given, settings
from hypothesis import strategies as st

import ngram_lm
from ngram_lm import NgramError, information
from ngram_lm.applications.tabulating import scores
from ngram_lm.cli.scoring import score
from ngram_lm.cli.scoring import score as score_command

CORPUS = ["She didn't go. He did.", "He didn't. She did go.", "床前明月光。"]


def run(*arguments):
    score.main(["m.nglm", *map(str, arguments), "-q", "-o", "out"], standalone_mode=False)
    return Path("out").read_text(encoding="utf-8")


def rows(*arguments):
    return list(map(json.loads, run(*arguments, "--format", "jsonl").split("\n")[:-1]))


def column(table, name):
    return [row[name] for row in table]


@pytest.fixture
def model():
    options = {"tokenizer": "words", "lowercase": True, "split_sentences": True}
    return ngram_lm.train(CORPUS[:2], 3, "witten-bell", output="m.nglm", **options)


def test_words_are_those_of_word_scores(model):
    lines = ["Café  didn’t go. He", "", '=1 "did"']
    found = rows(write("t.txt", "\n".join(lines)), "--words")
    assert list(found[0]) == ["line", "position", *ngram_lm.WordScore._fields]
    expected = [
        (line, position, *word)
        for line in (1, 3)
        for position, word in enumerate(model.word_scores(lines[line - 1]), 1)
    ]
    assert [tuple(row.values()) for row in found] == expected
    assert ",'=1," in run("t.txt", "--words", "--format", "csv")
    assert run(write("empty.txt", "\n"), "--words", "--entropy").count("\n") == 1


@pytest.mark.parametrize("group", [[], ["--group", "item"]])
@pytest.mark.parametrize("empty_lines", [[], ["--keep-empty-lines"]])
def test_offsets_are_into_the_records_text(model, empty_lines, group):
    def words(text):
        path = write("t.jsonl", json.dumps({"text": text, "item": 1}))
        return rows(path, "--field", "text", "--words", *empty_lines, *group)

    text = "é go\r\nHe\n\ndid\r\n\r\nShe\r\n"
    found = words(text)
    assert [text[x["start"] : x["end"]] for x in found if x["word"] != "</s>"] == text.split()
    assert column(found, "log10_prob") == column(words(text.replace("\r", "")), "log10_prob")


def test_no_field_is_lost_to_a_column_of_the_same_name(model):
    record = {"text": "He", "line": "a", "input_line": "b"}
    (row,) = rows(write("t.jsonl", json.dumps(record)), "--field", "text")
    assert (row["line"], row["input_input_line"], row["input_line"]) == (1, "a", "b")


def test_times_that_python_cannot_hold_are_carried(model):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    late, exact = pa.array([2**48], pa.timestamp("ms")), pa.array([1], pa.timestamp("ns"))
    pq.write_table(pa.table({"text": ["He"], "late": late, "exact": exact}), "t.parquet")
    (row,) = rows("t.parquet", "--field", "text")
    assert (row["late"][:5], row["exact"]) == ("10889", "1970-01-01 00:00:00.000000001")


def test_the_report_and_the_table_cannot_share_a_file(model):
    with pytest.raises(NgramError, match="two outputs"):
        run(write("t.txt", "He"), "--report", "./out")


def test_a_plain_run_imports_no_other_feature(tiny):
    unused = ["orjson", "regex", "xopen", "pyarrow", "base64", "logging"]
    unused += [f"text.reading.{name}" for name in ("frames", "json_lines", "delimited", "groups")]
    unused += [
        "text.tokenizing.offsets",
        "text.tokenizing.subwords",
        "applications.filtering",
        "evaluation",
    ]
    cli("score", "t.nglm", "t.txt")  # Compiling imports much more.
    environment = os.environ | {"PYTHONPROFILEIMPORTTIME": "1"}
    log = cli("score", "t.nglm", "t.txt", env=environment).stderr
    imported = re.findall(r"\| +(?:ngram_lm\.)?(\S+)\n", log)
    assert "text.reading.reader" in imported
    assert set(imported).isdisjoint(unused)


@pytest.mark.parametrize("unit", [[], ["--tokens"], ["--words"]])
def test_ids_have_a_column(model, unit):
    found = rows(write("t.txt", "utt-1 He did\nutt-2 She\n"), "--ids", *unit)
    plain = rows(write("plain.txt", "He did\nShe\n"), *unit)
    assert [row.pop("id") for row in found] == [f"utt-{row['line']}" for row in plain]
    assert found == plain


def test_whatever_python_wrote_in_other_fields_comes_out_as_json(model):
    record = {"text": "He", "weights": [float("nan"), 1], "note": "NaN \ud800"}
    sheet = write("t.jsonl", json.dumps(record)), "--field", "text"
    assert [(row["weights"], row["note"]) for row in rows(*sheet)] == [([None, 1], "NaN \ud800")]
    assert run(*sheet).endswith("NaN \\ud800\n")


def test_entropy_is_that_of_the_first_tokens_distribution(model):
    def entropy(context):
        return information.entropy(model.distribution(context) / model.distribution(context).sum())

    text = write("t.txt", "She didn't go")
    by_token = [entropy(["<s>", "she", "did", "n't", "go"][:size]) for size in range(1, 6)]
    assert column(rows(text, "--tokens", "--entropy"), "entropy") == pytest.approx(by_token)
    by_word = np.delete(by_token, 2)
    assert column(rows(text, "--words", "--entropy"), "entropy") == pytest.approx(by_word)


regions = st.lists(
    st.sampled_from(["She", "didn't", "go.", "He did", "é", ""]), min_size=1, max_size=5
)


@expects("out of vocabulary")
@pytest.mark.parametrize("tokenizer", ["words", "chars"])
@settings(max_examples=settings().max_examples // 5)
@given(groups=st.lists(regions, min_size=1, max_size=3))
def test_a_group_has_the_figures_of_its_joined_text(model, monkeypatch, tokenizer, groups):
    monkeypatch.setattr(scores, "PASSAGE_BYTES", 200)
    ngram_lm.train(
        CORPUS, 3, "witten-bell", tokenizer=tokenizer, split_sentences=True, output="m.nglm"
    )
    records = [{"text": text, "item": i} for i, group in enumerate(groups) for text in group]
    sheet = (
        write("t.jsonl", "\n".join(map(json.dumps, records))),
        "--field",
        "text",
        "--group",
        "item",
    )
    joined = write("t.txt", "".join(" ".join(filter(None, group)) + "\n" for group in groups))

    by_token, by_word = rows(*sheet, "--tokens"), rows(*sheet, "--words")
    assert column(by_token, "log10_prob") == column(rows(joined, "--tokens"), "log10_prob")
    assert column(by_word, "word") == column(rows(joined, "--words"), "word")
    for row in by_word:
        assert row["word"].strip() in (
            "</s>",
            records[row["line"] - 1]["text"][row["start"] : row["end"]].strip(),
        )
    by_record = rows(*sheet)
    assert column(by_record, "item") == column(records, "item")
    for row in by_record:
        own = [token["log10_prob"] for token in by_token if token["line"] == row["line"]]
        assert (row["log10_prob"] or 0, row["tokens"]) == (pytest.approx(sum(own)), len(own))


@expects(FEW_COUNTS)
def test_a_group_ends_with_its_file_and_chinese_is_joined_without_spaces():
    model = ngram_lm.train(CORPUS, tokenizer="chars", output="m.nglm")
    sheets = [write(name, "Item,text\n1,床前\n1,明月\n") for name in ("a.csv", "b.csv")]
    found = rows(*sheets, "--field", "text", "--group", "item", "--no-eos")
    first, both = model.score("床前", eos=False), model.score("床前明月", eos=False)
    assert column(found, "log10_prob") == pytest.approx([first, both - first] * 2)
    assert column(found, "file") == ["a.csv", "a.csv", "b.csv", "b.csv"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--words", "--tokens"], "only one of"),
        (["--group", "item"], "joins records"),
        (["--field", "text", "--group", "other"], "line 2: there is no field 'other'.*'item'"),
    ],
)
def test_options_that_cannot_work_are_refused(model, options, message):
    with pytest.raises(NgramError, match=message):
        run(write("t.csv", "item,text\n1,He\n"), *options)


def test_a_group_may_have_several_fields(model):
    sheet = write("s.csv", "item,cond,text\n1,a,she\n1,a,was\n2,a,she\n2,a,was\n2,b,she\n2,b,was\n")
    found = rows(sheet, "--field", "text", "--group", "item", "--group", "cond")
    assert column(found, "log10_prob") == column(found[:2], "log10_prob") * 3


def test_slips_that_a_message_explains(tiny):
    assert "pipe it in" in cli("score", "t.nglm", "I am Sam.", status=1).stderr
    assert "pipe it in" not in cli("score", "t.nglm", "my text.txt", status=1).stderr


def test_one_long_line_takes_memory_within_the_stated_limit(austen, emma, monkeypatch):
    """The tracer also counts 10 times the line for room that is set aside and never touched."""
    austen.save("m.nglm")
    line = write("long.txt", " ".join(emma))

    def printed():
        arguments = ["m.nglm", "long.txt", "--words", "--format", "jsonl", "-q", "-o", "rows"]
        score_command.main(arguments, standalone_mode=False)

    printed()
    whole = Path("rows").read_bytes()
    monkeypatch.setattr("ngram_lm.cli.tables._MOST_ROWS", 1 << 16)
    tracemalloc.start()
    printed()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert Path("rows").read_bytes() == whole
    assert peak - austen.info()["bytes"] < (40 + 10) * line.stat().st_size
