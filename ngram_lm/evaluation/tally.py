"""Adds up the scores of a text in constant memory, in the blocks that the bootstrap draws from."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
import xxhash

from ngram_lm.runtime.kernels import F64, U32, U64, Out, kernel
from ngram_lm.scoring.passages import Scored, Settings, Totals
from ngram_lm.text.lexicon import BOS, EOS
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.spans import CR, LF, MIXER

_BLOCKS = 256  # A long text has between half this many blocks and this many.


class Blocks:
    """The sums of some figures over blocks of consecutive sentences or lines.

    Blocks double in length as the text goes on. Figures are added strictly in turn, so no sum
    depends on how the text was cut into passages.
    """

    def __init__(self, figures: int) -> None:
        self.count, self._length = 0, 1
        self._sums = np.zeros((figures, _BLOCKS))

    @property
    def sums(self) -> F64:
        """A row for each figure, and a column for each block."""
        return self._sums[:, : -(-self.count // self._length)]

    def add(self, figures: F64) -> None:
        """A row for each figure, and a column for each sentence."""
        while figures.size:
            if self.count == _BLOCKS * self._length:
                self._sums[:, : _BLOCKS // 2] = self._sums[:, ::2] + self._sums[:, 1::2]
                self._sums[:, _BLOCKS // 2 :], self._length = 0, 2 * self._length
            fitting = min(figures.shape[1], _BLOCKS * self._length - self.count)
            blocks = np.arange(self.count, self.count + fitting) // self._length
            for sums, values in zip(self._sums, figures):
                np.add.at(sums, blocks, values[:fitting])
            self.count, figures = self.count + fitting, figures[:, fitting:]


class Sentences(NamedTuple):
    """What an evaluation keeps of a passage."""

    totals: F64  # The columns of `Totals`, with one entry for each sentence.
    hashes: U64
    size: int  # In bytes, without the empty lines that were skipped.

    @classmethod
    def of(cls, settings: Settings, passage: Passage, scored: Scored) -> "Sentences":
        framed = scored.framed
        ends, hashes = hash_sentences(framed.tokens, framed.origins, scored.spans.keys)
        text = passage.written(settings.tokenizer)
        size = len(text) - (0 if settings.keep_empty else _empty_lines(text))
        return cls(np.array(scored.totals(ends), np.float64), hashes, size)


def _empty_lines(text: bytes) -> int:
    letters = np.frombuffer(text, np.uint8)
    is_end = (letters == LF) | (letters == CR)
    return int(is_end[:1].sum() + np.count_nonzero(is_end[1:] & is_end[:-1]))


class Tally:
    """The totals of a text, by block."""

    def __init__(self, passages: Iterable[Sentences]) -> None:
        blocks, text_hash, self.bytes = Blocks(len(Totals._fields)), xxhash.xxh3_64(), 0
        for totals, hashes, size in passages:
            blocks.add(totals)
            text_hash.update(hashes.data)
            self.bytes += size
        self.sentences, self.blocks = blocks.count, Totals(*blocks.sums)
        self.text_digest = text_hash.hexdigest()


def hash_sentences(tokens: U32, origins: U32, keys: U64) -> tuple[U32, U64]:
    """The offset after each sentence, and a hash of it, from `keys[origins[i]]` of its words."""
    most = len(tokens) // 2
    ends, hashes = np.empty(most, np.uint32), np.empty(most, np.uint64)
    count = _hash_sentences(tokens, origins, keys, ends, hashes)
    return ends[:count], hashes[:count].copy()


@kernel
def _hash_sentences(tokens: U32, origins: U32, keys: U64, ends: Out[U32], hashes: Out[U64]) -> int:
    count, state = 0, MIXER
    for i in range(len(tokens)):
        if tokens[i] == EOS:
            ends[count], hashes[count], count, state = i + 1, state, count + 1, MIXER
        elif tokens[i] != BOS:
            state = ((state << np.uint64(23) | state >> np.uint64(41)) ^ keys[origins[i]]) * MIXER
    return count
