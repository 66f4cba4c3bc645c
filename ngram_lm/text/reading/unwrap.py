"""Joins hard-wrapped lines into paragraphs."""

import re
from collections.abc import Iterable, Iterator

from ngram_lm.runtime.arrays.limits import MAX_LINE_BYTES, require_within

# Han, kana, and the punctuation that is set with them. Slow to compile, so left until used.
_UNSPACED = (
    "[\u2e80-\u312f\u3190-\u9fff\uf900-\ufaff\ufe30-\ufe4f\uff00-\uff9f\U00020000-\U0003ffff]"
)
_SHARED_PUNCTUATION = "“”‘’…—·"


def unwrap(lines: Iterable[str]) -> Iterator[str]:
    """One line for each run of lines that are not blank. Blank lines stay."""
    paragraph: list[str] = []
    length = 0
    for line in lines:
        line = line.strip()
        if line.strip("\0\ufeff"):
            if paragraph and _needs_space(paragraph[-1], line):
                paragraph.append(" ")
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


def _needs_space(before: str, after: str) -> bool:
    if before[-1].isascii() or after[0].isascii():
        return True
    joint = before.rstrip(_SHARED_PUNCTUATION)[-1:] + after.lstrip(_SHARED_PUNCTUATION)[:1]
    return not (joint and re.fullmatch(f"{_UNSPACED}+", joint))
