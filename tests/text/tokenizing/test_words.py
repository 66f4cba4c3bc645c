import re
import subprocess
import sys

import pytest
from conftest import ROOT
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize import NLTKWordTokenizer

from ngram_lm.text.tokenizing import words
from ngram_lm.text.tokenizing.words import split_words

PARTS = [
    "it",
    "Mr",
    "I",
    "s",
    "n't",
    "cannot",
    "Wanna",
    "tis",
    "3",
    "é",
    "<unk>",
    *",:'`-_(?$ ",
]


def chunks_of(parts):
    return st.lists(st.sampled_from(parts), max_size=8).map("".join)


@pytest.mark.parametrize(
    ("chunk", "tokens"),
    [
        ("", ""),
        ("Well,  don't!", "Well , do n't !"),
        ("cannot", "can not"),
        ("I. no. it. a. 1815.", "I . no . it . a . 1815 ."),
        ("it.--She", "it . -- She"),
        ('"it."', '" it . "'),
        ("_her_. _her._", "_her_ . _her . _"),
        ("Emma's. don't.", "Emma 's . do n't ."),
        ("(Mr. E.'s)", "( Mr. E. 's )"),
        ("etc.,", "etc. ,"),
        ("$3.14.", "$ 3.14 ."),
        ("so...then…", "so ... then ..."),
        ("“It’s—so.”", '" It \'s -- so . "'),
        ("(<unk>),<s>x</s>.", "( <unk> ) , <s> x </s> ."),
        ("<b>", "< b >"),
        ("好.好。", "好.好 。"),
        ("a,\0b", "a , b"),
    ],
)
def test_examples(chunk, tokens):
    assert split_words([chunk]) == [tokens]


def test_whole_tokens_stay_as_they_are():
    text = "3.14 .5 1,000 U.S. u.s. Mr. mr. Ph.D. e.g. J. n't 's 'll `` '' \" -- ... example.com"
    assert split_words(text.split()) == text.split()


@given(st.lists(chunks_of([*PARTS, *'."’\0']) | st.text(max_size=8), max_size=8))
def test_a_chunk_depends_on_neither_its_neighbours_nor_the_cache(chunks):
    alone = [words._tokenize([chunk])[chunk] for chunk in chunks]
    assert split_words(chunks) == split_words(chunks) == alone
    assert all(tokens == " ".join(tokens.split()) for tokens in alone)


@given(chunks_of([part for part in PARTS if part not in ("<unk>", " ")]))
def test_agrees_with_nltk_away_from_stops_and_double_quotes(chunk):
    if "''" not in chunk:
        assert split_words([chunk])[0].split() == NLTKWordTokenizer().tokenize(f" {chunk} ")


@given(chunks_of([*PARTS, ".", "gonna", "LEMME"]))
def test_nltk_would_not_alter_what_skips_it(chunk):
    for piece in words._pieces(chunk):
        if not words._needs_nltk(piece) and not words._OWN_TOKENS.fullmatch(piece):
            assert words._ask_nltk([piece]) == [piece]


@pytest.mark.parametrize("fold", [str, str.lower])
def test_no_stop_sticks_to_an_ordinary_word_of_emma(fold):
    text = fold((ROOT / "corpora" / "emma.txt").read_text(encoding="utf-8"))
    tokens = " ".join(split_words(list(set(text.split())))).lower().split()
    stuck = {token.strip("_") for token in tokens if re.search(r"\w\.|\.\w", token)}
    abbreviations = {"mr.", "mrs.", "dr.", "st.", "rev.", "sept.", "ult.", "etc.", "lieut."}
    assert stuck - abbreviations <= {f"{initial}." for initial in "cefklmnsw"}


@pytest.mark.parametrize("unit", ["a", ".", "a.", "a'", ",", "'", '"', "-", ".)"])
def test_a_long_run_loses_nothing(unit):
    chunk = unit * 50_000
    assert split_words([chunk])[0].replace(" ", "") == chunk


def test_the_cache_is_bounded(monkeypatch):
    monkeypatch.setattr(words, "_MAX_CACHED_CHUNKS", 10)
    chunks = [f"bounded{number}" for number in range(25)] + ["x" * 1000]
    assert split_words(chunks) == chunks
    assert len(words._cache) <= 10
    assert chunks[-1] not in words._cache


def test_plain_words_do_not_import_nltk():
    program = (
        "import sys; from ngram_lm.text.tokenizing.words import split_words;"
        "split_words(['Mr.', 'well-known', 'cat.', ',', '<unk>']);"
        "sys.exit('nltk' in str(sys.modules))"
    )
    subprocess.run([sys.executable, "-c", program], cwd=ROOT, check=True)
