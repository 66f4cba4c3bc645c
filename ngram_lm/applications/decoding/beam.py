"""CTC prefix beam search (Graves and others 2006; Hannun and others 2014), a frame at a time.

A hypothesis is a prefix with the last frame's label, which may be the blank. Its mass is the sum
over its alignments, times the prefix's weight. Masses are not logarithms, so that a sum costs one
addition; each frame rescales them to make the best 1.
"""

import math
from typing import NamedTuple

import numpy as np

from ngram_lm.applications.decoding.prefixes import (
    ARC,
    PARENT_END,
    START,
    TEXT,
    WEIGHT,
    Objective,
    Prefix,
)
from ngram_lm.applications.lattices.back_pointers import PARENT, copy_cells, mixed
from ngram_lm.runtime.kernels import F32, F64, I64, Out, kernel, routine

FULL = -1
# The counters: frames done; hypotheses; rows in use; the first stamp that is not yet in the table;
# the last frame's label if it had only one, or else -1; and frames since the last recombination.
FRAME, SIZE, USED, STAMP, ONLY_LABEL, UNCOMBINED = range(6)
# The levels: ln of what the masses have been divided by; and the least that a new prefix must have,
# beside the best. It rises while the beam is full, as with the adaptive beam of Kaldi's decoders.
LOG_SCALE, BAR = range(2)

_SLACK = 0.25  # The bar, beside the lowest mass of a full beam.
_LOG_MOST = 600.0  # Of a gain, which must fit in a float.
_TINY = 1e-300
_WORK = 200_000  # Pairs of a hypothesis and a label, after which Python may hear Ctrl-C.
_RECOMBINE_EVERY = 4  # Frames.


class Limits(NamedTuple):
    blank: int
    beam_width: int
    most_labels: int
    least_mass: float
    least_prob: float  # Of a label, beside the frame's best.
    nbest: int


class Hypotheses(NamedTuple):
    prefixes: Out[I64]
    labels: Out[I64]
    ends: Out[I64]  # The frame after the last label that was not the blank.
    masses: Out[F64]

    @routine
    def put(self, index: int, prefix: int, label: int, end: int, mass: float) -> None:
        at = np.uint64(index)
        self.prefixes[at], self.labels[at], self.ends[at], self.masses[at] = (
            prefix,
            label,
            end,
            mass,
        )


class Memory(NamedTuple):
    counters: Out[I64]
    levels: Out[F64]
    rows: Out[I64]
    width: int
    beam: Hypotheses
    grown: Hypotheses  # The next frame's, before pruning.
    keys: Out[I64]  # Theirs.
    table: Out[I64]  # Holds STAMP plus an index in `grown`, so older entries need no clearing.
    labels: Out[I64]
    spare: Out[I64]
    scratch: Out[F64]

    @routine
    def row(self, prefix: int) -> Prefix:
        cells = self.rows[prefix * self.width : (prefix + 1) * self.width]
        return Prefix(cells, cells.view(np.float64))

    @routine
    def find(self, key: int, mask: int) -> tuple[int, int]:
        """The key's slot, and its index in `grown`, which is negative if it has none."""
        slot = key & mask
        while True:
            index = self.table[np.uint64(slot)] - self.counters[STAMP]
            if index < 0 or self.keys[np.uint64(index)] == key:
                return slot, index
            slot = (slot + 1) & mask

    @routine
    def enter(self, slot: int, key: int, index: int) -> None:
        self.table[np.uint64(slot)], self.keys[np.uint64(index)] = self.counters[STAMP] + index, key

    @routine
    def mask_for(self, count: int) -> int:
        """No more of the table than is needed, so that it stays in the processor's cache."""
        size = min(64, len(self.table))
        while size < min(2 * count, len(self.table)):
            size *= 2
        return size - 1


@kernel
def advance(objective: Objective, limits: Limits, memory: Memory, probs: F32) -> tuple[int, bool]:
    """Take frames whose best label has 1. Returns how many values, and whether memory is full."""
    counters, width, done, work = memory.counters, len(memory.labels), 0, 0
    while done < len(probs) and work < _WORK:
        frame = probs[done : done + width]
        count, total = _choose_labels(limits, objective.is_closed, frame, memory)
        only_label = memory.labels[0] if count == 1 else -1
        if only_label < 0 or only_label != counters[ONLY_LABEL]:
            grown = _grow(objective, limits.blank, memory.levels[BAR], memory, frame, count)
            if grown == FULL:
                return done, True
            work += count * counters[SIZE]
            total /= _prune(objective, limits, memory, grown)
        elif only_label != limits.blank:
            for i in range(counters[SIZE]):
                memory.beam.ends[i] += 1
        memory.levels[LOG_SCALE] -= math.log(total)
        counters[FRAME], counters[ONLY_LABEL], done = counters[FRAME] + 1, only_label, done + width
    return done, False


@kernel
def end_texts(objective: Objective, limits: Limits, memory: Memory, ones: F32) -> int:
    """Fill `grown` with the whole texts, and return their number. The beam stays as it is."""
    memory.labels[0] = len(memory.labels)
    return _grow(objective, limits.blank, 0.0, memory, ones, 1)


@routine
def _choose_labels(
    limits: Limits, needs_blank: bool, frame: F32, memory: Memory
) -> tuple[int, float]:
    """List them, the best first. Returns their number, and the sum of the whole frame."""
    labels, count, total, least = memory.labels, 0, 0.0, np.float32(limits.least_prob)
    for label in range(len(frame)):
        labels[np.uint64(count)] = label
        count += frame[np.uint64(label)] > least
        total += frame[np.uint64(label)]
    if count > limits.most_labels:
        for i in range(count):
            memory.scratch[i] = frame[labels[i]]
        lowest, ties = _lowest_kept(memory.scratch[:count], limits.most_labels)
        listed, count = count, 0
        for label in labels[:listed]:
            ties -= frame[label] == lowest
            labels[count] = label
            count += frame[label] > lowest or (frame[label] == lowest and ties >= 0)
    has_blank = False
    for i in range(count):
        has_blank |= labels[i] == limits.blank
        if frame[labels[i]] > frame[labels[0]]:
            labels[0], labels[i] = labels[i], labels[0]
    if needs_blank and not has_blank:
        labels[count] = limits.blank
        count += 1
    return count, total


@routine
def _grow(
    objective: Objective, blank: int, bar: float, memory: Memory, frame: F32, count: int
) -> int:
    """Fill `grown`, and return its size, or FULL."""
    counters, first_arcs, labels = memory.counters, objective.arcs.first_arcs, memory.labels[:count]
    if 2 * counters[SIZE] > len(memory.keys):
        return FULL
    ways = 0
    for label in labels:
        ways += first_arcs[label + 1] - first_arcs[label]
    mask = memory.mask_for(ways * counters[SIZE])
    counters[STAMP] += len(memory.keys)
    size, best = _stay(blank, memory, frame, labels, mask)
    return _extend(objective, blank, bar, memory, frame, labels, mask, size, best)


@routine
def _stay(blank: int, memory: Memory, frame: F32, labels: I64, mask: int) -> tuple[int, float]:
    """The blank and a repeated label leave a text as it is. Returns the size and the best mass."""
    beam, grown, size, best = memory.beam, memory.grown, 0, 0.0
    for label in labels:
        for i in range(np.uint64(memory.counters[SIZE])):
            if label != blank and label != beam.labels[i]:
                continue
            key = _key(memory.row(beam.prefixes[i]).cells[TEXT], label)
            mass = max(beam.masses[i] * frame[label], _TINY)
            slot, index = memory.find(key, mask)
            if index < 0:
                memory.enter(slot, key, size)
                index, grown.masses[size], size = size, 0.0, size + 1
            total = grown.masses[index] = grown.masses[index] + mass
            if 2 * mass >= total:  # The larger part of a sum gives it its frames.
                end = beam.ends[i] if label == blank else memory.counters[FRAME] + 1
                grown.put(index, beam.prefixes[i], label, end, total)
            best = max(best, total)
    return size, best


@routine
def _extend(
    objective: Objective,
    blank: int,
    bar: float,
    memory: Memory,
    frame: F32,
    labels: I64,
    mask: int,
    size: int,
    best: float,
) -> int:
    """The best label and the best hypothesis come first, so that most others need no work."""
    beam, grown, counters, arcs = memory.beam, memory.grown, memory.counters, objective.arcs
    now, used = counters[FRAME], counters[USED]
    for label in labels:
        for i in range(np.uint64(counters[SIZE] if label != blank else 0)):
            before = beam.masses[i] * frame[label]
            if label == beam.labels[i] or before <= best * bar:
                continue
            parent = memory.row(beam.prefixes[i])
            for arc in range(arcs.first_arcs[label], arcs.first_arcs[label + 1]):
                if size == len(memory.keys) or (used + 1) * memory.width > len(memory.rows):
                    return FULL
                text, is_new = objective.text_after(parent.cells[TEXT], arc)
                if not is_new:
                    continue
                row, key = memory.row(used), _key(text, label)
                slot, index = memory.find(key, mask)
                if index >= 0:
                    known = memory.row(grown.prefixes[index])
                    mass = before * _factor(known.values[WEIGHT] - parent.values[WEIGHT])
                    total = grown.masses[index] = grown.masses[index] + mass
                    best = max(best, total)
                    if 2 * mass <= total:
                        continue
                    copy_cells(known.cells, 0, row.cells, 0, memory.width)
                else:
                    copy_cells(parent.cells, 0, row.cells, 0, memory.width)
                    least = best * bar
                    gain = objective.follow(row, arc, least / before, memory.spare)
                    total = before * _factor(gain)
                    if gain == -np.inf or total < least:
                        continue
                    memory.enter(slot, key, size)
                    index, size, best = size, size + 1, max(best, total)
                row.cells[PARENT], row.cells[ARC], row.cells[TEXT] = beam.prefixes[i], arc, text
                row.cells[START], row.cells[PARENT_END] = now, beam.ends[i]
                grown.put(index, used, label, now + 1, total)
                used += 1
    counters[USED] = used
    return size


@routine
def _key(text: int, label: int) -> int:
    """The label keeps clear of the phase's bits, since texts may differ in those alone."""
    return mixed(text, label << 2)


@routine
def _factor(gain: float) -> float:
    return math.exp(min(max(gain, -_LOG_MOST), _LOG_MOST))


@routine
def _prune(objective: Objective, limits: Limits, memory: Memory, size: int) -> float:
    """Make the best of `grown` the beam. Returns the mass that they were divided by."""
    grown, counters, masses = memory.grown, memory.counters, memory.grown.masses[:size]
    counters[UNCOMBINED] += 1
    if counters[UNCOMBINED] >= _RECOMBINE_EVERY and 20 * size > limits.beam_width:
        _recombine(objective, limits, memory, size)
        counters[UNCOMBINED] = 0
    top, ending = 0, -1  # A closed vocabulary keeps one that can end, so that there is a result.
    for i in range(size):
        top = i if masses[i] > masses[top] else top
        is_better = objective.is_closed and (ending < 0 or masses[i] > masses[ending])
        if is_better and objective.may_end(memory.row(grown.prefixes[i])):
            ending = i
    best, count = masses[top], 0
    lowest, ties = best * limits.least_mass, 0
    for mass in masses:
        memory.scratch[np.uint64(count)] = mass
        count += mass > lowest
    if count > limits.beam_width:
        lowest, ties = _lowest_kept(memory.scratch[:count], limits.beam_width)
    count, scale = 1, 1 / best
    for i in range(size):
        ties -= masses[i] == lowest
        if masses[i] > lowest or (masses[i] == lowest and ties >= 0) or i in (top, ending):
            place, mass = 0 if i == top else count, max(masses[i] * scale, _TINY)
            memory.beam.put(place, grown.prefixes[i], grown.labels[i], grown.ends[i], mass)
            count += i != top
    counters[SIZE], memory.levels[BAR] = count, max(_SLACK * lowest * scale, limits.least_mass)
    return best


@routine
def _recombine(objective: Objective, limits: Limits, memory: Memory, size: int) -> None:
    """Of the hypotheses with the same future, only the n best can win. The rest lose their mass.

    This is pruning, since a prefix may yet gain from its parent. So a wide beam does without it.
    """
    grown, masses, mask = memory.grown, memory.grown.masses, memory.mask_for(size)
    others = memory.scratch.view(np.int64)  # Links those with one future, from the best down.
    memory.counters[STAMP] += len(masses)
    for i in range(size):
        memory.keys[i] = mixed(objective.future(memory.row(grown.prefixes[i])), grown.labels[i])
        slot, other = memory.find(memory.keys[i], mask)
        last, rank = -1, 0
        while other >= 0 and masses[other] >= masses[i]:
            last, other, rank = other, others[other], rank + 1
        if rank == limits.nbest:
            masses[i] = 0
            continue
        others[i] = other
        if last < 0:
            memory.enter(slot, memory.keys[i], i)
        else:
            others[last] = i
        last = i
        while others[last] >= 0 and rank + 1 < limits.nbest:
            last, rank = others[last], rank + 1
        if others[last] >= 0:
            masses[others[last]], others[last] = 0, -1


@routine
def _lowest_kept(values: F64, count: int) -> tuple[float, int]:
    """The count-th largest, and how many of the kept ones equal it. This is Hoare's selection."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[(low + high) // 2], low, high
        while left <= right:
            while values[left] > pivot:
                left += 1
            while values[right] < pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = (left if right < count - 1 else low), (right if count - 1 < left else high)
    ties = 0
    for value in values[:count]:
        ties += value == values[count - 1]
    return values[count - 1], ties
