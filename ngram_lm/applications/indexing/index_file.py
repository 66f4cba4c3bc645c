"""The `.ngix` file. It uses the container of `.nglm`; `docs/internals/index.md` has its layout."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ngram_lm.applications.indexing.shards import STRIDE_BITS, Shards
from ngram_lm.errors import InputError, damaged
from ngram_lm.runtime.arrays.suffixes import MAX_SUFFIXES
from ngram_lm.runtime.kernels import U8, U32
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.base import not_overwritten
from ngram_lm.storage.compact.bits import WIDEST
from ngram_lm.storage.loading import ModelFile, file_state
from ngram_lm.storage.nglm import Container, reading_header
from ngram_lm.storage.words import is_word_list
from ngram_lm.text.lexicon import UNK
from ngram_lm.text.reading import files
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.signatures import NGIX_MAGIC
from ngram_lm.text.spans import Spans
from ngram_lm.text.tokenizing.checks import refuse_unreachable, warn_if_outdated
from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.vocabulary import Vocabulary

LAYOUT = "suffix-array"
_COLUMNS = 6  # Of each shard.
_UNK_KEYS = np.frombuffer(b"<unk>\0\0\0<UNK>\0\0\0", np.uint64)


@dataclass(frozen=True)
class Dimensions:
    """The part of the header from which the place of every column follows."""

    words: int
    spelling_bytes: int
    line_bits: int
    sizes: list[int]  # Each shard's tokens,
    documents: list[int]  # and its documents.

    @property
    def token_bits(self) -> int:
        return (self.words - 1).bit_length()

    @property
    def read_tokens(self) -> int:
        return WIDEST // self.token_bits

    @property
    def position_bits(self) -> int:
        return (max(self.sizes) - 1).bit_length()

    def section_bytes(self) -> list[int]:
        """The spelling, and then each shard's columns in the order that `Shards` has."""
        sections = [self.spelling_bytes]
        for size, documents in zip(self.sizes, self.documents, strict=True):
            bits = (
                size * self.token_bits,
                (size - 1) * self.position_bits,
                ((size - 2 >> STRIDE_BITS) + 1) * 64,
                (self.words + 1) * self.position_bits,
                (documents + 1) * self.position_bits,
                documents * self.line_bits,
            )
            sections += map(column_bytes, bits)
        return sections

    @property
    def tokens(self) -> int:
        """Without the `</s>` around the documents."""
        return sum(self.sizes) - len(self.sizes) - sum(self.documents)

    def __str__(self) -> str:
        return f"{self.tokens:,} tokens in {sum(self.documents):,} document(s)"

    def header(self, tokenizer: Tokenizer, sources: list[Any]) -> dict[str, Any]:
        described = {"tokenizer": tokenizer.as_dict(), "files": sources}
        return {"layout": LAYOUT, "dimensions": asdict(self), **described}


def column_bytes(bits: int) -> int:
    """With room to read eight bytes at its last bit."""
    return 8 * (bits // 64 + 2)


class IndexFile:
    """An index's bytes, mapped or in memory, whose header has been checked."""

    def __init__(self, data: U8, name: str = "the index") -> None:
        self.name = name
        self.path: Path | None = None  # If it was opened from a file that can be read again.
        self._is_overwritten: Callable[[], bool] | None = None
        with reading_header(name, remedy="make"):
            self.container = Container.parse(data, name)
            self._read_header(self.container.header)

    def _read_header(self, header: dict[str, Any]) -> None:
        if header["layout"] != LAYOUT:
            raise InputError(f"{self.name} has an unknown layout; upgrade ngram-lm")
        sizes, self.checksum = Dimensions(**header["dimensions"]), header["checksum"]
        numbers = [sizes.words, sizes.line_bits, *sizes.sizes, *sizes.documents]
        if not all(type(x) is int and 0 < x <= MAX_SUFFIXES for x in numbers):
            raise ValueError("a size is out of range")
        if any(size <= 2 * count for size, count in zip(sizes.sizes, sizes.documents)):
            raise ValueError("a shard is too small for its documents")
        spelling, *columns = self.container.sections(sizes.section_bytes())
        is_list = is_word_list(words := spelling.tobytes(), sizes.words)
        if not is_list or len(vocabulary := Vocabulary.spelled(words)) != sizes.words:
            raise damaged(self.name, "its words are not a list of distinct words", "make")
        self.vocabulary, self.tokenizer = vocabulary, Tokenizer.from_dict(header["tokenizer"])
        self.files = np.array([x if x is None else str(x) for x, _ in header["files"]], object)
        self.file_ends = np.cumsum([count for _, count in header["files"]], dtype=np.int64)
        if self.file_ends[-1] != sum(sizes.documents) or sizes.line_bits > 32:
            raise ValueError("the files do not fit the documents")
        self.dimensions, data = sizes, self.container.data
        bits = np.array([8 * (column.ctypes.data - data.ctypes.data) for column in columns])
        self.shards = Shards(
            data,
            sizes.words,
            sizes.token_bits,
            sizes.position_bits,
            sizes.line_bits,
            sizes.read_tokens,
            np.array(sizes.sizes),
            np.cumsum([0, *sizes.documents]),
            *bits.reshape(-1, _COLUMNS).T.copy(),
        )

    @classmethod
    def open(cls, path: Path, verify: bool, copy: bool, workspace: Workspace) -> "IndexFile":
        name, chunks = files.name_of(path), files.read_chunks(path, 1 << 20)
        if not (start := next(chunks, b"")).startswith(NGIX_MAGIC):
            raise InputError(f"{name} is not an index; `ngram-lm index` makes one from a corpus")
        data, is_overwritten = ModelFile(path, copy=copy).whole(start, chunks)
        opened = cls(data, name)
        opened._is_overwritten = is_overwritten
        opened.path = None if copy or files.is_stream(path) else path.absolute()
        if verify:
            opened.container.verify(workspace)
        warn_if_outdated(opened.tokenizer, opened.vocabulary.lines, name)
        return opened

    def word_ids(self, spans: Spans) -> U32:
        """A word that the index lacks gets the id after the last, since `<unk>` is a word here."""
        ids = self.vocabulary.ids(spans)
        unknown = np.flatnonzero(ids == UNK)
        ids[unknown[~np.isin(spans.keys[unknown], _UNK_KEYS)]] = len(self.vocabulary)
        return ids

    def tokenizer_for(self, options: TextOptions) -> Tokenizer:
        """Options that put the index's own words out of reach are refused."""
        if (tokenizer := options.applied_to(self.tokenizer)) != self.tokenizer:
            refuse_unreachable(tokenizer, self.vocabulary)
        return tokenizer

    def unchanged(self) -> AbstractContextManager[None]:
        return not_overwritten(self.name, self._is_overwritten)

    def __reduce__(self) -> tuple[Any, ...]:
        """As its path if it has one, so that processes share a mapping."""
        if self.path is None:
            return IndexFile, (self.container.data,)
        return _reopen, (self.path, self.checksum)


def _reopen(path: Path, checksum: str) -> IndexFile:
    opened = _last_opened(path, file_state(path))
    if opened.checksum != checksum:
        raise InputError(f"{path} has changed since the index was pickled")
    return opened


@lru_cache(maxsize=1)
def _last_opened(path: Path, _state: object) -> IndexFile:
    """A worker unpickles the index for every task."""
    return IndexFile.open(path, False, False, Workspace())
