"""Buckets, a model for each language, quantiles and resuming."""

import gzip
import json
import os
import random
import shutil
import subprocess
import time
from itertools import count
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from conftest import COMMAND, cli, expects, write
from pytest import approx
from subword_files import sentencepiece_model

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.applications.filtering import criteria
from ngram_lm.cli.commands import main
from ngram_lm.text.reading import reader
from ngram_lm.text.writing import output

RULES = [{"max_perplexity": 150}, {"keep": 0.4}, {"buckets": "0.3,0.6"}]


def run(command):
    main.main([*command.split(), "--quiet"], standalone_mode=False)


def files(folder):
    """Hidden ones too."""
    paths = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def as_json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def ids_in(folder):
    return [
        json.loads(line)["id"]
        for _, data in sorted(files(folder).items())
        for line in data.splitlines()
    ]


@pytest.fixture
def crawl(persuasion, monkeypatch):
    """Files of several passages, files that share one, and an empty one."""
    monkeypatch.setattr(reader.read_rows, "__defaults__", (8000, False))
    records = [{"id": at, "text": text} for at, text in enumerate(persuasion[:400])]
    write("in/a.jsonl", as_json_lines(records[:150]))
    write("in/b.jsonl", as_json_lines(records[150:152]))
    write("in/c/d.jsonl.gz", gzip.compress(as_json_lines(records[152:155]).encode()))
    write("in/e.jsonl", "")
    pd.DataFrame(records[155:300]).to_parquet("in/f.parquet", row_group_size=60)
    pd.DataFrame(records[300:]).to_csv("in/g.csv", index=False)


@pytest.mark.parametrize("least", [None, 60])
def test_each_bucket_is_what_keep_gives(austen, crawl, least):
    options = {"field": "text", "min_perplexity": least}
    report = austen.filter("in", buckets=[0.3, 0.6], **options).write("out/")
    for number, shares in enumerate([(0, 0.3), (0.3, 0.6), (0.6, 1)]):
        kept = austen.filter("in", keep=shares, **options).write(f"kept{number}/")
        assert files(f"out/{number}") == files(f"kept{number}")
        assert report.buckets[number] == kept.kept_records > 50
    assert sorted(os.listdir("out")) == ["0", "1", "2"]


def test_buckets_of_python_objects(tiny):
    assert list(tiny.filter(["c c a", "", "a b", "b a"], buckets=0.25)) == [
        (1, "c c a"),
        (0, "a b"),
        (1, "b a"),
    ]


@pytest.mark.parametrize(
    ("options", "target", "message"),
    [
        *(({"buckets": x}, "out/", "buckets=") for x in ("0.6,0.3", "0.3,1", [], "a", 30)),
        ({"buckets": 0.5, "keep": 0.5}, "out/", "not both"),
        ({"buckets": 0.5}, "out.txt", "DIR/"),
        ({"keep": 0.5, "resume": True}, "out.txt", "DIR/"),
        ({"keep": 0.5, "report": "out.png"}, "out/", "HTML"),
        ({"keep": 0.5, "report": "out"}, "out", "two outputs"),
        ({"keep": 0.5, "model_field": "lang"}, "out/", "command line"),
    ],
)
def test_refusals(tiny, options, target, message):
    with pytest.raises(NgramError, match=message):
        tiny.filter("t.txt", **options).write(target)
    assert not list(Path().glob("*out*"))


@pytest.mark.parametrize("rule", RULES)
def test_the_quantiles_are_those_of_all_that_have_a_perplexity(austen, persuasion, rule):
    lines = persuasion[:500]
    report = austen.filter([*lines, ""], max_oov=1, **rule).survey()
    values = austen.score_documents(lines)["perplexity"]
    expected = np.quantile(values, list(report.quantiles), method="inverted_cdf")
    assert list(report.quantiles.values()) == approx(expected, rel=1e-5)
    assert f"50% {report.quantiles[0.5]:.4g}," in str(report)


@pytest.mark.skipif(os.name == "nt", reason="a file's name cannot hold a tag there")
def test_a_report_alone_keeps_nothing(tiny):
    write("<i>.txt", "a b\nc c a <script>\n\n")
    done = cli("filter", "t.nglm", "<i>.txt", "--report", "r.html")
    assert not done.stdout and "quantiles: 1% 1.942," in done.stderr
    page = Path("r.html").read_text(encoding="utf-8")
    assert "<svg" in page and "c c a &lt;script&gt;" in page and "&lt;i&gt;.txt, line 2" in page
    tiny.filter([""], report="r.html").survey()
    assert "No record has a perplexity" in Path("r.html").read_text(encoding="utf-8")


@pytest.fixture
def languages(emma, persuasion):
    """The records of each, mixed in two files. One language is English in reverse."""
    texts = {"en": lambda x: x, "ne": lambda x: x[::-1]}
    for name, change in texts.items():
        ngram_lm.train(map(change, emma[:1000]), 2, output=f"{name}.nglm")
    names = random.Random(0).choices(list(texts), [3, 1], k=200)
    records = [
        {"id": at, "text": texts[name](text), "meta": {"lang": name}}
        for at, (name, text) in enumerate(zip(names, persuasion))
    ]
    (
        write("in/a.jsonl", as_json_lines(records[:120])),
        write("in/b.jsonl", as_json_lines(records[120:])),
    )
    return {name: [x for x in records if x["meta"]["lang"] == name] for name in texts}


def test_each_models_records_are_ranked_among_themselves(languages):
    run("filter {}.nglm in --field text --model-field meta.lang --buckets 0.3 -o o --report r.html")
    for bucket, shares in enumerate([(0, 0.3), (0.3, 1)]):
        kept = (
            ngram_lm.load(f"{x}.nglm").filter(own, field="text", keep=shares)
            for x, own in languages.items()
        )
        assert ids_in(f"o/{bucket}") == sorted(record["id"] for own in kept for record in own)
    assert Path("r.html").read_text(encoding="utf-8").count("<svg") == 2


@pytest.mark.parametrize("unit", ["", "--tokens", "--words --entropy"])
def test_score_takes_each_records_model(languages, unit):
    run(f"score {{}}.nglm in --field text --model-field meta.lang -o out.parquet {unit}")
    options = {"field": "text"} | {flag[2:]: True for flag in unit.split()}
    tables = (
        pd.DataFrame(ngram_lm.load(f"{x}.nglm").score_table(own, **options))
        for x, own in languages.items()
    )
    expected = pd.concat(tables).sort_values("id", kind="stable").drop(columns="line")
    found = pd.read_parquet("out.parquet").drop(columns=["file", "line"])
    assert found.to_dict("list") == expected.to_dict("list")


def test_a_folder_can_name_the_language(languages):
    for name, own in languages.items():
        write(f"parts/lang={name}/a.jsonl", as_json_lines(own))
    run("filter {}.nglm parts --field text --model-field lang --keep 0.5 -o by-folder/")
    run("filter {}.nglm in --field text --model-field meta.lang --keep 0.5 -o by-field/")
    assert sorted(ids_in("by-folder")) == ids_in("by-field")


@pytest.mark.parametrize("command", ["filter --keep 1", "score"])
def test_records_without_a_model(tiny, command):
    write("sub/t.nglm", Path("t.nglm").read_bytes())
    values = ["../t", "t", None]
    write("a.jsonl", as_json_lines({"id": i, "text": "a", "lang": x} for i, x in enumerate(values)))
    command += " sub/{}.nglm a.jsonl --field text --model-field lang -o out/"
    with pytest.raises(NgramError, match="line 1: no model is named"):
        run(command)
    with pytest.warns(NgramWarning, match="left out"):
        run(f"{command} --skip-bad-records")
    assert ids_in("out") == [1]
    with pytest.raises(NgramError, match="no model's name fits"):
        run(command.replace("sub/", "none/"))


class Killed(BaseException):
    pass


def killed_at(step, monkeypatch, work):
    """At that step of scoring or writing. Returns the sources that it scored, or None if killed."""
    steps, scored = count(), []
    score, rename = criteria.RecordScorer.__call__, os.replace

    def check():
        if next(steps) == step:
            raise Killed

    def scoring(self, passage):
        check()
        scored.extend(Path(part.source).name for part in passage.parts)
        return score(self, passage)

    with monkeypatch.context() as patch:
        patch.setattr(criteria.RecordScorer, "__call__", scoring)
        patch.setattr(output.os, "replace", lambda *paths: (check(), rename(*paths)))
        try:
            work()
        except Killed:
            return None
    return scored


@pytest.mark.parametrize("rule", RULES)
def test_resuming_after_any_step(austen, crawl, monkeypatch, rule):
    selection = austen.filter("in", field="text", resume=True, threads=1, **rule)
    expected = selection.write("whole/")
    for step in count(0, 4):
        shutil.rmtree("out", ignore_errors=True)
        if killed_at(step, monkeypatch, lambda: selection.write("out/")):
            break
        killed_at(2, monkeypatch, lambda: selection.write("out/"))
        assert selection.write("out/") == expected
        assert files("out") == files("whole")
    assert step > 10


@pytest.mark.parametrize("rule", RULES)
def test_finished_files_are_neither_scored_nor_written_again(austen, crawl, monkeypatch, rule):
    def stop_at_the_last(draft, target, rename=os.replace):
        if target.name == "g.csv":
            raise Killed
        rename(draft, target)

    with monkeypatch.context() as patch, pytest.raises(Killed):
        patch.setattr(output.os, "replace", stop_at_the_last)
        austen.filter("in", field="text", **rule).write("out/")
    next(Path("out").rglob("b.jsonl")).unlink()
    before = {path: path.stat().st_ino for path in Path("out").rglob("[adf].*")}
    selection = austen.filter("in", field="text", resume=True, **rule)
    assert killed_at(-1, monkeypatch, lambda: selection.write("out/")) == []
    assert before == {path: path.stat().st_ino for path in before}
    selection.write("whole/")
    assert files("out") == files("whole")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda _: write("in/b.jsonl", '{"text": "a"}'), "the input b.jsonl"),
        (lambda _: write("in/new.jsonl", '{"text": "a"}'), "the input new.jsonl"),
        (lambda _: Path("in/g.csv").unlink(), "the input g.csv"),
        (lambda options: options.update(keep=0.5), "keep="),
        (lambda options: options.update(max_oov=0.9), "max_oov="),
        (lambda options: options.update(skip_bad_records=True), "skip_bad_records="),
        (lambda options: options.update(against=ngram_lm.train(["a"], 1, "laplace")), "a model"),
    ],
)
def test_resuming_another_run_is_refused(austen, crawl, monkeypatch, change, cause):
    options = {"field": "text", "keep": 0.4, "threads": 1}
    assert not killed_at(5, monkeypatch, lambda: austen.filter("in", **options).write("out/"))
    change(options)
    with pytest.raises(NgramError, match=f"cannot resume, because {cause}"):
        austen.filter("in", resume=True, **options).write("out/")
    austen.filter("in", **options).write("out/")
    assert not list(Path("out").glob(".*"))


@pytest.mark.skipif(os.name == "nt", reason="needs SIGKILL")
@pytest.mark.parametrize("command", ["filter --buckets 0.3,0.6", "score"])
def test_a_killed_process_leaves_nothing_behind(austen, persuasion, command):
    austen.save("m.nglm")
    for shard in range(40):
        write(f"in/{shard}.txt", "\n".join(persuasion[shard::40]))
    run(f"{command} m.nglm in -o whole/")
    with subprocess.Popen([*COMMAND, *f"{command} m.nglm in -o out/".split()]) as process:
        while process.poll() is None and not list(Path("out").rglob("1*")):
            time.sleep(0.002)
        process.kill()
    run(f"{command} m.nglm in -o out/ --resume")
    assert files("out") == files("whole")


@expects("pay for their spelling")
def test_each_language_can_have_its_tokenizer_and_its_general_model(languages):
    write("en.model", sentencepiece_model())
    write("a.jsonl", as_json_lines(languages["en"]))
    for name, lines in {"own": slice(50), "all": slice(None)}.items():
        text = [record["text"] for record in languages["en"][lines]]
        ngram_lm.train(text, 2, "witten-bell", tokenizer="en.model", output=f"{name}-en.nglm")
    command = "filter own-{}.nglm a.jsonl --field text --against all-{}.nglm --tokenizer {}.model"
    run(f"{command} --keep 0.2 --model-field meta.lang -o by-field/")
    run(f"{command} --keep 0.2 -o named/".replace("{}", "en"))
    assert ids_in("by-field") == ids_in("named") != []


def test_a_bucket_of_an_earlier_run_is_not_left_among_the_new_ones(tiny):
    text = write("in.txt", "a b\nb a\nc c a\n")
    tiny.filter(text, buckets=[0.3, 0.6]).write("out/")
    before = files("out")
    with pytest.raises(NgramError, match="a run with more buckets"):
        tiny.filter(text, buckets=0.5).write("out/")
    assert files("out") == before
    tiny.filter(write("other.txt", "a b\n"), buckets=0.5).write("out/")


def test_resuming_says_when_there_is_nothing_to_resume(tiny):
    tiny.save("t.nglm")
    done = cli("filter", "t.nglm", write("in.txt", "a b\n"), "--keep", 1, "-o", "out/", "--resume")
    assert "no interrupted run" in done.stderr


def test_a_second_field_is_refused():
    done = cli("train", "in.jsonl", "--field", "q", "--field", "a", "-o", "t.nglm", status=2)
    assert "give --field once" in done.stderr
