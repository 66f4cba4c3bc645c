"""Tells lines that have columns from ordinary lines that only look like them.

Each test gets a file's first lines, and is asked only if they all have the shape in question.
"""

import re
from collections.abc import Callable
from itertools import pairwise

Rows = list[list[str]]  # The words of each line that has any.

# Such as utt1, spk_01-a, 011c020a and 1272-128104-0000, but not 1st, 1990s or 2024-01-31.
ID = r"(?a:(?!\d{4}-\d\d-\d\d)(?=[\w.-]*?(?:[A-Za-z][_-]?\d|\d_|\d-\d+-\d))\w[\w.-]*[^\W_])"
LETTER = r"[^\W\d]"


def rows_of(lines: list[str]) -> Rows:
    return list(filter(None, map(str.split, lines)))


def share(test: Callable[[list[str]], object], rows: Rows) -> float:
    return sum(map(bool, map(test, rows))) / len(rows)


def has_few_symbols(rows: Rows, least: int) -> bool:
    """Text has more distinct words inside its lines than at their starts. Tags are few."""
    symbols = {symbol for row in rows for symbol in row[1:] if not symbol[0].isdigit()}
    return len({row[0] for row in rows}) >= max(least, 2 * len(symbols))


def end_in_counts(lines: list[str]) -> bool:
    """Headings repeat their word, as in `Chapter 1`, and the pages in a list of contents rise."""
    entries = [re.split(r"[ ,]+(?=\d+$)", line) for line in lines if line]
    ngrams, numbers = {x[0] for x in entries}, [float(x[-1]) for x in entries]
    if len(ngrams) <= 0.9 * len(entries) or not re.search(LETTER, "".join(ngrams)):
        return False
    if any(" " in ngram for ngram in ngrams):
        return len(entries) >= 4 and any(a >= b for a, b in pairwise(numbers))
    return len(entries) >= 10 or any(a + 1 != b for a, b in pairwise(numbers))


def are_padded(lines: list[str]) -> bool:
    """As the counts are that `uniq -c` prints."""
    return any(re.match(rf" {{2,}}\d+ .*{LETTER}", line) for line in lines)


def start_with_numbers(lines: list[str]) -> bool:
    """And go on in words, which sums and lists of numbers do not."""
    others = [word for row in rows_of(lines) for word in row[1:]]
    return 2 * sum(bool(re.search(LETTER, word)) for word in others) > len(others)


def start_with_ids(lines: list[str]) -> bool:
    """A few sentences may well start with H2O and CO2, or all with COVID-19."""
    rows = rows_of(lines)
    firsts, others = {row[0] for row in rows}, [word for row in rows for word in row[1:]]
    is_clear = len(rows) >= 10 or (len(firsts) > 1 and min(map(len, firsts)) > 3)
    return is_clear and 5 * sum(bool(re.fullmatch(ID, word)) for word in others) < len(others)


def have_capital_tags(lines: list[str]) -> bool:
    """After words that are not in capitals. A list such as `Henry VIII` has no sentences."""
    rows = rows_of(lines)
    are_tagged = share(lambda row: re.search(r"[^\W\dA-Z_]", row[0]) and row[1].isupper(), rows)
    is_clear = "\t" in "".join(lines) or _have_sentences(lines) or has_few_symbols(rows, 10)
    return len(set(map(len, rows))) == 1 and are_tagged > 0.3 and is_clear


def have_tags_after_tabs(lines: list[str]) -> bool:
    """Comments and markup may stand between them."""
    return share(lambda row: row[0][0] not in "#<", rows_of(lines)) > 0.3 and _have_sentences(lines)


def have_few_tags(lines: list[str]) -> bool:
    return has_few_symbols(rows_of(lines), 20) and _have_sentences(lines)


def have_full_stops(lines: list[str]) -> bool:
    """Each on a line of its own, at the end of a sentence."""
    return bool(re.search(r"\S\n[.!?。]\n\n", "\n".join([*lines, ""])))


def _have_sentences(lines: list[str]) -> bool:
    """Two or more lines, and then a blank one or `</s>`."""
    return any(a and b and end in ("", "</s>") for a, b, end in zip(lines, lines[1:], lines[2:]))
