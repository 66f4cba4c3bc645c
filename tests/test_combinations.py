"""Draws training options, a tokenizer, a storage and an input format. All calls must agree."""

import csv
import json
import math
import warnings
from pathlib import Path
from string import ascii_lowercase

import numpy as np
import pandas as pd
from conftest import novel, write
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx
from subword_files import METASPACE, sentencepiece_model, tokenizer_json

import ngram_lm
from ngram_lm import NgramWarning
from ngram_lm.training.smoothing import METHODS

LINES = novel("emma.txt")
PIECES = {
    "unigram.model": sentencepiece_model(),
    "tokenizer.json": tokenizer_json(pre_tokenizer=METASPACE),
}
WORDS = ["she", "was", "very", "Emma", "of", "the", ",", ".", "zorblax", "你好", "<unk>"]
FORMS = ["list", "text", "ids", "jsonl", "csv", "tsv", "parquet", "conllu", "vertical"]
sentences = st.lists(st.sampled_from([*WORDS, "<s>", "</s>"]), min_size=1, max_size=8)
training_options = st.fixed_dictionaries(
    {
        "order": st.integers(1, 4),
        "smoothing": st.sampled_from([name for name in METHODS if name != "learned"]),
        "tokenizer": st.sampled_from(["whitespace", "exact", "words", "chars", *PIECES]),
    },
    optional={
        "lowercase": st.just(True),
        "split_sentences": st.just(True),
        "min_count": st.just(2),
        "closed_vocabulary": st.just(True),
        "bos": st.just(False),
        "eos": st.just(False),
    },
)


def as_file(lines, form):
    """The text and the options that read it."""
    if form == "list":
        return lines, {}
    if form == "text":
        return write("a.txt", "\r\n".join(lines)), {}
    if form == "ids":
        return write("a.txt", "".join(f"utt{i} {x}\n" for i, x in enumerate(lines))), {"ids": True}
    if form in ("conllu", "vertical"):
        row = "{}\t{}" + "\t_" * 8 + "\n" if form == "conllu" else "{1}\tTAG\n"
        blocks = ("".join(row.format(*x) for x in enumerate(line.split(), 1)) for line in lines)
        return write("a.txt", "\n".join(blocks)), {"input_format": form}
    if form == "tsv":
        rows = "".join(f"{i}\t{line}\n" for i, line in enumerate(lines))
        return write("a.txt", rows), {"input_format": form, "field": 2}
    if form == "jsonl":
        write("a.jsonl", "".join(json.dumps({"text": line}) + "\n" for line in lines))
    elif form == "csv":
        with open("a.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerows([("id", "text"), *enumerate(lines)])
    else:
        pd.DataFrame({"text": lines}).to_parquet("a.parquet")
    return Path(f"a.{form}"), {"field": "text"}


def built(kind, form, options):
    if options["tokenizer"] in PIECES:
        options["tokenizer"] = write(options["tokenizer"], PIECES[options["tokenizer"]])
    if kind in ("classes", "cache"):
        options |= {kind: True, "closed_vocabulary": False}
    corpus, reading = as_file(LINES[: 1200 if kind in ("classes", "cache") else 100], form)
    model = ngram_lm.train(corpus, **options, **reading)
    if kind == "mixture":
        other = ngram_lm.train(LINES[100:150], **options | {"order": 2, "smoothing": "katz"})
        model = ngram_lm.mix([model, other], [0.7, 0.3])
    if kind == "more words" and not model.tokenizer.file:
        model = model.add_words(["龘"], like=model.vocabulary[-1]).prune(max_size="100K")
    if kind in ("arpa", "bin"):
        model.save(f"m.{kind}")
        kept = {
            x: options[x] for x in ("tokenizer", "lowercase", "split_sentences") if x in options
        }
        return ngram_lm.load(f"m.{kind}", **kept)
    model.save("m.nglm", compact=kind == "compact")
    return ngram_lm.load("m.nglm")


def log10(prob):
    return math.log10(prob) if prob else -math.inf


def assert_sums_agree(model, line, form):
    total = approx(model.score(line), abs=1e-4)
    assert model.score_batch([line, line])[1] == total
    assert sum(each.log10_prob for each in model.token_scores(line)) == total
    assert sum(each.log10_prob for each in model.word_scores(line)) == total
    assert sum(step.log10 or 0 for step in model.explain(line)) == total
    if model.token_scores(line):
        text, reading = as_file([line], form)
        assert model.evaluate(text, keep_empty_lines=True, **reading).log10_prob == total
        table = model.score_table(text, keep_empty_lines=True, spell_oov=False, **reading)
        assert table["log10_prob"][0] == total


def assert_steps_agree(model, line, has_states):
    context, states = ["<s>"], model.start() if has_states else None
    for score in model.token_scores(line):
        word, expected = "<unk>" if score.oov else score.token, approx(score.log10_prob, abs=1e-4)
        assert log10(model.prob(word, context)) == expected
        assert log10(dict(model.predict(context, k=10**6)).get(word, 0)) == expected
        if has_states:
            log10_probs, states = model.advance(states, word)
            assert log10_probs[0] == expected
        context += [score.token if score.oov and "<" not in score.token else word]
        context += ["<s>"] * (word == "</s>")


def assert_searches_agree(model):
    """With one way to read a text, a search's score is the model's."""
    words = ["she", "was", "very"]
    tokens = [x.token for x in model.token_scores(" ".join(words), eos=False)]
    if any(x.oov or x.log10_prob < -50 for x in model.token_scores(tokens)):
        return
    expected = model.score(tokens)
    assert model.best_path(words).log10_prob == approx(expected, abs=1e-4)
    said = tokens if model.tokenizer.file else list(" ".join(words))
    labels = ["", *(model.vocabulary[3:] if model.tokenizer.file else " " + ascii_lowercase)]
    logits = np.full((2 * len(said), len(labels)), -99.0)
    logits[1::2, 0] = logits[range(0, len(logits), 2), list(map(labels.index, said))] = 0
    found = ngram_lm.Decoder(model, labels, alpha=1, beta=0).decode(logits)
    assert (found.text.split(), found.score) == (words, approx(expected * math.log(10), abs=1e-3))


def assert_ids_agree(model, line):
    pieces = model.tokenizer.subwords
    ids = list(map(pieces.id_of, pieces.encode([line])[0]))
    scores = model.token_scores(line, eos=False)
    if ids and "<" not in line and not any(each.oov for each in scores):
        assert model.token_scores(ids, eos=False) == scores
        logs = model.logits(ids)[range(len(ids) - 1), ids[1:]] / math.log(10)
        assert logs == approx([each.log10_prob for each in scores[1:]], abs=1e-4)


@settings(max_examples=2 * settings().max_examples)
@given(
    training_options,
    st.sampled_from(
        ["fast", "compact", "arpa", "bin", "more words", "classes", "cache", "mixture"]
    ),
    st.sampled_from(FORMS),
    st.lists(sentences, min_size=3, max_size=3),
)
def test_every_call_agrees(options, kind, form, texts):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NgramWarning)  # Odd options on odd text earn most of them.
        model = built(kind, form, dict(options))
        info = model.info()
        if not info.get("cache"):
            assert_searches_agree(model)
        for words in texts:
            line = " ".join(words)
            assert_sums_agree(model, line, form)
            if model.tokenizer.file and not {"lowercase", "split_sentences"} & {*options}:
                assert_ids_agree(model, line)
            # A cache tells a written <unk> from an OOV word, and only </s> shows a sentence's end.
            if info["eos"] and not (info.get("cache") and "<" in line + "<" * ("你好" in line)):
                assert_steps_agree(model, line, has_states=not info.get("cache"))
            if model.tokenizer.name in ("whitespace", "exact", "words") and "." not in words:
                last = model.token_scores(f"{line} she", eos=False)[-1]
                if words[-1] != "</s>":
                    found = np.log10(model.prob("she", f"<s> {line}") + 1e-300)
                    assert found == approx(max(last.log10_prob, -300), abs=1e-4)


@settings(max_examples=settings().max_examples // 2)
@given(training_options, st.sampled_from(FORMS), st.lists(sentences, min_size=3, max_size=3))
def test_an_index_has_its_own_text_and_the_counts_of_its_words(options, form, texts):
    options = {x: options[x] for x in ("tokenizer", "lowercase", "split_sentences") if x in options}
    if options["tokenizer"] in PIECES:
        options["tokenizer"] = write(options["tokenizer"], PIECES[options["tokenizer"]])
    text, reading = as_file(LINES[:40] + list(map(" ".join, texts)), form)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", NgramWarning)
        index = ngram_lm.index(text, **options, **reading)
        counts = ngram_lm.count(text, 1, **options, **reading)
        found = index.overlap(text, **reading)
    assert found["longest_match"][:40].tolist() == found["tokens"][:40].tolist()
    assert found["source_line"][1] == found["line"][1]
    for word, count in counts.most_common(k=30):
        assert word in ("<s>", "</s>") or index.count([word]) == count
