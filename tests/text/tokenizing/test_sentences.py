import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

from ngram_lm.text.tokenizing.abbreviations import ABBREVIATIONS
from ngram_lm.text.tokenizing.sentences import mark_sentences

PARTS = [
    "It",
    "was",
    "Mr",
    "E",
    "no",
    "5",
    "好",
    "</s>",
    "--",
    ". ",
    *".?。」\"'“),  ",
]
lines = st.lists(st.sampled_from(PARTS), max_size=14).map("".join)


@pytest.mark.parametrize(
    "sentences",
    [
        ["It rained.", "Did it?!", "Yes!", "so it did.", "and again"],
        ["Mr. Knightley met Dr. He and mrs. Weston."],
        ["J. A. Smith paid 3.14 for No. 5 in the U.S. on Monday."],
        ["He said no.", "So did I.", "Harriet didn't.", "Jane wept."],
        ["She left the U.S.", "The rest stayed with Mr. E.", "He was glad."],
        ["Pens, ink, etc. were sold in 1815.", "Emma bought some."],
        ['"Go."', '"Why?" she asked.', "(He went.)", "_Good._", "Yes"],
        ["“Go.”", "“No.”", "„Ja.“", "Gut."],
        ['"Go."', "--He went."],
        ["Well... perhaps . . . not...", "But why?"],
        ['" Go . "', "He went . ' \""],
        ["<s> One.", "Two. </s> "],
        ["One. <s>"],
    ],
)
def test_spaced_sentences(sentences):
    assert mark_sentences(" ".join(sentences)).split("\r") == sentences


def test_chinese_and_japanese():
    sentences = [
        "下雨了。",
        "“真的？！”",
        "「はい。」",
        '他说"好。"',
        "走吧。",
    ]
    assert mark_sentences("".join(sentences)).split("\r") == sentences


@given(st.lists(st.sampled_from(["Emma", "ran", "Mr.", "etc.", "home.", "12.", "why?", "Oh!"])))
def test_agrees_with_punkt_on_plain_prose(words):
    parameters = PunktParameters()
    parameters.abbrev_types.update(ABBREVIATIONS)
    line = " ".join(["So", *words, "end"])
    assert mark_sentences(line).split("\r") == PunktSentenceTokenizer(parameters).tokenize(line)


@given(lines)
def test_nothing_is_lost_and_no_sentence_is_empty(line):
    marked = mark_sentences(line)
    assert "".join(marked.split()) == "".join(line.split())
    if "\r" in marked:
        assert all(sentence.strip() not in ("", "</s>") for sentence in marked.split("\r"))


@given(st.lists(lines, max_size=4), st.sampled_from(["\n", "\r", "\r\n"]))
def test_lines_are_independent(text, end):
    assert mark_sentences(end.join(text)) == end.join(map(mark_sentences, text))


@given(lines, st.sampled_from(["  ", "\t", "\0", "\xa0", "\u3000", "\ufeff", " " * 40]))
def test_any_white_space_gives_the_same_boundaries(line, space):
    marked = mark_sentences(line.replace(" ", space))
    assert re.sub(f"(?:{space})+", " ", marked) == re.sub(" +", " ", mark_sentences(line))


@pytest.mark.parametrize("unit", ["a", ".", ". ", " ", '"', "a.", "-", "。"])
def test_a_long_run_is_one_sentence(unit):
    line = "So." + unit * 100_000
    assert mark_sentences(line) == line
