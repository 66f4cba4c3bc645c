"""Lines up a table's columns, for a terminal."""

import unicodedata

from ngram_lm.text.writing.output import escape_controls

TO_THE_LEFT = (
    *("file", "id", "word", "token", "ngram", "step", "text", "best"),
    *("smoothing", "fitted", "model", "gap to best"),
)


class Alignment:
    """Columns only ever widen, since later rows are not known yet."""

    def __init__(self, names: list[str]) -> None:
        self._names, self._widths = names, [0] * len(names)
        self._unprinted = [names]

    def __call__(self, tab_separated: str) -> str:
        rows = self._unprinted + [line.split("\t") for line in tab_separated.split("\n")[:-1]]
        self._unprinted = []
        for row in rows:
            self._widths = list(map(max, self._widths, map(_width, row)))
        lines = ("  ".join(map(_padded, row, self._widths, self._names)) for row in rows)
        return "".join(line.rstrip() + "\n" for line in lines)


def aligned(rows: list[dict[str, str]]) -> str:
    """A whole table, from each row's cells by their headings."""
    lines = ("\t".join(map(shown, row.values())) + "\n" for row in rows)
    return Alignment(list(rows[0]))("".join(lines)) if rows else ""


def shown(text: str) -> str:
    """On one line, and without the control characters that a terminal would obey."""
    cell = escape_controls(text.encode(errors="backslashreplace")).decode()
    return cell.replace("\n", "\\n").replace("\t", "\\t")


def _padded(cell: str, width: int, name: str) -> str:
    padding = " " * (width - _width(cell))
    return cell + padding if name in TO_THE_LEFT else padding + cell


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    wide = sum(unicodedata.east_asian_width(letter) in "WF" for letter in text)
    return len(text) + wide - sum(unicodedata.category(letter) == "Mn" for letter in text)
