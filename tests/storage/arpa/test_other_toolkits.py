"""Figures and files of KenLM, SRILM and others. These tests skip without them."""

import gzip
import math
import subprocess

import numpy as np
import pytest
from conftest import FEW_COUNTS, entries, expects, parse_arpa, write
from pytest import approx
from real_kenlm import real_kenlm

import ngram_lm
from ngram_lm.compat import kenlm as compat
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.training.gathering import (
    count_statistics,
    read_text,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing import smoother_for

PENN_TREEBANK = {
    "modified-kneser-ney": (148.28, 141.19),
    "kneser-ney": (150.60, 143.51),
    "good-turing": (165.96, 172.47),
    "absolute-discounting": (166.49, 165.86),
    "katz": (166.58, 173.67),
    "witten-bell": (186.31, 209.20),
    "jelinek-mercer:0.5": (187.79, 198.85),
    "stupid-backoff": (203.54, 236.87),
    "lidstone:0.01": (1039.66, 4360.39),
    "laplace": (3307.92, 6580.13),
    "mle": (35_334, 42_787),
}


def unzipped(path):
    return parse_arpa(gzip.decompress(path.read_bytes()).decode())


def query(peers, model, lines):
    command = [peers / "bin/query", "-v", "sentence", model]
    done = subprocess.run(
        command, input="\n".join(lines) + "\n", capture_output=True, text=True, check=True
    )
    return [float(line.split()[1]) for line in done.stdout.splitlines() if line.startswith("Total")]


@expects("also occur in the training text")
def test_penn_treebank(peers):
    texts = (peers / f"text/ptb-{split}.txt" for split in ("train", "test"))
    for result in ngram_lm.compare(*texts, orders=[3, 5], smoothing=PENN_TREEBANK):
        expected = PENN_TREEBANK[result.smoothing][result.order == 5]
        assert result.tokens == 82_430
        assert (result.zero_probability or result.perplexity) == approx(expected, abs=0.006)


@pytest.mark.parametrize("prune", [[0], [0, 1], [1, 2]])
@pytest.mark.parametrize("order", range(2, 7))
def test_same_model_as_lmplz(peers, emma, persuasion, order, prune):
    # lmplz miscounts one n-gram an order unless the text's last new word occurs once.
    corpus = write("corpus.txt", "\n".join([*emma[:2500], "zzzz\n"]))
    command = [peers / "bin/lmplz", "-o", str(order), "-S", "50M", "--text", corpus, "--prune"]
    theirs = subprocess.run([*command, *map(str, prune)], capture_output=True, check=True).stdout
    expected, found = (
        parse_arpa(theirs.decode()),
        entries(ngram_lm.train(corpus, order, prune=prune)),
    )
    expected["<s>",] = (-99, expected["<s>",][1])
    assert found.keys() == expected.keys()
    assert np.abs(np.array([found[g] for g in expected]) - [*expected.values()]).max() < 1e-5
    scores = ngram_lm.load(write("kenlm.arpa", theirs)).score_batch(persuasion[:300])
    assert query(peers, "entries.arpa", persuasion[:300]) == approx(scores, abs=1e-3)
    assert query(peers, "kenlm.arpa", persuasion[:300]) == approx(scores, abs=1e-3)


@expects(FEW_COUNTS, "missing prefix", "out of vocabulary")
def test_kenlm_loads_what_we_mix_prune_and_convert(peers, foreign, austen, persuasion):
    other = ngram_lm.train(persuasion[300:], 4, "katz", min_count=2)
    short = ngram_lm.train(["she was"], 6)
    gaps = ngram_lm.load(foreign / "kaldi/missing_backoffs.arpa")
    for model in (
        ngram_lm.mix([austen, other], [0.5, 0.5], merge=True),
        other.prune(1e-6),
        austen.prune(1),
        short,
        gaps,
    ):
        lines = ["a b", "b a"] if model is gaps else persuasion[:100]
        model.save("m.arpa")
        assert query(peers, "m.arpa", lines) == approx(model.score_batch(lines), abs=1e-3)


def test_an_lmplz_model_with_form_feeds_in_its_words(peers):
    kenlm, lines = real_kenlm(), ["a\fb c d", "c a\vb d", "c d a b"]
    command = [peers / "bin/lmplz", "-o", "3", "-S", "50M", "--discount_fallback"]
    done = subprocess.run(command, input="\n".join([*lines, ""]).encode(), capture_output=True)
    path = str(write("m.arpa", done.stdout))
    theirs, ours = kenlm.Model(path), compat.Model(path)
    expected = approx(list(map(theirs.score, lines)), abs=1e-5)
    assert ngram_lm.load(path, tokenizer="exact").score_batch(lines) == expected
    assert list(map(ours.score, lines)) == expected
    assert ours.BaseScore(compat.State(), "a\fb", compat.State()) == approx(
        theirs.BaseScore(kenlm.State(), "a\fb", kenlm.State())
    )


@expects("missing prefix")
def test_every_foreign_file_loads_or_is_refused_for_its_fault(foreign):
    broken = {"105.lm": r"\\end", "106.lm": r"\\end", "107.lm": "line 29"}
    models = [path for path in foreign.glob("*/*") if ".txt" not in path.name]
    assert len(models) > 20
    for path in models:
        if path.name in broken:
            with pytest.raises(ngram_lm.NgramError, match=broken[path.name]):
                ngram_lm.load(path)
        else:
            assert ngram_lm.load(path).prob("</s>") > 0


def test_known_values(foreign):
    def evaluate(model, text):
        return ngram_lm.load(foreign / model).evaluate(foreign / text)

    assert ngram_lm.load(foreign / "srilm-katz/republic.arpa.gz").ngrams == [10_118, 80_258, 21_372]
    result = evaluate("srilm-kneser-ney/big_test.arpa.gz", "srilm-kneser-ney/test_perplex.txt")
    assert (result.oov, result.perplexity_excluding_oov) == (890, approx(58.025, abs=1e-3))
    result = evaluate("srilm-witten-bell/bigram.arpa.gz", "srilm-witten-bell/test.txt.gz")
    assert (result.sentences, result.words, result.oov) == (1364, 37_435, 3657)
    assert result.perplexity_excluding_oov == approx(240.211, abs=1e-3)
    assert evaluate("opengrm/earnest.arpa.gz", "opengrm/earnest.txt").perplexity == approx(
        2.3054, abs=1e-4
    )
    assert -math.log(10) * ngram_lm.load(foreign / "kaldi/input.arpa").score("a b") == approx(
        4.36082, abs=1e-5
    )


def test_katz_lists_srilms_bigrams_and_trigrams(foreign):
    found = entries(
        ngram_lm.train(foreign / "srilm-katz/republic.txt.gz", 3, "katz", prune="0,0,1")
    )
    expected = {
        g: p
        for g, (p, _) in unzipped(foreign / "srilm-katz/republic.arpa.gz").items()
        if len(g) > 1
    }
    assert {g for g in found if len(g) > 1} == set(expected)
    assert max(abs(found[g][0] - p) for g, p in expected.items()) < 1e-4


def test_kneser_ney_finds_srilms_discounts(foreign):
    recipe, workspace, smoother = TrainOptions(order=5), Workspace(), smoother_for("kneser-ney")
    smoother.fit(
        count_statistics(
            recipe,
            read_text(recipe, foreign / "srilm-kneser-ney/big_test.txt", workspace),
            workspace,
        )
    )
    expected = [0.755639, 0.891934, 0.944268, 0.955941, 0.359436]
    assert [discounts[1] for discounts in smoother.discounts] == approx(expected, abs=1e-6)


def test_pruning_keeps_srilms_ngrams_and_their_suffixes(foreign):
    found = entries(ngram_lm.load(foreign / "srilm-katz/republic.arpa.gz").prune(threshold=1e-5))
    theirs = set(unzipped(foreign / "srilm-katz/republic.pruned.arpa.gz"))
    assert set(found) - {("<unk>",)} == theirs | {g[1:] for g in theirs if len(g) > 1}
