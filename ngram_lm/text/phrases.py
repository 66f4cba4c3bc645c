"""Tokenises the few words of a context, a prompt or an n-gram that is looked up."""

import re
from dataclasses import replace

from ngram_lm.text.reader import Sentence, one_sentence
from ngram_lm.text.tokenizer import SPACE_TOKEN, Tokenizer

_MARKERS = re.compile(r"(\s*<s>)?(.*?)(</s>\s*)?", re.DOTALL)


def phrase_tokens(phrase: Sentence, tokenizer: Tokenizer) -> list[str]:
    """Markers stay as they are written. Where a sentence ends inside the phrase, they are added."""
    if not isinstance(phrase, str) or tokenizer.name != "chars":
        return _split(one_sentence(phrase, tokenizer).replace(b"\r", b" </s> <s> "))
    # A phrase is cut from a sentence, so a space at its edge is a character like any other.
    opening, middle, closing = _MARKERS.fullmatch(phrase).groups()  # type: ignore[union-attr]
    middle = middle.lstrip() if opening else middle
    middle = re.sub(r"\s+", SPACE_TOKEN, middle.rstrip() if closing else middle)
    tokens = _split(one_sentence(middle, replace(tokenizer, split_sentences=False)))
    return ["<s>"] * bool(opening) + tokens + ["</s>"] * bool(closing)


def _split(text: bytes) -> list[str]:
    return list(map(bytes.decode, text.replace(b"\0", b" ").split()))
