"""A small hash table from words to ids. A slot has the offset of a word's spelling, and its id.

No slot has a key, so each probe reads the spelling. The likeliest words are put in first, and so
most tokens need only one probe. The table is built when a model is first used.
"""

from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import AHEAD, F32, I64, U8, U32, U64, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import multiply_high
from ngram_lm.storage.compact.bits import prefetch_bit, read, write, zeroed
from ngram_lm.text.lexicon import ROW_END, SENTENCE_END, UNK, is_spelled
from ngram_lm.text.spans import CR, LF, MIXER, PADDING, Spans


class WordTable(NamedTuple):
    spelling: U8
    slots: U8  # An offset is stored plus 1, so that an empty slot is 0.
    size: int  # The number of slots.
    offset_bits: int
    id_bits: int

    @classmethod
    def of(cls, lines: bytes, log10_probs: F32) -> "WordTable":
        words = Spans.of_lines(lines)
        size, widths = len(words) * 10 // 7 + 1, (len(lines).bit_length(), len(words).bit_length())
        slots = zeroed(size * sum(widths))
        table = cls(np.frombuffer(words.text, np.uint8), slots.view(np.uint8), size, *widths)
        _fill(table, np.argsort(-log10_probs), words.starts, words.keys, slots)
        return table

    @routine
    def home(self, key: Any) -> Any:
        return np.int64(multiply_high((key ^ key >> np.uint64(31)) * MIXER, self.size))

    @routine
    def after(self, slot: Any) -> Any:
        return slot + 1 if slot + 1 < self.size else 0

    @routine
    def position(self, slot: Any) -> Any:
        return slot * (self.offset_bits + self.id_bits)

    @routine
    def offset(self, slot: Any) -> Any:
        return read(self.slots, self.position(slot), self.offset_bits) - 1

    @routine
    def find(self, text: bytes, start: Any, length: Any, key: Any) -> Any:
        slot, last_offset = self.home(key), len(self.spelling) - len(PADDING) - length
        for _ in range(self.size):
            offset = self.offset(slot)
            if offset < 0:
                break
            if offset < last_offset and is_spelled(self.spelling, offset, text, start, length):
                return read(self.slots, self.position(slot) + self.offset_bits, self.id_bits)
            slot = self.after(slot)
        return UNK

    @routine
    def find_ids(self, text: bytes, starts: U32, ends: U32, keys: U64, ids: U32) -> None:
        for i in range(min(AHEAD, len(keys))):
            prefetch_bit(self.slots, self.position(self.home(keys[i])))
        for i in range(len(keys)):
            prefetch_bit(self.slots, self.position(self.home(keys[min(i + AHEAD, len(keys) - 1)])))
            start, key = np.int64(starts[i]), keys[i]
            if key == np.uint64(LF) or key == np.uint64(CR):
                ids[i] = ROW_END if key == np.uint64(LF) else SENTENCE_END
            else:
                ids[i] = self.find(text, start, np.int64(ends[i]) - start, key)


@kernel
def _fill(table: WordTable, words: I64, offsets: U32, keys: U64, slots: Out[U64]) -> None:
    for word in words:
        slot = table.home(keys[word])
        while table.offset(slot) >= 0:
            slot = table.after(slot)
        write(slots, table.position(slot), offsets[word] + 1)
        write(slots, table.position(slot) + table.offset_bits, word)
