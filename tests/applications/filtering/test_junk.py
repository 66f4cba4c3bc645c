"""Whatever the model and the tokenizer, prose must rank above junk."""

import json
import random
import string
import warnings

import numpy as np
import pytest
from conftest import FEW_COUNTS, ROOT, cli, expects, write
from subword_files import METASPACE, sentencepiece_model, tokenizer_json, wordpiece_json

import ngram_lm
from ngram_lm import NgramError, NgramWarning

WORDS = {"tokenizer": "words", "lowercase": True, "split_sentences": True}
KINDS = {
    "whitespace": {},
    "words": WORDS,
    "chars": {"tokenizer": "chars", "order": 5},
    "compact": WORDS | {"compact": True},
    "trained <unk>": WORDS | {"min_count": 2},
    "closed vocabulary": WORDS | {"closed_vocabulary": True},
    "mle": WORDS | {"smoothing": "mle"},
    "no markers": WORDS | {"bos": False, "eos": False},
    "classes": WORDS | {"classes": True},
    "mixture": WORDS,
    "unigram pieces": {"tokenizer": sentencepiece_model},
    "byte pieces": {"tokenizer": lambda: sentencepiece_model(model_type="bpe", byte_fallback=True)},
    "BPE": {"tokenizer": lambda: tokenizer_json(pre_tokenizer=METASPACE), "order": 5},
    "WordPiece": {"tokenizer": wordpiece_json},
}
EXPECTED = FEW_COUNTS, "pay for their spelling", "out of vocabulary"


def paragraphs(name):
    lines = (ROOT / "corpora" / name).read_text(encoding="utf-8").split("\n")
    return [line for line in lines if len(line) > 300]


EMMA = paragraphs("emma.txt")
CORPUS, PROSE = EMMA[:-30], EMMA[-30:]
RANDOM = random.Random(0)
JUNK = {
    "shuffled": lambda words: RANDOM.sample(words, len(words)),
    "random letters": lambda words: [
        "".join(RANDOM.choices(string.ascii_lowercase, k=len(word))) for word in words
    ],
    "Cyrillic": lambda words: ["".join(chr(0x430 + ord(c) % 32) for c in x) for x in words],
    "Chinese": lambda words: ["".join(chr(0x4E00 + ord(c)) for word in words for c in word)],
    "one word": lambda words: ["Go", *[RANDOM.choice(["carriage", "the"])] * len(words)],
}


@expects(*EXPECTED)
@pytest.mark.parametrize("kind", KINDS)
def test_prose_ranks_first(kind):
    options = dict(KINDS[kind])
    if callable(options.get("tokenizer")):
        options["tokenizer"] = write("pieces", options["tokenizer"]())
    model = ngram_lm.train(CORPUS, **options)
    if kind == "mixture":
        model = ngram_lm.mix([model, ngram_lm.train(CORPUS[:20], 2, **options)], [0.7, 0.3])
    for name, spoil in JUNK.items():
        texts = [" ".join(spoil(text.split())) for text in PROSE] + PROSE
        kept = list(model.filter(texts, keep=0.5, max_oov=1))
        assert len(set(kept) & set(PROSE)) >= 26, name
        ranking = np.argsort(model.score_documents(texts)["perplexity"], kind="stable")
        assert name == "one word" or kept == [
            texts[index] for index in sorted(ranking[: len(PROSE)])
        ]


def test_a_model_with_a_cache_is_refused(emma, austen):
    cached = ngram_lm.train(emma[:3000], 2, cache=True)
    for model, general in ((cached, None), (austen, cached)):
        with pytest.raises(NgramError, match="rewards repetition"):
            model.filter(["a"], keep=0.5, against=general)


@expects(*EXPECTED)
def test_documents_follow_the_rule_of_filter_and_lines_do_not(emma):
    model, text = ngram_lm.train(emma[:2000], 2, min_count=2, output="m.nglm"), "she was zorblax"
    plain, spelled = model.score(text), model.score(text, spell_oov=True)
    assert model.score_documents([text])["log10_prob"] == pytest.approx(spelled)
    assert model.score_documents([text], spell_oov=False)["log10_prob"] == pytest.approx(plain)
    record, field = json.dumps({"text": text}), ("--field", "text")
    for stdin, options, expected in [
        (text, (), plain),
        (record, field, spelled),
        (record, (*field, "--no-spell-oov"), plain),
    ]:
        row = json.loads(cli("score", "m.nglm", "--format", "jsonl", *options, stdin=stdin).stdout)
        assert row["log10_prob"] == pytest.approx(expected, abs=1e-4)


@expects("ARPA cannot store")
@pytest.mark.parametrize(
    ("given", "missing"),
    [
        ({}, 'tokenizer="words", split_sentences=True, lowercase=True'),
        ({"lowercase": True}, 'tokenizer="words", split_sentences=True, give'),
        ({"tokenizer": "words"}, "with lowercase=True"),
        (WORDS, None),
    ],
)
def test_text_options_that_were_not_repeated_are_named(given, missing):
    ngram_lm.train(CORPUS, output="m.arpa", **WORDS)
    model = ngram_lm.load("m.arpa", **given)
    for call in (model.evaluate, model.score_batch, model.score_documents):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", NgramWarning)
            call(PROSE)
        assert [missing in str(each.message) for each in caught] == [True] * bool(missing)
