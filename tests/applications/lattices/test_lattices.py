"""Viterbi's search equals brute force; and the three jobs that it serves."""

import itertools
import json
import math
import random

import pytest
from conftest import FEW_COUNTS, ROOT, cli, expects, write
from pytest import approx

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.applications.lattices import alternatives, segmenting, viterbi

pytestmark = expects(FEW_COUNTS, "out of vocabulary", "ARPA cannot store")

WORDS = ["she", "was", "very", "not", "the", "of", "i", "am", "zorblax", "blorf", "to be"]
CHINESE = [
    "中国 人民 热爱 和平",
    "中 国人 很 多",
    "人民 中国 的 人",
    "研究 生命 的 起源",
    "他 是 研究生",
]


@pytest.fixture(scope="module")
def poems():
    return ngram_lm.train(ROOT / "corpora/tang-poems.txt", tokenizer="chars")


def paths(edges, node, last):
    if node == last:
        yield (), 0
    for start, end, word, score in edges:
        if start == node:
            yield from (((word, *x), score + y) for x, y in paths(edges, end, last))


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("tokenizer", ["whitespace", "chars"])
def test_edges_equal_brute_force(emma, tokenizer, seed, monkeypatch):
    monkeypatch.setattr(alternatives, "_ROOM", 2 if seed % 2 else 1024)
    model, draw = ngram_lm.train(emma[:300], 3, tokenizer=tokenizer), random.Random(seed)
    spans = [(i, i + 1) for i in range(5)] * 2 + [
        sorted(draw.sample(range(6), 2)) for _ in range(6)
    ]
    edges = [(10 * a, 10 * b, draw.choice(WORDS), -draw.random()) for a, b in spans]
    markers, expected = {"bos": seed % 3 > 0, "eos": seed % 4 > 0}, {}
    for words, score in paths(edges, 0, 50):
        total = score + model.score(" ".join(words), **markers)
        expected[words] = max(total, expected.get(words, -math.inf))
    ranked = sorted(expected.values(), reverse=True)
    assert model.best_path(edges=edges, **markers).log10_prob == approx(ranked[0], abs=1e-4)
    for count in 4, 10**4:
        found = model.best_path(edges=edges, nbest=count, **markers)
        assert [x.log10_prob for x in found] == approx(ranked[:count], abs=1e-4)
        assert [expected[tuple(x.words)] for x in found] == approx(ranked[:count], abs=1e-4)
        assert len({tuple(x.words) for x in found}) == len(found)


def test_many_candidates_equal_brute_force(austen):
    slots = [austen.vocabulary[k::250] for k in (3, 4, 5)]
    sentences = list(map(list, itertools.product(*slots)))
    assert austen.best_path(slots).words == sentences[austen.score_batch(sentences).argmax()]


def test_the_forms_of_a_position(austen):
    found = austen.best_path([["she", "sea"], {"knew": -0.4, "new": -0.2}, ["", "of of"], "it"])
    assert found.words == ["she", "knew", "it"]
    assert found.log10_prob == approx(austen.score("she knew it") - 0.4)
    assert austen.best_path([]) == ([], approx(austen.score("")))


def test_a_word_of_probability_zero_does_not_hide_the_rest(emma):
    closed = ngram_lm.train(emma, closed_vocabulary=True)
    assert closed.best_path(["zorblax", ["sea", "she"], ["new", "knew"]]).words[1:] == [
        "she",
        "knew",
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "give either"),
        ({"candidates": "a b"}, "takes a list"),
        ({"candidates": [["a"], []]}, "position 1 has no candidate"),
        ({"candidates": [[1]]}, "must be a str"),
        ({"candidates": [[["a"]]]}, "must be a str"),
        ({"candidates": [{"a": math.nan}]}, "must be a number"),
        ({"candidates": [{"a": math.inf}]}, "is infinite"),
        ({"candidates": ["a"], "nbest": 0}, "nbest= must be from 1"),
        ({"edges": [(0, 1)]}, "an edge is"),
        ({"edges": [(1, 1, "a", 0)]}, "does not end after"),
        ({"edges": [(0, 1, "a", 0), (2, 3, "a", 0)]}, "no path"),
    ],
)
def test_bad_lattices(austen, given, message):
    with pytest.raises(NgramError, match=message):
        austen.best_path(**given)


PINYIN = {"ming": "名明命", "yue": "月乐越", "guang": "广光"}


@pytest.mark.parametrize(
    "content",
    [
        "".join(f"{x}\t{y}\n" for x in PINYIN for y in PINYIN[x]),
        "\ufeff" + "\r\n".join(f"{x}\t{y}\t0.5" for x in PINYIN for y in PINYIN[x]),
        "".join(f"{x}\t{y} .5\n" for x in PINYIN for y in PINYIN[x]),
        "".join(f"{x} {' '.join(y)}\n\n" for x, y in PINYIN.items()),
        "".join(f"{x} {' 0.5 '.join(y)} 1e-1\n" for x, y in PINYIN.items()),
        "ming yue\t明月\nming\t名\nyue\t月\nguang\t光\n",
        "ming yue guang\t明月光\n",
    ],
)
def test_the_formats_of_a_map(poems, content):
    lines = ["床前 ming yue guang", "", "ming yue guang Python 3"]
    assert poems.disambiguate(lines, map=write("m.tsv", content)) == [
        "床前明月光",
        "",
        "明月光Python 3",
    ]


def test_a_map_that_could_be_read_in_two_ways_says_how(poems):
    with pytest.warns(NgramWarning, match="SRILM's format"):
        assert poems.disambiguate("ming yue", map=write("m", "ming\t名 明\nyue\t月 乐\n")) == "明月"


@pytest.mark.parametrize("content", ["a\tb\t2\na\tc\n", "a\tb\na\n", "a\tb\tc\td\na\tb\n", "\n"])
def test_bad_maps(poems, content):
    with pytest.raises(NgramError, match=r"line \d: a map's line|is empty"):
        poems.disambiguate("a", map=write("m.tsv", content))


def test_a_maps_probabilities_and_phrases(austen):
    found = austen.disambiguate("x knew", map={"x": {"she": 1e-9, "the sea": 0.5}}, nbest=5)
    assert [x.text for x in found] == ["the sea knew", "she knew"]
    assert found[1].log10_prob == approx(austen.score("she knew") - 9)


def test_the_same_line_counts_once(poems):
    found = poems.disambiguate("a b", map={"a b": "明月", "a": "明", "b": ["月", "日"]}, nbest=5)
    assert [x.text for x in found] == ["明月", "明日"]


@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars"])
def test_restoring(tokenizer):
    corpus = ["Il a été à Paris", "Elle a été à Łódź", "Il a vu le côté", "la côte est à Paris"]
    model = ngram_lm.train(corpus, 5, tokenizer=tokenizer)
    assert (
        model.disambiguate(" elle a ete a  lodz", restore="case,accents") == " Elle a été à  Łódź"
    )
    assert model.disambiguate("IL A ETE A paris, 3!", restore="accents") == "IL A ÉTÉ À paris, 3!"
    assert model.disambiguate("il a ete a PARIS", restore=["case"])[::9] == "Ia"
    assert model.disambiguate("le côte\u0301", restore="accents") == "le côté"


def test_restoring_capitals_in_prose():
    model = ngram_lm.train(ROOT / "corpora/emma.txt", tokenizer="words", split_sentences=True)
    right = "I don’t know, Mr. Knightley. She went to London with Emma's father and zorblax."
    assert model.disambiguate(right.lower(), restore="case") == right


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({}, "give one of"),
        ({"restore": "case"}, "a model with capitals"),
        ({"restore": "accents"}, "have accents"),
        ({"restore": "commas"}, "not 'commas'"),
        ({"map": ["a"]}, "is a file, or a dict"),
        ({"map": {"a": {"b": -1}}}, "from 0 to 1"),
    ],
)
def test_bad_requests(austen, given, message):
    with pytest.raises(NgramError, match=message):
        austen.disambiguate("a", **given)


@pytest.mark.parametrize("seed", range(6))
def test_segmenting_equals_brute_force(seed, monkeypatch):
    monkeypatch.setattr(segmenting, "_BLOCK", 3 if seed % 2 else 1000)
    monkeypatch.setattr(segmenting, "_MARGIN", math.inf)
    model = ngram_lm.train(CHINESE, 3)
    text = "".join(
        random.Random(seed).choices(["中国", "人", "研究", "生", "命", "龘", "é", "-"], k=6)
    )
    text = text.replace("éé", "é-")  # Latin letters side by side are never cut.
    raised = model._segmenter._words.trie.log10_raise

    def score(words):
        unknown = [word for word in words if word not in model.vocabulary]
        is_listed = all(len(word) <= 3 for word in unknown)
        return (
            model.score(words, spell_oov=True) + raised * len(unknown) if is_listed else -math.inf
        )

    marks = itertools.product(["", " "], repeat=len(text) - 1)
    every = ["".join(map("".join, zip(text, [*x, ""]))).split() for x in marks]
    assert score(model.segment(text)) == approx(max(map(score, every)), abs=1e-4)


def test_segmenting_loses_nothing():
    model = ngram_lm.train([*CHINESE, "Dna 研究 ，"], lowercase=True)
    assert model.segment("研究生命的起源") == ["研究", "生命", "的", "起源"]
    assert model.segment("他是研究　生\n中国DNA研究") == [
        "他",
        "是",
        "研究",
        "生",
        "中国",
        "DNA",
        "研究",
    ]
    assert model.segment("") == []
    assert model.segment("龘，龘，")[:3] == ["龘", "，", "龘"]
    odd = "中国iPhone15人民e\u0301👍🏽<s>\ufeff\0"
    assert "".join(model.segment(odd)) == odd
    assert any("iPhone15" in word for word in model.segment(odd))


def test_segmenting_other_scripts(austen, poems):
    assert austen.segment("shewasverywell") == ["she", "was", "very", "well"]
    thai = ngram_lm.train(["ฉัน กิน ข้าว", "เขา ดื่ม น้ำ", "ฉัน ดื่ม ชา"])
    assert thai.segment("เขากินน้ำ") == ["เขา", "กิน", "น้ำ"]
    with pytest.raises(NgramError, match="needs a model of words"):
        poems.segment("床前")


def test_long_lines_keep_only_the_live_paths(poems, monkeypatch):
    sizes, with_room = [], viterbi.with_room
    monkeypatch.setattr(viterbi, "with_room", lambda *x: sizes.append(len(x[0])) or with_room(*x))
    model = ngram_lm.train(CHINESE)
    assert model.segment("中国人民热爱和平" * 12_500) == ["中国", "人民", "热爱", "和平"] * 12_500
    wide = {
        x: dict.fromkeys(poems.vocabulary[100:130], 1e-9) | {y: 1} for x, y in zip(PINYIN, "明月光")
    }
    assert poems.disambiguate("ming yue guang " * 1000, map=wide) == "明月光" * 1000
    assert 0 < max(sizes) < 200_000


def test_the_commands(poems):
    poems.save("p.nglm"), ngram_lm.train(CHINESE, output="w.arpa")
    write("m.tsv", "".join(f"{x}\t{y}\n" for x in PINYIN for y in PINYIN[x]))
    found = cli("segment", "w.arpa", stdin="研究生命的起源\r\n\n  他是 研究生").stdout
    assert found == "研究 生命 的 起源\n\n他 是 研究生\n"
    command = "disambiguate", "p.nglm", "--map", "m.tsv"
    assert cli(*command, "--ids", stdin="yue ming yue\n\nb x").stdout == "yue 明月\n\nb x\n"
    rows = cli(*command, "--nbest", 2, "--format", "jsonl", stdin="ming yue\n").stdout.splitlines()
    expected = {"line": 1, "rank": 1, "text": "明月", "log10_prob": approx(poems.score("明月"))}
    assert len(rows) == 2 and json.loads(rows[0]) == expected
