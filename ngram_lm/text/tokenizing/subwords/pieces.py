"""What the subword tokenizers share: from a library's pieces to our tokenised text."""

import os
import re
from collections.abc import Iterable
from functools import lru_cache
from importlib import import_module
from typing import Any

import numpy as np

from ngram_lm.errors import NgramError
from ngram_lm.runtime.kernels import I64
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.text.lexicon import distinct
from ngram_lm.text.spans import SEPARATORS, Spans
from ngram_lm.text.token_ids import TokenTable
from ngram_lm.text.tokenizing.segmenter import Segmenter
from ngram_lm.text.tokenizing.subwords.cache import WordCache
from ngram_lm.text.tokenizing.subwords.rounding import Rounding

SPACE_MARK = "▁"
_LEAST_CACHED = 1 << 15  # Bytes. Adding to a large cache takes longer than encoding less text.
_BYTE_PIECE = re.compile("<0x([0-9A-F]{2})>")

# A token cannot hold white space, and no piece may pass for a marker. Such characters are escaped.
_ESCAPES = {code: f"<U+{code:04X}>" for code in SEPARATORS}
_ESCAPED_MARKERS = {"<s>": "<U+003C>s>", "</s>": "<U+003C>/s>"}
_ESCAPE = re.compile(r"<U\+00(0[09A-D]|20|3C)>")


def library(name: str) -> Any:
    try:
        return import_module(name)
    except ImportError:
        raise NgramError(f"this tokenizer needs a package; run `pip install {name}`") from None


@lru_cache(maxsize=1 << 17)
def as_token(piece: str) -> str:
    return _ESCAPED_MARKERS.get(piece) or piece.translate(_ESCAPES)


def piece_bytes(piece: str) -> bytes:
    """Its UTF-8, or the one byte that a piece such as `<0xE4>` stands for."""
    byte = _BYTE_PIECE.fullmatch(piece)
    return bytes.fromhex(byte[1]) if byte else piece.encode()


class Subwords(Segmenter):
    """A library's tokenizer. It gets each sentence as it was written."""

    takes_raw_text = True
    unknown: str | None = None  # The piece that stands for text which no other piece can spell.

    as_token = staticmethod(as_token)

    def pieces(self) -> list[str]:
        """All that the tokenizer has, by id. An id that is not in use has an empty one."""
        raise NotImplementedError

    @cached_property
    def pieces_by_id(self) -> list[str]:
        return self.pieces()

    def id_of(self, piece: str) -> int | None:
        return self._ids.get(piece)

    @cached_property
    def _ids(self) -> dict[str, int]:
        return {piece: id_ for id_, piece in enumerate(self.pieces_by_id)}

    def token_table(self, eos_id: int | None) -> TokenTable:
        """Among ids, unlike in text, a piece for a marker can only be that marker."""
        tables: dict[int | None, TokenTable] = vars(self).setdefault("_tables", {})
        if eos_id not in tables:
            special = {"<s>": "<s>", self.unknown: "<unk>"}
            tokens = [special.get(piece) or as_token(piece) for piece in self.pieces_by_id]
            if eos_id is not None:
                tokens[eos_id] = "</s>"
            tables[eos_id] = TokenTable(tokens)
        return tables[eos_id]

    def encode(self, sentences: list[str]) -> list[list[str]]:
        """The pieces of each sentence, with no special tokens added.

        In place of the unknown piece stands the text that it covers, which is in no vocabulary.
        """
        raise NotImplementedError

    def decode(self, pieces: list[str]) -> str:
        return self.decode_ids([id_ for id_ in map(self.id_of, pieces) if id_ is not None])

    def decode_ids(self, ids: list[int]) -> str:
        raise NotImplementedError

    def length(self, piece: str) -> int:
        """How many bytes of text a piece stands for, without spaces."""
        return len(piece_bytes(piece.replace(SPACE_MARK, "")).translate(None, SEPARATORS))

    def word_endings(self) -> str:
        """The characters after which a space surely starts a new piece, as a `regex` class."""
        return ""

    def rounding(self, tokens: bytes) -> Rounding:
        """How far the rest of a sentence can affect words. Each one's tokens are followed by LF."""
        return Rounding.exact(tokens.count(b"\n"))

    @cached_property
    def vocabulary(self) -> bytes:  # type: ignore[override]
        known = (piece for piece in self.pieces_by_id if piece not in ("", self.unknown))
        return "".join(f"{piece.translate(_ESCAPES)}\n" for piece in known).encode()

    def split(self, text: bytes) -> bytes:
        cache = self._cache() if len(text) >= _LEAST_CACHED else None
        return (cache and cache.split(text)) or self.split_directly(text)

    def split_directly(self, text: bytes) -> bytes:
        parts = re.split("([\n\r])", text.decode())
        parts[:-1:2] = self.tokens(parts[:-1:2])
        return "".join(parts).encode()

    def tokens(self, sentences: list[str]) -> list[str]:
        """Those of each sentence, with a space between them."""
        encoded = self.encode(sentences)
        together = "".join(map("".join, encoded))
        if any(odd in together for odd in (*SEPARATORS.decode(), "s>")):
            encoded = [list(map(as_token, pieces)) for pieces in encoded]
        return list(map(" ".join, encoded))

    def _cache(self) -> WordCache | None:
        """A forked process starts its own, since another thread may have held the lock."""
        if not self._endings:
            return None
        cache: WordCache | None = vars(self).get("_last_cache")
        if cache is None or cache.is_full or cache.process != os.getpid():
            cache = self._last_cache = WordCache(self, self._endings)
        return cache

    @cached_property
    def _endings(self) -> str:
        return self.word_endings()

    def join(self, tokens: list[str]) -> str:
        return self.decode(list(map(self.written, tokens)))

    def written(self, token: str) -> str:
        return _ESCAPE.sub(lambda code: chr(int(code[1], 16)), token) if "<U+" in token else token

    def lengths(self, tokens: Spans) -> I64:
        spelling, ids = distinct(tokens)
        pieces = map(self.written, spelling.decode().split("\n")[:-1])
        return np.fromiter(map(self.length, pieces), np.int64).take(ids, mode="clip")


def crosses_spaces(pieces: Iterable[str]) -> bool:
    """Whether some piece goes on from a word into the space after it."""
    return bool(re.search(f"[^\n {SPACE_MARK}][ {SPACE_MARK}]", "\n".join(pieces)))
