"""The markers that people write round a sentence themselves."""

import re

from ngram_lm.tokenizing.unicode import OTHER_SPACES

_SPACE = b"(?:%s)" % b"|".join(re.escape(space.encode()) for space in " \0\t\v\f" + OTHER_SPACES)
_OPENING = re.compile(rb"(?<![^\n\r])(?:%s*<s>)+" % _SPACE)
# A Sphinx transcript has the utterance's id after the marker. All but the first marker is optional,
# so no run of markers is searched twice.
_CLOSING = re.compile(rb"</s>(?:</s>|%s)*(?:\([^\s()]+\)%s*)?" % (_SPACE, _SPACE))
_GLUED = re.compile(rb"</?s>(?:(?<=\S<s>)|(?<=\S</s>)|(?=\S))")
_IRREGULAR = re.compile(rb"</?s>(?:(?<=\S<s>)|(?<=\S</s>)|(?=\S)|(?<=</s>)%s+\()" % _SPACE)


def has_markers(text: bytes) -> bool:
    return b">" in text and b"s>" in text  # One byte is much quicker to look for.


def has_irregular_markers(text: bytes) -> bool:
    """Whether any sticks to a word, or may have an utterance's id after it."""
    return has_markers(text) and bool(_IRREGULAR.search(text))


def detach_markers(text: bytes) -> bytes:
    return _GLUED.sub(rb" \g<0> ", text) if has_markers(text) else text


def blank_markers(text: bytes) -> bytes:
    """Put spaces in place of those at the edges of a sentence, so that no offset changes."""
    return _CLOSING.sub(_blank_if_last, _OPENING.sub(_blank, text))


def _blank(found: re.Match[bytes]) -> bytes:
    return b" " * len(found[0])


def _blank_if_last(found: re.Match[bytes]) -> bytes:
    return _blank(found) if found.string[found.end()] in b"\n\r" else found[0]
