"""The bytes of the compact layout: its codes, a saved file, and files that were tampered with."""

import json
import random
import struct
from contextlib import suppress
from pathlib import Path

import numpy as np
import pytest
import xxhash
from conftest import FEW_COUNTS, cli, expects, write
from pytest import approx

import ngram_lm
from ngram_lm import NgramError
from ngram_lm.runtime.kernels import I64, Out, kernel
from ngram_lm.storage.compact.bits import LARGEST_SHIFT, golomb_code, golomb_number
from ngram_lm.storage.compact.shapes import (
    SIZE_SHIFT,
    Shape,
    measured,
    packed_shape,
    unpacked_shape,
)

# Of the first 60 lines of `emma`, at order 4. It is of version 3, so its tables are not deflated.
SAVED = Path(__file__).with_name("saved.nglm")


@kernel
def _through_golomb(numbers: I64, shift: int, lengths: Out[I64]) -> bool:
    for i, number in enumerate(numbers):
        code, lengths[i] = golomb_code(number, shift)
        if golomb_number(code | -1 << lengths[i], shift) != (number, lengths[i]):
            return False
    return True


@kernel
def _through_packing(needed: Shape, fields: Out[I64]) -> int:
    for i, field in enumerate(unpacked_shape(packed_shape(needed))):
        fields[i] = field
    return packed_shape(needed)


def test_golomb_codes_are_read_back_whatever_follows_them():
    numbers, lengths = np.array([0, 1, 2, 3, 6, 7, 2**24 - 1]), np.empty(7, np.int64)
    assert all(_through_golomb(numbers, shift, lengths) for shift in range(LARGEST_SHIFT, -1, -1))
    assert lengths.tolist() == [1, 3, 3, 5, 5, 7, 49]


@pytest.mark.parametrize(
    ("needed", "stored", "bits"),
    [
        # A lone key of 5 bits and a code of 3 bits each lose their top bit.
        (Shape(1, 0, 5, 0, 3, 0, 0, 0), Shape(1, 0, 5, 0, 3, 0, 0, 0), 4 + 2),
        # Two codes, a correction, 15 buckets, 100 low keys, 100 flags, a count and 40 ratios.
        (
            Shape(100, 33, 12, 6, 5, 9, 0, 1),
            Shape(100, 40, 12, 6, 7, 11, 0, 1),
            7 + 11 + 16 + 15 * 7 + 100 * 8 + 100 + 7 + 40 * 6,
        ),
    ],
)
def test_the_size_of_a_record(needed, stored, bits):
    fields = np.empty(8, np.int64)
    assert measured(np.array([_through_packing(needed, fields)]))[0] >> SIZE_SHIFT == bits
    assert Shape(*fields) == stored


def test_the_largest_shape_fits_its_number():
    fields, most = np.empty(8, np.int64), 2**31 - 1
    _through_packing(Shape(most, most, 31, 31, 31, 31, 2, 1), fields)
    assert Shape(*fields) == Shape(most, most + 1, 31, 31, 31, 31, 2, 1)


def test_a_saved_file_still_opens(emma):
    saved, exact = ngram_lm.load(SAVED), ngram_lm.train(emma[:60], 4)
    assert saved.ngrams == exact.ngrams
    assert list(saved.vocabulary) == list(exact.vocabulary)
    assert saved.score_batch(emma[:90]) == approx(exact.score_batch(emma[:90]), abs=0.002)


@expects(FEW_COUNTS)
def test_a_record_in_the_last_bytes_of_a_file(emma):
    """Sections are padded to 64 bytes, so of many files some end right after their last record."""
    for size in range(3, 40):
        words = " ".join(emma[:2]).split()[:size]
        small, exact = (ngram_lm.train([words], 2, compact=x) for x in (True, False))
        small.save("listed.nglm")
        assert small.score(words) == approx(exact.score(words), abs=0.001)


def with_header(change, path=SAVED):
    whole = Path(path).read_bytes()
    length = int.from_bytes(whole[12:16], "little")
    change(header := json.loads(whole[24 : 24 + length]))
    text = json.dumps(header).encode()
    text += b" " * (-(24 + len(text)) % 64)
    sums = struct.pack("<IQ", len(text), xxhash.xxh3_64_intdigest(text))
    return write("forged", whole[:12] + sums + text + whole[24 + length :])


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header["ngrams"].__setitem__(3, 2**32 - 2),
        lambda header: header["ngrams"].pop(),
        lambda header: header["orders"][0].update(block_bits=40),
        lambda header: header["orders"][0].update(shift=64),
        lambda header: header["orders"][1].update(scales=-1),
        lambda header: header["orders"][2].update(ratios=1.5),
        lambda header: header["orders"][2].pop("shapes"),
        lambda header: header.update(table_bytes=0),
    ],
)
def test_a_forged_compact_header_is_refused(change):
    assert ngram_lm.load(with_header(lambda header: None), verify=False).score("emma") < 0
    with pytest.raises(NgramError, match=r"damaged|cut short"):
        ngram_lm.load(with_header(change), verify=False)


@pytest.mark.parametrize(
    "change",
    [
        lambda header: header.pop("deflated_bytes"),
        lambda header: header["deflated_bytes"].pop(),
        lambda header: header["deflated_bytes"].reverse(),
        lambda header: header["deflated_bytes"].__setitem__(0, "1"),
        lambda header: header["ngrams"].__setitem__(0, header["ngrams"][0] - 1),
        lambda header: header["orders"][0].update(shapes=1),
        lambda header: header["orders"][0].update(scales=2**70),
        lambda header: header.update(spelling_bytes=-1),
        lambda header: header.update(spelling_bytes=-5),
        lambda header: header.update(spelling_bytes=1e3),
    ],
)
def test_forged_sizes_of_deflated_tables_are_refused(change, emma):
    ngram_lm.train(emma[:60], 4, output="m.nglm", compact=True)
    assert ngram_lm.load(with_header(lambda header: None, "m.nglm")).score("emma") < 0
    with pytest.raises(NgramError, match=r"damaged|cut short"):
        ngram_lm.load(with_header(change, "m.nglm")).score("emma")


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_damaged_tables_give_an_error_or_figures_but_no_crash(emma, examples):
    """Inflating notices damage to a table, so only a file like this takes it to the look-ups."""
    scored = 0
    for rng in map(random.Random, range(examples)):
        content = bytearray(SAVED.read_bytes())
        for _ in range(rng.choice([1, 3, 30])):
            content[rng.randrange(1024, len(content))] = rng.randrange(256)
        with suppress(NgramError):
            model = ngram_lm.load(write("damaged", bytes(content)), verify=False)
            scored += len(model.score_batch(emma[:60])) == 60
            model.advance(model.start(), "the"), model.predict("of the"), model.save("m.arpa")
    assert scored >= examples / 5


def test_the_check_allows_for_rounding(emma):
    ngram_lm.train(emma, 4, "katz", output="m.nglm", compact=True)
    error = json.loads(cli("info", "m.nglm", "--check", "--json").stdout)["max_normalization_error"]
    assert 0.001 < error < 0.008  # The fast layout would be refused at 0.001.
