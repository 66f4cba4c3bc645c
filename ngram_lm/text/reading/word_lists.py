"""Tells how a `--vocab` file lists its words: alone, beside numbers, or with their phones."""

import re
from enum import Enum, auto

from ngram_lm.errors import InputError, option
from ngram_lm.text.reading import signatures as known
from ngram_lm.text.reading.columns import LETTER, Rows, has_few_symbols, rows_of, share
from ngram_lm.text.reading.signatures import Kind

_PHONE = (
    r"(?i)(?:A[AEHOWXY]|AXR|CH|DH|DX|E[HLMNRY]|HH|I[HXY]|JH|NG|O[WY]|SH|TH|U[HWX]|ZH"  # ARPAbet
    r"|SIL|SP|SPN|NSN|\+.+\+|\[.*\]|\|"  # Silence, noises, what HTK prints, and a word's end.
    r"|[a-z\xe0-\u024f\u0370-\u052f]:?|[A-Z]?[@{&}~].?|.{0,2}[\u0250-\u036f].{0,2}"  # SAMPA, IPA
    r"|[^\W\d]{1,5}(?=\d|_[BEIS]$))\d?(?:_[BEIS])?"  # Stress or tone, and the place in the word.
)
NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
NUMBER_CELLS = rf"(?:[\t,;]{NUMBER})+"


class WordListKind(Enum):
    WORDS = auto()  # One on each line.
    PHRASES_AND_COUNTS = auto()  # In the cells of a table.
    WORDS_AND_NUMBERS = auto()
    COUNTS_AND_WORDS = auto()
    LEXICON = auto()


def word_list_format(start: bytes, lines: list[str], name: str) -> WordListKind | None:
    """Of a `--vocab` file that has these lines besides its comments. None is running text."""
    texts = [known.by_first_bytes(start), *known.by_first_lines(start)]
    for found in filter(None, texts):
        if found.kind not in (Kind.COLUMNS, Kind.IDS) or found is known.CONLLU:
            fix = found.fix if found is known.LFS_POINTER else "give a list of its words"
            raise InputError(
                f"{name} is {found.what}; {fix}, or give {option(vocab_format='words')}"
            )
    if len(rows := rows_of(lines)) < 2:
        return None
    if kind := _evident_format(list(map(str.strip, lines)), rows):
        return kind
    odd = [row for row in rows if len(row) != 2 or not re.fullmatch(NUMBER, row[1])]
    has_cells = 2 * sum(bool(re.search(rf"\t{NUMBER}\s*$", line)) for line in lines) >= len(rows)
    if odd and (has_cells or 10 * len(odd) <= len(rows) or rows[0] == ["<eps>", "0"]):
        raise InputError(
            f"{name} looks like a table with a word and a number on each line, but it has the line"
            f" {' '.join(odd[0])[:80]!r}; correct that line, or give {option('vocab_format')}"
        )
    if len(rows) > 2 and (any(texts) or _may_be_lexicon(rows)):
        raise InputError(
            f"{name} could be a list of phrases, or a lexicon or a table whose words are in its"
            f" first column; give {option(vocab_format='words')} or"
            f" {option(vocab_format='first-column')}"
        )
    return None


def _evident_format(lines: list[str], rows: Rows) -> WordListKind | None:
    if known.all_match(rf"[^\t]+?{NUMBER_CELLS}", lines) and re.search(LETTER, "".join(lines)):
        return WordListKind.PHRASES_AND_COUNTS
    if max(map(len, rows)) == 1:
        return WordListKind.WORDS
    if _is_table(rows):
        return WordListKind.WORDS_AND_NUMBERS
    if len(rows[0]) == 2 and _is_table([row[::-1] for row in rows]):
        return WordListKind.COUNTS_AND_WORDS
    has_tabs = known.all_match(rf"\S+\t+(?:{NUMBER}\t)*[^\t]+(?:\t{NUMBER})*", lines)
    is_numbered = all(row[0].isdecimal() for row in rows)
    return WordListKind.LEXICON if _is_lexicon(rows) or (has_tabs and not is_numbered) else None


def is_pronounced(row: list[str]) -> bool:
    """Whether a word is followed by its phones, or by its own letters or pieces."""
    symbols = [symbol for symbol in row[1:] if not re.fullmatch(NUMBER, symbol)]
    word, spelled = (
        re.sub(r"[|▁Ġ#@_]|\(\d+\)$", "", x).lower() for x in (row[0], "".join(symbols))
    )
    return bool(symbols) and (word == spelled or all(re.fullmatch(_PHONE, x) for x in symbols))


def _is_lexicon(rows: Rows) -> bool:
    """A real one has some odd lines. `a b` and `vitamin c` are not its entries."""
    words = [row[0] for row in rows if row[0][0].isalpha()]
    if sum(map(len, words)) > 4 * sum(len(row) - 1 for row in rows):  # Too few phones.
        return False
    if has_few_symbols(rows, 50):
        return share(is_pronounced, rows) > 0.3
    are_phones = share(lambda row: re.fullmatch(_PHONE, row[0]), rows) > 0.5
    return share(is_pronounced, rows) >= 0.9 and not are_phones


def _may_be_lexicon(rows: Rows) -> bool:
    are_pronounced = share(lambda row: len(row[0]) > 2 and is_pronounced(row), rows) > 0.5
    return (are_pronounced or has_few_symbols(rows, 50)) and share(lambda x: x[1:], rows) >= 0.9


def _is_table(rows: Rows) -> bool:
    """Of words, each with as many numbers."""
    have_numbers = all(re.fullmatch(NUMBER, cell) for row in rows for cell in row[1:])
    have_words = not all(re.fullmatch(NUMBER, row[0]) for row in rows)
    return len(set(map(len, rows))) == 1 and have_numbers and have_words
