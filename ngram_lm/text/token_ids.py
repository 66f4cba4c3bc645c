"""Text that is given as numbers: a tokenizer's ids, or words that are simply numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np

from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import I64, U8, U32, Out, kernel
from ngram_lm.tensors import from_tensor
from ngram_lm.text.digits import put_whole
from ngram_lm.text.spans import LF, PADDING, SPACE, copy_text, line_bounds

_LARGEST = 2**32 - 1
_MOST_DIGITS = len(str(_LARGEST))


def are_ids(value: Any) -> bool:
    """Whether this is one row of integers, to judge by its type or its first item."""
    if isinstance(value, list | tuple):
        return bool(value) and isinstance(value[0], int | np.integer)
    return isinstance(value, np.ndarray) and value.ndim == 1 and value.dtype.kind in "iu"


def as_array(values: Any) -> Any:
    """A tensor, or a frame's column of integers, becomes an array. Anything else stays as it is."""
    values = from_tensor(values)
    is_of_integers = str(getattr(values, "dtype", "")).lower().startswith(("int", "uint"))
    return np.asarray(values) if is_of_integers and hasattr(values, "to_numpy") else values


def as_ids(values: Any) -> U32:
    """Of any shape."""
    try:
        array = np.asarray(as_array(values))
    except ValueError:
        raise InputError("token ids must be integers, in rows of one length") from None
    if array.size and array.dtype.kind not in "iu":
        odd = (x for x in np.asarray(values, object).flat if type(x) is not int or x > _LARGEST)
        raise _no_id(next(odd, array.flat[0]))
    if array.size and not np.can_cast(array.dtype, np.uint32):
        for extreme in (int(array.min()), int(array.max())):
            if not 0 <= extreme <= _LARGEST:
                raise _no_id(extreme)
    return array.astype(np.uint32, order="C", copy=False)


def _no_id(value: object) -> InputError:
    return InputError(f"a token id is an integer from 0 to {_LARGEST:,}, not {value!r:.40}")


@dataclass(frozen=True)
class TokenIds:
    """Rows of ids, laid end to end."""

    ids: U32
    ends: I64  # For each row, the offset after it.

    @classmethod
    def of_rows(cls, rows: Sequence[Any]) -> "TokenIds":
        filled = [row for row in rows if len(row)]
        if filled and all(isinstance(row, np.ndarray) and row.ndim == 1 for row in filled):
            ids = np.concatenate(list(map(as_ids, filled)))
        elif (ids := as_ids(list(chain.from_iterable(filled)))).ndim > 1:
            raise _no_id(ids[0].tolist())
        return cls(ids, np.cumsum(list(map(len, rows)), dtype=np.int64))

    @classmethod
    def joined(cls, parts: Sequence["TokenIds"]) -> "TokenIds":
        starts = np.cumsum([0, *(len(part.ids) for part in parts)])
        ends = np.concatenate([part.ends + start for part, start in zip(parts, starts)])
        return cls(np.concatenate([part.ids for part in parts]), ends)

    def rows(self) -> list[list[int]]:
        return [self.ids[start:end].tolist() for start, end in pairwise([0, *self.ends.tolist()])]

    def as_numbers(self) -> bytes:
        """As tokenised text."""
        size = (_MOST_DIGITS + 1) * len(self.ids) + len(self.ends)
        text = np.empty(size + len(PADDING), np.uint8)
        return text[: _write_numbers(self.ids, self.ends, text)].tobytes()


class TokenTable:
    """The token that each id stands for. An id that is not in use has an empty one."""

    def __init__(self, tokens: Iterable[str]) -> None:
        self.lines = "".join(f"{token}\n" for token in tokens).encode()
        self._bounds = line_bounds(self.lines)
        self._spaced = self.lines.replace(b"\n", b" ") + PADDING

    def __len__(self) -> int:
        return len(self._bounds) - 1

    def require_known(self, ids: U32) -> int:
        """Returns the size of their tokens, with a space after each."""
        size, known = _measure(self._bounds, ids)
        if known < len(ids):
            raise InputError(
                f"the tokenizer has no id {ids[known]}, and its highest is {len(self) - 1}; give"
                " the tokenizer that made these ids"
            )
        return size

    def spell(self, rows: TokenIds) -> bytes:
        """As tokenised text."""
        size = self.require_known(rows.ids) + len(rows.ends)
        text = np.empty(size + len(PADDING), np.uint8)
        return text[
            : _write_tokens(self._spaced, self._bounds, rows.ids, rows.ends, text)
        ].tobytes()


@kernel
def _measure(bounds: I64, ids: U32) -> tuple[int, int]:
    """Stops at the first id that is not in use."""
    size = 0
    for i in range(len(ids)):
        token = np.int64(ids[i])
        if token >= len(bounds) - 1 or bounds[token + 1] - bounds[token] == 1:
            return size, i
        size += bounds[token + 1] - bounds[token]
    return size, len(ids)


@kernel
def _write_tokens(spaced: bytes, bounds: I64, ids: U32, ends: I64, text: Out[U8]) -> int:
    size = start = 0
    for end in ends:
        for token in ids[start:end]:
            size = copy_text(spaced, bounds[token], bounds[np.int64(token) + 1], text, size)
        size += end == start  # Otherwise LF takes the place of the last space.
        text[size - 1], start = LF, end
    return size


@kernel
def _write_numbers(ids: U32, ends: I64, text: Out[U8]) -> int:
    size = start = 0
    for end in ends:
        for token in ids[start:end]:
            size = put_whole(token, text, size) + 1
            text[size - 1] = SPACE
        size += end == start
        text[size - 1], start = LF, end
    return size
