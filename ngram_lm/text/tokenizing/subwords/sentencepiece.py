"""A SentencePiece model."""

import re
from collections.abc import Callable
from itertools import compress

from ngram_lm.errors import InputError
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.text.tokenizing.subwords.cache import ORDINARY
from ngram_lm.text.tokenizing.subwords.pieces import (
    SPACE_MARK,
    Subwords,
    as_token,
    crosses_spaces,
    library,
)
from ngram_lm.text.tokenizing.subwords.rounding import Lattice, Rounding

# How the file names one of the library's own sets of rules. A user's rules may do anything.
_OWN_NORMALIZER = re.compile(rb"\n.(identity|(nmt_)?nfkc(_cf)?)\x12", re.DOTALL)


class SentencePiece(Subwords):
    def __init__(self, file: bytes) -> None:
        self._file, self._processor = file, library("sentencepiece").SentencePieceProcessor()
        try:
            self._processor.load_from_serialized_proto(file)
        except (RuntimeError, OSError, ValueError):
            raise InputError("is neither a SentencePiece model nor a tokenizer.json") from None
        self.unknown = self._processor.id_to_piece(self._processor.unk_id())

    def pieces(self) -> list[str]:
        return self._processor.id_to_piece(list(range(len(self._processor))))

    def encode(self, sentences: list[str]) -> list[list[str]]:
        if len(sentences) == 1:  # A batch starts a thread.
            return [self._processor.encode(sentences[0], out_type=str)]
        return self._processor.encode(sentences, out_type=str, num_threads=1)

    def decode(self, pieces: list[str]) -> str:
        return self._processor.decode_pieces(pieces) if pieces else ""

    def decode_ids(self, ids: list[int]) -> str:
        return self._processor.decode(ids)

    def word_endings(self) -> str:
        pieces = self.pieces_by_id
        marks_word_starts = self._processor.normalize("a b").endswith(f"a{SPACE_MARK}b")
        is_plain = marks_word_starts and SPACE_MARK in pieces and _OWN_NORMALIZER.search(self._file)
        is_unigram_or_bpe = _succeeds(lambda: self._processor.encode("a", enable_sampling=True))
        return ORDINARY if is_plain and is_unigram_or_bpe and not crosses_spaces(pieces) else ""

    def rounding(self, tokens: bytes) -> Rounding:
        return self._lattice.rounding(tokens) if self._lattice else super().rounding(tokens)

    @cached_property
    def _lattice(self) -> Lattice | None:
        if not _succeeds(lambda: self._processor.nbest_encode("a", nbest_size=2)):
            return None  # Only a unigram model chooses among paths.
        ids = list(range(len(self._processor)))
        scores = dict(zip(map(as_token, self.pieces_by_id), self._processor.get_score(ids)))
        for piece in compress(self.pieces_by_id, self._processor.is_byte(ids)):
            del scores[piece]
        return Lattice(scores)


def _succeeds(call: Callable[[], object]) -> bool:
    """The library does not say what type a model has, but each type refuses some calls."""
    try:
        call()
    except (RuntimeError, ValueError):
        return False
    return True
