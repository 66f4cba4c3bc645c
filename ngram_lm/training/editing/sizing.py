"""Finds how many n-grams fit in a file of a given size, by writing a few such files."""

import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from ngram_lm.errors import OptionError, file_errors, no_warnings, option
from ngram_lm.runtime.tasks.budget import parse_size
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.saving import saving
from ngram_lm.storage.trie.tables import Tables
from ngram_lm.text.writing.output import descriptor_of

_SLACK = 0.005  # The share of the size that may stay unused.
_FIRST_GUESS = 16  # Bytes an n-gram.


@dataclass(frozen=True)
class SizeLimit:
    most: int  # Bytes.
    name: str  # Of a file, which chooses the format.
    compact: bool | None

    @classmethod
    def of(
        cls, size: int | str | None, compact: bool | None, output: Path = Path("m.nglm")
    ) -> "SizeLimit | None":
        if size is None:
            return None
        if "%" in str(size):
            raise OptionError(
                f"{option('max_size')} takes a size such as 5M, and not a share: {size}"
            )
        name = "m.arpa" if descriptor_of(output) == 1 else output.name
        return cls(parse_size(size, name="max_size"), name, compact)

    def largest(
        self, pruned_to: Callable[[int], Tables], most: int, workspace: Workspace
    ) -> Tables:
        """Among the models with 0 to `most` n-grams. Sizes grow almost linearly with that count."""
        best = pruned_to(0)
        if (least := self._size_of(best, workspace)) > self.most:
            raise OptionError(
                f"{option('max_size')} must be at least {least:,} bytes, which the words alone"
                f" take; to drop words, use {option('vocab')}"
            )
        low, low_size, high, high_size = 0, least, most + 1, None
        while high - low > 1 and low_size < (1 - _SLACK) * self.most:
            if high_size is None:
                slope, margin = (low_size - least + _FIRST_GUESS) / (low + 1), 1
            else:  # A margin keeps an uneven stretch from slowing the search.
                slope, margin = (high_size - low_size) / (high - low), (high - low) // 64 + 1
            step = int(((1 - _SLACK / 2) * self.most - low_size) / max(slope, 0.1))
            count = min(low + max(step, margin), high - margin)
            if (size := self._size_of(tried := pruned_to(count), workspace)) <= self.most:
                best, low, low_size = tried, count, size
            else:
                high, high_size = count, size
        return best

    def _size_of(self, tables: Tables, workspace: Workspace) -> int:
        with file_errors("use the temporary folder"), tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, self.name)
            with no_warnings(), saving(path, workspace, self.compact) as write:
                write(tables)
            return os.path.getsize(path)
