"""The `chars` tokenizer: a token for each character."""

import re

import numpy as np

from ngram_lm.runtime.kernels import I64, U8, Out, kernel
from ngram_lm.runtime.kernels.instructions import store64
from ngram_lm.text.spans import CR, LF, SPACE, Spans, is_separator
from ngram_lm.text.tokenizing.segmenter import Segmenter

SPACE_TOKEN = "▁"

_SPACE_KEY = int.from_bytes(SPACE_TOKEN.encode(), "little")
_SPACED_SPACE_TOKEN = _SPACE_KEY << 8 | SPACE


class Characters(Segmenter):
    tokens_are_words = True

    def split(self, text: bytes) -> bytes:
        has_tags = b"<" in text
        spaced = np.empty(4 * len(text) + 8, np.uint8)
        text = spaced[: _space_out(text, spaced)].tobytes()
        for special in ("<unk>", "<UNK>", "<s>", "</s>") if has_tags else ():
            text = text.replace(" ".join(special).encode(), special.lower().encode())
        return text

    def join(self, tokens: list[str]) -> str:
        return "".join(tokens).replace(SPACE_TOKEN, " ")

    def phrase(self, text: str) -> str:
        """A space at its edge is a character like any other."""
        return re.sub(r"\s+", SPACE_TOKEN, text)

    def lengths(self, tokens: Spans) -> I64:
        return super().lengths(tokens) * (tokens.keys != _SPACE_KEY)


@kernel
def _space_out(text: bytes, spaced: Out[U8]) -> int:
    """A space before each character, and the space token for white space between two of them."""
    size = 0
    begun = gap = False
    for i in range(len(text)):
        byte = text[i]
        if byte == LF or byte == CR:  # noqa: SIM109
            begun = gap = False
        elif is_separator(byte):
            gap = begun
            continue
        else:
            store64(spaced, size, _SPACED_SPACE_TOKEN)
            size += 4 * gap
            spaced[size] = SPACE
            size += byte & 0xC0 != 0x80
            begun, gap = True, False
        spaced[size] = byte
        size += 1
    return size
