import gzip
import json
from pathlib import Path

import numpy as np
import pytest
from conftest import cli, expects, write
from hypothesis import given
from hypothesis import strategies as st

from ngram_lm import NgramError
from ngram_lm.applications.filtering import passes
from ngram_lm.applications.filtering.ranking import Ranking, keys_of
from ngram_lm.runtime.tasks import spool

LINES = ["c c a", "a b", "b a", "a c", "a b c"]
BEST_FIRST = ["a b", "a c", "a b c", "b a", "c c a"]
values = st.one_of(st.floats(width=32), st.sampled_from([0.0, -0.0, 2.0, 2.0000002, np.nan]))


@given(st.lists(st.lists(values)), st.lists(st.floats(0, 1), min_size=2, max_size=2).map(sorted))
def test_ranking_agrees_with_a_stable_sort(passages, shares):
    ranking, passages = Ranking(spool.Spool()), list(map(np.float32, passages))
    for each in passages:
        ranking.add(each)
    everything = np.float32([value for each in passages for value in each])
    order = np.argsort(everything, kind="stable")
    for share, cut in zip(shares, ranking.cuts(shares)):
        found = [kept for each in passages for kept in cut.is_before(keys_of(each))]
        assert np.flatnonzero(found).tolist() == sorted(order[: int(share * len(order) + 0.5)])
    if len(numbers := everything[~np.isnan(everything)]):
        quartiles = np.quantile(numbers, [0.25, 0.5], method="inverted_cdf")
        assert list(ranking.quantiles([0.25, 0.5]).values()) == quartiles.tolist()


def test_buckets_share_out_the_records(tiny, monkeypatch):
    monkeypatch.setattr(spool, "_IN_MEMORY_BYTES", 1)
    buckets = [set(tiny.filter(LINES, keep=each)) for each in (0.4, (0.4, 0.6), "0.6:1")]
    assert buckets == [set(BEST_FIRST[:2]), {BEST_FIRST[2]}, set(BEST_FIRST[3:])]


def test_the_least_perplexity(tiny):
    least = tiny.score_documents(["a b c"])["perplexity"][0]
    assert set(tiny.filter(LINES, min_perplexity=least)) == set(BEST_FIRST[2:])
    assert list(tiny.filter(LINES, min_perplexity=least, keep=np.float32(0.2))) == ["a b c"]


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"keep": 0.5, "max_perplexity": 9},
        {"min_perplexity": 9, "max_perplexity": 8},
        {"max_perplexity": float("nan")},
        *({"keep": keep} for keep in (30, "0.6:0.3", "0.3:", "a", (0, 0.5, 1), (None, 1))),
    ],
)
def test_options_that_make_no_sense(tiny, options):
    with pytest.raises(NgramError, match=r"keep=|perplexity="):
        tiny.filter(LINES, **options)


@pytest.mark.parametrize("output", ["out.txt", "out/"])
@pytest.mark.parametrize("later", ["c a\na b\n", "a b\nc a\na b\n", "a b\n", ""])
def test_an_input_that_changes_between_the_passes(tiny, monkeypatch, later, output):
    def meddle_and_read(*arguments, second_pass=passes.Input.second_pass):
        write("a.txt", later)
        return second_pass(*arguments)

    monkeypatch.setattr(passes.Input, "second_pass", meddle_and_read)
    with pytest.raises(NgramError, match="changed between the two passes"):
        tiny.filter(write("a.txt", "a b\nc a\n"), keep=0.5).write(output)
    assert {path.name for path in Path().rglob("*") if path.is_file()} == {
        "a.txt",
        "t.txt",
        "t.nglm",
    }


@pytest.mark.parametrize("rule", [{"keep": 0.4}, {"max_perplexity": 3}])
def test_each_small_file_gets_its_own_output(tiny, rule):
    inputs = {"a": "", "b": "c c a\na b\n", "c": "b a\n", "d/e": "a c\r\nb a", "f": ""}
    for name, content in inputs.items():
        write(f"in/{name}", content)
    tiny.filter("in", **rule).write("out/")
    found = [Path("out", name).read_bytes() for name in inputs]
    assert found == [b"", b"a b\n", b"", b"a c\r\n", b""]


def test_parquet_keeps_its_other_columns(tiny):
    pa, pq = pytest.importorskip("pyarrow"), pytest.importorskip("pyarrow.parquet")
    columns = {"text": LINES, "at": pa.array(range(5), pa.timestamp("ns")), "x": [[b"\xff"]] * 5}
    table = pa.table(columns, metadata={"from": "a crawl"})
    write("in/_SUCCESS", "")
    for name, part in {"a": table[:3], "b": table[3:4], "c": table[4:], "d": table[:0]}.items():
        pq.write_table(part, f"in/{name}.parquet", row_group_size=2)
    chosen = tiny.filter("in", field="text", keep=0.4)
    chosen.write("out/"), chosen.write("all.parquet")
    whole = pq.read_table("in").take([1, 3])
    assert pq.read_table("all.parquet").equals(whole, check_metadata=True)
    assert pq.read_table("out").equals(whole, check_metadata=True)
    assert pq.read_table("out/c.parquet").shape == pq.read_table("out/d.parquet").shape == (0, 3)
    with pytest.raises(NgramError, match="cannot write Parquet as JSON Lines"):
        chosen.write("all.jsonl")


@pytest.mark.parametrize("output", ["x.parquet", "x.csv.gz", "x.xlsx"])
def test_an_output_whose_name_promises_another_format(tiny, monkeypatch, output):
    monkeypatch.setattr(passes, "read_rows", None)  # Refused before the work.
    with pytest.raises(NgramError, match="cannot"):
        tiny.filter(write("a.jsonl", '{"text": "a"}'), field="text", keep=1).write(output)
    with pytest.raises(NgramError, match=r"cannot be a \.parquet file"):
        tiny.filter("t.txt", keep=1).write("x.parquet")
    assert not list(Path().glob("*x.*"))


@expects("bad record")
def test_files_and_a_pipe_are_ranked_together(tiny):
    records = [json.dumps({"text": line}) + "\n" for line in LINES]
    write("a.jsonl.gz", gzip.compress("".join(records[:2]).encode()))
    options = "--field", "text", "--keep", "0.2:0.6", "--skip-bad-records"
    done = cli("filter", "t.nglm", "a.jsonl.gz", "-", *options, stdin="".join(records[2:]) + "{")
    assert done.stdout == "".join(records[3:])
    assert done.stderr.count("skipped 1 bad record") == 1


def test_parquet_columns_of_any_type_are_kept(tiny):
    pa, pq = pytest.importorskip("pyarrow", "21"), pytest.importorskip("pyarrow.parquet")
    texts = ["a b", "b a", "a c", "a b", "c c"]
    pq.write_table(pa.table({"text": pa.array(texts, pa.string_view())}), "a.parquet")
    tiny.filter("a.parquet", field="text", keep=0.6).write("b.parquet")
    assert pq.read_table("b.parquet")["text"].to_pylist() == ["a b", "a c", "a b"]


def test_python_objects_that_cannot_be_used(tiny):
    with pytest.raises(NgramError, match="cannot be pickled"):
        list(tiny.filter([{"text": "a", "call": lambda: 1}], field="text", keep=1))
    with pytest.raises(NgramError, match="a model or its path"):
        tiny.filter(["a"], keep=1, against=3)
