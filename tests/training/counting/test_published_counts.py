"""Count files as others publish them. Each must give the counts of the text that it stands for."""

import csv
import gzip
import logging
from collections import Counter
from pathlib import Path

import naive
import pytest
from conftest import FEW_COUNTS, cli, expects, write
from pytest import approx

import ngram_lm
from ngram_lm import NgramError, NgramWarning, load_counts

TEXT = ["the ferry leaves in 1991", 'the ferry , " she said', "1991 30 =1+1", "the ferry"]
COUNTS = Counter({" ".join(x): n for x, n in naive.count(map(str.split, TEXT), 3).items()})
NO_MARKER = "the counts have no"


def loaded(files, **options):
    counts = load_counts(files, **options)
    return {x: n for order in range(counts.order) for x, n in counts.most_common(order + 1)}


def lines(line, counts=COUNTS):
    return "".join(f"{line(ngram, n)}\n" for ngram, n in counts.items())


@expects(NO_MARKER, FEW_COUNTS, "too low a one")
@pytest.mark.parametrize("more", ["", "<s> green\t500\n"])
@pytest.mark.parametrize("eos", [True, False])
def test_a_list_that_was_cut_off_and_has_no_end_marker(more, eos):
    write("a.counts", "green\t100000\ntea\t60000\ndoor\t40000\ngreen tea\t10000\n" + more)
    with pytest.warns(NgramWarning, match="cut off"):
        model = ngram_lm.train("a.counts", 2, counts=True, eos=eos)
    # A tenth is listed. Tea has 50,001 of about 190,000 continuations: 0.1 + 0.9 * 0.263.
    assert model.prob("tea", "green") == approx(0.337, abs=0.002)


@expects(NO_MARKER, FEW_COUNTS)
@pytest.mark.parametrize(("bos", "copies"), [(True, 1), (True, 3), (False, 1)])
def test_whole_counts_without_an_end_marker_stay_exact(bos, copies, emma):
    ngram_lm.count(emma[:100] * copies, 3, bos=bos, eos=False).save("a.counts")
    expected = ngram_lm.train(emma[:100] * copies, bos=bos, eos=False)
    assert ngram_lm.train("a.counts", counts=True).storage.checksum == expected.storage.checksum


@pytest.mark.parametrize("bos", [True, False])
def test_only_the_orders_that_were_cut_off_are_named(bos, emma):
    counts = ngram_lm.count(emma[:300], 3, bos=bos, eos=False)
    kept = {x: n for k in (1, 2, 3) for x, n in counts.most_common(k) if n > (k == 3)}
    with pytest.warns(NgramWarning, match=r"listed \([\d.]+% at order 3\)"):
        load_counts(write("a.counts", lines("{}\t{}".format, kept)))


GOOGLE_BOOKS = {
    "version 1": lambda x, n: f"{x}\t1991\t{3 * n}\t2\t1\n{x}\t2008\t{7 * n}\t5\t4",
    "version 2": lambda x, n: f"{x}\t1505\t{3 * n}\t1\n{x}\t1991\t{7 * n}\t4",
    "version 3": lambda x, n: f"{x}\t1470,{3 * n},1\t1991,{6 * n},4\t2019,{n},1",
    "after cut -f 1,3": lambda x, n: f"{x}\t{3 * n}\n{x}\t{7 * n}",
}


@pytest.mark.parametrize("line", GOOGLE_BOOKS.values(), ids=GOOGLE_BOOKS)
@pytest.mark.parametrize("lowercase", [False, True])
def test_google_books(line, lowercase, caplog):
    counts = {x.replace("<s>", "_START_").replace("</s>", "_END_"): n for x, n in COUNTS.items()}
    copies = ["the_DET", "_NOUN_", "the _NOUN_", "the_DET ferry_NOUN", ",_.", "_ROOT_=>leaves"]
    counts |= dict.fromkeys([*copies, "_START_ _X_", "boat _._", "a b c _NUM_"], 3)
    write("books/googlebooks-eng-all-3gram-20090715-0.csv", lines(line, counts))
    write("books/googlebooks-eng-all-totalcounts-20120701.txt", " \t1505,32059,231,1\t")
    with caplog.at_level(logging.INFO, "ngram_lm"):
        assert loaded("books", lowercase=lowercase) == {x: 10 * n for x, n in COUNTS.items()}
    assert "part-of-speech tags" in caplog.text
    assert list(load_counts("books").vocabulary) == list(ngram_lm.count(TEXT).vocabulary)


@expects("too low a one", "seem to be cut off")
@pytest.mark.parametrize("fields", ["1991\t30\t20\t7", "1991\t30\t7", "1991,10,7\t1992,20,9"])
def test_a_single_line_of_google_books(fields):
    assert load_counts(write("a", f"analysis is\t{fields}")).most_common() == [("analysis is", 30)]


@pytest.mark.parametrize("broken", ["c\t1991\t3", "c\t1991,3,1\t1992", "c", "c\t1991,,1"])
def test_a_broken_line_of_google_books_is_named(broken):
    with pytest.raises(NgramError, match=r"line 3: .*Google Books"):
        load_counts(write("a", f"a\t1991\t3\t1\nb\t1991\t3\t1\n{broken}\n"))


@pytest.mark.parametrize(
    ("text", "markers"),
    [("the _START_ , the_DET _END_", True), ("the_DET ferry_NOUN ._.", False), ("Mr _X_", False)],
)
def test_other_texts_keep_their_underscores(text, markers):
    (counts := ngram_lm.count([text], 2, bos=markers, eos=markers)).save("a.counts")
    assert load_counts("a.counts").most_common() == counts.most_common()


@expects("no counts of its own.*readme")
@pytest.mark.parametrize("given", ["web", "web/data", "web/data/*/*"])
def test_web_1t(given):
    def compressed(name, order):
        own = {x.replace("s>", "S>"): n for x, n in COUNTS.items() if len(x.split()) == order}
        write(f"web/data/{order}gms/{name}.gz", gzip.compress(lines("{}\t{}".format, own).encode()))

    compressed("vocab", 1), compressed("vocab_cs", 1)
    write("web/data/1gms/total", "1024908267229\n"), write("web/doc/readme.txt", "Web 1T\n")
    for order in (2, 3):
        compressed(f"{order}gm-0000", order)
        write(f"web/data/{order}gms/{order}gm.idx", f"{order}gm-0000.gz\t! 1\n")
    assert loaded(list(Path().glob(given))) == COUNTS
    Path("web/data/1gms/vocab.gz").unlink()
    assert loaded(list(Path().glob(given))) == COUNTS


@pytest.mark.parametrize("line", ["{1:7} {0}", "{1} {0}", "{1}\t{0}", "{1:4} {0} \r"])
def test_counts_before_their_ngrams(line):
    assert loaded(write("a.txt", lines(line.format) + line.format("", 12))) == COUNTS


def test_uniq_c_of_numbers():
    assert loaded(write("a.txt", "      3 1991\n     12 30\n")) == {"1991": 3, "30": 12}
    assert loaded(write("a.txt", "1991 3\n30 12\n")) == {"1991": 3, "30": 12}


@pytest.mark.parametrize(
    ("header", "delimiter"),
    [("ngram freq", ","), ("Count Word", ";"), ("rank ngram freq share", ","), ("", ",")],
)
def test_tables(header, delimiter):
    with Path("a.txt").open("w", newline="", encoding="utf-8-sig") as file:
        writer = csv.writer(file, delimiter=delimiter)
        writer.writerows([header.split()] if header else [])
        for x, n in COUNTS.items():
            cells = {"ngram": x, "Word": x, "freq": n, "Count": n}
            writer.writerow([cells.get(name, 7) for name in (header or "ngram freq").split()])
    assert loaded("a.txt") == COUNTS


@expects("too low a one")
def test_a_table_with_a_column_for_each_word():
    counts = load_counts(write("a.tsv", 'freq\tw1\tw2\n3\tthe\tferry\n1\t"\tthe\n'))
    assert counts.most_common() == [("the ferry", 3), ('" the', 1)]


@pytest.mark.parametrize("style", ["table", "csv"])
def test_the_tables_that_count_prints(style):
    table = cli("count", "-", "-n", 1, "--format", style, stdin="\n".join(TEXT)).stdout
    assert loaded(write("a.txt", table)) == {x: n for x, n in COUNTS.items() if " " not in x}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("ngram,freq\na,1\nb,c,2\n", "line 3: .* 2 cells"),
        ("ngram,freq\na,0.5\n", "line 2: .*whole number"),
        ("word,count,freq\na,1,2\n", "keep just one"),
        ("3 a\n2 b\nc d\n", "line 3: .*start with a whole number"),
    ],
)
def test_a_broken_table_is_refused(table, cause):
    with pytest.raises(NgramError, match=cause):
        load_counts(write("a.txt", table))


@pytest.mark.parametrize("lower", [1, 2])
def test_a_file_of_a_lower_order_is_named(lower, emma):
    ngram_lm.count(emma[:100], lower).save("low.counts")
    ngram_lm.count(emma[100:200], 3).save("high.counts")
    for order in (3, None):
        with pytest.raises(NgramError, match=f"low.counts go only up to order {lower}"):
            load_counts(["high.counts", "low.counts"], order)
    expected = ngram_lm.count(emma[:200], lower).most_common()
    assert load_counts(["high.counts", "low.counts"], lower).most_common() == expected


@pytest.mark.parametrize("size", [1, 7, 20])
def test_one_file_may_be_split_anywhere(size):
    ngram_lm.count(TEXT).save("whole.counts")
    rows = Path("whole.counts").read_text().splitlines(keepends=True)
    for first in range(0, len(rows), size):
        write(f"parts/{first}", "".join(rows[first : first + size]))
    assert loaded("parts") == COUNTS
