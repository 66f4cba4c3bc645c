"""Reads a `--vocab` file: a word list, a symbol table, a pronunciation lexicon or running text."""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain, groupby
from operator import attrgetter

import numpy as np

from ngram_lm.errors import InputError, notice
from ngram_lm.kernels import Bools
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.passage import Passage, encode_lines
from ngram_lm.reading.reader import Text, read
from ngram_lm.text.lexicon import EOS, Lexicon
from ngram_lm.text.spans import Spans
from ngram_lm.text.vocabulary import Vocabulary
from ngram_lm.tokenizing.tokenizer import Tokenizer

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
_UNK = re.compile(rb"(?<!\S)<(?:unk|UNK)>(?!\S)")
_MOST = 0.9  # Of a lexicon's lines. A real one has a few that are odd.
_MANY_WORDS = 50


@dataclass(frozen=True)
class WordList:
    spelling: bytes  # The special words and then the listed ones, each followed by LF.
    unk_spelling: str | None  # `<UNK>` if the list writes the unknown word so.
    allows_unk: bool  # False for a decoder's symbol table or lexicon that has no unknown word.

    def among(self, vocabulary: Vocabulary) -> Bools:
        """For each word of a vocabulary, whether it is listed. The special words always are."""
        is_listed = np.zeros(len(vocabulary), np.bool_)
        is_listed[vocabulary.ids(Spans.of_lines(self.spelling))] = True
        return is_listed

    def require_some_of(self, words: bytes, whose: str) -> None:
        """Refuse a list that has none of these words, each of which is followed by LF."""
        own, others = (_ordinary(each) for each in (self.spelling, words))
        if not own.isdisjoint(others):
            return
        cause = "is it the right file?"
        if not set(map(str.lower, own)).isdisjoint(map(str.lower, others)):
            cause = "they differ in upper and lower case, so change one or train with --lowercase"
        examples = ", ".join(repr(word[:20]) for word in sorted(own)[:3])
        raise InputError(f"no word of the --vocab list ({examples}) occurs in {whose}; {cause}")


def _ordinary(spelling: bytes) -> set[str]:
    return set(spelling.decode().split("\n")) - {"", "<unk>", "<s>", "</s>"}


def read_word_list(text: Text, tokenizer: Tokenizer, encoding: str = "utf-8") -> WordList:
    """The words are tokenised as the corpus is, so `--lowercase` applies to both."""
    text = list(text) if isinstance(text, Mapping) else text
    # A subword model's list holds pieces, which must not be cut up again.
    tokenizer = Tokenizer("exact") if tokenizer.file else replace(tokenizer, split_sentences=False)
    lexicon = Lexicon.for_corpus()
    unks, is_for_a_decoder = set[bytes](), False
    passages = read(text, TextOptions(tokenizer="exact", encoding=encoding, ids=False))
    parts = chain.from_iterable(passage.parts for passage in passages)
    for _, of_one_file in groupby(parts, attrgetter("source")):
        words, is_decoders = _words_only(of_one_file)
        is_for_a_decoder |= is_decoders
        for passage in words:
            unks.update(_UNK.findall(passage.text) if b"<" in passage.text else ())
            lexicon.add(passage.spans(tokenizer))
    if len(lexicon) == EOS + 1:
        raise InputError("there are no words in the --vocab list")
    unk_spelling = "<UNK>" if unks == {b"<UNK>"} else None
    return WordList(lexicon.spelling, unk_spelling, bool(unks) or not is_for_a_decoder)


def _words_only(passages: Iterator[Passage]) -> tuple[Iterable[Passage], bool]:
    """A file without its ids, counts and phones, and whether it is a symbol table or a lexicon.

    Its first passage shows what kind of file it is.
    """
    first = next(passages)
    lines, passages = _lines(first), chain([first], passages)
    rows = list(map(_FIELD.findall, lines))
    if len(rows) < 2 or first.is_tokenized:
        return passages, False
    if _is_table(rows):
        kind, column, is_lexicon = "table", 0, False
    elif all(len(row) == 2 for row in rows) and _is_table([row[::-1] for row in rows]):
        kind, column, is_lexicon = "table", -1, False  # As `uniq -c` writes it.
    elif _is_lexicon(lines, rows):
        kind, column, is_lexicon = "pronunciation lexicon", 0, True
    else:
        return passages, False
    if max(map(len, rows)) > 1:
        notice(f"reading {first.source} as a {kind}, with one word on each line")
    words = [_FIELD.findall(line)[column] for passage in passages for line in _lines(passage)]
    if is_lexicon:
        words = [_VARIANT.sub("", word) for word in words]
    if is_symbol_table := not {"<eps>", "<epsilon>", "#0"}.isdisjoint(words):
        words = [word for word in words if not _FST_SYMBOL.fullmatch(word)]
    return [Passage(encode_lines(words), words)], is_lexicon or is_symbol_table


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
