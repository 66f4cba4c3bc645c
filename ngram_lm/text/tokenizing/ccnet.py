"""The normalisation that CCNet's models were trained with (Wenzek et al. 2020).

It lowercases, drops accents and control characters, turns each digit into 0, and writes some
punctuation in ASCII. Line breaks are control characters, so a record becomes one sentence.
"""

import unicodedata

from ngram_lm.text.tokenizing.rewriting import rewrite_unusual
from ngram_lm.text.tokenizing.unicode import MAX_COMBINING_MARKS, refuse_piled_marks

_WRITTEN_FOR = {
    '"': "“”„«»「」《》",
    "'": "’´",
    ",": "，、",
    ":": "：∶",
    "-": "–━►",
    " - ": "—",
    ". ": "．",
    "...": "…",
    **dict(zip(".;?!()[]<>~%", "。；？！（）【】〈〉～％")),
}


class _Replacements(dict[int, str]):
    """A table for `str.translate` that fills as characters are met."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        by_category = {"Mn": "", "Cc": "", "Nd": "0"}
        return self.setdefault(code, by_category.get(unicodedata.category(character), character))


_REPLACEMENTS = _Replacements(
    {ord(mark): plain for plain, marks in _WRITTEN_FOR.items() for mark in marks}
    | {ord("\n"): "\n"}
)


def _change(text: str) -> str:
    if len(text) > MAX_COMBINING_MARKS:
        refuse_piled_marks(text)
    return unicodedata.normalize("NFD", text.lower()).translate(_REPLACEMENTS)


_ASCII = [_change(chr(code)).encode() for code in range(128)]
_ASCII_TABLE = b"".join(changed or b" " for changed in _ASCII) + bytes(range(128, 256))
_ASCII_DROPPED = bytes(code for code, changed in enumerate(_ASCII) if not changed)


def normalize(text: bytes) -> bytes:
    """Each row by itself."""
    text = "\n".join(map(str.strip, text.decode().split("\n"))).encode()
    return rewrite_unusual(text, _change).translate(_ASCII_TABLE, _ASCII_DROPPED)
