import gzip
import json
import re
import struct
from pathlib import Path

import pytest
import xxhash
from conftest import ROOT, as_bytes, write
from pytest import approx

import ngram_lm
from ngram_lm import NgramError
from ngram_lm.compat import kenlm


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
        (whole[:8] + b"\5" + whole[9:], "newer"),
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


def forged(whole, **changes):
    """With another header, and the checksum of that header."""
    length = int.from_bytes(whole[12:16], "little")
    text = json.dumps(json.loads(whole[24 : 24 + length]) | changes).encode()
    text += b" " * (-(24 + len(text)) % 64)
    sums = struct.pack("<IQ", len(text), xxhash.xxh3_64_intdigest(text))
    return whole[:12] + sums + text + whole[24 + length :]


@pytest.mark.parametrize(
    "changes",
    [
        {"ngrams": []},
        {"ngrams": [7, 5]},
        {"ngrams": [6, -5]},
        {"ngrams": [6.0, 5]},
        {"ngrams": "65"},
        {"ngrams": [6, 2**70]},
        {"index_bytes": [0]},
        {"index_bytes": [64, 0]},
        {"table_bytes": -64},
        {"spelling_bytes": 70},
        {"tokenizer": None},
        {"tokenizer": {"name": "none such"}},
        {"lists_unk": []},
        {"smoothing": 3},
        {"layout": "fast"},
    ],
    ids=str,
)
def test_a_forged_header_is_refused(tiny, changes):
    whole = Path("t.nglm").read_bytes()
    assert load(forged(whole)).score("a b") == tiny.score("a b")
    with pytest.raises(NgramError, match=r"damaged|cut short"):
        ngram_lm.load(write("m", forged(whole, **changes)), verify=False).score("a b")


def test_an_absurd_back_off_weight_is_an_error(tiny):
    tiny.save("t.arpa")
    model = load(re.sub(r"\ta\t.*", "\ta\t400", Path("t.arpa").read_text()))
    for call in (model.predict, model.distribution, model.generate):
        with pytest.raises(NgramError, match="back-off weight"):
            call("a")


@pytest.mark.parametrize("is_large", [False, True])
def test_a_model_in_memory_survives_what_happens_to_its_file(tiny, monkeypatch, is_large):
    if is_large:
        monkeypatch.setattr("ngram_lm.storage.loading.LARGEST_COPIED", 0)
    config = kenlm.Config()
    config.load_method = kenlm.LoadMethod.READ if is_large else kenlm.LoadMethod.LAZY
    models = ngram_lm.load("t.nglm", copy=is_large), kenlm.Model("t.nglm", config)
    with open("t.nglm", "r+b") as file:
        file.write(bytes(Path("t.nglm").stat().st_size))
    assert [model.score("a b") for model in models] == [tiny.score("a b")] * 2
