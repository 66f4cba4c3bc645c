import gzip
import math
import re
import warnings
from contextlib import suppress
from pathlib import Path

import naive
import pytest
from conftest import as_bytes, entries, write
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm import NgramError, NgramWarning

ARPA = """\\data\\
ngram 1=5
ngram 2=3
ngram 3=1

\\1-grams:
-1.0\t<unk>\t0
-99\t<s>\t-0.5
-0.7\t</s>\t0
-0.4\ta\t-0.25
-0.6\tb\t0.125

\\2-grams:
-0.3\t<s> a\t-0.1
-0.2\ta b\t-0.15
-0.35\tb </s>\t0

\\3-grams:
-0.05\t<s> a b

\\end\\
"""


def load(text):
    return ngram_lm.load(write("any.name", text))


def test_back_off_worked_by_hand():
    # <s> a; <s> a b; then a after "a b" backs off twice; then </s> after "a" once.
    assert load(ARPA).score("a b a") == approx(-0.3 - 0.05 + (-0.15 + 0.125 - 0.4) + (-0.25 - 0.7))


@pytest.mark.parametrize(
    "text",
    [
        ARPA.replace("\t", "  ").replace("\n", " \n").replace("ngram 1=", "ngram  1=   "),
        ARPA.replace("\n\n", "\n")[:-1],
        "\ufeff" + ARPA.replace("\n", "\r\n"),
        gzip.compress(ARPA.encode()),
        b"# caf\xe9: starts with \\data\\\nngram 1=nr\n\\1-grams:\n\\end\\ it\n"
        + ARPA.encode()
        + b"more\xff",
        ARPA.replace("-0.3\t<s> a\t-0.1\n", "").replace(
            "b </s>\t0\n", "b </s>\n-3E-1\t<s> a\t-.1\n"
        ),
        ARPA.replace("<unk>", "<UNK>").replace("-99", "-inf").replace("\t0\n", "\n"),
        ARPA.replace("0.125", "+0.12500000000000000000").replace("-0.05", "-5.0e-02"),
    ],
)
def test_forms_that_read_the_same(text):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert as_bytes(load(text)) == as_bytes(load(ARPA))


@pytest.mark.parametrize(
    ("old", "new", "message", "score"),
    [
        ("-0.05\t", "0.05\t", "positive", -0.3 + 0 - 0.5),
        ("<s> a b", "<s> a b\t-3", "top order", -0.3 - 0.05 - 0.5),
        ("ngram 2=3", "ngram 2=99999999999999", "header", -0.3 - 0.05 - 0.5),
        ("-0.7\t</s>\t0\n", "-0.7\t</s>\t0\n" * 2, "header", -0.3 - 0.05 - 0.5),
        ("-0.3\t<s> a\t-0.1\n", "", "missing prefix", -0.9 - 0.05 - 0.5),
    ],
)
def test_faults_that_are_mended_with_a_warning(old, new, message, score):
    with pytest.warns(NgramWarning, match=message):
        assert load(ARPA.replace(old, new)).score("a b") == approx(score)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("-0.7\t</s>\t0\n", "-0.7\t</s>\t0\n-1\t</s>\t0\n", "lines 9 and 10"),
        ("<s> a b\n", "<s> a b\n-1 b b a\n-2 b b a\n", "lines 20 and 21"),
        ("-0.2\t", "nan\t", "line 15.*NaN"),
        ("-0.15", "NaN", "line 15.*NaN"),
        ("-0.2\t", "-0,2\t", "line 15.*not a number"),
        ("a b\t", "a zebra\t", "line 15.*'zebra' has no unigram"),
        ("<s> a b", "<s> a", "line 19.*3 word"),
        ("</s>", "c", "</s>"),
        ("\\end\\", "", r"line 21.*cut short.*\\end"),
        ("\\data\\", "", "not a model"),
        ("\\3-grams", "\\99-grams", "limit"),
        ("\\3-grams", "\\1-grams", "line 18.*out of place"),
        ("\\data\\", "iARPA\n\\data\\", "IRSTLM"),
        ("\\data\\", "blmt 3 5 3 1", "IRSTLM"),
        ("\\data\\", "mmap lm http://kheafield.com/code format version 5", "KenLM binary"),
    ],
)
def test_faults_that_are_refused(old, new, message):
    with pytest.raises(NgramError, match=message):
        load(ARPA.replace(old, new))


def test_special_words():
    closed = load(ARPA.replace("-1.0\t<unk>\t0\n", ""))
    result = closed.evaluate(["a z"])
    assert (closed.ngrams[0], result.zero_probability, result.perplexity) == (4, 1, math.inf)
    assert result.perplexity_excluding_oov == approx(10**0.5)
    both = load(ARPA.replace("-0.4\ta", "-2\t<UNK>\n-0.4\ta"))
    assert (both.prob("<UNK>"), both.prob("z")) == approx((0.01, 0.1))
    assert load(ARPA.replace("-0.6\tb", "-99\tb")).prob("b") == 0


def test_an_arpa_file_in_another_encoding():
    path = write("m.arpa", ARPA.replace(" b", " 茶").replace("\tb", "\t茶").encode("gb18030"))
    with pytest.raises(NgramError, match="encoding"):
        ngram_lm.load(path)
    assert ngram_lm.load(path, encoding="gb18030").score("a 茶") == load(ARPA).score("a b")


ngrams = st.lists(st.sampled_from(["a", "b", "c", "<s>"]), min_size=2, max_size=4).map(tuple)
values = st.tuples(st.integers(-300, -200), st.integers(-50, 50)).map(
    lambda x: (x[0] / 100, x[1] / 100)
)


@given(st.dictionaries(ngrams, values, max_size=20), st.lists(st.sampled_from("abc"), max_size=9))
def test_any_gaps_score_as_the_definition_says(table, sentence):
    table |= {(word,): (-2.5, -0.3) for word in ("<s>", "</s>", "a", "b", "c")}
    sections = (
        f"\\{n}-grams:\n"
        + "".join(f"{p} {' '.join(g)} {b}\n" for g, (p, b) in table.items() if len(g) == n)
        for n in range(1, 5)
    )
    model, line = load("\\data\\\n" + "".join(sections) + "\\end\\"), ("<s>", *sentence, "</s>")
    expected = sum(
        naive.back_off(table, line[max(i - 3, 0) : i], line[i]) for i in range(1, len(line))
    )
    assert model.score(sentence) == approx(expected, abs=1e-4)
    assert sum(math.log10(model.prob(line[i], line[:i])) for i in range(1, len(line))) == approx(
        expected, abs=1e-4
    )
    written = entries(model)
    assert all(g[1:] in written and g[:-1] in written for g in written if len(g) > 1)
    assert ngram_lm.load("entries.arpa").score(sentence) == approx(expected, abs=1e-4)


@pytest.mark.parametrize("method", ["modified-kneser-ney", "mle"])
def test_arpa_as_we_write_it(method, emma):
    model = ngram_lm.train(emma[:200], 3, method, output="m.arpa")
    header, *sections, end = Path("m.arpa").read_bytes().decode().split("\n\n")
    assert header.split("\n") == [
        "\\data\\",
        *(f"ngram {n}={c}" for n, c in enumerate(model.ngrams, 1)),
    ]
    assert end == "\\end\\\n"
    number = r"(-99|-?\d+\.\d{7})"
    for n, (section, count) in enumerate(zip(sections, model.ngrams, strict=True), 1):
        title, *lines = section.split("\n")
        pattern = number + "\t" + " ".join([r"\S+"] * n) + f"\t{number}" * (n < 3)
        assert (title, len(lines)) == (f"\\{n}-grams:", count)
        assert all(re.fullmatch(pattern, line) for line in lines)


insertions = st.one_of(
    st.binary(max_size=2),
    st.sampled_from([b"\n", b" a", b"9e9", b"-", b"\\2-grams:\n", b"\\5-grams:\n"]),
)
edits = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 12), insertions), min_size=1, max_size=3)


def edited(content, changes):
    for place, removed, inserted in changes:
        at = int(place * len(content))
        content = content[:at] + inserted + content[at + removed :]
    return content


@given(edits)
def test_an_edited_arpa_file_gives_a_model_or_an_error(changes):
    model = None
    with suppress(NgramError):
        model = load(edited(ARPA.encode(), changes))
    if model is not None:
        assert not math.isnan(model.score("a b a z"))
        assert len(entries(model)) >= sum(model.ngrams)
