"""Normal forms, letter case and white space."""

import re
import unicodedata

from ngram_lm.errors import InputError

MAX_COMBINING_MARKS = 1000  # In a row. Python sorts them in quadratic time.

# Where `str.split` splits beyond ASCII white space; and the byte order mark.
OTHER_SPACES = (
    "\x1c\x1d\x1e\x1f\x85\xa0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009"
    "\u200a\u2028\u2029\u202f\u205f\u3000\ufeff"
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
            " use --tokenizer exact, which does not normalise"
        )


def lower(text: str) -> str:
    """`str.lower` makes two characters of the Turkish İ, an i and a second dot for it."""
    return text.lower().replace("i\u0307", "i")


def lower_normalized(text: str) -> str:
    """Some letters have a composed form only in lower case."""
    return unicodedata.normalize("NFC", lower(text))
