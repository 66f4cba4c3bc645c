"""A model's words: `<unk>`, `<s>`, `</s>`, then the rest in the order of their UTF-8 bytes.

That order makes ids, and so whole models, independent of who read which text first.
"""

from collections.abc import Iterator, Sequence
from typing import Any, overload

import numpy as np
import xxhash

from ngram_lm.runtime.kernels import I64, U8, U32, U64, Bools, Out, kernel
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.text.lexicon import EOS, Lexicon, find_ids
from ngram_lm.text.spans import LF, PADDING, Spans, concatenate, count_lines, line_bounds


class Vocabulary(Sequence[str]):
    """A sequence of `str` with a fast `in` and `index`."""

    def __init__(self, spelling: U8, table: U64 | None, size: int) -> None:
        self.spelling = spelling  # Each word followed by LF, then PADDING.
        self._size = size
        if table is not None:
            self.table = table

    @classmethod
    def spelled(cls, spelling: bytes) -> "Vocabulary":
        """From the words in their final order, each followed by LF."""
        words = Spans.of_lines(spelling)
        lexicon = Lexicon(room=len(words))
        lexicon.add(words)
        return cls(np.frombuffer(words.text, np.uint8), lexicon.final_table(), len(lexicon))

    @classmethod
    def sorted(cls, spelling: bytes, workspace: Workspace) -> tuple["Vocabulary", U32]:
        """A lexicon's words put in order, and the new id of each."""
        from ngram_lm.runtime.arrays.windows import (
            sort_windows,  # Scoring starts sooner without it.
        )

        unsorted = cls._without_table(spelling)
        bounds = unsorted.bounds
        letters = np.frombuffer(spelling, np.uint8).astype(np.uint32)
        ordinary = bounds[EOS + 1 : -1].astype(np.uint32)
        starts = sort_windows(letters, ordinary, len(letters), 255, LF, workspace).positions
        letters[ordinary] = np.arange(EOS + 1, len(bounds) - 1)
        old_ids = np.concatenate([np.arange(EOS + 1), letters.take(starts)])
        new_ids = np.empty(len(old_ids), np.uint32)
        new_ids[old_ids] = np.arange(len(old_ids))
        return cls._without_table(unsorted.lines_of(old_ids)), new_ids

    @classmethod
    def _without_table(cls, lines: bytes) -> "Vocabulary":
        return cls(np.frombuffer(lines + PADDING, np.uint8), None, count_lines(lines))

    @classmethod
    def union(
        cls, vocabularies: "Sequence[Vocabulary]", workspace: Workspace
    ) -> tuple["Vocabulary", list[U32]]:
        """With the new ids of each one's words."""
        lexicon = Lexicon(max(map(len, vocabularies)))
        first_ids = [lexicon.add(Spans.of_lines(each.lines)) for each in vocabularies]
        union, sorted_ids = cls.sorted(lexicon.spelling, workspace)
        return union, [sorted_ids[ids] for ids in first_ids]

    def subset(self, kept: Bools) -> tuple["Vocabulary", U32]:
        """The kept words, which include the special ones, and new ids; `<unk>` for the others."""
        if kept.all():
            return self, np.arange(len(self), dtype=np.uint32)
        picked = self._without_table(self.lines_of(np.flatnonzero(kept)))
        return picked, ((np.cumsum(kept) - 1) * kept).astype(np.uint32)

    def ids(self, spans: Spans) -> U32:
        ids = np.empty(len(spans), np.uint32)
        _find_ids(self.table, self.spelling, spans.text, spans.starts, spans.ends, spans.keys, ids)
        return ids

    @cached_property
    def table(self) -> U64:
        """As in a `Lexicon`. Training needs none unless it writes an `.nglm` file."""
        return self.spelled(self.lines).table

    @cached_property
    def bounds(self) -> I64:
        return line_bounds(self.spelling)

    @property
    def lines(self) -> bytes:
        return self.spelling[: -len(PADDING)].tobytes()

    def lines_of(self, ids: Any) -> bytes:
        """The words with these ids, each followed by LF."""
        return concatenate(self.spelling, self.bounds.take(ids), self.bounds[1:].take(ids))

    @cached_property
    def digest(self) -> str:
        return xxhash.xxh3_64_hexdigest(self.lines)

    @cached_property
    def words(self) -> list[str]:
        return self.lines.decode().split("\n")[:-1]

    @cached_property
    def id_of(self) -> dict[str, int]:
        """For callers that ask about one `str` at a time."""
        return dict(zip(self.words, range(len(self))))

    def __len__(self) -> int:
        return self._size

    @overload
    def __getitem__(self, index: int) -> str: ...
    @overload
    def __getitem__(self, index: slice) -> list[str]: ...
    def __getitem__(self, index: int | slice) -> str | list[str]:
        return self.words[index]

    def __iter__(self) -> Iterator[str]:
        return iter(self.words)

    def __contains__(self, word: object) -> bool:
        return word in self.id_of

    def index(self, word: Any, start: int = 0, stop: int | None = None) -> int:
        position = self.id_of.get(word, -1)
        if position not in range(len(self))[start:stop]:
            raise ValueError(f"{word!r} is not in the vocabulary")
        return position

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Sequence) and self.words == list(other)

    def __repr__(self) -> str:
        return f"<Vocabulary of {len(self):,} words>"


@kernel
def _find_ids(
    table: U64, spelling: U8, text: bytes, starts: U32, ends: U32, keys: U64, ids: Out[U32]
) -> None:
    find_ids(table, spelling, text, starts, ends, keys, ids)
