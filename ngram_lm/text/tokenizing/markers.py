"""Keeps a tokenizer from mangling the markers that people write. `framing` has their rule."""

import re
from functools import partial

import numpy as np

from ngram_lm.runtime.kernels import kernel, routine
from ngram_lm.runtime.kernels.instructions import between, trailing_zeros
from ngram_lm.text.spans import CR, LF, is_separator
from ngram_lm.text.tokenizing.unicode import OTHER_SPACES

_SPACE = b"(?:%s)" % b"|".join(re.escape(space.encode()) for space in " \0\t\v\f" + OTHER_SPACES)
_OPENING = re.compile(rb"(?<![^\n\r])(?:%s*<s>)+" % _SPACE)
# A Sphinx transcript has the utterance's id after the marker. All but the first marker is optional,
# so no run of markers is searched twice.
_CLOSING = re.compile(
    rb"</s>(?:</s>|%s)*(?:\([^\s()]+\)%s*(?![^\n\r]))?(?P<next>(?:<s>%s*)*)" % ((_SPACE,) * 3)
)
_BEFORE_A_WORD = re.compile(rb"(?<!\S)</s>(?= +\S)(?! +</s>(?!\S))")
_REST_IS_BLANK = re.compile(rb"[\0\t\v\f ]*[\n\r]")
_GLUED = re.compile(rb"</?s>(?:(?<=\S<s>)|(?<=\S</s>)|(?=\S))")
_LESS, _SLASH, _S, _GREATER, _BRACKET = b"</s>("


def has_markers(text: bytes) -> bool:
    return b">" in text and b"s>" in text  # One byte is much quicker to look for.


def has_irregular_markers(text: bytes) -> bool:
    """Whether any sticks to a word, or may have an utterance's id after it."""
    return b">" in text and _count_irregular(text) > 0


def detach_markers(text: bytes) -> bytes:
    return _GLUED.sub(rb" \g<0> ", text) if has_irregular_markers(text) else text


def blank_markers(text: bytes) -> bytes:
    """Put spaces in place of those at the edges of a sentence, so that no offset changes."""
    return _CLOSING.sub(_blank_at_an_end, _OPENING.sub(_blank, text))


def _blank(found: re.Match[bytes]) -> bytes:
    return b" " * len(found[0])


def _blank_at_an_end(found: re.Match[bytes]) -> bytes:
    if found["next"]:
        return b"\r" + _blank(found)[1:]
    return _blank(found) if found.string[found.end()] in b"\n\r" else found[0]


def split_at_markers(tokens: bytes) -> bytes:
    """A list of scored tokens has `</s>` between its sentences, but no `<s>`."""
    return _BEFORE_A_WORD.sub(b"\r", tokens) if has_markers(tokens) else tokens


def end_sentences_at(token: bytes, tokens: bytes) -> bytes:
    """Each occurrence of a token becomes the marker or the break that its place calls for."""
    literal = re.escape(token)
    # It starts with the token itself, since that is what `re` can search for quickly.
    run = rb"%s(?<![^\0\s]%s)(?:[\0\t\v\f ]+%s(?![^\0\s]))*(?![^\0\s])" % ((literal,) * 3)
    return re.sub(run, partial(_as_markers, token), tokens)


def _as_markers(token: bytes, run: re.Match[bytes]) -> bytes:
    text, count, before = run.string, run[0].count(token), run.start() - 1
    if _REST_IS_BLANK.match(text, run.end()):
        return b" ".join([b"</s>"] * count)
    while before >= 0 and text[before] in b"\0\t\v\f ":
        before -= 1
    first = b"<s>" if before < 0 or text[before] in b"\n\r" else b"\r"
    return first + b" <s>" * (count - 1)


@routine
def _ends_irregular_marker(text: bytes, last: int) -> bool:
    if last < 2 or text[last] != _GREATER or text[last - 1] != _S:
        return False
    first = last - 3 if last > 2 and text[last - 2] == _SLASH else last - 2
    after = last + 1
    if text[first] != _LESS or after == len(text):
        return False
    if not is_separator(text[after]) or (first > 0 and not is_separator(text[first - 1])):
        return True
    while after < len(text) - 1 and is_separator(text[after]):
        if text[after] == LF or text[after] == CR:
            break
        after += 1
    return first == last - 3 and (text[after] == _BRACKET or text[after] >= 0x80)


@kernel
def _count_irregular(text: bytes) -> int:
    """Many corpora have `<unk>` or plain markers on every line, and must not be slowed by this."""
    count, whole = 0, len(text) // 64 * 64
    for base in range(0, whole, 64):
        candidates = between(text, base, _GREATER, 0)
        while candidates:
            count += _ends_irregular_marker(text, base + trailing_zeros(candidates))
            candidates &= candidates - np.uint64(1)
    for last in range(whole, len(text)):
        count += _ends_irregular_marker(text, last)
    return count
