"""Takes a run of tokens through an ensemble's n-gram models and its cache, a tile at a time."""

from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back
from ngram_lm.scoring.compiled import DOCUMENT_START, NO_WORD, WRITTEN_UNK, Rules, Scores, TokenRun
from ngram_lm.scoring.ensemble.cache import CONTEXT_LENGTHS, CacheMemory
from ngram_lm.scoring.ensemble.counter import WINDOW, Clock
from ngram_lm.scoring.ensemble.tiles import TILE, CompiledParts, Tile, tile_cells, tile_in
from ngram_lm.text.lexicon import BOS, EOS, UNK

_LEAD = CONTEXT_LENGTHS[-1]  # So many `</s>` stand before the run, where contexts may look.
_BLOCK = 128 * TILE
_LINE_CELLS = 16


class RunReader(NamedTuple):
    parts: CompiledParts
    run: TokenRun
    tokens: U32  # As the parts read them, after the lead. A token's place here is its time.
    cache: CacheMemory
    document_start: I64  # The time of the latest, in one cell.
    predictions: F64  # For a block, each member's log10 probabilities and back-off weights.
    orders: U32  # For a block, as the word model matched them.
    tile_memory: U32

    @routine
    def tile(self, size: int) -> Tile:
        return tile_in(self.tile_memory, self.parts, size)

    @routine
    def read(self, start: int, tile: Tile) -> None:
        """The tokens from `start` on. All those from the run's first must have been read."""
        if (start - self.run.first) % _BLOCK == 0:
            self.predict(start)
        self.take_words(start, tile)
        self.take_predictions(start, tile)
        self.recall(start, 1, tile)

    @routine
    def predict(self, start: int) -> None:
        """Ask each n-gram model about a block of tokens. Its tables then stay in the cache."""
        time, reach, members = _LEAD + start, self.parts.reach, self.parts.members
        tokens, room = self.tokens[max(time - reach, 0) : time + _BLOCK], len(self.orders)
        rules, first = Rules(EOS, NO_WORD, self.run.rules.floor), min(time, reach)
        run, ids = TokenRun(tokens, self.run.marks[:0], first, rules), borrow(len(tokens))
        for member in range(members.size - 1, -1, -1):  # The word model's orders are left.
            rows = self.predictions[2 * member * room + reach - first :]
            members.score(member, run, ids, Scores(rows, self.orders[reach - first :], rows[room:]))
        give_back(ids)

    @routine
    def place_in_block(self, token: int) -> int:
        return self.parts.reach + (token - self.run.first) % _BLOCK

    @routine
    def take_words(self, start: int, tile: Tile) -> None:
        for i in range(len(tile.words)):
            tile.words[i] = self.tokens[_LEAD + start + i]

    @routine
    def take_predictions(self, start: int, tile: Tile) -> None:
        size, time, room = len(tile.words), _LEAD + start, len(self.orders)
        for i in range(size):
            tile.previous[i] = last = self.tokens[time + i - 1]
            tile.previous[size + i] = last if is_marker(last) else self.tokens[time + i - 2]
        for member in range(self.parts.members.size):
            rows, at = (
                self.predictions[2 * member * room + self.place_in_block(start) :],
                member * size,
            )
            _copy(rows, tile.log10_probs[at : at + size])
            _copy(rows[room:], tile.log10_backoffs[at : at + size])

    @routine
    def recall(self, start: int, stride: int, tile: Tile) -> None:
        """What the cache says. With a stride of 0, all the words are tried at one place, and it
        learns none of them.
        """
        size = len(tile.words) if len(self.cache.cells) else 0
        memory = borrow(5 * size)
        cells, is_counted = memory[: 4 * size].view(np.int64), memory[4 * size :].view(np.bool_)
        for i in range(size):
            place = start + i * stride
            token, mark = self.run.tokens[place], self.run.marks[place]
            cells[i] = time = _LEAD + place
            if mark & DOCUMENT_START:
                self.document_start[0] = time
            cells[size + i] = max(self.document_start[0], time - WINDOW + 1)
            is_word = (
                self.parts.has_unk and mark & WRITTEN_UNK != 0 if token == UNK else token != BOS
            )
            is_counted[i] = stride != 0 and is_word and (token != EOS or self.parts.has_eos)
        if size:
            clock = Clock(cells[:size], cells[size:], is_counted)
            self.cache.read(self.parts.members, self.tokens, tile.words, clock, tile.recalled)
        give_back(memory)


@routine
def _copy(source: F64, target: F64) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@routine
def is_marker(token: int) -> bool:
    return (token == BOS) | (token == EOS)


@routine
def _documents(parts: CompiledParts, run: TokenRun) -> tuple[int, int]:
    """Where the history that a cache needs begins, and the longest document from there on."""
    if not len(parts.cache.rooms):
        return run.first, 0
    begin = start = longest = 0
    for place in range(len(run.tokens)):
        if run.marks[place] & DOCUMENT_START:
            start = place
        if place == run.first:
            begin, longest = start, 0
        longest = max(longest, place + 1 - start)
    return begin, longest


@routine
def _block_room(parts: CompiledParts, run: TokenRun) -> int:
    return parts.reach + min(len(run.tokens) - run.first, _BLOCK)


@routine
def reader_cells(parts: CompiledParts, run: TokenRun, tile_size: int) -> int:
    cache = 2 * parts.cache.cells(len(parts.cache.rooms), _documents(parts, run)[1])
    block = _block_room(parts, run) * (4 * parts.members.size + 2)
    return _LINE_CELLS + cache + 2 + block + tile_cells(parts, tile_size) + _LEAD + len(run.tokens)


@routine
def reader_in(memory: U32, parts: CompiledParts, run: TokenRun, tile_size: int) -> RunReader:
    """One whose cache has recalled the run's history."""
    begin, longest = _documents(parts, run)
    start = -np.int64(memory.ctypes.data) // 4 % _LINE_CELLS
    end = start + 2 * parts.cache.cells(len(parts.cache.rooms), longest)
    cache = CacheMemory(parts.cache, memory[start:end].view(np.uint64), longest)
    document_start, rest = memory[end : end + 2].view(np.int64), memory[end + 2 :]
    room, tokens = _block_room(parts, run), rest[-_LEAD - len(run.tokens) :]
    orders, rest = rest[:room], rest[2 * room :]
    doubles, rest = rest[: 4 * parts.members.size * room], rest[4 * parts.members.size * room :]
    cache.cells[:], document_start[0], tokens[:_LEAD] = 0, _LEAD, EOS
    opener, last = EOS if run.rules.no_context == BOS else parts.opener, len(parts.unigrams) - 1
    for i, token in enumerate(run.tokens):
        tokens[_LEAD + i] = opener if token == BOS else min(int(token), last)
    predictions = doubles.view(np.float64)
    reader = RunReader(parts, run, tokens, cache, document_start, predictions, orders, rest)
    for first in range(begin, run.first, tile_size):
        tile = reader.tile(min(tile_size, run.first - first))
        reader.take_words(first, tile)
        reader.recall(first, 1, tile)
    return reader
