import unicodedata

import pytest
from conftest import FEW_COUNTS, expects
from hypothesis import given, settings
from hypothesis import strategies as st

import ngram_lm

CORPUS = ["She didn't go. He did.", "床前明月光，疑是地上霜。", "a b <unk> c"]
OPTIONS = [
    {"tokenizer": name, "lowercase": more, "split_sentences": more, "normalize": normalize}
    for name in ("whitespace", "exact", "words", "chars")
    for more, normalize in [(False, None), (True, None), (False, "ccnet")]
]
PARTS = [
    *(
        "She",
        "didn't",
        "go",
        "e\u0301",
        "İ",
        "…",
        "“",
        "”",
        "—",
        "月",
        "光",
        "한",
        "\u1112\u1161\u11ab",
    ),
    *(
        ".",
        "。",
        ",",
        '"',
        "--",
        "<s>",
        "</s>",
        "<unk>",
        "▁",
        "(1)",
        *"\t\n\0\xa0\u3000\ufeff",
        *" " * 8,
    ),
]


@pytest.fixture(scope="session", params=OPTIONS, ids=lambda x: "-".join(map(str, x.values())))
def model(request):
    return ngram_lm.train([line.split() for line in CORPUS], 3, "witten-bell", **request.param)


def words(text, **options):
    model = ngram_lm.train([["a"]], **options)
    return [score.word for score in model.word_scores(text)]


@settings(max_examples=settings().max_examples // 2)
@given(line=st.lists(st.sampled_from(PARTS), max_size=12).map("".join), eos=st.booleans())
def test_a_lines_words_add_up_to_its_score(model, line, eos):
    scores = model.word_scores(line, eos=eos)
    assert sum(x.log10_prob for x in scores) == pytest.approx(model.score(line, eos=eos))
    assert all(
        x.word == line[x.start : x.end] or (x.word, x.end) == ("</s>", x.start) for x in scores
    )
    offsets = [offset for x in scores for offset in (x.start, x.end)]
    assert offsets == sorted(offsets)


@expects(FEW_COUNTS)
@given(st.lists(st.lists(st.sampled_from([*PARTS[:9], "."]), min_size=1, max_size=4).map("".join)))
def test_each_word_sums_its_own_tokens(runs):
    model = ngram_lm.train(CORPUS[:1], tokenizer="words", lowercase=True)
    line = " \xa0".join(runs)
    scores, total = model.word_scores(line, eos=False), 0
    assert [score.word for score in scores] == runs
    for score in scores:
        total += score.log10_prob
        assert total == pytest.approx(model.score(line[: score.end], eos=False))


def test_offsets_and_figures(tiny):
    first, second, end = tiny.word_scores(" a  e\u0301")
    assert first == ("a", 1, 2, pytest.approx(-0.2218487), pytest.approx(0.7369656), False)
    assert (second.word, second.start, second.end, second.oov) == ("e\u0301", 4, 6, True)
    assert (end.word, end.start, end.end) == ("</s>", 6, 6)
    assert [x[:3] for x in tiny.word_scores(["a", "b\xa0c"], eos=False)] == [
        ("a", 0, 1),
        ("b\xa0c", 2, 5),
    ]


def test_a_spelled_word_pays_for_its_spelling(tiny):
    plain, spelled = (tiny.word_scores("a zebra", spell_oov=x) for x in (False, True))
    assert spelled[0] == plain[0]
    assert spelled[1].log10_prob < plain[1].log10_prob - 5


@expects(FEW_COUNTS)
def test_markers_are_no_words():
    assert words("<s>a b</s> (utt_1)") == words("<s> <s> a b </s>") == ["a", "b", "</s>"]


@expects(FEW_COUNTS)
def test_a_sentence_may_end_inside_a_run_of_characters():
    found = words('"Go."--He didn’t. No', tokenizer="words", split_sentences=True)
    assert found == ['"Go."', "</s>", "--He", "didn’t.", "</s>", "No", "</s>"]


@expects(FEW_COUNTS)
def test_with_chars_or_without_spaces_a_word_is_a_token():
    decomposed = [unicodedata.normalize("NFD", letter) for letter in "é한"]
    expected = ["a", "  ", *decomposed, "<unk>", "月", " ", "ก", "ั", "</s>"]
    assert words(" " + "".join(expected[:-1]), tokenizer="chars") == expected
    assert words("月光，好 it's", tokenizer="words") == ["月光", "，", "好", "it's", "</s>"]
