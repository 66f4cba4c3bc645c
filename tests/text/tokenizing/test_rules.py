"""Markers, letter case and other scripts; and models whose words the rules no longer give."""

import warnings
from pathlib import Path

import pytest
from conftest import FEW_COUNTS, as_bytes, cli, entries, expects, write

import ngram_lm
from ngram_lm import NgramError, NgramWarning
from ngram_lm.text.tokenizing import revisions
from ngram_lm.text.tokenizing.checks import warn_if_outdated
from ngram_lm.text.tokenizing.tokenizer import Tokenizer


def tokens(text, **options):
    model = ngram_lm.train([["a"]], **options)
    found = [score.token for score in model.token_scores(text)]
    assert model.score_batch([text] * 300)[-1] == pytest.approx(model.score(text))
    return " ".join(found[:-1])


@expects(FEW_COUNTS)
@pytest.mark.parametrize("tokenizer", ["whitespace", "exact", "words", "chars"])
def test_capital_unk_is_the_unknown_word(tokenizer):
    capital, small = (ngram_lm.train([f"a {x} b"], tokenizer=tokenizer) for x in ("<UNK>", "<unk>"))
    assert as_bytes(capital) == as_bytes(small)
    assert small.score("a <UNK>") == small.score("a <unk>")
    assert "<UNK>" not in ngram_lm.train([["a", "<UNK>"]], vocab=["a", "<UNK>"]).vocabulary


@expects(FEW_COUNTS)
def test_token_lists_are_lowercased():
    model = ngram_lm.train([["The", "CAFÉ"]], lowercase=True)
    assert model.vocabulary[3:] == ["café", "the"]
    assert model.score(["THE", "Café"]) == model.score_batch([["THE", "Café"]])[0]
    assert model.score(["THE", "Café"]) == model.score("the café")
    assert model.prob("café", ["The"]) == model.prob("café", "the")


@expects(FEW_COUNTS, "out of vocabulary")
@pytest.mark.parametrize("tokenizer", ["whitespace", "exact", "words"])
def test_the_turkish_capital_i_has_one_dot_in_lower_case(tokenizer):
    assert tokens("İyi iyi i\u0307yi", tokenizer=tokenizer, lowercase=True) == "iyi iyi iyi"


@expects(FEW_COUNTS, "out of vocabulary")
@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("वह आया। मैं गया॥ हाँ", "वह आया । </s> मैं गया ॥ </s> हाँ"),
        ("वह आया।मैं", "वह आया । </s> मैं"),
        ("هل جاء؟ نعم، جاء؛ أمس.", "هل جاء ؟ </s> نعم ، جاء ؛ أمس ."),
        ("وہ آیا۔ میں گیا۔", "وہ آیا ۔ </s> میں گیا ۔"),
        ("Նա եկավ։ Ես", "Նա եկավ ։ </s> Ես"),
        ("ሰላም፣ ነው። አዎ", "ሰላም ፣ ነው ። </s> አዎ"),
        ("𑄃𑅁 𑄇 😀 𑄃", "𑄃 𑅁 </s> 𑄇 😀 𑄃"),
        ("¿Qué? ¡Sí!", "¿ Qué ? </s> ¡ Sí !"),
        ("「네」，３．１４ Ｏ．Ｋ．네", "「 네 」 ， ３．１４ Ｏ．Ｋ ． </s> 네"),
        ("col·legi צה״ל", "col·legi צה״ל"),
    ],
)
def test_stops_and_commas_of_any_script(text, expected):
    assert tokens(text, tokenizer="words", split_sentences=True) == expected


@expects(FEW_COUNTS)
@pytest.mark.parametrize("tokenizer", ["whitespace", "words", "chars"])
@pytest.mark.parametrize(
    "line", ["<s>a b</s>", "<s> <s> a b </s> </s>", "<s><s>a b</s></s>", "<s> a b </s> (utt_1)"]
)
def test_markers_as_people_write_them(tokenizer, line):
    model = ngram_lm.train(["a b"], tokenizer=tokenizer)
    assert as_bytes(ngram_lm.train([line], tokenizer=tokenizer)) == as_bytes(model)
    assert model.score(line) == model.score("a b")
    assert model.prob("b", "<s>a ") == model.prob("b", "<s> a ")


@expects(FEW_COUNTS, "out of vocabulary")
def test_doubled_markers_in_tokens_and_markers_between_words(tiny):
    assert tiny.score(["<s>", "<s>", "a", "</s>", "</s>"]) == tiny.score("a")
    assert tokens("<s>a b</s>", tokenizer="exact") == "<s>a b</s>"
    with pytest.warns(NgramWarning, match="<s> or </s> between their words"):
        ngram_lm.train(["<s> a b </s> utt_1"])


@expects(FEW_COUNTS)
def test_arpa_output_says_if_normalising_changed_tokens():
    ids = write("ids.txt", " ".join(map(chr, range(0x64, 0x64 + 1024))))
    with pytest.warns(NgramWarning, match='tokenizer="exact"'):
        ngram_lm.train(ids, 1, output="m.arpa")
    with pytest.warns(NgramWarning, match='tokenizer="exact"'):
        ngram_lm.train(ids, 1).save("m.arpa")
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".*normalisation")
        assert len(entries(ngram_lm.train(ids, 1, tokenizer="exact"))) == 1024 + 3
        ngram_lm.train(["café crème"], output="m.arpa")


@expects(FEW_COUNTS)
@pytest.mark.parametrize("options", [{}, {"tokenizer": "exact", "normalize": "ccnet"}])
def test_a_pile_of_combining_marks_is_refused(options):
    model = ngram_lm.train(["a"], **options)
    assert model.score("a" + "\u0301\u0316" * 500) < 0
    for text in ("a" + "\u0301\u0316" * 250_000, "a" + "\u0301" * 1001):
        with pytest.raises(NgramError, match="combining marks is over the limit of 1,000"):
            model.score(text)


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    "options", [{"lowercase": True}, {"tokenizer": "chars"}, {"normalize": "ccnet"}]
)
def test_options_that_put_a_models_words_out_of_reach_are_refused(options):
    model = ngram_lm.train(["GO ON 1 2 3 , ."], output="upper.arpa")
    with pytest.raises(NgramError, match="no text gives the model's words, such as 'ON'"):
        ngram_lm.load("upper.arpa", **options)
    with pytest.raises(NgramError, match="no text gives"):
        model.evaluate(["GO ON"], **options)


@expects(FEW_COUNTS)
def test_convert_refuses_them_but_not_for_a_model_with_some_capitals():
    ngram_lm.train(["GO ON"], output="upper.arpa"), ngram_lm.train(["Go on"], output="mixed.arpa")
    done = cli("convert", "upper.arpa", "-o", "m.nglm", "--lowercase", status=1)
    assert "--lowercase" in done.stderr
    assert not Path("m.nglm").exists()
    assert ngram_lm.load("mixed.arpa", lowercase=True).score("ON") < 0


def as_released(words, name="whitespace", lowercase=False, split_sentences=False):
    stored = {"name": name, "lowercase": lowercase, "split_sentences": split_sentences}
    lines = ngram_lm.train([words.split()], 1, tokenizer="exact").vocabulary.lines
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        warn_if_outdated(Tokenizer.from_dict(stored), lines, "old.nglm")
    return [str(warning.message) for warning in caught]


@expects(FEW_COUNTS)
@pytest.mark.parametrize(
    ("words", "options"),
    [
        ("<s>turn on", {}),
        ("The cat", {"lowercase": True}),
        ("i\u0307yi", {"lowercase": True}),
        ("आया।", {"name": "words"}),
        ("< UNK >", {"name": "words"}),
        ("आया ।", {"name": "chars", "split_sentences": True}),
    ],
)
def test_a_released_model_that_the_new_rules_affect_says_so(words, options):
    (message,) = as_released(words, **options)
    assert message.startswith("old.nglm was trained when")
    assert not as_released(words, "exact")
    assert not as_released("café 好 。 <b> mr.", **options)


@expects(FEW_COUNTS)
def test_a_model_says_so_only_if_a_new_nltk_behaves_otherwise(monkeypatch):
    ngram_lm.train(["आया। a"], tokenizer="words", split_sentences=True, output="words.nglm")
    ngram_lm.train(["a"], lowercase=True, output="plain.nglm")
    monkeypatch.setattr(revisions, "_nltk_version", lambda: "99")
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        ngram_lm.load("words.nglm")
        monkeypatch.setattr(revisions, "_nltk_digest", lambda: "other")
        ngram_lm.load("plain.nglm")
    with pytest.warns(NgramWarning, match=r"words\.nglm was trained when NLTK"):
        ngram_lm.load("words.nglm").save("copy.nglm")
    with pytest.warns(NgramWarning, match="train it again"):
        ngram_lm.load("copy.nglm")
