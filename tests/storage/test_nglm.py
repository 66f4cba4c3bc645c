import gzip
from pathlib import Path

import pytest
from conftest import ROOT, as_bytes, write
from pytest import approx

import ngram_lm
from ngram_lm import NgramError


def load(content):
    return ngram_lm.load(write("any.name", content))


@pytest.mark.parametrize("name", ["m.nglm", "m.arpa", "m.arpa.gz", "m.arpa.zst"])
def test_save_load_score(name, austen, persuasion):
    austen.save(name)
    loaded, tolerance = ngram_lm.load(name), 0 if name == "m.nglm" else 1e-4
    assert loaded.score_batch(persuasion) == approx(
        austen.score_batch(persuasion), rel=0, abs=tolerance
    )


def test_a_model_in_format_version_2_still_opens():
    model = ngram_lm.load(ROOT / "tests/data/version-2.nglm")
    assert (model.ngrams, model.smoothing, model.tokenizer.lowercase) == (
        [6, 9, 7],
        "modified-kneser-ney",
        True,
    )
    scores = model.score_batch(["A bibliothèque c", "a zz bibliothèque"])
    assert scores == approx([-1.3017362, -3.2640464])


def test_every_altered_byte_and_every_cut_is_noticed(tiny):
    whole = Path("t.nglm").read_bytes()
    for i in range(len(whole)):
        with pytest.raises(NgramError):
            load(whole[:i] + bytes([whole[i] ^ 1]) + whole[i + 1 :])
        with pytest.raises(NgramError, match="cut short" if i else "empty"):
            load(whole[:i])
    for content, message in (
        (whole[:8] + b"\4" + whole[9:], "newer"),
        (whole[:8] + b"\1" + whole[9:], "older"),
        (whole + b"\0", "damaged"),
    ):
        with pytest.raises(NgramError, match=message):
            load(content)
    assert ngram_lm.load(write("m", whole[:-1] + b"\1"), verify=False).order == 2
    assert load(gzip.compress(whole)).score("a b") == tiny.score("a b")


def test_every_piece_of_a_large_file_is_checked(austen):
    whole = as_bytes(austen)
    for i in (2**21 - 1, 2**21, len(whole) - 1):
        with pytest.raises(NgramError, match="damaged"):
            load(whole[:i] + bytes([whole[i] ^ 128]) + whole[i + 1 :])
