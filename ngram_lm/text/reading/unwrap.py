"""Joins hard-wrapped lines into paragraphs."""

from collections.abc import Iterable, Iterator

from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES, require_within
from ngram_lm.text.reading.joining import JOINT, gap_between


def unwrap(lines: Iterable[str]) -> Iterator[str]:
    """One line for each run of lines that are not blank. Blank lines stay. See `JOINT`."""
    paragraph: list[str] = []
    length = 0
    for line in lines:
        line = line.replace(JOINT, " ").strip()
        if line.strip(" \ufeff"):
            if paragraph:
                paragraph.append(gap_between(paragraph[-1], line))
            paragraph.append(line)
            length += len(line)
            fix = "--unwrap needs blank lines between paragraphs"
            require_within(MAX_LINE_BYTES, length, "a paragraph's length", fix)
            continue
        if paragraph:
            yield "".join(paragraph)
        paragraph, length = [], 0
        yield ""
    if paragraph:
        yield "".join(paragraph)
