"""The exact best paths through a lattice: Viterbi's search over the model's states."""

from typing import NamedTuple

import numpy as np

from ngram_lm.applications.lattices.back_pointers import PARENT, mixed, path_to, with_room
from ngram_lm.applications.lattices.word_trie import LOG10_ZERO
from ngram_lm.runtime.kernels import F64, I64, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.scoring.stepper import Stepper
from ngram_lm.text.lexicon import BOS

# A row is a path to a node. After PARENT it has its last candidate, the node, its log10 probability
# as a float, a hash of its text, and the model's state.
_CANDIDATE, _NODE, _SCORE, _TEXT, _STATE = range(1, 6)
_TILE = 256  # Steps at a time.
_WORK = 1 << 20  # Steps after which Python may hear Ctrl-C.
_FIRST_ROOM = 1 << 10  # Rows at one node.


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


def best_paths(
    stepper: Stepper, start: I64, candidates: Candidates, edges: Edges, nbest: int = 1
) -> list[LatticePath]:
    """The last edge must end in `<s>`, which brings all paths to one state."""
    last, width, room = edges.ends.item(-1), _STATE + stepper.width, _FIRST_ROOM
    rows, first_rows = np.empty((8 * room, width), np.int64), np.empty(last + 2, np.int64)
    rows[0, :_STATE], rows[0, _STATE:], first_rows[:2] = 0, start, (0, 1)
    before, after = np.empty((2, _TILE * stepper.width), np.int64)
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
    scores = rows[first_rows[last] : first_rows[last + 1], _SCORE].view(np.float64)
    paths = ((path_to(rows, first_rows[last] + i), i) for i in (-scores).argsort(kind="stable"))
    return [LatticePath(path[:, _CANDIDATE], path[:, _NODE], scores.item(i)) for path, i in paths]


@kernel
def _fill(
    stepper: Stepper, candidates: Candidates, edges: Edges, trellis: _Trellis, node: int, edge: int
) -> tuple[int, int, bool]:
    """Make the rows of some nodes. Returns the next node and edge, and whether memory is full."""
    first_rows, work = trellis.first_rows, 0
    while node + 1 < len(first_rows) and work < _WORK:
        used, at = first_rows[node], edge
        while at < len(edges.ends) and edges.ends[at] == node:
            start, group = np.int64(edges.starts[at]), np.int64(edges.groups[at])
            rows = first_rows[start], first_rows[start + 1]
            offered = candidates.first_candidates[group], candidates.first_candidates[group + 1]
            log10_prob = edges.log10_probs[at]
            used = _cross(stepper, candidates, trellis, rows, offered, log10_prob, node, used)
            if used < 0:
                return node, edge, True
            at, work = (
                at + 1,
                work + (rows[1] - rows[0]) * (offered[1] - offered[0]) * trellis.nbest,
            )
        first_rows[node + 1], node, edge = used, node + 1, at
    return node, edge, False


@routine
def _cross(
    stepper: Stepper,
    candidates: Candidates,
    trellis: _Trellis,
    rows: tuple[int, int],
    offered: tuple[int, int],
    edge_log10_prob: float,
    node: int,
    used: int,
) -> int:
    """Extend some rows by some candidates. Returns how many rows are then used, or -1."""
    cells, values, size = trellis.rows, trellis.rows.view(np.float64), stepper.width
    words, log10_probs = on_stack(_TILE).view(np.uint32), on_stack(_TILE).view(np.float64)
    parents, chosen = on_stack(_TILE), on_stack(_TILE)
    row, candidate = rows[0], offered[0]
    while rows[0] < rows[1] and candidate < offered[1]:
        count = steps = 0  # The first tokens go in one batch, so that their cache misses overlap.
        while count < _TILE and candidate < offered[1]:
            parents[count], chosen[count], count = row, candidate, count + 1
            if _has_first_word(candidates, candidate):
                _copy(cells, row * trellis.width + _STATE, trellis.before, steps * size, size)
                words[steps] = candidates.tokens[candidates.first_tokens[candidate]]
                steps += 1
            row += 1
            if row == rows[1]:
                row, candidate = rows[0], candidate + 1
        stepper.advance(trellis.before, words[:steps], trellis.after, log10_probs)

        steps = 0
        for i in range(count):
            if (used + 1) * trellis.width > len(cells):
                return -1
            old, new, own = parents[i] * trellis.width, used * trellis.width, chosen[i]
            score = values[old + _SCORE] + edge_log10_prob + candidates.log10_probs[own]
            first, last = candidates.first_tokens[own], candidates.first_tokens[own + 1]
            text = cells[old + _TEXT]
            for at in range(first, last if trellis.nbest > 1 else 0):
                text = mixed(text, candidates.spellings[at])
            if _has_first_word(candidates, own):
                _copy(trellis.after, steps * size, cells, new + _STATE, size)
                score, first, steps = (
                    score + max(log10_probs[steps], LOG10_ZERO),
                    first + 1,
                    steps + 1,
                )
            else:
                _copy(cells, old + _STATE, cells, new + _STATE, size)
            for at in range(first, last):
                if candidates.tokens[at] == BOS:
                    _copy(trellis.start, 0, cells, new + _STATE, size)
                    continue
                match = stepper.step(cells[new + _STATE :], candidates.tokens[at], trellis.before)
                _copy(trellis.before, 0, cells, new + _STATE, size)
                score += max(match.log10_prob, LOG10_ZERO)
            place = _place(trellis, trellis.first_rows[node], used, score, text)
            if place >= 0:
                new, used = place * trellis.width, used + (place == used)
                cells[new + PARENT], cells[new + _CANDIDATE] = parents[i], own
                cells[new + _NODE], values[new + _SCORE], cells[new + _TEXT] = node, score, text
                if 2 * (used - trellis.first_rows[node]) > len(trellis.table):
                    return -1
    return used


@routine
def _has_first_word(candidates: Candidates, candidate: int) -> bool:
    first = candidates.first_tokens[np.uint64(candidate)]
    is_empty = first == candidates.first_tokens[np.uint64(candidate + 1)]
    return not is_empty and candidates.tokens[np.uint64(first)] != BOS


@routine
def _place(trellis: _Trellis, first: int, new: int, score: float, text: int) -> int:
    """The row for a path whose state is in row `new`, or -1. A state keeps its n best texts."""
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
        differences = 0
        for cell in range(_STATE, width):
            differences |= (
                cells[np.uint64(row * width + cell)] ^ cells[np.uint64(new * width + cell)]
            )
        if not differences:
            if cells[np.uint64(row * width + _TEXT)] == text:
                worst = row
                break
            if worst < 0 or values[row * width + _SCORE] < values[worst * width + _SCORE]:
                worst = row
            rivals += 1
        slot = (slot + 1) & mask
    return worst if score > values[np.uint64(worst * width + _SCORE)] else -1


@routine
def _copy(source: I64, start: int, target: I64, place: int, size: int) -> None:
    for cell in range(size):
        target[np.uint64(place + cell)] = source[np.uint64(start + cell)]
