"""The header of a KenLM binary file, and a cursor that walks the sections after it."""

import struct
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ngram_lm.errors import InputError, damaged
from ngram_lm.runtime.arrays.limits import MAX_NGRAMS, MAX_ORDER, require_within
from ngram_lm.runtime.kernels import U8
from ngram_lm.text.reading.signatures import KENLM_MAGIC

MAX_WORDS = (1 << 28) - 8  # A search keeps a word's id and a place in the file in one integer.

_VERSION_LINE = KENLM_MAGIC + b" format version 5\n"
_TEST_VALUES = struct.pack("<3f3IQ", 0, 1, -0.5, 1, 2**32 - 1, 0, 1)
_START = struct.Struct("<56s32sB3xfIB3xI")
_PROBING, _WITH_REST_COSTS, _TRIE, _QUANTIZED, _COMPRESSED, _BOTH = range(6)
_USUAL_MULTIPLIER = 1.5
_REBUILD = "build it again from its ARPA file, or use that file"


@dataclass
class SectionReader:
    """Every size in the file is checked here, so that searches can trust the sections' bounds."""

    data: U8
    name: str
    position: int = 0

    def skip(self, size: int) -> int:
        """Pass a section, and return where it starts."""
        start, self.position = self.position, self.position + size
        if self.position > len(self.data):
            raise self.cut_short()
        return start

    def array(self, count: int, kind: Any) -> NDArray[Any]:
        start = self.skip(count * np.dtype(kind).itemsize)
        return self.data[start : self.position].view(kind)

    def cut_short(self) -> InputError:
        return InputError(
            f"{self.name} is cut short: this KenLM binary file ends after {len(self.data):,} bytes,"
            " and its header promises more; copy or download it again"
        )

    def require(self, is_sound: Any, part: str) -> None:
        if not is_sound:
            raise damaged(self.name, f"{part} of this KenLM binary file makes no sense", "download")


class KenlmHeader(NamedTuple):
    kind: int
    counts: list[int]  # By order.
    multiplier: float  # The slots of a hash table, for each of its entries.
    has_strings: bool

    @classmethod
    def of_probing(cls, counts: list[int]) -> "KenlmHeader":
        return cls(_PROBING, counts, _USUAL_MULTIPLIER, has_strings=True)

    def encoded(self) -> bytes:
        fields = len(self.counts), self.multiplier, self.kind, self.has_strings, self.is_trie
        text = _START.pack(_VERSION_LINE, _TEST_VALUES, *fields)
        text += np.array(self.counts, np.uint64).tobytes()
        return text + bytes(-len(text) % 8)

    @property
    def is_trie(self) -> bool:
        return self.kind >= _TRIE

    @property
    def has_rest_costs(self) -> bool:
        return self.kind == _WITH_REST_COSTS

    @property
    def is_quantized(self) -> bool:
        return self.kind in (_QUANTIZED, _BOTH)

    @property
    def has_pointer_tables(self) -> bool:
        return self.kind in (_COMPRESSED, _BOTH)


def read_header(cursor: SectionReader) -> KenlmHeader:
    name = cursor.name
    if cursor.data[:64].tobytes().startswith(KENLM_MAGIC + b" incomplete"):
        raise InputError(f"{name} is a KenLM binary file that was never finished; {_REBUILD}")
    start = _START.unpack(cursor.array(_START.size, np.uint8).tobytes())
    version_line, test_values, order, multiplier, kind, has_strings, search_version = start
    if not version_line.startswith(_VERSION_LINE):
        raise InputError(f"{name} is a KenLM binary file, but not of format version 5; {_REBUILD}")
    if test_values != _TEST_VALUES:
        raise InputError(
            f"{name} is a KenLM binary file that is damaged, or that was built on another kind of"
            f" machine; {_REBUILD}"
        )
    header = KenlmHeader(
        kind, cursor.array(order, np.uint64).tolist(), multiplier, bool(has_strings)
    )
    cursor.skip(-cursor.position % 8)
    is_known = kind <= _BOTH and search_version == header.is_trie and 2 <= order <= MAX_ORDER
    cursor.require(is_known and (header.is_trie or 1 <= multiplier < 1e6), "the header")
    fix = "is the file damaged?"
    require_within(MAX_WORDS, header.counts[0], f"{name}: the number of words", fix)
    require_within(MAX_NGRAMS, max(header.counts), f"{name}: the size of an order", fix)
    return header
