"""Normal forms, letter case and white space."""

import re
import unicodedata
from functools import lru_cache

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.kernels import Bools

MAX_COMBINING_MARKS = 1000  # In a row. Python sorts them in quadratic time.

# Where `str.split` splits beyond ASCII white space; and the byte order mark.
OTHER_SPACES = (
    "\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009"
    "\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
)
# The scripts that are written without spaces, and the punctuation that is set with Chinese.
UNSPACED = (
    r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Line_Break=Complex_Context}"
    r"\u3001-\u303f\u30fb\u30fc\uff01-\uff0f\uff1a-\uff1f]"
)
_OTHER_SPACE = re.compile(f"[{OTHER_SPACES}]")


def normalize(text: str) -> str:
    """NFC, with every kind of white space as an ASCII one."""
    if len(text) > MAX_COMBINING_MARKS:
        refuse_piled_marks(text)
    text = unicodedata.normalize("NFC", text)
    return text if text.rstrip("\n").isprintable() else _OTHER_SPACE.sub(" ", text)


def refuse_piled_marks(text: str) -> None:
    import regex

    if regex.search(rf"(?<!\p{{M}})\p{{M}}{{{MAX_COMBINING_MARKS + 1}}}", text):
        raise InputError(
            f"a run of combining marks is over the limit of {MAX_COMBINING_MARKS:,}; remove it, or"
            f" use {option(tokenizer='exact')}, which does not normalise"
        )


def blank_spaces(text: str) -> str:
    """With ASCII spaces for the other kinds, so that no byte offset changes."""
    return _OTHER_SPACE.sub(lambda space: " " * len(space[0].encode()), text)


@lru_cache(maxsize=16)
def table_of(characters: str) -> Bools:
    """For each code point of the first four planes, whether a `regex` class has it."""
    import regex

    table = np.zeros(4 << 16, np.bool_)
    every = np.arange(len(table), dtype="<u4").tobytes().decode("utf-32-le", "surrogatepass")
    for run in regex.finditer(f"(?V1){characters}+", every):
        table[run.start() : run.end()] = True
    return table


def characters_of(characters: str) -> str:
    """Those of a `regex` class, for a class of `re`, which searches faster."""
    return "".join(map(chr, np.flatnonzero(table_of(characters))))


def lower(text: str) -> str:
    """`str.lower` makes two characters of the Turkish İ, an i and a second dot for it."""
    return text.lower().replace("i\u0307", "i")


def lower_normalized(text: str) -> str:
    """Some letters have a composed form only in lower case."""
    return unicodedata.normalize("NFC", lower(text))
