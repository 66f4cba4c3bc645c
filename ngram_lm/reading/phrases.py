"""Tokenises the few words of a context, a prompt or an n-gram that is looked up."""

import re
from dataclasses import replace

from ngram_lm.reading.reader import Sentence, one_sentence
from ngram_lm.text.spans import ENDING
from ngram_lm.tokenizing.tokenizer import SPACE_TOKEN, Tokenizer

_MARKERS = re.compile(r"(\s*<s>)?(.*?)(</s>\s*)?", re.DOTALL)


def phrase_row(phrase: Sentence, tokenizer: Tokenizer) -> bytes:
    """As `one_sentence`, but markers always stay as they are written."""
    if not isinstance(phrase, str) or tokenizer.name != "chars":
        return one_sentence(phrase, tokenizer)
    # A phrase is cut from a sentence, so a space at its edge is a character like any other.
    opening, middle, closing = _MARKERS.fullmatch(phrase).groups()  # type: ignore[union-attr]
    middle = middle.lstrip() if opening else middle
    middle = re.sub(r"\s+", SPACE_TOKEN, middle.rstrip() if closing else middle)
    row = one_sentence(middle, replace(tokenizer, split_sentences=False)).removesuffix(ENDING)
    return b"<s> " * bool(opening) + row + b" </s>" * bool(closing) + ENDING


def phrase_tokens(phrase: Sentence, tokenizer: Tokenizer) -> list[str]:
    """Where a sentence ends inside the phrase, the markers are added."""
    row = phrase_row(phrase, tokenizer).replace(b"\r", b" </s> <s> ")
    return list(map(bytes.decode, row.replace(b"\0", b" ").split()))
