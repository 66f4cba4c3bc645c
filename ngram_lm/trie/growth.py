"""Reads the levels of a trie off sorted windows. A node is a run of windows with one prefix."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ngram_lm.runtime.kernels import AHEAD, U8, U32, Out, kernel, prefetch
from ngram_lm.runtime.workspace import Workspace
from ngram_lm.trie.level import Level
from ngram_lm.trie.windows import Windows


@dataclass
class GrownLevel(Level):
    counts: U32  # How many windows begin with each n-gram.
    first_slots: U32  # The first of them, which is the shortest.


def window_lengths(windows: Windows, workspace: Workspace) -> U8:
    lengths = np.empty(len(windows.positions), np.uint8)

    def measure(part: slice) -> None:
        _measure(
            windows.tokens, windows.positions[part], windows.stop, windows.depth, lengths[part]
        )

    workspace.run(measure, windows.parts)
    return lengths


@kernel
def _measure(tokens: U32, positions: U32, stop: int, depth: int, lengths: Out[U8]) -> None:
    for i in range(len(positions)):
        upcoming = positions[min(i + 2 * AHEAD, len(positions) - 1)]
        prefetch(tokens, upcoming + 1)
        prefetch(tokens, upcoming + depth - 1)
        length = alive = 1
        for position in range(positions[i] + 1, min(positions[i] + depth, len(tokens))):
            alive &= tokens[np.uint64(position)] != stop
            length += alive
        lengths[i] = length


def grow_levels(
    windows: Windows, lengths: U8, workspace: Workspace
) -> Iterator[tuple[GrownLevel, U32]]:
    """Each level in turn, with the node that each slot belongs to if its window is that long."""
    parent_bounds = np.zeros(len(windows.parts) + 1, np.int64)
    for order in range(1, windows.depth + 1):
        sizes = [
            np.count_nonzero((windows.shared[part] < order) & (lengths[part] >= order))
            for part in windows.parts
        ]
        bounds = np.cumsum([0, *sizes])
        starts = np.zeros(parent_bounds[-1] + 1 + (order == 1), np.uint32)
        starts[-1] = bounds[-1]
        level = GrownLevel(starts, *(np.empty(bounds[-1], np.uint32) for _ in range(3)))
        nodes = np.empty(len(lengths), np.uint32)

        def grow(index: int) -> None:
            part, own = windows.parts[index], slice(bounds[index], bounds[index + 1])
            parents = slice(parent_bounds[index], parent_bounds[index + 1])
            first, seen, children = np.empty((3, part.stop - part.start + 1), np.uint32)
            _branch(
                windows.shared[part],
                lengths[part],
                order,
                own.start,
                nodes[part],
                first,
                seen,
                children,
            )
            size = own.stop - own.start
            starts[parents] = children[: parents.stop - parents.start]
            np.subtract(seen[1 : size + 1], seen[:size], out=level.counts[own])
            np.add(first[:size], np.uint32(part.start), out=level.first_slots[own])
            last_words = windows.positions[part].take(first[:size])
            windows.tokens[order - 1 :].take(last_words, out=level.words[own], mode="clip")

        workspace.run(grow, range(len(windows.parts)), f"counting order {order}")
        yield level, nodes
        parent_bounds = bounds


@kernel
def _branch(
    shared: U8,
    lengths: U8,
    order: int,
    first_node: int,
    nodes: Out[U32],
    first_slots: Out[U32],
    seen_before: Out[U32],
    children: Out[U32],
) -> None:
    """Every slot writes as if it began a node and a parent; only those that do move on."""
    node = parent = seen = np.uint64(0)
    for slot in range(len(shared)):
        children[parent] = first_node + np.int64(node)
        parent += np.uint64((shared[slot] < order - 1) & (lengths[slot] >= order - 1))
        first_slots[node], seen_before[node] = slot, seen
        node += np.uint64((shared[slot] < order) & (lengths[slot] >= order))
        seen += np.uint64(lengths[slot] >= order)
        nodes[slot] = first_node + np.int64(node) - 1
    seen_before[node] = seen
