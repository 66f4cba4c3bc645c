"""Files that releases wrote, with the scores that they gave. They stay as they are for good."""

import json
import lzma

import pytest
from conftest import ROOT, write

import ngram_lm

FOLDER = ROOT / "tests" / "data" / "released"
RECORDED = {
    f"{scores.parent.name}/{name}": recorded
    for scores in sorted(FOLDER.glob("*/scores.json"))
    for name, recorded in json.loads(scores.read_text(encoding="utf-8")).items()
}


def released(name):
    content = lzma.decompress((FOLDER / f"{name}.nglm.xz").read_bytes())
    return ngram_lm.load(write(f"{name}.nglm", content))


def as_recorded(name, figures):
    """An ensemble's gate works in float32, whose last digit depends on the processor."""
    return pytest.approx(figures, rel=1e-6 if name.endswith("ensemble") else 1e-12, abs=0)


@pytest.mark.parametrize("name", RECORDED)
def test_sentences_score_exactly_as_they_did(name):
    model, scores = released(name), RECORDED[name]["scores"]
    assert model.ngrams == RECORDED[name]["ngrams"]
    assert {text: model.score(text) for text in scores} == as_recorded(name, scores)
    assert model.score_batch(list(scores)).tolist() == as_recorded(name, list(scores.values()))


@pytest.mark.parametrize("name", [name for name in RECORDED if RECORDED[name]["corpus"]])
def test_every_ngram_of_the_corpus_is_found(name):
    file, size = RECORDED[name]["corpus"]
    lines = (ROOT / "corpora" / file).read_text(encoding="utf-8").split("\n")
    corpus = [line for line in lines if line.strip()][:size]
    total = released(name).evaluate(corpus).log10_prob
    assert total == as_recorded(name, RECORDED[name]["total"])


@pytest.mark.parametrize("name", RECORDED)
def test_saving_again_changes_no_score(name):
    (first := released(name)).save("again.nglm")
    model, scores = ngram_lm.load("again.nglm"), RECORDED[name]["scores"]
    assert {text: model.score(text) for text in scores} == {x: first.score(x) for x in scores}
    assert model.info()["layout"] == first.info()["layout"]


def test_a_model_that_lists_both_spellings_of_the_unknown_word_keeps_both():
    model = released("0.1.0/two-unknowns")
    assert [score.oov for score in model.token_scores("<UNK> <unk>", eos=False)] == [False, True]
