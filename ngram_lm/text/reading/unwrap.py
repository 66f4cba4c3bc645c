"""Joins hard-wrapped lines into paragraphs."""

from collections.abc import Iterable, Iterator

from ngram_lm.errors import option
from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES, require_within
from ngram_lm.text.reading.joining import JOINT, gap_between


def unwrap(lines: Iterable[str]) -> Iterator[str]:
    """One line for each run of lines that are not blank. Blank lines stay. See `JOINT`."""
    return (text for _, text in numbered_paragraphs(lines))


def numbered_paragraphs(lines: Iterable[str]) -> Iterator[tuple[int, str]]:
    """The same, each with the number of its first line."""
    paragraph: list[str] = []
    length, first = 0, 1
    for number, line in enumerate(lines, 1):
        line = line.replace(JOINT, " ").strip()
        if line.strip(" \ufeff"):
            if paragraph:
                paragraph.append(gap_between(paragraph[-1], line))
            paragraph.append(line)
            length += len(line)
            fix = f"{option(unwrap=True)} needs blank lines between paragraphs"
            require_within(MAX_LINE_BYTES, length, "a paragraph's length", fix)
            continue
        if paragraph:
            yield first, "".join(paragraph)
        paragraph, length, first = [], 0, number + 1
        yield number, ""
    if paragraph:
        yield first, "".join(paragraph)
