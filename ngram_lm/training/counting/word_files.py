"""Tells the kinds of `--vocab` file apart, and takes out their ids, counts and phones."""

import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from ngram_lm.errors import InputError, notice, warn
from ngram_lm.text.reading.passage import Passage, encode_lines
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_FIELD = re.compile(r"[^\0\t-\r ]+")
_NUMBER = re.compile(r"[-+]?\d+(\.\d*)?([eE][-+]?\d+)?")
# CMUdict's comments, old and new. In "# 17" the sign is a word, and in "#0" part of one.
_COMMENT = re.compile(r"^[ \t]*(;;;|(;;|#+)[ \t]+(?![-.\d]+[ \t]*$)\S).*|(?<=\S) +# .*", re.M)
_HEADER = re.compile(r"\A(ngram|word|token)\t(count|freq|frequency|id)\n", re.IGNORECASE)
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")  # word(2) is the second pronunciation of word.
_FST_SYMBOL = re.compile(r"<eps(ilon)?>|#\d+")  # No word, and Kaldi's disambiguation symbols.
_PHONE_MARKS = re.compile(r"\d?(_[BEIS])?$")  # Stress or tone, and Kaldi's place in the word.
_PHONE = re.compile(
    r"A[AEHOWXY]|AXR|CH|DH|DX|E[HLMNRY]|HH|I[HXY]|JH|NG|O[WY]|SH|TH|U[HWX]|ZH"  # ARPAbet
    r"|SIL|SP|SPN|NSN|\+.+\+|\[.*\]"  # Silence, noises, and what HTK prints for a word.
    r"|[A-Z]:?|[A-Z]?[@{&}~].?|.{0,2}[\u0250-\u036f].{0,2}|[æðŋøœçθβχ]",  # SAMPA and IPA
    re.IGNORECASE,
)
_SPECIAL = {"<unk>", "<UNK>", "<s>", "</s>"}
_MOST = 0.9  # Of the lines of a table or a lexicon. A real one has a few that are odd.
_MANY_WORDS = 50


class Words(NamedTuple):
    passages: Iterable[Passage]
    is_for_a_decoder: bool  # Whether they are those of a symbol table or a lexicon.


def words_only(passages: Iterator[Passage], tokenizer: Tokenizer) -> Words:
    """The words of one file. Its first passage shows what kind of file it is."""
    first = next(passages)
    lines, passages = _lines(first), chain([first], passages)
    rows = list(map(_FIELD.findall, lines))
    if len(rows) < 2 or first.is_tokenized:
        return Words(passages, False)
    if _is_table(rows):
        kind, column, is_lexicon = "table", 0, False
    elif all(len(row) == 2 for row in rows) and _is_table([row[::-1] for row in rows]):
        kind, column, is_lexicon = "table", -1, False  # As `uniq -c` writes it.
    elif _is_lexicon(lines, rows):
        kind, column, is_lexicon = "pronunciation lexicon", 0, True
    else:
        _refuse_broken_table(rows, first.source)
        return Words(passages, False)
    if max(map(len, rows)) > 1:
        notice(f"reading {first.source} as a {kind}, with one word on each line")
    words = [_FIELD.findall(line)[column] for passage in passages for line in _lines(passage)]
    if is_lexicon:
        words = [_VARIANT.sub("", word) for word in words]
    if is_symbol_table := not {"<eps>", "<epsilon>", "#0"}.isdisjoint(words):
        words = _single_tokens([x for x in words if not _FST_SYMBOL.fullmatch(x)], tokenizer)
    return Words([Passage(encode_lines(words), words)], is_lexicon or is_symbol_table)


def _refuse_broken_table(rows: list[list[str]], source: object) -> None:
    """Read as running text, it would give its ids or counts as words."""
    odd = [row for row in rows if len(row) != 2 or not _NUMBER.fullmatch(row[1])]
    words = {row[0] for row in rows if not _NUMBER.fullmatch(row[0])}
    is_mostly_a_table = min(len(rows) - len(odd), len(words)) >= _MOST * len(rows)
    if odd and (is_mostly_a_table or rows[0] == ["<eps>", "0"]):
        raise InputError(
            f"{source} looks like a table with a word and a number on each line, but it has the"
            f" line {' '.join(odd[0])[:80]!r}; correct that line, or remove it"
        )


def _single_tokens(symbols: list[str], tokenizer: Tokenizer) -> list[str]:
    """The parts of a symbol such as `<blk>` would be words that the decoder does not have."""
    rows = tokenizer.split(encode_lines(symbols)).split(b"\n")
    split = {symbol for symbol, row in zip(symbols, rows) if len(row.split()) > 1} - _SPECIAL
    if split:
        warn(
            f"left out {len(split):,} symbol(s) of the --vocab table, such as {min(split)[:40]!r},"
            " because the tokenizer splits them"
        )
    return [symbol for symbol in symbols if symbol not in split]


def _lines(passage: Passage) -> list[str]:
    """Those that are neither blank nor comments."""
    text = _HEADER.sub("", _COMMENT.sub("", passage.text.decode()))
    return list(filter(_FIELD.search, text.split("\n")))


def _is_table(rows: list[list[str]]) -> bool:
    """Whether each line is a word and then only numbers: an id or a count, or none at all."""
    if any(not _NUMBER.fullmatch(field) for row in rows for field in row[1:]):
        return False
    is_even = len(set(map(len, rows))) == 1
    return is_even and not all(_NUMBER.fullmatch(row[0]) for row in rows)


def _is_lexicon(lines: list[str], rows: list[list[str]]) -> bool:
    """Whether each line is a word, perhaps some probabilities, and then the word's phones."""
    entries = [[field for field in row[1:] if not _NUMBER.fullmatch(field)] for row in rows]
    if sum(len(row) > 1 for row in rows) < _MOST * len(rows):
        return False
    words = {_VARIANT.sub("", row[0]) for row in rows}
    symbols = {symbol for entry in entries for symbol in entry}
    # Text has more distinct words inside its lines than at their starts. A language has few phones.
    if len(words) >= max(_MANY_WORDS, 2 * len(symbols)):
        return True
    if all(map(_has_two_columns, lines)) and not all(map(_NUMBER.fullmatch, words)):
        return True
    phones = set(filter(_is_phone, symbols))
    are_spelled = sum(bool(entry) and phones.issuperset(entry) for entry in entries)
    return are_spelled >= _MOST * len(rows) and 2 * sum(map(_is_phone, words)) <= len(words)


def _has_two_columns(line: str) -> bool:
    """Whether a tab parts one word from the rest of the line, numbers aside."""
    word, *cells = line.strip().split("\t")
    return " " not in word and sum(not _NUMBER.fullmatch(cell) for cell in cells if cell) == 1


def _is_phone(symbol: str) -> bool:
    bare = _PHONE_MARKS.sub("", symbol, count=1)
    is_letter = len(bare) == 1 and unicodedata.category(bare) in ("Ll", "Lu")
    has_marks = bare != symbol and bare.isalpha() and len(bare) <= 5  # As pinyin's iang3 has.
    return is_letter or has_marks or bool(_PHONE.fullmatch(bare))
