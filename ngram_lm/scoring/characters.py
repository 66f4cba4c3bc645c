"""Tokenises a `str` inside a kernel, if that takes no more than replacing each character.

What becomes of a character is learnt from the tokenizer itself, when the character first turns up.
Any other sentence goes to the tokenizer, through a call back into Python.
"""

import unicodedata
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import U8, U32, Out, PyObject, routine
from ngram_lm.runtime.kernels.instructions import bit_length, python, store64
from ngram_lm.runtime.kernels.objects import NULL, call, contents, is_instance
from ngram_lm.text.spans import ENDING, LF
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_TABULATED = 1 << 16
_ENDING_BYTES = len(ENDING)
_SPARE_CELLS = _ENDING_BYTES // 4 + 4
# What becomes of these depends on their neighbours, as it does for combining marks and jamo.
_IN_CONTEXT = "<Σ"


class Row(NamedTuple):
    """One tokenised sentence with the ENDING. It is empty after an error."""

    text: U8
    owner: Any  # The object that holds the text, to be released after use; or NULL.


class RowReader(NamedTuple):
    replacements: Out[U32]  # UTF-8 by code point, or 0; and last, the latest one that had none.
    str_type: PyObject
    as_row: PyObject

    @classmethod
    def of(cls, as_row: Callable[[Any], bytes], goes_by_characters: bool) -> "RowReader":
        replacements = np.zeros(_TABULATED + 1, np.uint32)
        learner = _Learner(as_row, replacements.data)
        return cls(replacements, str, learner if goes_by_characters else as_row)

    @routine
    def room_for(self, sentence: PyObject) -> Any:
        """The cells of memory that `read` needs."""
        is_str = is_instance(sentence, self.str_type)
        return np.int64(python("PyUnicode_GetLength", sentence)) + _SPARE_CELLS if is_str else 0

    @routine
    def read(self, sentence: PyObject, memory: U32) -> Row:
        text = memory.view(np.uint8)
        size = self._replace_characters(sentence, memory, text) if len(memory) else 0
        if size:
            return Row(text[:size], NULL)
        made = call(self.as_row, sentence)
        return Row(contents(made).data if made else text[:0], made)

    @routine
    def _replace_characters(self, sentence: PyObject, memory: U32, text: U8) -> Any:
        """The text grows from the start of the memory, and never overtakes the code points."""
        length, size = len(memory) - _SPARE_CELLS, 0
        code_points = memory[2 : 2 + length]
        python("PyUnicode_AsUCS4", sentence, code_points.ctypes.data, length, 0)
        for code_point in code_points:
            replacement = self.replacements[code_point] if code_point < _TABULATED else 0
            if not replacement:
                self.replacements[_TABULATED] = code_point
                return 0
            store64(text, size, replacement)
            size += 1 if replacement < 0x80 else bit_length(replacement) + 7 >> 3
        for offset in range(0, _ENDING_BYTES, 8):
            store64(text, size + offset, 0 if offset else LF)
        return size + _ENDING_BYTES


def row_reader(as_row: Callable[[Any, Tokenizer], bytes], tokenizer: Tokenizer) -> RowReader:
    return RowReader.of(lambda text: as_row(text, tokenizer), tokenizer.ascii_table is not None)


class _Learner:
    """Tokenises the sentences that the kernel could not, and fills in their new characters."""

    def __init__(self, as_row: Callable[[Any], bytes], replacements: memoryview) -> None:
        self.as_row, self.replacements, self.seen = as_row, replacements, set[int]()

    def __call__(self, sentence: Any) -> bytes:
        row = self.as_row(sentence)
        if self.replacements[_TABULATED] not in self.seen and isinstance(sentence, str):
            for code_point in set(map(ord, sentence)) - self.seen:
                self.seen.add(code_point)
                self._learn(chr(code_point))
        return row

    def _learn(self, character: str) -> None:
        is_jamo = "\u1100" <= character <= "\u11ff"
        is_mark = unicodedata.category(character).startswith("M")
        if ord(character) < _TABULATED and not (is_jamo or is_mark or character in _IN_CONTEXT):
            replacement = self.as_row(f"a{character}a").removesuffix(ENDING)[1:-1]
            if len(replacement) <= 4:
                self.replacements[ord(character)] = int.from_bytes(replacement, "little")
