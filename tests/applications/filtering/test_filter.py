import gzip
import random
import string
from pathlib import Path

import numpy as np
import pytest
from conftest import FEW_COUNTS, cli, expects, write

import ngram_lm


def perplexities(model, lines):
    return 10 ** (-model.score_batch(lines) / [len(line.split()) + 1 for line in lines])


def test_threshold_and_share(austen, persuasion):
    lines = [line for line in persuasion if len(line.split()) > 5]
    values = perplexities(austen, lines)
    assert list(austen.filter(lines, max_perplexity=100, max_oov=1)) == [
        x for x, v in zip(lines, values) if v <= 100
    ]
    best = sorted(np.argsort(values, kind="stable")[: round(0.3 * len(lines))])
    selection = austen.filter(iter(lines), keep=0.3, max_oov=1)
    assert list(selection) == [lines[i] for i in best]
    assert selection.report.kept_tokens == sum(len(lines[i].split()) + 1 for i in best)
    assert selection.report.dropped_records == len(lines) - len(best)


def test_ties_go_to_the_earlier_and_the_share_counts_every_record(tiny):
    selection = tiny.filter(["", "x y a", "a c", "a b", "a  c", "c a"], keep=1 / 3)
    assert list(selection) == ["a c", "a b"]
    assert (selection.report.without_words, selection.report.mostly_unknown) == (1, 1)


@expects("pay for their spelling")
@pytest.mark.parametrize("min_count", [1, 3])
@pytest.mark.parametrize("with_general", [False, True])
def test_random_letters_rank_below_real_text(emma, persuasion, min_count, with_general):
    rng = random.Random(0)
    junk = [
        " ".join("".join(rng.choices(string.ascii_lowercase, k=5)) for _ in range(12))
        for _ in range(100)
    ]
    real = [line for line in persuasion if len(line.split()) > 8][:100]
    against = ngram_lm.train(emma[3000:], min_count=min_count) if with_general else None
    model = ngram_lm.train(emma[:3000], min_count=min_count)
    kept = list(model.filter(junk + real, keep=0.5, against=against))
    assert set(kept) <= set(real)
    assert len(kept) >= 95


@expects(FEW_COUNTS)
def test_against_bounds_the_ratio_over_one_vocabulary(tiny):
    general = ngram_lm.train(["a b", "d e"], 2)
    # tiny lacks d and e, so it gives d a third of <unk>.
    ratio = (3 * 10 ** (general.score("a d") - tiny.score("a d"))) ** (1 / 3)
    assert list(tiny.filter(["a d"], max_perplexity=1.001 * ratio, against=general)) == ["a d"]
    assert list(tiny.filter(["a d"], max_perplexity=0.999 * ratio, against=general)) == []


@pytest.mark.parametrize("rule", [("--keep", 0.5), ("--max-perplexity", 3)])
def test_kept_input_is_unchanged(tiny, rule):
    good, bad = '{"text":  "a\\u00a0b", "n": 1.50}\r\n', '{"text": "c c a"}\n'
    done = cli("filter", "t.nglm", "--field", "text", *rule, stdin=bad + good)
    assert done.stdout == good
    assert "kept 1 record (3 tokens); dropped 1 (4 tokens)" in done.stderr


def test_a_folder_of_tables(tiny):
    write("in/a.csv", 'id,text\r\n1,"a b\r\na c"\r\n2,c c a\r\n')
    write("in/sub/b.csv.gz", gzip.compress(b"id,text\r\n3,a c"))
    selection = tiny.filter("in", field="text", max_perplexity=3)
    selection.write("out"), selection.write("all.csv")
    assert Path("out/a.csv").read_bytes() == b'id,text\r\n1,"a b\r\na c"\r\n'
    assert gzip.decompress(Path("out/sub/b.csv.gz").read_bytes()) == b"id,text\r\n3,a c\n"
    assert Path("all.csv").read_bytes() == b'id,text\r\n1,"a b\r\na c"\r\n3,a c\n'
    with pytest.raises(ngram_lm.NgramError, match="also an input"):
        selection.write("in")


@pytest.mark.parametrize("ends", [["\n"], ["\r\n"], ["\r"], ["\n", "\r", "\r\n"]])
def test_many_kept_lines_keep_their_own_ends(austen, emma, ends):
    lines = [line + ends[number % len(ends)] for number, line in enumerate(emma[:300])]
    selection = austen.filter(write("a.txt", "".join(lines)), max_perplexity=20)
    selection.write("b.txt")
    assert 0 < len(kept := set(selection)) < 250
    assert Path("b.txt").read_bytes().decode() == "".join(x for x in lines if x.strip() in kept)
