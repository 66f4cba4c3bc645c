"""A SentencePiece model."""

import re
from collections.abc import Iterable
from itertools import chain

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.kernels import F64
from ngram_lm.tasks.caching import cached_property
from ngram_lm.tokenizing.subwords.cache import FIRST_WORD, ORDINARY, Rounding
from ngram_lm.tokenizing.subwords.pieces import SPACE_MARK, Subwords, crosses_spaces, library

# How the file names one of the library's own sets of rules. A user's rules may do anything.
_OWN_NORMALIZER = re.compile(rb"\n.(identity|(nmt_)?nfkc(_cf)?)\x12", re.DOTALL)
_UNKNOWN_PENALTY = 10  # An unknown character scores so much less than the rarest piece.


class SentencePiece(Subwords):
    def __init__(self, file: bytes) -> None:
        self._file, self._processor = file, library("sentencepiece").SentencePieceProcessor()
        try:
            self._processor.load_from_serialized_proto(file)
        except (RuntimeError, OSError, ValueError):
            raise InputError("is neither a SentencePiece model nor a tokenizer.json") from None

    def pieces(self) -> list[str]:
        return self._processor.id_to_piece(list(range(len(self._processor))))

    def encode(self, sentences: list[str]) -> Iterable[list[str]]:
        if len(sentences) == 1:  # A batch starts a thread.
            return [self._processor.encode(sentences[0], out_type=str)]
        return self._processor.encode(sentences, out_type=str, num_threads=1)

    def decode(self, pieces: list[str]) -> str:
        return self._processor.decode_pieces(pieces) if pieces else ""

    def word_endings(self) -> str:
        pieces = self.pieces()
        marks_word_starts = self._processor.normalize("a b").endswith(f"a{SPACE_MARK}b")
        is_plain = marks_word_starts and SPACE_MARK in pieces and _OWN_NORMALIZER.search(self._file)
        return f"[{ORDINARY}]" if is_plain and not crosses_spaces(pieces) else ""

    def rounding(self, words: list[str]) -> Rounding | None:
        """A unigram model takes the best path, by float32 sums that run from the sentence's start.

        Each piece adds an error, so a word's two best paths swap places if their scores are close.
        """
        if self._costs is None:
            return None
        choices = self._processor.nbest_encode([FIRST_WORD, *words], nbest_size=2, out_type=int)
        paths = [path for choice in choices for path in (choice[0], choice[-1])]
        sizes = np.fromiter(map(len, paths), np.int64, len(paths))
        pieces = np.fromiter(chain.from_iterable(paths), np.int64, sizes.sum())
        owners = np.repeat(np.arange(len(paths)), sizes)
        best, second = np.bincount(owners, self._costs[pieces], len(paths)).reshape(-1, 2).T
        tolerances = abs(second - best) / np.maximum(sizes[::2] + sizes[1::2], 1)
        tolerances[np.fromiter(map(len, choices), np.int64, len(choices)) < 2] = np.inf
        # One unknown piece stands for a run of characters, each of which has paid.
        is_unknown = pieces == self._processor.unk_id()
        for i in np.unique(owners[is_unknown] // 2).tolist():
            best[i] += len(words[i - 1]) * self._costs.max()
        is_inside = np.array([word.startswith(f"{FIRST_WORD} ") for word in words])
        costs = best[1:] - is_inside * best[0]
        return Rounding(costs.astype(np.float32), tolerances[1:].astype(np.float32))

    @cached_property
    def _costs(self) -> F64 | None:
        """Each piece's negated score, if this is a unigram model. Others have no second best."""
        try:
            self._processor.nbest_encode(FIRST_WORD, nbest_size=2)
        except (RuntimeError, ValueError):
            return None
        ids = list(range(len(self._processor)))
        costs = -np.array(self._processor.get_score(ids))
        is_unknown = np.logical_or(self._processor.is_unknown(ids), self._processor.is_byte(ids))
        return np.where(is_unknown, costs.max() + _UNKNOWN_PENALTY, costs)
