"""The first stage of sorting windows: counting sorts by their first tokens, on all the threads."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.indexing import count_into, upcoming
from ngram_lm.runtime.arrays.packing import PackedTokens, TokenField
from ngram_lm.runtime.kernels import U8, U32, Out, kernel
from ngram_lm.runtime.kernels.instructions import prefetch
from ngram_lm.runtime.tasks.columns import Ramp, even_spans, spans_in
from ngram_lm.runtime.tasks.workspace import Workspace

_BUCKET_BITS = 16  # Small tokens are sorted several at a time, up to so many bits.
_LARGEST_BUCKET = 16  # Blocks. A larger one would be a long task that needs much memory.
_MOST_THREADS = 8  # Each needs a count for every bucket.


class Buckets(NamedTuple):
    """Neighbouring buckets that are still to be sorted inside."""

    bounds: U32
    done: int  # The windows of a bucket agree in so many tokens.


@dataclass(frozen=True)
class BucketSort:
    """Fills `positions` and `shared`, which are as in `Windows`."""

    tokens: U32
    packed: PackedTokens
    depth: int
    positions: U32
    shared: U8
    workspace: Workspace

    def sort(self, starts: U32 | Ramp, alphabet: int) -> Iterator[Buckets]:
        """A window's first token may be a stop, so it alone is not read from the packed ones."""
        rest = self.packed.field(1, self._width(len(starts), 0) - 1)

        def number(span: slice) -> U32:
            first = self.tokens[span if isinstance(starts, Ramp) else starts[span]]
            if not rest.width:
                return first
            return first << np.uint32(rest.width * rest.bits) | _read(rest, starts[span])

        self.shared[:1] = 0
        size = alphabet << rest.width * rest.bits
        pending = [self._sort_by(number, size, starts, 0, 1, rest)]
        while pending:
            (bounds, done), goes_on = pending.pop()
            if done >= self.depth:
                continue
            is_large = np.diff(bounds) > _LARGEST_BUCKET * self.workspace.block
            first = 0
            for large in np.flatnonzero(is_large).tolist():
                yield Buckets(bounds[first : large + 1], done)
                first = large + 1
                if goes_on[large]:
                    pending.append(self._split(int(bounds[large]), int(bounds[first]), done))
            yield Buckets(bounds[first:], done)

    def _width(self, windows: int, done: int) -> int:
        bits = min(_BUCKET_BITS, windows.bit_length())
        return max(min(bits // self.packed.bits, self.depth - done), 1)

    def _split(self, start: int, stop: int, done: int) -> tuple[Buckets, U8]:
        starts = self.positions[start:stop].copy()
        field = self.packed.field(done, self._width(len(starts), done))
        size = 1 << field.width * field.bits
        return self._sort_by(lambda x: _read(field, starts[x]), size, starts, start, done, field)

    def _sort_by(
        self,
        number: Callable[[slice], U32],
        size: int,
        starts: U32 | Ramp,
        first_slot: int,
        offset: int,
        field: TokenField,
    ) -> tuple[Buckets, U8]:
        """Sort by a number below `size`, which ends in the field that lies at this offset.

        Returns the buckets that are not empty, and whether each one's windows go on after it.
        """
        step, workspace = 2 * self.workspace.block, self.workspace
        threads = min(workspace.threads, _MOST_THREADS, len(starts) // step + 1)
        parts = even_spans(len(starts), threads)
        cursors = np.zeros((len(parts), size), np.uint32)

        def count(part: int) -> None:
            for span in spans_in(parts[part], step):
                count_into(number(span), 0, cursors[part])

        def distribute(part: int) -> None:
            for span in spans_in(parts[part], step):
                _distribute(number(span), starts[span], cursors[part], self.positions)

        workspace.run(count, range(len(parts)))
        bounds = np.full(min(size, len(starts)) + 1, first_slot, np.uint32)
        goes_on, done = np.empty(len(bounds), np.uint8), offset + field.width
        self.shared[first_slot + 1 : first_slot + len(starts)] = min(done, 255)
        filled = _lay_out(cursors.ravel(), size, offset, field, bounds, goes_on, self.shared)
        workspace.run(distribute, range(len(parts)))
        return Buckets(bounds[: filled + 1], done), goes_on


def _read(field: TokenField, positions: U32) -> U32:
    numbers = np.empty_like(positions)
    _read_fields(field, positions, numbers)
    return numbers


@kernel
def _read_fields(field: TokenField, positions: U32, numbers: Out[U32]) -> None:
    for i in range(len(positions)):
        numbers[i] = field.read(positions[i])
    for i in range(len(positions)):
        numbers[i] = field.cut(np.uint64(numbers[i]))


@kernel
def _lay_out(
    counts: Out[U32],
    size: int,
    offset: int,
    field: TokenField,
    bounds: Out[U32],
    goes_on: Out[U8],
    shared: Out[U8],
) -> int:
    """Turn each thread's counts into its cursors. Returns how many buckets are not empty."""
    filled, total, previous = 0, np.int64(bounds[0]), 0
    for bucket in range(size):
        start = total
        for i in range(bucket, len(counts), size):
            counts[i], total = total, total + counts[i]
        if total > start:
            if filled:
                shared[start] = min(max(offset + field.in_common(bucket ^ previous), 0), 255)
            goes_on[filled] = field.width == 0 or bucket % (1 << field.bits) != 0
            filled, previous = filled + 1, bucket
            bounds[filled] = total
    return filled


@kernel
def _distribute(buckets: U32, starts: U32, cursors: Out[U32], positions: Out[U32]) -> None:
    for i in range(len(buckets)):
        prefetch(positions, cursors[upcoming(buckets, i)])
        bucket = buckets[i]
        slot = cursors[bucket]
        positions[slot], cursors[bucket] = starts[i], slot + 1
