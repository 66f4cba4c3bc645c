"""Folders of shards and Parquet files, as data tools write them."""

import json
from pathlib import Path

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import write

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import read

GOOD, JUNK = "she was very happy .", "zorblax secret"


def shard(name, codec="none", **columns):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table({"text": [GOOD, JUNK], **columns}), name, compression=codec)


def filtered(model, source, target):
    model.filter(source, field="text", keep=0.5).write(target)
    return Path(target)


@pytest.mark.parametrize("target", ["kept.parquet", "kept/"])
def test_no_byte_of_a_dropped_row_is_in_the_output(austen, target):
    urls = pa.array(["public", "secret"]).dictionary_encode()
    nested = {
        "meta": pa.StructArray.from_arrays([urls], ["url"]),
        "links": pa.ListArray.from_arrays([0, 1, 2], urls),
    }
    shard("a.parquet", text=pa.array([GOOD, JUNK]).dictionary_encode(), url=urls, **nested)
    kept = filtered(austen, "a.parquet", target)
    kept = kept / "a.parquet" if kept.is_dir() else kept
    assert b"public" in kept.read_bytes()
    assert b"secret" not in kept.read_bytes()
    assert pq.read_table(kept).to_pylist() == pq.read_table("a.parquet").to_pylist()[:1]
    assert isinstance(pd.read_parquet(kept)["url"].dtype, pd.CategoricalDtype)


def test_only_the_shards_of_a_folder_are_read():
    for name in ("part-0.parquet", "_metadata", "_temporary/0/part-0.parquet"):
        shard(f"crawl/{name}")
    write("crawl/_SUCCESS", "")
    assert ngram_lm.count("crawl", field="text")["zorblax"] == 1
    write("crawl/README.md", "# A crawl\n"), write("crawl/dataset_info.json", '{\n "size": 2\n}')
    with pytest.warns(NgramWarning, match=r"(?=.*README\.md).*dataset_info\.json"):
        assert ngram_lm.count("crawl", field="text")["zorblax"] == 1


@pytest.mark.parametrize(
    ("suffix", "save", "load"),
    [
        ("parquet", pd.DataFrame.to_parquet, pd.read_parquet),
        ("csv", lambda frame, path: frame.to_csv(path, index=False), pd.read_csv),
        (
            "jsonl",
            lambda frame, path: frame.to_json(path, orient="records", lines=True),
            lambda path: pd.read_json(path, lines=True),
        ),
    ],
)
def test_the_names_of_partitions_are_fields(austen, suffix, save, load):
    for folder in ("lang=de/year=2024", "lang=en/year=2025"):
        save(pd.DataFrame({"text": [GOOD, JUNK]}), write(f"crawl/{folder}/0.{suffix}", ""))
    assert load(filtered(austen, "crawl", f"kept.{suffix}")).to_dict("list") == {
        "text": [GOOD, GOOD],
        "lang": ["de", "en"],
        "year": [2024, 2025],
    }
    first = next(read("crawl", TextOptions(field="text")))
    assert first.other_fields()[0]["lang"] == "de"


def test_a_folder_of_partitions_is_mirrored(austen):
    shard("crawl/lang=en/0.parquet")
    assert pq.read_table(filtered(austen, "crawl", "kept/")).to_pylist() == [
        {"text": GOOD, "lang": "en"}
    ]


@pytest.mark.parametrize("target", ["crawl/head/", "crawl/head.jsonl"])
def test_an_output_inside_an_input_folder_is_refused(austen, target):
    write("crawl/a.jsonl", json.dumps({"text": GOOD}))
    with pytest.raises(NgramError, match="inside the input folder"):
        filtered(austen, "crawl", target)
    assert [path.name for path in Path("crawl").iterdir()] == ["a.jsonl"]


def test_shards_are_joined_as_arrow_joins_them(austen):
    shard("crawl/0.parquet", "zstd", url=pa.nulls(2))
    shard("crawl/1.parquet", "zstd", text=pa.array([GOOD, JUNK], pa.large_string()), url=["a", "b"])
    kept = filtered(austen, "crawl", "kept.parquet")
    assert pq.read_table(kept).to_pydict() == {"text": [GOOD, GOOD], "url": [None, "a"]}
    assert pq.read_metadata(kept).row_group(0).column(0).compression == "ZSTD"


def test_copies_of_a_long_text_are_not_all_decoded_at_once():
    copies = pa.DictionaryArray.from_arrays([0] * 2000, ["the ferry " * 14_000])
    pq.write_table(pa.table({"text": copies}), "a.parquet", store_schema=False)
    before, peak, rows = pa.total_allocated_bytes(), 0, 0
    for passage in read("a.parquet", TextOptions(field="text")):
        peak, rows = max(peak, pa.total_allocated_bytes() - before), rows + len(passage.lines)
        assert len(passage.lines) < 20
    assert rows == 2000
    assert peak < 100e6  # The texts come to 280 MB.
