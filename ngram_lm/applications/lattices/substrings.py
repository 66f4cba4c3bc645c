"""The spelling model's probability of every part of a text, from a few steps for each character.

The model sees only its last few bytes. So a word's first bytes have probabilities of their own, its
head, and the rest have those that they would have in any word.
"""

from typing import NamedTuple

import numpy as np

from ngram_lm.applications.lattices.back_pointers import copy_cells
from ngram_lm.applications.lattices.word_trie import FIRST_BYTE, OUTSIDE, ROOT, WordTrie
from ngram_lm.runtime.kernels import F64, I64, Bools, routine
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.text.lexicon import EOS, UNK

_TILE = 128  # Starts at a time.


class Spelled(NamedTuple):
    """In log10. The tables by byte count from `origin`."""

    reach: int  # How many bytes a head has.
    origin: int
    heads: F64  # For each character, the whole words of 1 to `reach` - 1 bytes; then the head.
    sums: F64  # By byte: the sum over those before it, when they are past a head.
    endings: F64  # By byte: that a word with a whole head ends before it.

    @routine
    def log10_prob(self, character: int, start: int, end: int) -> float:
        """Of the word from a character, whose first byte is `start`, up to the byte `end`."""
        head = self.heads[np.uint64(character * self.reach + min(end - start, self.reach) - 1)]
        if end - start < self.reach:
            return head
        first, last = np.uint64(start + self.reach - self.origin), np.uint64(end - self.origin)
        return head + self.sums[last] - self.sums[first] + self.endings[last]


def room_for(trie: WordTrie, offsets: I64) -> F64:
    size = offsets.item(-1) - offsets.item(0) + 1
    return np.empty(2 * size + (len(offsets) + 3 * _TILE) * trie.speller.width)


@routine
def spell_all(trie: WordTrie, text: bytes, offsets: I64, stops: Bools, room: F64) -> Spelled:
    """`offsets` says where each character starts, and where the last ends.

    A known word of one character is left out, and so is any word with one of the `stops`.
    """
    size, reach = offsets[-1] - offsets[0] + 1, trie.speller.width
    sums, endings, rest = room[:size], room[size : 2 * size], room[2 * size :]
    sums[:] = 0
    spelled = Spelled(reach, offsets[0], rest[3 * _TILE * reach :], sums, endings)
    _spell(trie, text, offsets, stops, spelled, rest.view(np.int64))
    return spelled


@routine
def _spell(
    trie: WordTrie, text: bytes, offsets: I64, stops: Bools, spelled: Spelled, room: I64
) -> None:
    """A word starts at each character, and runs until the next one's head is past.

    Many take each step together, so that their cache misses overlap.
    """
    reach, size, last = spelled.reach, _TILE * spelled.reach, offsets[-1]
    states, after, ended = room[:size], room[size : 2 * size], room[2 * size :]
    running, chosen, tokens = on_stack(_TILE), on_stack(_TILE), on_stack(_TILE).view(np.uint32)
    log10_probs, totals = on_stack(_TILE).view(np.float64), on_stack(_TILE).view(np.float64)
    ends, next_characters = on_stack(_TILE), on_stack(_TILE)
    for first in range(0, len(offsets) - 1, _TILE):
        starts, count = offsets[first:], 0
        for own in range(min(len(starts) - 1, _TILE)):
            node, ends[own] = _follow_trie(trie, text, offsets, first + own, spelled)
            if stops[first + own] or (node != ROOT and stops[first + own + 1]):
                continue
            next_characters[own] = own + 1 + (ends[own] >= starts[own + 1])
            copy_cells(trie.spelling_states, node * reach, states, count * reach, reach)
            running[count], totals[own] = own, trie.log10_spelled(node)
            count += ends[own] < last
        while count:
            for i in range(count):
                tokens[i] = FIRST_BYTE + text[ends[running[i]]]
            trie.speller.advance(states, tokens[:count], after, log10_probs)
            kept = endings = 0
            for i in range(count):
                own = running[i]
                end = ends[own] = ends[own] + 1
                totals[own] += log10_probs[i]
                if end - starts[own] > reach:
                    spelled.sums[end - spelled.origin] = log10_probs[i]
                elif end - starts[own] == reach:
                    spelled.heads[(first + own) * reach + reach - 1] = totals[own]
                is_needed = end < starts[own + 1] + reach
                if is_needed and end == starts[next_characters[own]]:
                    copy_cells(after, i * reach, ended, endings * reach, reach)
                    chosen[endings], tokens[endings], endings = own, EOS, endings + 1
                    next_characters[own] += 1
                if is_needed and end < last:
                    copy_cells(after, i * reach, states, kept * reach, reach)
                    running[kept], kept = own, kept + 1
            count = kept
            trie.speller.advance(ended, tokens[:endings], after, log10_probs)
            for i, own in enumerate(chosen[:endings]):
                if ends[own] - starts[own] < reach:
                    place = (first + own) * reach + ends[own] - starts[own] - 1
                    spelled.heads[place] = totals[own] + log10_probs[i]
                else:
                    spelled.endings[ends[own] - spelled.origin] = log10_probs[i]
    for at in range(1, len(spelled.sums)):
        spelled.sums[at] += spelled.sums[at - 1]


@routine
def _follow_trie(
    trie: WordTrie, text: bytes, offsets: I64, character: int, spelled: Spelled
) -> tuple[int, int]:
    """Its nodes have the spelling so far. Returns one, and its end, before any ending is needed."""
    start, second, reach = offsets[character], offsets[character + 1], spelled.reach
    node = trie.walk(ROOT, text, start, second) if second - start < reach else OUTSIDE
    if node == OUTSIDE or trie.word(node) == UNK:
        return ROOT, start
    end, stop = second, min(offsets[min(character + 2, len(offsets) - 1)], second + reach) - 1
    while end < stop:
        child = trie.child(node, text[end])
        if child == OUTSIDE:
            break
        end += 1
        if end - start > reach:
            spelled.sums[end - spelled.origin] = trie.log10_spelled(child) - trie.log10_spelled(
                node
            )
        elif end - start == reach:
            spelled.heads[character * reach + reach - 1] = trie.log10_spelled(child)
        node = child
    return node, end
