"""The bytes of the compact layout: its codes, a saved file, and files that were tampered with."""

import json
import struct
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
from ngram_lm.storage.compact.shapes import Shape, measured, packed_shape, unpacked_shape

SAVED = Path(__file__).with_name("saved.nglm")  # Of the first 60 lines of `emma`, at order 4.


@kernel
def _through_golomb(numbers: I64, shift: int, lengths: Out[I64]) -> bool:
    for i, number in enumerate(numbers):
        code, lengths[i] = golomb_code(number, shift)
        if golomb_number(code | -1 << lengths[i], shift) != (number, lengths[i]):
            return False
    return True


@kernel
def _through_packing(needed: Shape, fields: Out[I64]) -> int:
    fields[0], fields[1], fields[2], fields[3], fields[4], fields[5], fields[6] = unpacked_shape(
        packed_shape(needed)
    )
    return packed_shape(needed)


def test_golomb_codes_are_read_back_whatever_follows_them():
    numbers, lengths = np.array([0, 1, 2, 3, 6, 7, 2**24 - 1]), np.empty(7, np.int64)
    assert all(_through_golomb(numbers, shift, lengths) for shift in range(LARGEST_SHIFT, -1, -1))
    assert lengths.tolist() == [1, 3, 3, 5, 5, 7, 49]


@pytest.mark.parametrize(
    ("needed", "stored", "bits"),
    [
        # A lone key of 5 bits and a code of 3 bits each lose their top bit.
        (Shape(1, 0, 5, 0, 3, 0, 0), Shape(1, 0, 5, 0, 3, 0, 0), 4 + 2),
        # Two codes, 15 buckets' starts, 100 low keys, 100 flags and one count, and 40 ratios.
        (
            Shape(100, 33, 12, 6, 5, 9, 1),
            Shape(100, 40, 12, 6, 7, 11, 1),
            7 + 11 + 15 * 7 + 100 * 8 + 100 + 7 + 40 * 6,
        ),
    ],
)
def test_the_size_of_a_record(needed, stored, bits):
    fields = np.empty(7, np.int64)
    assert measured(np.array([_through_packing(needed, fields)])).tolist() == [bits]
    assert Shape(*fields) == stored


def test_the_largest_shape_fits_its_number():
    fields, most = np.empty(7, np.int64), 2**31 - 1
    _through_packing(Shape(most, most, 31, 31, 31, 31, 2), fields)
    assert Shape(*fields) == Shape(most, most + 1, 31, 31, 31, 31, 2)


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


def with_header(change):
    whole = SAVED.read_bytes()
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


def test_the_check_allows_for_rounding(emma):
    ngram_lm.train(emma, 4, "katz", output="m.nglm", compact=True)
    error = json.loads(cli("info", "m.nglm", "--check", "--json").stdout)["max_normalization_error"]
    assert 0.001 < error < 0.008  # The fast layout would be refused at 0.001.
