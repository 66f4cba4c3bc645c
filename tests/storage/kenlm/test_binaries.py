import gzip
import json
import math
import random
import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from build_binaries import BINARIES, FOLDER, lines, write_arpa_files
from conftest import FEW_COUNTS, cli, entries, expects, write
from pytest import approx
from real_kenlm import real_kenlm

import ngram_lm
from ngram_lm import NgramError
from ngram_lm.compat import kenlm as compat
from ngram_lm.scoring.backoff import follower_search

LINES = lines()
SCORES = json.loads((FOLDER / "scores.json").read_text())


def content(name):
    return (FOLDER / f"{name}.bin").read_bytes()


def load(name):
    return ngram_lm.load(FOLDER / f"{name}.bin")


def test_the_files_are_of_all_six_types():
    assert {content(name)[96] for name in BINARIES} == set(range(6))


@pytest.mark.parametrize("name", BINARIES)
def test_tokens_score_as_in_the_kenlm_package(name):
    model, (log10_probs, orders) = load(name), zip(*SCORES[name])
    found = [score for line in LINES for score in model.token_scores(line)]
    assert [score.log10_prob for score in found] == approx(log10_probs, abs=2e-5)
    assert tuple(score.order for score in found) == orders
    assert set(orders) == {1, 2, 3, 4}
    assert model.score_batch(LINES * 5).sum() == approx(5 * sum(log10_probs), abs=1e-2)
    other, has_markers = compat.Model(FOLDER / f"{name}.bin"), model.info()["bos"]
    found = [x[0] for line in LINES for x in other.full_scores(line, has_markers, has_markers)]
    assert found == approx(log10_probs, abs=2e-5)


@expects(FEW_COUNTS)
@pytest.mark.parametrize("name", ["trie", "compressed", "trie-gaps", "trie-no-markers"])
def test_a_trie_converts_back_to_its_arpa_values(name):
    write_arpa_files(Path())
    found, expected = entries(load(name)), entries(ngram_lm.load(f"{BINARIES[name][0]}.arpa"))
    assert found.keys() == expected.keys()
    assert np.array([found[ngram] for ngram in expected]) == approx(
        np.array([*expected.values()]), abs=1e-6
    )
    assert load(name).ngrams == ngram_lm.load("entries.arpa").ngrams


@pytest.mark.parametrize("name", ["probing-gaps", "both", "trie-no-markers"])
@pytest.mark.parametrize("most_remembered", [0, 10**6])
def test_the_distribution_has_each_words_probability(name, most_remembered, monkeypatch):
    monkeypatch.setattr(follower_search, "_MOST_REMEMBERED", most_remembered)
    monkeypatch.setattr(follower_search, "_FEW", 2)
    model = load(name)
    for length in [*range(6)] * 2:
        context = ["<s>", *LINES[0].split()][:length]
        expected = [model.prob(word, context) for word in model.vocabulary]
        assert model.distribution(context) == approx(expected, rel=1e-9, abs=0)


@pytest.mark.parametrize("name", ["probing-no-words", "trie-no-words"])
def test_a_file_without_words_scores_and_refuses_the_rest(name):
    model, spelled = load(name), load("probing")
    assert model.evaluate(LINES).perplexity == approx(spelled.evaluate(LINES).perplexity)
    assert model.prob("café", "茶 and") == spelled.prob("café", "茶 and") > 0.1
    assert model.advance(model.start(), "茶")[0] == spelled.advance(spelled.start(), "茶")[0]
    assert list(model.filter([LINES[0], "x y"], max_perplexity=50)) == LINES[:1]
    assert model.info()["ngrams"] == spelled.ngrams
    assert [x in compat.Model(FOLDER / f"{name}.bin") for x in ("茶", "<s>", "z")] == [1, 1, 0]
    for call in (model.predict, model.generate, lambda: model.advance(model.start(), [3])):
        with pytest.raises(NgramError, match="built without them"):
            call()


def test_a_file_whose_words_are_not_utf8_still_scores():
    model = ngram_lm.load(write("m", content("trie").replace("café".encode(), b"caf\xe9\xe9")))
    assert model.score(LINES[1]) == load("trie").score(LINES[1])
    with pytest.raises(NgramError, match="not UTF-8"):
        model.predict()


def test_commands_take_a_binary_file():
    fields = cli("info", FOLDER / "probing-no-words.bin").stdout.split()
    assert fields[fields.index("layout") + 1] == "kenlm"
    refusal = cli("convert", FOLDER / "probing.bin", "-o", "m.arpa", status=1).stderr
    assert "probing type" in refusal
    assert not Path("m.arpa").exists()


@pytest.mark.parametrize("name", ["probing", "trie-no-words"])
def test_compressed_or_followed_by_other_data(name):
    for data in (gzip.compress(content(name)), content(name) + b"TRIE\0\1\xff\n"):
        assert ngram_lm.load(write("m", data)).score(LINES[0]) == load(name).score(LINES[0])


@pytest.mark.parametrize("name", ["rest-costs", "both", "probing-no-words", "trie-no-words"])
def test_a_file_that_is_cut_anywhere_is_named_so(name):
    whole = content(name)
    for size in [*range(5, 200, 13), *range(200, len(whole), 499), len(whole) - 1]:
        with pytest.raises(NgramError, match="cut short"):
            ngram_lm.load(write("m", whole[:size]))


@pytest.mark.parametrize(
    ("place", "patch", "message"),
    [
        (34, b"incomplete\n", "never finished"),
        (49, b"4", "not of format version 5"),
        (60, b"\x3f\x80\0\0", "another kind of machine"),
        (88, b"\1", "damaged: the header"),
        (96, b"\6", "damaged: the header"),
        (115, b"\1", "number of words is over the limit"),
    ],
)
def test_headers_that_are_refused(place, patch, message):
    data = bytearray(content("trie"))
    data[place : place + len(patch)] = patch
    with pytest.raises(NgramError, match=message):
        ngram_lm.load(write("m", data))


@expects("out of vocabulary")
def test_damage_anywhere_gives_an_error_or_figures(examples):
    outcomes = Counter()
    for seed in range(4 * examples):
        rng = random.Random(seed)
        data = bytearray(content(name := rng.choice(list(BINARIES))))
        for _ in range(rng.choice([1, 1, 3, 30])):
            place, size = rng.randrange(rng.choice([300, *[len(data)] * 9])), rng.choice([1, 4, 64])
            patch = rng.choice([rng.randbytes(size), bytes(size), b"\xff" * size])
            data[place : place + size] = patch
        try:
            model = ngram_lm.load(write("m", data))
            assert not math.isnan(model.score_batch(LINES).sum() + model.score(LINES[0]))
            model.advance(model.start(), "the"), model.info()
            outcomes["scored"] += 1
            model.predict(LINES[1].split()[:3]), model.generate(seed=0, max_tokens=5)
            if "probing" not in name:
                model.save("listed.arpa", threads=1)
                outcomes["listed"] += 1
        except NgramError:
            outcomes["refused"] += 1
    assert min(outcomes[each] for each in ("scored", "listed", "refused")) >= examples / 10


@pytest.mark.parametrize("options", ["-p 2 probing", "-a 22 trie", "-v -q 8 -b 7 -a 3 trie"])
def test_a_model_that_srilm_pruned(peers, foreign, options):
    kenlm = real_kenlm()
    arpa, text = (foreign / f"srilm-katz/republic.{x}.gz" for x in ("pruned.arpa", "txt"))
    write("m.arpa", gzip.decompress(arpa.read_bytes()))
    command = [peers / "bin/build_binary", *options.split(), "m.arpa", "m.bin"]
    subprocess.run(command, check=True, capture_output=True)
    theirs, ours = kenlm.Model("m.bin"), ngram_lm.load("m.bin")
    for line in [*gzip.decompress(text.read_bytes()).decode().split("\n")[:500], *LINES]:
        expected = [score for score, _, _ in theirs.full_scores(line)]
        assert [x.log10_prob for x in ours.token_scores(line)] == approx(expected, abs=1e-4)
