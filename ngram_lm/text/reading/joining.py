"""The one rule for what stands between two pieces of text that are joined."""

from functools import cache
from typing import Any

from ngram_lm.text.tokenizing.tokenizer import Tokenizer
from ngram_lm.text.tokenizing.unicode import UNSPACED

# The gap inside a script without spaces. It becomes a space or nothing, as the tokenizer needs.
JOINT = "\0"

_SHARED_PUNCTUATION = "“”‘’…—·"
_SET_WITH_CHINESE = r"\p{Bopomofo}\u3190-\u33ff\ufe30-\ufe4f\uff01-\uff9f"


def gap_between(before: str, after: str) -> str:
    """Only a real space at the edge will do for one, since a normaliser may drop other kinds."""
    if not before or not after or " " in (before[-1], after[0]):
        return ""
    if before[-1].isascii() or after[0].isascii():
        return " "
    edges = before.rstrip(_SHARED_PUNCTUATION)[-1:] + after.lstrip(_SHARED_PUNCTUATION)[:1]
    return JOINT if _unspaced().fullmatch(edges) else " "


def joint_for(tokenizer: Tokenizer) -> str:
    return " " if finds_words_by_spaces(tokenizer) else ""


def finds_words_by_spaces(tokenizer: Tokenizer) -> bool:
    return not (tokenizer.file or tokenizer.segmenter.tokens_are_words)


@cache
def _unspaced() -> Any:
    import regex

    return regex.compile(f"(?V1)[{UNSPACED}{_SET_WITH_CHINESE}]+")
