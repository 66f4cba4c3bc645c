"""Takes the words out of a `--vocab` file, without their ids, counts and phones."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from typing import NamedTuple

from ngram_lm.errors import notice, option, warn
from ngram_lm.text.reading.passage import Passage, encode_lines
from ngram_lm.text.reading.word_lists import (
    NUMBER_CELLS,
    WordListKind,
    is_pronounced,
    word_list_format,
)
from ngram_lm.text.tokenizing.tokenizer import Tokenizer

_FIELD = re.compile(r"[^\0\t-\r ]+")
# CMUdict's comments, old and new. In "# 17" the sign is a word, and in "#0" part of one.
_COMMENT = re.compile(r"\s*(;;;\S|(;;;?|#+)\s+(?![-.\d]+\s*$)\S)")
_HEADER = re.compile(r"(?i)\A(ngram|word|token)[\t,;](count|freq|frequency|id)\n")
_VARIANT = re.compile(r"(?<=.)\(\d+\)$")  # word(2) is the second pronunciation of word.
_FST_SYMBOL = re.compile(r"<eps(ilon)?>|#\d+")  # No word, and Kaldi's disambiguation symbols.
_SPECIAL = {"<unk>", "<UNK>", "<s>", "</s>"}


class WordFile(NamedTuple):
    passages: Iterable[Passage]
    is_for_a_decoder: bool  # Whether they are those of a symbol table or a lexicon.


def words_only(passages: Iterator[Passage], tokenizer: Tokenizer, form: str | None) -> WordFile:
    """The words of one file. Unless `form` says, its first passage shows what kind it is."""
    first = next(passages)
    passages = chain([first], passages)
    is_pythons = not first.lines
    if form == "words" or (is_pythons and form is None):
        return WordFile(passages, False)
    lines = [x.partition(" # ")[0] for x in _lines(first) if not (_COMMENT.match(x) or x == ";;;")]
    if form is not None:
        kind = (
            WordListKind.LEXICON if any(len(x.split()) > 1 for x in lines) else WordListKind.WORDS
        )
    elif (found := word_list_format(first.text, lines, first.source)) is not None:
        kind = found
    else:
        return WordFile(passages, False)
    is_lexicon = kind is WordListKind.LEXICON
    if form is None and kind is not WordListKind.WORDS:
        what = "a pronunciation lexicon" if is_lexicon else "a table"
        notice(f"reading {first.source} as {what}, with one word on each line")
    symbols = {symbol for line in lines for symbol in line.split()[1:]}

    def is_listed(line: str) -> bool:
        """An entry for a sign such as `#` looks like a comment."""
        if not is_lexicon:
            return not _COMMENT.match(line)
        if not _COMMENT.match(line):
            return line.strip() != ";;;"
        return symbols.issuperset((row := line.split())[1:]) or is_pronounced(row)

    entries = filter(is_listed, chain.from_iterable(map(_lines, passages)))
    if kind is WordListKind.PHRASES_AND_COUNTS:
        words = [re.sub(rf"{NUMBER_CELLS}\s*$", "", line) for line in entries]
    else:
        words = [_FIELD.findall(line)[-(kind is WordListKind.COUNTS_AND_WORDS)] for line in entries]
    if is_lexicon:
        words = [_VARIANT.sub("", word) for word in words]
    is_numbered = kind is not WordListKind.WORDS and "#0" in words
    if is_symbol_table := is_numbered or "<eps>" in words or "<epsilon>" in words:
        words = symbols_only(words, tokenizer)
    return WordFile([Passage(encode_lines(words), words)], is_lexicon or is_symbol_table)


def symbols_only(table: list[str], tokenizer: Tokenizer) -> list[str]:
    """The parts of a symbol such as `<blk>` would be words that the decoder does not have."""
    symbols = [symbol for symbol in table if not _FST_SYMBOL.fullmatch(symbol)]
    rows = tokenizer.split(encode_lines(symbols)).split(b"\n")
    split = {symbol for symbol, row in zip(symbols, rows) if len(row.split()) > 1} - _SPECIAL
    if split:
        warn(
            f"left out {len(split):,} symbol(s) of the {option('vocab')} table, such as"
            f" {min(split)[:40]!r}, because the tokenizer splits them"
        )
    return [symbol for symbol in symbols if symbol not in split]


def _lines(passage: Passage) -> list[str]:
    """Those that are not blank."""
    return list(filter(_FIELD.search, _HEADER.sub("", passage.text.decode()).split("\n")))
