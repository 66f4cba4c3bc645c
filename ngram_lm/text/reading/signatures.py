"""The one table of what a file can be, besides plain text, and of how each kind begins.

A pattern of bytes is for any file. A pattern of text is for the first lines of one that is about
to be read as sentences. A match gives a refusal, unless the file can be nothing else.
"""

import re
from collections.abc import Callable, Iterator
from enum import Enum, auto
from functools import cache
from typing import Any, NamedTuple

NGLM_MAGIC = b"\x89NGLM\n\x1a\0"
NGIX_MAGIC = b"\x89NGIX\n\x1a\0"
KENLM_MAGIC = b"mmap lm http://kheafield.com/code"
SAMPLE_BYTES = 1 << 16
FORMAT_OF_SUFFIX = dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl") | {
    f".{name}": name for name in ("csv", "tsv", "parquet", "conllu")
}

Rows = list[list[str]]  # The words of each line that has any.


class Kind(Enum):
    MODEL = auto()
    DOCUMENT = auto()  # Of another program, or marked up.
    RECORDS = auto()  # Or what may hold some, such as an archive.
    COLUMNS = auto()  # Lines that have more than their words.
    IDS = auto()
    WORD_LIST = auto()  # Only for `--vocab`.


class Signature(NamedTuple):
    what: str
    fix: str
    pattern: bytes | str
    kind: Kind
    check: Callable[[Rows], bool] = bool  # What the pattern cannot test.


def _lines(each: str, least: int = 1, somewhere: str = "") -> str:
    """All are blank or like `each`, but for a heading. Looking ahead tries no line twice."""
    heading = r"(?:.*\n(?=(?:.*\n){10}))?"
    return rf"(?={heading}\n*(?:(?=(?:{each})\n).+\n+){{{least},}}\Z)(?s:.*?)(?:{somewhere})"


def has_few_symbols(rows: Rows, least: int = 20) -> bool:
    """Text has more distinct words inside its lines than at their starts. Tags are few."""
    symbols = {symbol for row in rows for symbol in row[1:] if not symbol[0].isdigit()}
    return len({row[0] for row in rows}) >= max(least, 2 * len(symbols))


def is_pronounced(row: list[str]) -> bool:
    """Whether a word is followed by its phones, or by its own letters or pieces."""
    symbols = [symbol for symbol in row[1:] if not re.fullmatch(NUMBER, symbol)]
    word, spelled = (
        re.sub(r"[|▁Ġ#@_]|\(\d+\)$", "", x).lower() for x in (row[0], "".join(symbols))
    )
    return bool(symbols) and (word == spelled or all(re.fullmatch(_PHONE, x) for x in symbols))


def _share(test: Callable[[list[str]], object], rows: Rows) -> float:
    return sum(map(bool, map(test, rows))) / len(rows)


def _is_lexicon(rows: Rows) -> bool:
    """A real one has some odd lines. `a b` and `vitamin c` are not its entries."""
    share, words = _share(is_pronounced, rows), [row[0] for row in rows if row[0][0].isalpha()]
    is_long_enough = sum(map(len, words)) <= 4 * (sum(map(len, rows)) - len(rows))
    are_phones = _share(lambda row: re.fullmatch(_PHONE, row[0]), rows) > 0.5
    return is_long_enough and (
        share > 0.3 if has_few_symbols(rows, 50) else share >= 0.9 > are_phones
    )


def may_be_lexicon(rows: Rows) -> bool:
    is_like_one = (
        has_few_symbols(rows, 50)
        or _share(lambda x: len(x[0]) > 2 and is_pronounced(x), rows) > 0.5
    )
    return is_like_one and _share(lambda row: row[1:], rows) >= 0.9


def _is_table(rows: Rows) -> bool:
    """Of words, each with as many numbers."""
    is_even = len(set(map(len, rows))) == 1 and all(
        re.fullmatch(NUMBER, x) for r in rows for x in r[1:]
    )
    return is_even and not all(re.fullmatch(NUMBER, row[0]) for row in rows)


def _are_ids(rows: Rows) -> bool:
    """A few sentences may well start with H2O and CO2, or all with COVID-19."""
    firsts, others = {row[0] for row in rows}, [word for row in rows for word in row[1:]]
    is_clear = len(rows) >= 10 or (len(firsts) > 1 and min(map(len, firsts)) > 3)
    return is_clear and 5 * sum(bool(re.fullmatch(_ID, word)) for word in others) < len(others)


# Such as utt1, spk_01-a, 011c020a and 1272-128104-0000, but not 1st, 1990s or 2024-01-31.
_ID = r"(?a:(?!\d{4}-\d\d-\d\d)(?=[\w.-]*?(?:[A-Za-z][_-]?\d|\d_|\d-\d+-\d))\w[\w.-]*[^\W_])"
_PHONE = (
    r"(?i)(?:A[AEHOWXY]|AXR|CH|DH|DX|E[HLMNRY]|HH|I[HXY]|JH|NG|O[WY]|SH|TH|U[HWX]|ZH"  # ARPAbet
    r"|SIL|SP|SPN|NSN|\+.+\+|\[.*\]|\|"  # Silence, noises, what HTK prints, and a word's end.
    r"|[a-z\xe0-\u024f\u0370-\u052f]:?|[A-Z]?[@{&}~].?|.{0,2}[\u0250-\u036f].{0,2}"  # SAMPA, IPA
    r"|[^\W\d]{1,5}(?=\d|_[BEIS]$))\d?(?:_[BEIS])?"  # Stress or tone, and the place in the word.
)
NUMBER = r"[-+]?\d+(?:\.\d*)?(?:[eE][-+]?\d+)?"
_LETTER, _SPACE = r"[^\W\d]", r"[^\S\n]"
_TO_TEXT, _ZIP = "save it as plain text first", rb"PK\x03\x04.{26}.*?"
_TO_CSV = "save the sheet as CSV, and choose its text column with --field NAME"
_MODELS = {
    "an .nglm file": re.escape(NGLM_MAGIC),
    "a KenLM binary file": re.escape(KENLM_MAGIC),
    "an IRSTLM iARPA or qARPA file": rb"\s*[iq]ARPA[ \t\d]*[\r\n]",
    "an IRSTLM binary (blmt) file": rb"Q?blmtI?\s+\d",
    "an SRILM binary file": rb"SRILM_BINARY_NGRAM",
    "a CMU Sphinx binary file": rb"Trie Language Model[\0-\x08]",
    "a CMU Sphinx .DMP file": rb"[\0\x11]{4}Darpa Trigram LM",
    "a VariKN interpolated model": rb"\s*\\interpolated\s",
    "a Julius binary (bingram) file": rb"julius_bingram_v\d",
    "an OpenFst file": rb"\xd6\xfd\xb2\x7e",
}

# fmt: off
ARPA = Signature("an ARPA file", "`mix` combines models, and `convert` rewrites one",
                 rb"(?:.*\n)?\\data\\\s+ngram\s+1\s*=\s*\d+\s", Kind.MODEL)
PARQUET = Signature("a Parquet file", "give --field NAME, and --input-format parquet if its name"
                    " says otherwise. It cannot come through a pipe, or be compressed as a whole",
                    rb"PAR1[\0-\x08\x0e-\x1f]", Kind.RECORDS)
LFS_POINTER = Signature("a Git LFS pointer", "fetch the file itself with `git lfs pull`",
                        rb"version https://git-lfs\.github\.com/spec/", Kind.RECORDS)
JSON = Signature("JSON", "name its text with --field NAME",
                 r'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:', Kind.RECORDS)
TABLE = Signature("a table", "choose its text column with --field NAME", "", Kind.RECORDS)
CONLLU = Signature("CoNLL-U", "give --input-format conllu", _lines(
    r"#.*|[\d.-]+(?:\t[^\t\n]*){5}\t(?:\d+|_)(?:\t[^\t\n]*){3}", 1, r"\t_\s"), Kind.COLUMNS)
_COUNTS = Signature("a list of counts", "train on it with --counts", "", Kind.COLUMNS)
_NUMBERED = Signature("a list whose lines start with ids, such as {first}", "give --ids to leave"
                      " those out of the text, or --no-ids if they are words", "", Kind.IDS)
_VERTICAL = Signature("a text with a word on each line", "give --input-format vertical, or"
                      " --input-format conllu if the words are numbered", "", Kind.COLUMNS)
_LIST = Signature("a table", "", "", Kind.WORD_LIST)
ONE_WORD_A_LINE = _LIST._replace(check=lambda rows: max(map(len, rows)) == 1)
COUNTS_FIRST = _LIST._replace(
    check=lambda rows: len(rows[0]) == 2 and _is_table([row[::-1] for row in rows]))
COUNTED_PHRASES = _LIST._replace(pattern=_lines(rf"[^\t\n]+?(?:[\t,]{NUMBER})+", 2, _LETTER))
LEXICON = _LIST._replace(what="a pronunciation lexicon", check=_is_lexicon)
SIGNATURES = (
    *(Signature(what, ARPA.fix, pattern, Kind.MODEL) for what, pattern in _MODELS.items()),
    PARQUET, LFS_POINTER,
    Signature("an index (.ngix)", "`search`, `overlap` and `filter` take it before the text",
              re.escape(NGIX_MAGIC), Kind.DOCUMENT),
    Signature("an Arrow file", "save it as Parquet first",
              rb"ARROW1\0\0|\xff{4}.{2}\0\0\x10\0\0\0", Kind.RECORDS),
    Signature("a NumPy array", "for token ids, give --input-format npy and no --field",
              rb"\x93NUMPY", Kind.DOCUMENT),
    Signature("an Excel workbook (xlsx)", _TO_CSV, _ZIP + rb"xl/(?:work|_rels)", Kind.RECORDS),
    Signature("a spreadsheet (ods)", _TO_CSV, _ZIP + rb"opendocument\.spread", Kind.RECORDS),
    Signature("a Word document (docx)", _TO_TEXT, _ZIP + rb"word/(?:doc|_rels)", Kind.DOCUMENT),
    Signature("a zip archive, or an xlsx or docx file", "unpack it, or save it as CSV or text",
              _ZIP, Kind.RECORDS),
    Signature("an Excel or Word file (xls or doc)", "save it as CSV or plain text first",
              rb"\xd0\xcf\x11\xe0", Kind.RECORDS),
    Signature("a tar archive", "unpack it, and give the folder",
              rb".{257}ustar(?:\x0000|  \0)", Kind.RECORDS),
    Signature("a PDF or RTF file", _TO_TEXT, rb"%PDF-\d|\{\\rtf\d", Kind.DOCUMENT),
    ARPA, JSON, CONLLU,
    Signature("subtitles (SRT or WebVTT)", "take out the numbers and times, as with"
              " `grep -v -e '-->' -e '^[0-9[:space:]]*$'`",
              r"\s*(?:WEBVTT\s|\d+\n[\d:,.]+ ?--> ?\d)", Kind.DOCUMENT),
    Signature("the output of WikiExtractor", "run that with `--json` and give --field NAME, or take"
              " out the tags with `grep -v '^</\\?doc'`", r"\s*<doc id=", Kind.DOCUMENT),
    Signature("XML, HTML or a web archive", "take the text out of its markup first",
              r"\s*(?:<\?xml |<!(?:DOCTYPE|doctype) |<html[ >]|WARC/1\.\d\n)", Kind.DOCUMENT),
    # As `count -o` and Google Books have them; with a header; with a space; as `uniq -c` prints.
    _COUNTS._replace(pattern=_lines(r"[^\t\n]+(?:\t *\d[\d,]*)+")),
    _COUNTS._replace(pattern=r"(?i:(?:n-?gram|word|token)[\t,;](?:count|freq)\w*)\n"),
    _COUNTS._replace(pattern=_lines(r"(?:\S+ +){0,5}\S+(?: +|,)\d+", 2, _LETTER)),
    _COUNTS._replace(pattern=_lines(r" *\d+(?: .+)?", 2, r"(?m:^) +\d+ \D"), kind=Kind.IDS),
    _COUNTS._replace(pattern=_lines(r"\d+ .+", 3, _LETTER), kind=Kind.IDS),
    _NUMBERED._replace(pattern=_lines(rf" *\d+(?:{_SPACE}.+)?", 3, rf"\d{_SPACE}{_LETTER}")),
    _NUMBERED._replace(pattern=_lines(r"\d+\t.+", 2)),
    _NUMBERED._replace(pattern=_lines(rf" *{_ID}(?:{_SPACE}.*)?", 2), check=_are_ids),
    # With tags in capitals; with any tags after tabs; with a few after spaces; with none.
    _VERTICAL._replace(pattern=_lines(r"\S+(?:[ \t][!-`{-~]+)+", 3, r"[^\0-`{-~][ \t][A-Z]")),
    _VERTICAL._replace(pattern=_lines(r"\S+(?:\t\S+)+|[#<].*", 3, r"\n\S+\t.+\n(?:\n.|</s>)")),
    _VERTICAL._replace(pattern=_lines(r"\S+ \S+", 3, r"\S\n\n"), check=has_few_symbols),
    _VERTICAL._replace(pattern=_lines(r"\S+", 3, r"\S\n[.!?。]\n\n")),
    COUNTED_PHRASES, ONE_WORD_A_LINE, _LIST._replace(check=_is_table), COUNTS_FIRST, LEXICON,
    LEXICON._replace(pattern=_lines(rf"\S+\t+(?:{NUMBER}\t)*[^\t\n]+(?:\t{NUMBER})*"),
                     check=lambda rows: not all(row[0].isdecimal() for row in rows)),
)
# fmt: on


@cache
def _any_of(type_: type) -> re.Pattern[Any]:
    """One pattern for all, since every one of many small files is checked."""
    others = (each for each in SIGNATURES if each.kind is not Kind.WORD_LIST)
    patterns: list[Any] = [each.pattern for each in others if isinstance(each.pattern, type_)]
    return re.compile("|".join(patterns) if type_ is str else b"(?s)(%s)" % b")|(".join(patterns))


def by_first_bytes(start: bytes) -> Signature | None:
    found = _any_of(bytes).match(start, 0, SAMPLE_BYTES)
    return SIGNATURES[(found.lastindex or 0) - 1] if found else None


def first_lines(start: bytes) -> list[str]:
    """Whole ones, unless the first is too long."""
    lines = start[:SAMPLE_BYTES].split(b"\n", 100)
    return [line.decode(errors="ignore").rstrip() for line in lines[:-1] or lines]


def by_first_lines(lines: list[str], is_word_list: bool = False) -> Iterator[Signature]:
    """All that a text could be."""
    if _any_of(str).match(text := "\n".join([*lines, ""])) or is_word_list:
        rows = list(filter(None, map(str.split, lines)))
        for each in SIGNATURES:
            is_asked = (
                isinstance(each.pattern, str) and (each.kind is Kind.WORD_LIST) == is_word_list
            )
            if is_asked and re.match(str(each.pattern), text) and each.check(rows):
                yield each
