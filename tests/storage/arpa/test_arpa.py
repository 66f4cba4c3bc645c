import gzip
import math
import random
import re
import warnings
from collections import Counter
from pathlib import Path

import naive
import pytest
from conftest import as_bytes, entries, expects, parse_arpa, write
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.arpa.reader import read_arpa
from ngram_lm.text.reading.files import Lines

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
        ARPA.replace("-99", "-inf").replace("\t0\n", "\n"),
        ARPA.replace("<s>", "!ENTER").replace("</s>", "!EXIT"),
        ARPA.replace("\n\n\\2", "\n\f\n\\2"),
        ARPA.replace("0.125", "+0.12500000000000000000").replace("-0.05", "-5.0e-02"),
    ],
)
def test_forms_that_read_the_same(text):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert as_bytes(load(text)) == as_bytes(load(ARPA))


@expects("the header counts")
@pytest.mark.parametrize(
    ("old", "new", "message", "score"),
    [
        ("-0.05\t", "2e-7\t", "positive", -0.3 + 0 - 0.5),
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
        ("-0.7\t</s>\t0\n", "", "line 15.*'</s>' has no unigram"),
        ("\\1-grams:", "\\end\\", "no unigrams"),
        ("\\data\\", "\\interpolated\n\\data\\", "VariKN"),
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


@expects("the header counts")
def test_special_words():
    closed = load(ARPA.replace("-1.0\t<unk>\t0\n", ""))
    result = closed.evaluate(["a z"])
    assert (closed.ngrams[0], result.zero_probability, result.perplexity) == (4, 1, math.inf)
    assert result.perplexity_excluding_oov == approx(10**0.5)
    both = load(ARPA.replace("-0.4\ta", "-2\t<UNK>\n-0.4\ta"))
    assert (both.prob("<UNK>"), both.prob("z")) == approx((0.01, 0.1))
    assert load(ARPA.replace("-0.6\tb", "-99\tb")).prob("b") == 0


def test_the_spelling_of_the_unknown_word_survives_editing():
    model = load(ARPA.replace("<unk>", "<UNK>"))
    assert model.score("a z") == load(ARPA).score("a z")
    for each in (model, model.prune(1e-9), ngram_lm.mix([model, model], [0.5, 0.5])):
        assert {("<UNK>",), ("<unk>",)} & set(entries(each)) == {("<UNK>",)}


BARE = ARPA.replace("<s>", "c").replace("</s>", "d").replace("-99", "-0.5")


def test_a_file_without_markers_is_scored_and_written_without_them():
    model = load(BARE)
    assert (model.ngrams, model.info()["bos"], model.info()["eos"]) == ([5, 3, 1], False, False)
    assert [x.log10_prob for x in model.token_scores("a b")] == approx([-0.4, -0.2])
    assert model.evaluate(["a b", "c"]).perplexity == approx(10 ** (1.1 / 3))
    assert set(entries(model)) == set(parse_arpa(BARE))
    assert sum(model.prune(max_ngrams=6).ngrams) == 6
    assert model.prune(vocab=list("abcd")).info(check=True)["max_normalization_error"] < 1e-6
    assert model.info(check=True)["max_normalization_error"] > 0.1


@expects("the header counts")
def test_bos_may_be_a_context_without_a_unigram():
    assert load(ARPA.replace("-99\t<s>\t-0.5\n", "")).score("a b") == load(ARPA).score("a b")


@expects("the header counts")
def test_htks_markers_are_ordinary_words_beside_the_usual_ones():
    model = load(ARPA.replace("-0.4\ta", "-2\t!EXIT\n-3\t!ENTER\n-0.4\ta"))
    assert (model.prob("!EXIT"), model.prob("!ENTER")) == approx((0.01, 0.001))


@pytest.mark.parametrize("word", ["b\fc", "b\v", "\fb", "\f", "a-long\fword"])
def test_a_form_feed_inside_a_word(word):
    model = load(ARPA.replace(" b", f" {word}").replace("\tb", f"\t{word}"))
    assert model.vocabulary[3:] == sorted(["a", word])
    assert model.distribution("<s> a")[model.vocabulary.index(word)] == approx(10**-0.05)
    assert model.score("a") == load(ARPA).score("a")
    assert ("<s>", "a", word) in entries(model)


def read_after_many_lines(text, heading):
    """As if 2^32 more blank lines came just before a heading."""
    head, tail = (part.encode() for part in text.split(heading))
    parts = [(head, 0), (b"\n", 2**32), (heading.encode() + tail, 0)]
    return read_arpa([Lines(x, x, range(size)) for x, size in parts], "m", Workspace())


def test_a_file_of_over_four_billion_lines():
    assert read_after_many_lines(ARPA, "\\1-grams:").ngrams == [5, 3, 1]
    with pytest.raises(NgramError, match=f"line {2**32 + 15}:"):
        read_after_many_lines(ARPA.replace("a b\t", "a zebra\t"), "\\1-grams:")
    with pytest.raises(NgramError, match="lines of 2-grams is over the limit"):
        read_after_many_lines(ARPA, "\\3-grams:")


def test_an_arpa_file_in_another_encoding():
    path = write("m.arpa", ARPA.replace(" b", " 茶").replace("\tb", "\t茶").encode("gb18030"))
    with pytest.raises(NgramError, match="encoding"):
        ngram_lm.load(path)
    assert ngram_lm.load(path, encoding="gb18030").score("a 茶") == load(ARPA).score("a b")


ngrams = st.lists(st.sampled_from(["a", "b", "c", "<s>"]), min_size=2, max_size=4).map(tuple)
values = st.tuples(st.integers(-300, -200), st.integers(-50, 50)).map(
    lambda x: (x[0] / 100, x[1] / 100)
)


@expects("the header counts", "missing prefix", "top order were ignored")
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


INSERTIONS = [b"", b"\n", b" a", b"7", b"9e9", b"-", b"\f", b"\\2-grams:\n", b"\\5-grams:\n"]


def edited(content, rng):
    for _ in range(rng.randint(1, 2)):
        at, inserted = rng.randrange(len(content)), rng.choice([*INSERTIONS, rng.randbytes(2)])
        content = content[:at] + inserted + content[at + rng.choice([0, 0, 1, 12]) :]
    return content


@expects("positive log prob", "the header counts")
def test_an_edited_arpa_file_gives_a_model_or_an_error():
    rng, tries, outcomes = random.Random(0), 4 * settings().max_examples, Counter()
    unchanged = load(ARPA).score("a b a z")
    for _ in range(tries):
        try:
            model = load(edited(ARPA.encode(), rng))
        except NgramError:
            outcomes["refused"] += 1
            continue
        assert not math.isnan(model.score("a b a z"))
        assert len(entries(model)) >= sum(model.ngrams)
        outcomes["same" if model.score("a b a z") == unchanged else "changed"] += 1
    assert min(outcomes["refused"], outcomes["same"], outcomes["changed"]) > tries / 100


@pytest.mark.parametrize("line", ["900 a", "1\ta", "900 1 a", "0.25\ta\t-0.25"])
def test_counts_or_plain_probabilities_in_arpas_layout_are_refused(line):
    with pytest.raises(NgramError, match=r"line 10: .*above 0.*holds counts"):
        load(ARPA.replace("-0.4\ta\t-0.25", line))
