"""What a label does to the text so far, and to its score.

A prefix is a row of cells, which ends with the model's state and the spelling model's. Inside a
word it is charged the probability of all words that start so, until the word's own is known.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.applications.decoding.arcs import CAPITAL, CUT, TEXT_END, TOKEN, TOKEN_END, Arcs
from ngram_lm.applications.decoding.hotwords import Hotwords
from ngram_lm.applications.lattices.back_pointers import mixed
from ngram_lm.applications.lattices.word_trie import (
    ADDED,
    FIRST_BYTE,
    OUTSIDE,
    ROOT,
    WordTrie,
)
from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.runtime.kernels import F64, I64, routine
from ngram_lm.scoring.stepper import Stepper
from ngram_lm.text.lexicon import EOS, UNK
from ngram_lm.text.spans import SPACE

# After PARENT: the arc that made the prefix, its frame, and the frame after the parent's label.
ARC, START, PARENT_END = 1, 2, 3
TEXT = 4  # A hash of it, with the phase in its lowest two bits.
# These three hold floats: what the model and the bonuses add to the score, in nats; how much of the
# model's log10 probability is only looked ahead; and an unknown word's spelling so far, in log10.
WEIGHT, AHEAD, SPELLED = 5, 6, 7
NODE, HOTWORD, STATE = 8, 9, 10
EMPTY, IN_WORD, AFTER_CUT, AFTER_SPACE = range(4)  # The phases.
# Looking ahead at an unknown word: its remaining letters cost more than those of a known one.
_LOG10_DOUBT = -1.0


class Prefix(NamedTuple):
    cells: I64
    values: F64  # The same memory.


@routine
def _phase_after(phase: int, symbol: int) -> int:
    """Spaces before the first word, and more than one between words, make no other text."""
    if symbol == SPACE:
        return AFTER_SPACE if phase != EMPTY else EMPTY
    if symbol == CUT:
        return AFTER_CUT if phase == IN_WORD else phase
    return IN_WORD if symbol < TOKEN_END else phase


class Objective(NamedTuple):
    """All of a transcript's score that does not come from the frames."""

    arcs: Arcs
    trie: WordTrie
    model: Stepper
    hotwords: Hotwords
    is_closed: bool
    log10_weight: float  # alpha ln 10.
    beta: float
    hotword_weight: float

    @routine
    def text_after(self, text: int, arc: int) -> tuple[int, bool]:
        """The TEXT cell alone, and False if another arc of the label makes the same text."""
        phase, arcs = text & 3, self.arcs
        for at in range(arcs.first_symbols[arc], arcs.first_symbols[arc + 1]):
            symbol = arcs.symbols[np.uint64(at)]
            after = _phase_after(phase, symbol)
            if symbol == CUT and after == phase and arcs.has_optional_cuts:
                return text, False
            if symbol >= CAPITAL or (after == IN_WORD and symbol < TOKEN_END):
                text = mixed(mixed(text | 3, symbol), phase if symbol < CAPITAL else 0)
            phase = after
        return text & ~3 | phase, True

    @routine
    def follow(self, row: Prefix, arc: int, least: float, spare: I64) -> float:
        """Turn a copy of a prefix into the next, but for its TEXT. Returns the gain in WEIGHT.

        It may give up, with -inf, if an unknown word's gain would be below ln `least`.
        """
        values, arcs, phase = row.values, self.arcs, row.cells[TEXT] & 3
        log10_prob, bonus = -values[AHEAD], 0.0
        for at in range(arcs.first_symbols[arc], arcs.first_symbols[arc + 1]):
            symbol = arcs.symbols[np.uint64(at)]
            after, token = _phase_after(phase, symbol), symbol - TOKEN
            is_letter = after == IN_WORD and symbol < TOKEN_END
            if is_letter or symbol == TEXT_END or (symbol == SPACE and after != phase):
                bonus += self._hotword_bonus(row, 0 if symbol == TEXT_END else symbol)
            if is_letter and phase != IN_WORD:
                bonus += self.beta
                if phase == AFTER_SPACE and arcs.space_token != UNK:
                    log10_prob += self._step(row, arcs.space_token, spare)
            if token >= 0:
                if token == UNK and self.is_closed:
                    return -np.inf
                log10_prob += self._step(row, token, spare)
            elif is_letter and arcs.spells_tokens:
                so_far = self.log10_weight * log10_prob + bonus
                if not self._spell(row, symbol, so_far, least, spare):
                    return -np.inf
            elif not is_letter and symbol != CAPITAL and row.cells[NODE] != ROOT:
                if not self.may_end(row):
                    return -np.inf
                log10_prob += self._end_token(row, spare)
            phase = after
        gain = self.log10_weight * (log10_prob + values[AHEAD]) + bonus
        values[WEIGHT] += gain
        return gain

    @routine
    def may_end(self, row: Prefix) -> bool:
        return (
            not self.is_closed or row.cells[NODE] == ROOT or self.trie.word(row.cells[NODE]) != UNK
        )

    @routine
    def future(self, row: Prefix) -> int:
        """A hash of all that the scores of later labels depend on."""
        key = mixed(row.cells[NODE] << 2 | row.cells[TEXT] & 3, row.cells[HOTWORD] << 40)
        for cell in range(
            STATE, len(row.cells) if row.cells[NODE] == OUTSIDE else STATE + self.model.width
        ):
            key = mixed(key, row.cells[cell])
        return key

    @routine
    def _hotword_bonus(self, row: Prefix, byte: int) -> float:
        if self.hotwords.width == 1:
            return 0.0
        row.cells[HOTWORD], words = self.hotwords.move(row.cells[HOTWORD], byte)
        return words * self.hotword_weight

    @routine
    def _step(self, row: Prefix, token: Any, spare: I64) -> float:
        return _advance(self.model, row.cells[STATE:], token, spare)

    @routine
    def _spell(self, row: Prefix, byte: int, so_far: float, least: float, spare: I64) -> bool:
        """Add a byte to the token. Most would leave the trie, and fail before any look-up."""
        trie, values, node = self.trie, row.values, row.cells[NODE]
        unknown = trie.log10_unknown + _LOG10_DOUBT
        if node != OUTSIDE:
            row.cells[NODE] = child = trie.child(node, byte)
            if child != OUTSIDE:
                values[AHEAD] = trie.log10_below(child)
                if not self.is_closed:
                    values[AHEAD] = max(values[AHEAD], unknown + trie.log10_spelled(child))
                return True
            best = self.log10_weight * (unknown + trie.log10_spelled(node))
            if self.is_closed or math.exp(so_far + best) < least:
                return False
            self._leave_trie(row, node)
        state = row.cells[STATE + self.model.width :]
        values[SPELLED] += _advance(trie.speller, state, FIRST_BYTE + byte, spare)
        values[AHEAD] = unknown + values[SPELLED]
        return True

    @routine
    def _leave_trie(self, row: Prefix, node: int) -> None:
        trie, first = self.trie, STATE + self.model.width
        row.values[SPELLED] = trie.log10_spelled(node)
        for cell in range(trie.speller.width):
            row.cells[first + cell] = trie.spelling_states[node * trie.speller.width + cell]

    @routine
    def _end_token(self, row: Prefix, spare: I64) -> float:
        trie, values, node = self.trie, row.values, row.cells[NODE]
        word, log10_prob = UNK if node == OUTSIDE else trie.word(node), 0.0
        if word == ADDED:
            word, log10_prob = UNK, trie.log10_raise + trie.log10_added
        elif word == UNK:
            if node != OUTSIDE:
                self._leave_trie(row, node)
            ending = _advance(trie.speller, row.cells[STATE + self.model.width :], EOS, spare)
            log10_prob = trie.log10_raise + values[SPELLED] + ending
        row.cells[NODE], values[AHEAD] = ROOT, 0.0
        return log10_prob + self._step(row, word, spare)


@routine
def _advance(stepper: Stepper, state: I64, token: int, spare: I64) -> float:
    log10_prob = stepper.step(state, token, spare).log10_prob
    for cell in range(stepper.width):
        state[cell] = spare[cell]
    return max(log10_prob, LOG10_ZERO)
