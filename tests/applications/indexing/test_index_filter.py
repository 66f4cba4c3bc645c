import json
from pathlib import Path

import pandas as pd
import pytest
from conftest import cli, write

import ngram_lm
from ngram_lm import NgramError

LINES = ["so the ferry leaves at noon", "", "the ferry leaves", "a ferry leaves at ten"]


@pytest.fixture
def index():
    return ngram_lm.index(["the ferry leaves at noon", "ten"], output="a.ngix")


def crawl():
    for name in "ab":
        write(f"c/{name}.jsonl", "".join(json.dumps({"text": x}) + "\n" for x in LINES))
    return Path("c")


def test_a_match_may_be_as_long_as_the_limit(index):
    assert [list(index.filter(LINES, n)) for n in (0, 2, 3, 5)] == [[""], [""], LINES[1:], LINES]
    selection = index.filter(write("t.txt", "\r\n".join(LINES)), 4, report="r.html")
    assert list(selection) == LINES[1:]
    assert list(vars(selection.report).values())[:4] == [3, 1, 8, 6]
    assert "<mark>the ferry leaves at noon</mark>" in Path("r.html").read_text(encoding="utf-8")


def test_a_folder_and_a_cluster(index):
    distributed = pytest.importorskip("distributed")
    index.filter(crawl(), 3, field="text").write("home/")
    with distributed.Client(processes=False, n_workers=1, dashboard_address=None) as client:
        report = index.filter(Path("c"), 3, field="text", scheduler=client).write("away/")
    assert (report.kept_records, report.dropped_records) == (6, 2)
    kept = Path("c/a.jsonl").read_text().partition("\n")[2]
    assert [path.read_text() for path in Path().glob("[ha]*/?.jsonl")] == [kept] * 4


def test_resume_keeps_the_finished_files(index, emma):
    write("c/a.jsonl", "".join(json.dumps({"text": x}) + "\n" for x in emma))
    write("c/b.jsonl", "".join(json.dumps({"text": x}) + "\n" for x in emma))
    Path("out/b.jsonl").mkdir(parents=True)  # So that it cannot be written.
    with pytest.raises(NgramError, match=r"b\.jsonl"):
        index.filter(Path("c"), 9, field="text").write("out/")
    Path("out/b.jsonl").rmdir()
    report = index.filter(Path("c"), 9, field="text", resume=True).write("out/")
    assert report.kept_records == 2 * len(emma)  # As in an unbroken run.
    assert Path("out/b.jsonl").read_bytes() == Path("c/b.jsonl").read_bytes()


def test_the_command(index, tiny):
    assert (
        cli("filter", "a.ngix", "--max-match", 4, stdin="\n".join(LINES)).stdout.splitlines()
        == LINES[1:]
    )
    for arguments, status, message in [
        (["a.ngix"], 2, "say what to keep with --max-match"),
        (["a.ngix", "--max-match", 3, "--keep", 0.5], 2, "--keep needs a model"),
        (["t.nglm", "--max-match", 3], 1, "t.nglm is not an index"),
    ]:
        assert message in cli("filter", *arguments, status=status).stderr


def test_overlap_carries_the_other_fields_to_parquet(index):
    ngram_lm.index(write("a.txt", "the ferry"), output="b.ngix")
    texts = ["zorblax " * 100] * 500 + ["the ferry"]  # The first passage has no source.
    write("t.jsonl", "".join(json.dumps({"n": n, "text": x}) + "\n" for n, x in enumerate(texts)))
    cli("overlap", "b.ngix", "t.jsonl", "--field", "text", "-o", "t.parquet")
    last = pd.read_parquet("t.parquet").iloc[-1]
    assert last[["n", "longest_match", "source_file"]].tolist() == [500, 2, "a.txt"]
