"""The exact best paths through a lattice: Viterbi's search over the model's states."""

from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.applications.lattices.back_pointers import (
    PARENT,
    copy_cells,
    mixed,
    path_to,
    with_room,
)
from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.runtime.kernels import AHEAD, F64, I64, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import on_stack, prefetch
from ngram_lm.scoring.stepper import Stepper
from ngram_lm.text.lexicon import BOS

# A row is a path to a node. After PARENT it has its last candidate, the node, its log10 probability
# as a float, a hash of its text, and the model's state.
_CANDIDATE, _NODE, _SCORE, _TEXT, _STATE = range(1, 6)
_TILE = 256  # Steps at a time.
_WORK = 1 << 20  # Steps after which Python may hear Ctrl-C.


class Candidates(NamedTuple):
    """Groups of alternatives, each of which is some tokens. `<s>` returns to the first state."""

    first_candidates: I64  # By group.
    log10_probs: F64
    first_tokens: I64  # By candidate.
    tokens: U32
    spellings: I64  # A hash for each token. Paths with the same ones count once in an n-best list.


class Edges(NamedTuple):
    """In the order of their ends. Each offers one group. Paths go from node 0 to the last end."""

    starts: U32
    ends: U32
    groups: U32
    log10_probs: F64


class LatticePath(NamedTuple):
    candidates: I64
    nodes: I64  # Where each candidate ends.
    log10_prob: float


class _Trellis(NamedTuple):
    rows: Out[I64]
    width: int
    first_rows: Out[I64]  # By node.
    table: Out[I64]  # The rows of the current node, by state. Those of earlier nodes count as none.
    before: Out[I64]  # States, for a tile.
    after: Out[I64]
    start: I64
    nbest: int


class _RowBatch(NamedTuple):
    """Rows, each with a candidate. Their first words go in one batch, so cache misses overlap."""

    rows: I64
    candidates: I64
    scores: F64  # The edge's and the candidate's own.
    words: U32
    log10_probs: F64


def best_paths(
    stepper: Stepper, start: I64, candidates: Candidates, edges: Edges, nbest: int, room: int
) -> list[LatticePath]:
    """The last edge must end in `<s>`, which brings all paths to one state.

    `room` is a power of 2, and a first guess at the number of paths that one node keeps.
    """
    last, width = edges.ends.item(-1), _STATE + stepper.width
    rows, first_rows = np.empty((32 * room, width), np.int64), np.empty(last + 2, np.int64)
    before, after = np.empty(_TILE * width, np.int64), np.empty(_TILE * width, np.int64)
    node, edge, full_at, earliest = 1, 0, 0, None
    while node <= last:
        table = np.zeros(2 * room, np.int64)
        trellis = _Trellis(rows.ravel(), width, first_rows, table, before, after, start, nbest)
        node, edge, is_full = _fill(stepper, candidates, edges, trellis, node, edge)
        if is_full:
            room, full_at = room * (2 if node == full_at else 1), node
            if earliest is None:
                earliest = np.minimum.accumulate(edges.starts[::-1])[::-1]
            open_nodes = first_rows[min(earliest[edge], node) : node + 1]
            live = np.arange(open_nodes[0], open_nodes[-1])
            rows, used, _ = with_room(rows, open_nodes[-1], live, 4 * room)
            open_nodes -= open_nodes[-1] - used
    found = []
    for row in range(first_rows.item(-2), first_rows.item(-1)):
        path = path_to(rows, row)
        score = path.view(np.float64).item(-1, _SCORE)
        found.append(LatticePath(path[:, _CANDIDATE], path[:, _NODE], score))
    return sorted(found, key=attrgetter("log10_prob"), reverse=True)


@kernel
def _fill(
    stepper: Stepper, candidates: Candidates, edges: Edges, trellis: _Trellis, node: int, edge: int
) -> tuple[int, int, bool]:
    """Make the rows of some nodes. Returns the next node and edge, and whether memory is full."""
    first_rows, size, work = trellis.first_rows, stepper.width, 0
    if node == 1:
        trellis.rows[:_STATE], first_rows[0], first_rows[1] = 0, 0, 1
        copy_cells(trellis.start, 0, trellis.rows, _STATE, size)
    tile = _RowBatch(
        on_stack(_TILE),
        on_stack(_TILE),
        on_stack(_TILE).view(np.float64),
        on_stack(_TILE).view(np.uint32),
        on_stack(_TILE).view(np.float64),
    )
    while node + 1 < len(first_rows) and work < _WORK:
        used, at, count, steps = first_rows[node], edge, 0, 0
        while at < len(edges.ends) and edges.ends[at] == node:
            _prefetch_candidates(candidates, edges, at)
            start, group = np.int64(edges.starts[at]), np.int64(edges.groups[at])
            for own in range(
                candidates.first_candidates[group], candidates.first_candidates[group + 1]
            ):
                score = edges.log10_probs[at] + candidates.log10_probs[own]
                word = _first_word(candidates, own)
                for row in range(first_rows[start], first_rows[start + 1]):
                    i, state = np.uint64(count), row * trellis.width + _STATE
                    tile.rows[i], tile.candidates[i], tile.scores[i] = row, own, score
                    if word != BOS:
                        copy_cells(trellis.rows, state, trellis.before, steps * size, size)
                        tile.words[np.uint64(steps)], steps = word, steps + 1
                    count, work = count + 1, work + trellis.nbest
                    if count == _TILE:
                        used = _extend(stepper, candidates, trellis, tile, count, steps, node, used)
                        count = steps = 0
                        if used < 0:
                            return node, edge, True
            at += 1
        used = _extend(stepper, candidates, trellis, tile, count, steps, node, used)
        if used < 0:
            return node, edge, True
        first_rows[node + 1], node, edge = used, node + 1, at
    return node, edge, False


@routine
def _extend(
    stepper: Stepper,
    candidates: Candidates,
    trellis: _Trellis,
    tile: _RowBatch,
    count: int,
    steps: int,
    node: int,
    used: int,
) -> int:
    """Give a tile's paths their rows. Returns how many rows are then used, or -1 if too many."""
    cells, values, size = trellis.rows, trellis.rows.view(np.float64), stepper.width
    stepper.advance(trellis.before, tile.words[:steps], trellis.after, tile.log10_probs)
    step, first_row, rival = 0, trellis.first_rows[node], -1
    for i in range(np.uint64(count)):
        old, new, own = tile.rows[i] * trellis.width, used * trellis.width, tile.candidates[i]
        score = values[np.uint64(old + _SCORE)] + tile.scores[i]
        first = candidates.first_tokens[np.uint64(own)]
        last = candidates.first_tokens[np.uint64(own + 1)]
        is_stepped = _first_word(candidates, own) != BOS
        if is_stepped:
            score, step = score + max(tile.log10_probs[np.uint64(step)], LOG10_ZERO), step + 1
            # Most paths back off to the state that the last one reached, and lose there.
            is_worse = (
                rival >= 0 and last == first + 1 and score <= values[np.uint64(rival + _SCORE)]
            )
            if is_worse and _are_equal(
                trellis.after, (step - 1) * size, cells, rival + _STATE, size
            ):
                continue
        if new + trellis.width > len(cells) or 2 * (used - first_row) > len(trellis.table):
            return -1
        text = cells[np.uint64(old + _TEXT)]
        for at in range(first, last if trellis.nbest > 1 else 0):
            text = mixed(text, candidates.spellings[at])
        if is_stepped:
            copy_cells(trellis.after, (step - 1) * size, cells, new + _STATE, size)
        else:
            copy_cells(cells, old + _STATE, cells, new + _STATE, size)
        for at in range(first + is_stepped, last):
            if candidates.tokens[at] == BOS:
                copy_cells(trellis.start, 0, cells, new + _STATE, size)
                continue
            match = stepper.step(cells[new + _STATE :], candidates.tokens[at], trellis.before)
            copy_cells(trellis.before, 0, cells, new + _STATE, size)
            score += max(match.log10_prob, LOG10_ZERO)
        place = _place(trellis, first_row, used, text)
        rival = place * trellis.width if trellis.nbest == 1 else -1
        if place == used or score > values[np.uint64(place * trellis.width + _SCORE)]:
            new, used = place * trellis.width, used + (place == used)
            cells[new + PARENT], cells[new + _CANDIDATE] = tile.rows[i], own
            cells[new + _NODE], values[new + _SCORE], cells[new + _TEXT] = node, score, text
    return used


@routine
def _prefetch_candidates(candidates: Candidates, edges: Edges, at: int) -> None:
    """Three loads that depend on each other, each for a nearer edge than the last."""
    if at + AHEAD < len(edges.groups):
        prefetch(candidates.first_candidates, edges.groups[at + AHEAD])
        first = candidates.first_candidates[edges.groups[at + AHEAD // 2]]
        prefetch(candidates.first_tokens, first)
        prefetch(candidates.log10_probs, first)
        first = candidates.first_candidates[edges.groups[at + AHEAD // 4]]
        prefetch(candidates.tokens, candidates.first_tokens[first])


@routine
def _first_word(candidates: Candidates, candidate: int) -> Any:
    """BOS if it has none."""
    first = candidates.first_tokens[np.uint64(candidate)]
    is_empty = first == candidates.first_tokens[np.uint64(candidate + 1)]
    return BOS if is_empty else np.int64(candidates.tokens[np.uint64(first)])


@routine
def _place(trellis: _Trellis, first: int, new: int, text: int) -> int:
    """The row that a path must beat, or `new`, which has its state. A state keeps n texts."""
    cells, values, width = trellis.rows, trellis.rows.view(np.float64), trellis.width
    key, mask, rivals, worst = 0, len(trellis.table) - 1, 0, -1
    for cell in range(np.uint64(new * width + _STATE), np.uint64(new * width + width)):
        key = mixed(key, cells[cell])
    slot = key & mask
    while rivals < trellis.nbest:
        row = trellis.table[np.uint64(slot)]
        if row < first:
            trellis.table[np.uint64(slot)] = new
            return new
        if _are_equal(cells, row * width + _STATE, cells, new * width + _STATE, width - _STATE):
            if cells[np.uint64(row * width + _TEXT)] == text:
                worst = row
                break
            if worst < 0 or values[row * width + _SCORE] < values[worst * width + _SCORE]:
                worst = row
            rivals += 1
        slot = (slot + 1) & mask
    return worst


@routine
def _are_equal(cells: I64, start: int, others: I64, place: int, size: int) -> bool:
    for cell in range(size):
        if cells[np.uint64(start + cell)] != others[np.uint64(place + cell)]:
            return False
    return True
