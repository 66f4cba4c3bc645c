"""Finds the header and the sections of an ARPA file."""

import re
from collections.abc import Iterable, Iterator

from ngram_lm.errors import InputError
from ngram_lm.runtime.arrays.limits import MAX_NGRAMS, MAX_ORDER, require_within
from ngram_lm.storage.arpa.lines import Heading, SectionText
from ngram_lm.text.reading.files import Lines, require_utf8
from ngram_lm.text.spans import count_lines

_HEADING = re.compile(rb"\\(?:(data)\\|(end)\\|(\d{1,9})-grams:)[ \t]*\n")
_COUNT = re.compile(rb"^[ \t]*ngram\s*(\d{1,9})\s*=\s*(\d{1,30})[ \t]*$", re.MULTILINE)
_BEFORE_DATA, _HEADER = -1, 0


def sections(blocks: Iterable[Lines], name: str, declared: dict[int, int]) -> Iterator[SectionText]:
    """The text between `\\data\\` and `\\end\\`. `declared` gets the header's counts."""
    order, line, start = _BEFORE_DATA, 1, Heading(name, 0)
    for block in blocks:
        for text, heading in _split_at_headings(block.text):
            size = len(block.numbers) if len(text) == len(block.text) else count_lines(text)
            if order == _HEADER:
                for count in _COUNT.finditer(text):
                    declared[_checked_order(count[1], name)] = int(count[2])
            elif order > 0 and text:
                if order == 1:  # Every other word must be one of these.
                    lines = Lines(text, text, range(line, line + size))
                    require_utf8(lines, name, "rewrite the model with `convert` and")
                what = f"{name}: the number of lines of {order}-grams"
                require_within(MAX_NGRAMS, line + size - start.line, what, "prune the model")
                yield SectionText(order, start, line - start.line, text)
            line += size
            if heading is None:
                break
            if heading[1] and order <= _HEADER:
                order = _HEADER
            elif order == _BEFORE_DATA:
                pass
            elif heading[2]:
                return
            elif heading[1] or _checked_order(heading[3], name) < order:
                raise InputError(
                    f"{name}, line {line}: {heading[0].decode().strip()} is out of place"
                )
            else:
                if int(heading[3]) > order:
                    order, start = int(heading[3]), Heading(name, line)
                declared.setdefault(order, 0)
            line += 1
    if order == _BEFORE_DATA:
        raise InputError(
            f"{name} is not a model: it is not an .nglm file or a KenLM binary file, and it lacks"
            " the \\data\\ line of an ARPA file"
        )
    raise InputError(f"{name}, line {line - 1}: the file is cut short; it has no \\end\\")


def _split_at_headings(text: bytes) -> Iterator[tuple[bytes, re.Match[bytes] | None]]:
    start = 0
    for heading in _HEADING.finditer(text) if b"\\" in text else ():
        line_start = text.rfind(b"\n", 0, heading.start()) + 1
        if not text[line_start : heading.start()].strip():
            yield text[start:line_start], heading
            start = heading.end()
    yield text[start:], None


def _checked_order(digits: bytes, name: str) -> int:
    require_within(MAX_ORDER, int(digits), f"{name}: order {int(digits)}", "is the file damaged?")
    if not int(digits):
        raise InputError(f"{name}: there is no such thing as order 0; is the file damaged?")
    return int(digits)
