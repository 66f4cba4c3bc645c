"""The one table of what a file can be, besides plain text, and of how each kind begins.

A match gives a refusal, unless the file can be nothing else.
"""

import re
from collections.abc import Callable
from enum import Enum, auto
from functools import cache
from typing import NamedTuple

from ngram_lm.errors import option
from ngram_lm.text.reading import columns

NGLM_MAGIC = b"\x89NGLM\n\x1a\0"
NGIX_MAGIC = b"\x89NGIX\n\x1a\0"
KENLM_MAGIC = b"mmap lm http://kheafield.com/code"
SAMPLE_BYTES = 1 << 16
FORMAT_OF_SUFFIX = dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl") | {
    f".{name}": name for name in ("csv", "tsv", "parquet", "conllu")
}


class Kind(Enum):
    MODEL = auto()
    DOCUMENT = auto()  # Of another program, or marked up.
    RECORDS = auto()  # Or what may hold some, such as an archive.
    COLUMNS = auto()  # Lines that have more than their words.
    IDS = auto()


class Signature(NamedTuple):
    what: str
    fix: str
    start: bytes  # The pattern of its first bytes.
    kind: Kind


class LineShape(NamedTuple):
    """Of the first lines of a file that is about to be read as sentences."""

    signature: Signature
    line: str  # The pattern of every line that is not blank.
    least: int  # So many lines are needed, since a few may look like anything.
    test: Callable[[list[str]], bool] = bool  # For what the pattern cannot show.


_TAG = r"[!-`{-~]+"  # ASCII without small letters.
_TO_TEXT, _ZIP = "save it as plain text first", rb"PK\x03\x04.{26}.*?"
_TO_CSV = f"save the sheet as CSV, and choose its text column with {option(field='NAME')}"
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
PARQUET = Signature("a Parquet file", (
    f"give {option(field='NAME')}, and {option(input_format='parquet')} if its name says"
    " otherwise. It cannot come through a pipe, or be compressed as a whole"
),
                    rb"PAR1[\0-\x08\x0e-\x1f]", Kind.RECORDS)
LFS_POINTER = Signature("a Git LFS pointer", "fetch the file itself with `git lfs pull`",
                        rb"version https://git-lfs\.github\.com/spec/", Kind.RECORDS)
JSON = Signature("JSON", f"name its text with {option(field='NAME')}",
                 rb'\s*(?:\[\s*)?\{\s*"[^"\n]*"\s*:', Kind.RECORDS)
TABLE = Signature("a table", (
    f"choose its text column with {option(field='NAME')}"
), b"", Kind.RECORDS)
CONLLU = Signature("CoNLL-U", f"give {option(input_format='conllu')}", b"", Kind.COLUMNS)
_COUNTS = Signature("a list of counts", f"train on it with {option(counts=True)}",
                    rb"(?i:(?:n-?gram|word|token)[\t,;](?:count|freq)\w*)\n", Kind.COLUMNS)
_COUNTS_FIRST = _COUNTS._replace(kind=Kind.IDS)
_NUMBERED = Signature("a list whose lines start with ids, such as {first}", (
    f"give {option(ids=True)} to leave those out of the text, or {option(ids=False)} if they are"
    " words"
), b"", Kind.IDS)
_VERTICAL = Signature("a text with a word on each line", (
    f"give {option(input_format='vertical')}, or {option(input_format='conllu')} if the words are"
    " numbered"
), b"", Kind.COLUMNS)

SIGNATURES = (
    *(Signature(what, ARPA.fix, pattern, Kind.MODEL) for what, pattern in _MODELS.items()),
    PARQUET, LFS_POINTER,
    Signature("an index (.ngix)", "`search`, `overlap` and `filter` take it before the text",
              re.escape(NGIX_MAGIC), Kind.DOCUMENT),
    Signature("an Arrow file", "save it as Parquet first",
              rb"ARROW1\0\0|\xff{4}.{2}\0\0\x10\0\0\0", Kind.RECORDS),
    Signature("a NumPy array", (
        f"for token ids, give {option(input_format='npy')} and no {option('field')}"
    ),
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
    ARPA,
)
# These are looked for after the text has been decoded, and only if it is to be read as sentences.
_TEXT_SIGNATURES = (
    JSON, _COUNTS,
    Signature("subtitles (SRT or WebVTT)", "take out the numbers and times, as with"
              " `grep -v -e '-->' -e '^[0-9[:space:]]*$'`",
              rb"\s*(?:WEBVTT\s|\d+\n[\d:,.]+ ?--> ?\d)", Kind.DOCUMENT),
    Signature("the output of WikiExtractor", (
        f"run that with `--json` and give {option(field='NAME')}, or take out the tags with `grep"
        " -v '^</\\?doc'`"
    ), rb"\s*<doc id=", Kind.DOCUMENT),
    Signature("XML, HTML or a web archive", "take the text out of its markup first",
              rb"\s*(?:<\?xml |<!(?:DOCTYPE|doctype) |<html[ >]|WARC/1\.\d\n)", Kind.DOCUMENT),
)
_SHAPES = (
    LineShape(CONLLU, r"#.*|[\d.-]+(?:\t[^\t]*){5}\t(?:\d+|_)(?:\t[^\t]*){3}", 1,
          lambda lines: any("\t_" in line and line[0] != "#" for line in lines)),
    # As `count -o` and Google Books have them.
    LineShape(_COUNTS, r"[^\t]+\t *\d[\d,]*(?:\t *\d[\d,]*)*", 1),
    LineShape(_COUNTS, r"(?:\S+ *|(?:\S+ ){1,5}\S+)[ ,]\d+", 2, columns.end_in_counts),
    LineShape(_COUNTS_FIRST, r" *\d+(?: .+)?", 2, columns.are_padded),
    LineShape(_COUNTS_FIRST, r"\d+ .+", 5, columns.start_with_numbers),
    LineShape(_NUMBERED, r" *\d+(?:\s.+)?", 5, columns.start_with_numbers),
    LineShape(_NUMBERED, r" *\d+\t.+", 2),
    LineShape(_NUMBERED, rf" ?{columns.ID}(?:\s.*)?", 2, columns.start_with_ids),
    LineShape(_VERTICAL, rf"\S+(?:[ \t]{_TAG})+", 3, columns.have_capital_tags),
    LineShape(_VERTICAL, r"\S+(?:\t\S+)+|[#<].*", 4, columns.have_tags_after_tabs),
    LineShape(_VERTICAL, r"\S+ \S+", 20, columns.have_few_tags),
    LineShape(_VERTICAL, r"\S+", 5, columns.have_full_stops),
)
# fmt: on


@cache
def _patterns() -> tuple[re.Pattern[bytes], re.Pattern[bytes], re.Pattern[str]]:
    """One for each table, since every one of many small files is checked."""
    binary, text = (
        re.compile(b"(?s)(%s)" % b")|(".join(each.start for each in table))
        for table in (SIGNATURES, _TEXT_SIGNATURES)
    )
    return binary, text, re.compile("|".join(shape.line for shape in _SHAPES))


def by_first_bytes(start: bytes) -> Signature | None:
    found = _patterns()[0].match(start, 0, SAMPLE_BYTES)
    return SIGNATURES[(found.lastindex or 0) - 1] if found else None


def by_first_lines(start: bytes) -> list[Signature]:
    """All that a text could be. It is in UTF-8, with LF after each line."""
    _, text_start, any_shape = _patterns()
    match = text_start.match(start, 0, SAMPLE_BYTES)
    found = [_TEXT_SIGNATURES[(match.lastindex or 0) - 1]] if match else []
    lines = _without_heading(first_lines(start))
    filled = list(filter(None, lines))
    if all(map(any_shape.fullmatch, filled)):
        found += [
            signature
            for signature, line, least, test in _SHAPES
            if len(filled) >= least and all(re.fullmatch(line, x) for x in filled) and test(lines)
        ]
    return found


def first_lines(start: bytes) -> list[str]:
    """Whole ones, unless the first is too long."""
    lines = start[:SAMPLE_BYTES].decode(errors="ignore").split("\n", 100)
    return list(map(str.rstrip, lines[:-1] or lines))


def all_match(pattern: str, lines: list[str]) -> bool:
    return all(re.fullmatch(pattern, line) for line in _without_heading(lines))


def _without_heading(lines: list[str]) -> list[str]:
    """Among many lines, the first may be a heading."""
    return lines[1:] if len(lines) > 10 else lines
