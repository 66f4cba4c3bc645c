"""Reads an input a second time, when the first pass has ranked its records."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import zip_longest
from pickle import PicklingError
from typing import Any, NamedTuple

from ngram_lm.applications.filtering.criteria import checksum_of
from ngram_lm.applications.filtering.spool import Spool
from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import Bools
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.passage import Passage
from ngram_lm.text.reading.reader import read_rows


class Choice(NamedTuple):
    """Which records of a passage to keep."""

    kept: Bools
    checksum: int


@dataclass
class Input:
    """Files are read again. A pipe or an iterable needs a spool, which keeps a copy."""

    text: Any
    options: TextOptions
    spool: Spool[Passage] | None = None

    def first_pass(self) -> Iterator[Passage]:
        for passage in read_rows(self.text, self.options):
            if self.spool is not None:
                try:
                    self.spool.append(_without_text(passage))
                except (PicklingError, AttributeError, TypeError) as error:
                    raise InputError(
                        f"--keep holds the records on disk, but one cannot be pickled ({error});"
                        " leave that field out, or use --max-perplexity"
                    ) from None
            yield passage

    def second_pass(self, choices: Iterable[Choice]) -> Iterator[tuple[Passage, Bools]]:
        if self.spool is not None:
            yield from zip(self.spool, (choice.kept for choice in choices), strict=True)
            return
        name = "an input"
        for passage, choice in zip_longest(read_rows(self.text, self.options), choices):
            name = passage.source if passage else name
            if passage is None or choice is None or checksum_of(passage) != choice.checksum:
                raise InputError(
                    f"{name} changed between the two passes of filter; run it again when nothing"
                    " is writing to the input"
                )
            yield passage, choice.kept


def _without_text(passage: Passage) -> Passage:
    parts = list(map(_without_text, passage.joined))
    return replace(passage, content=b"", ids=None, other_fields=None, joined=parts)
