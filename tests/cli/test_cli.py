import csv
import io
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import click
import pytest
from conftest import COMMAND, FEW_COUNTS, cli, expects, write
from pytest import approx

import ngram_lm
from ngram_lm.cli.commands import main


def json_rows(done):
    return list(map(json.loads, done.stdout.split("\n")[:-1]))


def rows(done, delimiter="\t"):
    return list(
        csv.DictReader(io.StringIO(done.stdout.removeprefix("\ufeff"), ""), delimiter=delimiter)
    )


@pytest.mark.parametrize(
    "command",
    [main, *(main.get_command(None, name) for name in main.list_commands(None))],
    ids=lambda x: x.name,
)
def test_every_help_has_an_example(command):
    shown = command.get_help(click.Context(command))
    assert re.search(
        rf"Examples?:\n.*ngram-lm {command.name if command is not main else ''}", shown
    )


@expects(FEW_COUNTS)
def test_train_from_a_pipe_to_a_pipe_and_convert(tiny):
    arpa = cli("train", "-", "-n", 2, "-o", "-", stdin="a b\r\na c").stdout
    cli("convert", "-", "-o", "m.nglm", "--lowercase", stdin=arpa)
    info = json.loads(cli("info", "m.nglm", "--json", "--check").stdout)
    assert (info["order"], info["ngrams"], info["tokenizer"]) == (2, [6, 5], "whitespace")
    assert info["bytes"] == os.path.getsize("m.nglm")
    result = json.loads(cli("evaluate", "m.nglm", "--json", stdin="A B\na z").stdout)
    assert (result["perplexity"], result["oov"]) == (approx(3.056, abs=1e-3), 1)


def test_score_has_a_row_for_every_line(tiny):
    assert cli("score", "t.nglm", stdin="a b\n\na z").stdout == (
        "line\tlog10_prob\ttokens\toov\tperplexity\n"
        "1\t-0.864867\t3\t0\t1.942178\n2\t\t0\t0\t\n3\t-2.045758\t3\t1\t4.807499\n"
    )
    found = json_rows(
        cli("score", "t.nglm", "t.txt", write("b.txt", "\nc"), "--format", "jsonl", "--no-eos")
    )
    assert [(x["file"], x["line"], x["tokens"]) for x in found] == [
        ("t.txt", 1, 2),
        ("t.txt", 2, 2),
        ("b.txt", 1, 0),
        ("b.txt", 2, 1),
    ]
    assert [x["log10_prob"] for x in found[2:]] == [None, tiny.score("c", eos=False)]


@expects("out of vocabulary")
@pytest.mark.parametrize("style", ["table", "csv", "jsonl"])
def test_tokens_stay_text(tiny, style):
    tokens = ["=1+1", "<script>", '"', "a,b", "中文", "\\", "\x1b[0m", "@x", "a"]
    done = cli("score", "t.nglm", "--tokens", "--format", style, stdin=" ".join(tokens))
    found = json_rows(done) if style == "jsonl" else rows(done, "," if style == "csv" else "\t")
    guarded = ["'" * (style == "csv" and token[0] in "=@") + token for token in tokens]
    assert [row["token"] for row in found] == [*guarded, "</s>"]
    assert list(found[0]) == [
        "line",
        "position",
        "token",
        "log10_prob",
        "surprisal",
        "order",
        "oov",
    ]
    assert done.stdout.startswith("\ufeff") == (style == "csv")
    assert "out of vocabulary" in done.stderr


def test_score_carries_the_other_fields(tiny):
    records = (
        f'{{"id": {2**70}, "text": "a b\\na c", "tokens": "=x"}}\n\n{{"text": "", "id": [1]}}\n'
    )
    first, second = json_rows(
        cli("score", "t.nglm", "--field", "text", "--format", "jsonl", stdin=records)
    )
    assert (first["id"], first["tokens"], first["input_tokens"], second["line"]) == (
        2**70,
        6,
        "=x",
        3,
    )
    found = rows(cli("score", "t.nglm", "--field", "text", "--format", "csv", stdin=records), ",")
    assert [(x["id"], x["input_tokens"]) for x in found] == [(str(2**70), "'=x"), ("[1]", "")]


@expects("out of vocabulary")
def test_a_closed_vocabulary_leads_with_the_finite_figure():
    write("m.arpa", "\\data\\\nngram 1=3\n\\1-grams:\n-99 <s>\n-0.5 </s>\n-0.5 a\n\\end\\\n")
    first, second = cli("evaluate", "m.arpa", stdin="a z").stdout.splitlines()[:2]
    assert first.split() == ["perplexity", "excluding", "OOV", "3.162"]
    assert "no <unk>" in second
    assert rows(cli("score", "m.arpa", stdin="z"))[0]["log10_prob"] == "-inf"
    assert "not normalised" in cli("info", "m.arpa", "--check", status=1).stderr


def test_count_predict_generate_mix_prune(tiny):
    assert cli("count", "t.txt", "-n", 2, "--top", 2).stdout == "ngram\tcount\n<s> a\t2\na b\t1\n"
    assert json_rows(cli("predict", "t.nglm", "<s>", "-k", 1, "--format", "jsonl")) == [
        {"token": "a", "probability": approx(0.6)}
    ]
    assert cli("generate", "t.nglm", "--seed", 3).stdout.splitlines() == tiny.generate(
        seed=3, sentences=5
    )
    assert "0.5,0.5" in cli("mix", "t.nglm", "t.nglm", "--dev", "t.txt", "-o", "m.nglm").stderr
    cli("prune", "m.nglm", "--max-ngrams", 8, "-o", "m.nglm")
    assert ngram_lm.load("m.nglm").ngrams == [6, 2]
    assert cli("info", "m.nglm", "--vocabulary").stdout.split() == list(tiny.vocabulary)


@expects(FEW_COUNTS)
def test_an_ascii_locale_and_a_path_in_chinese():
    ascii_only = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    cli("train", write("模型/文.txt", "喝 茶\n"), "-o", "模型/t.arpa", env=ascii_only)
    assert rows(cli("predict", "模型/t.arpa", "喝", env=ascii_only))[0]["token"] == "茶"
    done = cli(
        "score", "模型/t.arpa", "模型/文.txt", "模型/文.txt", "--format", "jsonl", env=ascii_only
    )
    assert json_rows(done)[0]["file"] == str(Path("模型/文.txt"))
    assert "模型" in cli("info", "模型/无", status=1, env=ascii_only).stderr
    records = write("文.jsonl", '{"文本": "喝 茶"}\n')
    cli("index", records, "--field", "文本", "-o", "t.ngix", env=ascii_only)
    assert rows(cli("search", "t.ngix", "喝 茶", env=ascii_only))[0]["count"] == "1"


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        ("train missing.txt -o m.nglm", 1, "cannot read missing.txt"),
        ("train - -o m.nglm", 1, "no words in standard input"),
        ("train - -o missing/m.nglm", 1, "cannot write missing"),  # Found before the empty input.
        ("train t.txt -o 5", 2, "--order 5"),
        ("train t.txt -o corpus.txt", 2, ".nglm"),
        ("train t.txt -o m.nglm --smoothing best", 2, "witten-bell"),
        ("train t.txt -o m.nglm --temp-dir missing", 1, "temporary folder"),
        ("train t.txt", 2, "--output"),
        ("evaluate t.txt t.nglm", 1, "not a model"),
        ("evaluate t.nglm", 1, "no words"),
        ("score t.nglm t.txt -o t.txt", 1, "also an input"),
        ("score t.nglm t.txt -o t.nglm", 1, "also an input"),
        ("filter t.nglm t.txt", 2, "--keep"),
    ],
)
def test_one_clear_message(tiny, arguments, status, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    done = cli(*arguments.split(), "-q", status=status)
    assert message in done.stderr.splitlines()[-1]
    assert done.stdout == ""
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_line_down_a_pipe_is_answered_at_once(tiny):
    command = [*COMMAND, "score", "t.nglm", "--format", "jsonl"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        for number, ending in enumerate([b"\n", b"\r\n", b"\n"], 1):
            process.stdin.write(b"a" + ending)
            process.stdin.flush()
            assert json.loads(process.stdout.readline())["line"] == number


def on_a_terminal(*arguments):
    import pty

    ours, theirs = pty.openpty()
    with subprocess.Popen(
        [*COMMAND, *arguments],
        stdout=theirs,
        stderr=theirs,
        env=os.environ | {"TQDM_NCOLS": "80", "TQDM_NROWS": "20"},
    ):
        os.close(theirs)
        shown = b""
        with open(ours, "rb", buffering=0) as terminal, pytest.raises(OSError):
            while True:
                shown += terminal.read(4096)
    return shown.decode()


@pytest.mark.skipif(sys.platform != "linux", reason="uses a Linux terminal")
def test_on_a_terminal(tiny):
    write("odd.txt", "a 中文 \x1b[2J\x9b a")
    lines = on_a_terminal("score", "t.nglm", "odd.txt", "--tokens").splitlines()
    assert lines[2].index("-1.301") + 2 == lines[1].index("-0.222")  # Two wide characters.
    assert "\\u001b[2J\\u009b" in lines[3]
    assert "smoothing order 3" in on_a_terminal("train", "odd.txt", "-o", "m.nglm")
    assert "smoothing order" not in on_a_terminal("train", "odd.txt", "-o", "m.nglm", "--quiet")
    assert "\x1b" not in on_a_terminal("info", "m.nglm", "--vocabulary")
