"""Tells the files of a published collection of counts apart, and the layout of each one's lines."""

import csv
import re
from collections.abc import Callable, Iterator
from enum import IntEnum
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

from ngram_lm.errors import InputError, notice, warn
from ngram_lm.text.reading.files import Lines, format_suffix, name_of
from ngram_lm.text.reading.formats import NOTES


class Layout(IntEnum):
    COUNT_LAST = 0  # SRILM, Web 1T and `count -o`.
    COUNT_FIRST = 1  # `uniq -c`.
    BY_YEAR = 2  # Google Books.


class CountLines(NamedTuple):
    name: str
    lines: Lines
    layout: Layout


_SAMPLE_LINES = 100
# Versions 1 and 2 have a line for each year, and version 3 a field.
_BY_YEAR = re.compile(r"[^\t]+(?:\t\d{4}(?:\t\d+){2,3}|(?:\t\d{4},\d+,\d+)+)")
_SHAPES = (  # The first one wins a tie. None stands for a table with commas.
    (re.compile(r" +\d+ .*|\d+\t\S+ .*"), Layout.COUNT_FIRST),
    (re.compile(r".*\s\d+"), Layout.COUNT_LAST),
    (re.compile(r"\s*\d+(?:\s.*)?"), Layout.COUNT_FIRST),
    (re.compile(r".*,\d+"), None),
)
_COUNT_COLUMN = re.compile(r"counts?|freq\w*|n|occurrences")
_WORD_COLUMN = re.compile(r"(?:\w*-?gram|word|token|term|phrase)s?|(?:w|word|token)_?\d")
_QUOTED = re.compile(r'"(?=.*"".*")(?:[^"]|"")*"')  # A bare `"` is a word in a table with tabs.
_DISARMED = re.compile(r"\A'(?=[-=+@])")  # So that a spreadsheet does not take it for a formula.
_INDEX_OR_TOTALS = re.compile(r"\dgm\.idx|.*totalcounts.*")


def files_with_counts(paths: list[Path]) -> list[Path]:
    """Without totals, indexes and notes, or Web 1T's second copy of its unigrams."""
    with_vocab = {path.parent for path in paths if path.stem == "vocab"}
    with_sorted_vocab = {path.parent for path in paths if path.stem == "vocab_cs"}
    others = {
        path
        for path in paths
        if NOTES.fullmatch(path.name)
        or _INDEX_OR_TOTALS.fullmatch(path.name)
        or (path.stem == "vocab_cs" and path.parent in with_vocab)
        or (path.name == "total" and path.parent in with_vocab | with_sorted_vocab)
    }
    if not 0 < len(others) < len(set(paths)):
        return paths
    tell = warn if any(NOTES.fullmatch(path.name) for path in others) else notice  # It is a guess.
    tell(f"left out what has no counts of its own: {', '.join(sorted(map(name_of, others)))}")
    return [path for path in paths if path not in others]


def laid_out(path: Path, blocks: Iterator[Lines]) -> Iterator[CountLines]:
    """A file's first lines show its layout. The rows of a table are rewritten, with counts last."""
    name, first, sample = name_of(path), list[Lines](), list[str]()
    while len(sample) < _SAMPLE_LINES and (block := next(blocks, None)):
        first.append(block)
        sample += [x.decode().rstrip() for x in block.text.split(b"\n", _SAMPLE_LINES)[:-1]]
    table = _CountTable.with_header(sample[0], name) if sample else None
    is_csv = format_suffix(path) == ".csv"
    layout = table or _layout_of(list(filter(None, sample[:_SAMPLE_LINES])), is_csv)
    for block in chain(first, blocks):
        if isinstance(layout, _CountTable):
            yield CountLines(name, layout.rewritten(block, name), Layout.COUNT_LAST)
        else:
            yield CountLines(name, block, layout)


def _layout_of(lines: list[str], is_csv: bool) -> "Layout | _CountTable":
    """The one that most lines have, so that an error names a line that is really broken."""

    def share(pattern: re.Pattern[str]) -> float:
        return sum(pattern.fullmatch(line) is not None for line in lines) / max(len(lines), 1)

    if share(_BY_YEAR) > 0.5:
        return Layout.BY_YEAR
    _, layout = max(_SHAPES, key=lambda shape: share(shape[0]))
    if layout is None or (is_csv and share(re.compile(r"[^\t]*, *\d+")) == 1):
        return _CountTable(partial(_cells, ","), 2, words=[0], counts=1, has_header=False)
    return layout


def _cells(delimiter: str, line: str) -> list[str]:
    if delimiter == "\t":
        return [x[1:-1].replace('""', '"') if _QUOTED.fullmatch(x) else x for x in line.split("\t")]
    cells = next(csv.reader([line], delimiter=delimiter)) if '"' in line else line.split(delimiter)
    return [_DISARMED.sub("", cell) for cell in cells] if "'" in line else cells


class _CountTable(NamedTuple):
    cells: Callable[[str], list[str]]
    width: int
    words: list[int]  # Their columns.
    counts: int  # Their column.
    has_header: bool = True

    @classmethod
    def with_header(cls, line: str, name: str) -> "_CountTable | None":
        cells = partial(_cells, next((x for x in "\t,;" if x in line), "\t"))
        columns = [cell.strip().lower() for cell in cells(line[:1000])]
        counts = [i for i, column in enumerate(columns) if _COUNT_COLUMN.fullmatch(column)]
        if not counts or len(columns) < 2 or re.search(r"(?:^\s*\d+[\s,;]|[\s,;]\d+$)", line):
            return None
        words = [i for i, column in enumerate(columns) if _WORD_COLUMN.fullmatch(column)]
        if len(columns) == 2:
            words = [1 - counts[0]]
        are_places = all(columns[i][-1:].isdigit() for i in words)
        if len(counts) > 1 or not words or (len(words) > 1 and not are_places):
            raise InputError(
                f"{name} has the columns {', '.join(columns):.200}; keep just one with the n-grams"
                " and one with their counts"
            )
        return cls(cells, len(columns), words, counts[0])

    def rewritten(self, block: Lines, name: str) -> Lines:
        """A line for each line, so that their numbers stay."""
        rows = []
        for number, line in zip(block.numbers, block.text.decode().split("\n")):
            if not line.strip() or (number == 1 and self.has_header):
                rows.append("\n")
                continue
            try:
                cells = self.cells(line)
            except csv.Error:
                cells = []
            if len(cells) != self.width or not cells[self.counts].strip().isdecimal():
                raise InputError(
                    f"{name}, line {number}: a row of this table has {self.width} cells, with a"
                    f" whole number in cell {self.counts + 1}, and this one does not: {line[:80]!r}"
                )
            rows.append(f"{' '.join([cells[i] for i in self.words])}\t{cells[self.counts]}\n")
        return block._replace(text="".join(rows).encode())
