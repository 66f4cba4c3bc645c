"""Cuts text without spaces into a model's words, and into unknown words that it spells."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.applications.lattices.substrings import room_for, spell_all
from ngram_lm.applications.lattices.units import Units
from ngram_lm.applications.lattices.viterbi import Candidates, Edges, best_paths
from ngram_lm.applications.lattices.word_trie import (
    OUTSIDE,
    ROOT,
    WordTrie,
    word_trie,
)
from ngram_lm.errors import InputError, option
from ngram_lm.runtime.arrays.logarithms import LOG10_ZERO
from ngram_lm.runtime.kernels import F64, I64, U8, U32, Bools, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.passage import encode_lines
from ngram_lm.text.spans import LF, SPACE, is_separator
from ngram_lm.text.tokenizing import unicode

_LONGEST = 40  # Characters in a word.
_RING, _LAST = 64, 63  # Holds that many.
_BLOCK = 1 << 13  # Characters at a time.
_MARGIN = 1.2  # In log10: how much context might do for an unknown word.
_ROOM = 32  # States at one place.
_SPELLED_SHARE = 0.98  # An unknown word is no longer than this share of the known ones are.
_MARKS = r"[\p{M}\p{Emoji_Modifier}\u200d\u0e33\u0eb3]"
_ALPHANUMERIC = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]"
_STOPS = "。、，；：？！“”‘’（）《》「」"  # If these are words, no unknown word holds one.
_LETTER, _MARK, _STOP = 1, 2, 3
_NOTHING = BOS  # The group of a space.


class _NewEdges(NamedTuple):
    starts: Out[U32]
    ends: Out[U32]
    groups: Out[U32]
    log10_probs: Out[F64]

    @routine
    def add(self, count: int, start: int, end: int, group: Any, log10_prob: float) -> int:
        at = np.uint64(count)
        self.starts[at], self.ends[at], self.groups[at] = start, end, group
        self.log10_probs[at] = log10_prob
        return count + 1


class _Dictionary(NamedTuple):
    trie: WordTrie
    log10_probs: F64  # With no context.
    longest_unknown: int
    margin: float


class WordSegmenter:
    """A character is taken with its marks. A number, or a Latin word in Chinese, counts as one."""

    def __init__(self, lm: LanguageModel) -> None:
        units, description = Units.of(lm), lm.storage.description
        if units.are_pieces or description.tokenizer.name == "chars":
            raise InputError(
                "segmenting needs a model of words; train one on text that has spaces between"
                f" them, with {option(tokenizer='whitespace')}"
            )
        self._stepper, self._start = lm.stepper, lm.start()
        trie, self._tokenizer = word_trie(lm), description.tokenizer
        is_letter = unicode.table_of(_ALPHANUMERIC if units.are_unspaced else r"\d")
        self._kinds = np.where(unicode.table_of(_MARKS), _MARK, is_letter).astype(np.uint8)
        self._kinds[[ord(stop) for stop in _STOPS if stop in lm.storage.vocabulary]] = _STOP
        lengths = sorted(map(len, lm.storage.vocabulary.words[EOS + 1 :])) or [1]
        longest = min(lengths[int(_SPELLED_SHARE * len(lengths))], _LONGEST)
        log10_probs = np.log10(np.maximum(lm.unigrams, 10**LOG10_ZERO))
        self._words = _Dictionary(trie, log10_probs, longest, _MARGIN)
        # Each word's id is its group. That of `</s>` starts the next line.
        size, ending = len(lm.storage.vocabulary), [EOS, BOS] if description.has_eos else [BOS]
        tokens = np.concatenate([[UNK], ending, np.arange(EOS + 1, size)]).astype(np.uint32)
        first_tokens = np.append([0, 1, 1], np.arange(1 + len(ending), len(tokens) + 1))
        groups = np.arange(size + 1)
        self._candidates = Candidates(groups, np.zeros(size), first_tokens, tokens, groups[:0])

    def words(self, text: str) -> list[str]:
        if not isinstance(text, str):
            raise InputError(f"segment takes a str, not {text!r:.40}")
        return self(text + "\n").split()

    def __call__(self, lines: str) -> str:
        """Lines that each end in LF, with a space after each word, beside any that were there."""
        text = encode_lines([lines[:-1]])
        codes = np.frombuffer(lines.encode("utf-32"), np.uint32, offset=4)  # After its BOM.
        starts, offsets = np.empty(len(codes) + 1, np.int64), np.empty(len(codes) + 1, np.int64)
        stops = np.zeros(len(codes) + 1, np.bool_)
        count = _find_characters(codes, self._kinds, starts, offsets, stops)
        starts, offsets = starts[: count + 1], offsets[: count + 1]
        if self._fold(lines) != lines:
            folded = [self._fold(lines[a:b]).encode() for a, b in pairwise(starts.tolist())]
            text, offsets = b"".join(folded), np.cumsum([0, *map(len, folded)])
        edges = self._edges(text, offsets, stops, 0)
        if count > _BLOCK:
            rest = (
                self._edges(text, offsets, stops, first) for first in range(_BLOCK, count, _BLOCK)
            )
            blocks = [edges, *([column.copy() for column in block] for block in rest)]
            edges = Edges._make(map(np.concatenate, zip(*blocks)))
        [path] = best_paths(self._stepper, self._start, self._candidates, edges, 1, _ROOM)
        spaced = np.empty(len(codes) + len(path.nodes), np.uint32)
        _put_spaces(codes, starts, path.nodes.copy(), spaced)
        return str(spaced.data, "utf-32-le")

    def _fold(self, text: str) -> str:
        text = unicode.normalize(text)
        return unicode.lower_normalized(text) if self._tokenizer.lowercase else text

    def _edges(self, text: bytes, offsets: I64, stops: Bools, first: int) -> Edges:
        """Those that end in a block. They may start before it."""
        origin = max(first - _LONGEST, 0)
        offsets, stops = offsets[origin : first + _BLOCK + 1], stops[origin:]
        size, room = len(offsets) * _LONGEST, room_for(self._words.trie, offsets)
        columns = np.empty((3, size), np.uint32)
        starts, ends, groups = columns[0], columns[1], columns[2]
        edges = _NewEdges(starts, ends, groups, np.empty(size))
        count = _list_edges(self._words, room, text, offsets, stops, origin, first, edges)
        return Edges(starts[:count], ends[:count], groups[:count], edges.log10_probs[:count])


@kernel
def _find_characters(
    codes: U32, kinds: U8, starts: Out[I64], offsets: Out[I64], stops: Out[Bools]
) -> int:
    """Where each starts, in code points and in bytes, and where the last ends."""
    count, offset, last = 0, 0, np.int64(-1)
    for i, code in enumerate(codes):
        kind = np.int64(kinds[code]) if code < len(kinds) else np.int64(0)
        starts[count], offsets[count] = i, offset
        is_joined = (kind == _MARK and last >= 0) or kind == last == _LETTER
        count += not is_joined
        stops[count - 1] = kind == _STOP
        last = last if is_joined else kind if code > SPACE else np.int64(-1)
        offset += 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    starts[count], offsets[count] = len(codes), offset
    return count


@kernel
def _put_spaces(codes: U32, starts: I64, ends: I64, spaced: Out[U32]) -> None:
    start = 0
    for words, end in enumerate(ends):
        for at in range(start, starts[end]):
            spaced[at + words] = codes[at]
        start = starts[end]
        spaced[start + words] = SPACE


@kernel
def _list_edges(
    words: _Dictionary,
    room: Out[F64],
    text: bytes,
    offsets: I64,
    stops: Bools,
    origin: int,
    first: int,
    edges: _NewEdges,
) -> int:
    """Every known word, and the unknown ones that would be near the best with no context."""
    trie, count, known, unknown = words.trie, 0, 0, 0  # The earliest starts that are still open.
    nodes, best, scores = (
        on_stack(_RING),
        on_stack(_RING).view(np.float64),
        on_stack(_RING).view(np.float64),
    )
    spelled, best[0] = spell_all(trie, text, offsets, stops, room), 0
    for i in range(len(offsets) - 1):
        end, highest = i + 1, -np.inf
        count = count if origin + i > first else 0
        if is_separator(text[offsets[i]]):
            group = EOS if text[offsets[i]] == LF else _NOTHING
            count = edges.add(count, origin + i, origin + end, group, 0.0)
            known, unknown, best[end & _LAST] = end, end, 0.0
            continue
        nodes[i & _LAST] = ROOT
        known, unknown = max(known, end - _LONGEST), max(unknown, end - words.longest_unknown)
        unknown = end if stops[i] else unknown
        for start in range(min(known, unknown), end):
            node, score = trie.walk(nodes[start & _LAST], text, offsets[i], offsets[end]), -np.inf
            nodes[start & _LAST], known = node, known + (start == known and node == OUTSIDE)
            word = trie.word(node) if node != OUTSIDE else UNK
            if word != UNK:
                count = edges.add(count, origin + start, origin + end, word, 0.0)
                highest = max(highest, best[start & _LAST] + words.log10_probs[word])
            elif start >= unknown:
                score = spelled.log10_prob(start, offsets[start], offsets[end])
                highest = max(highest, best[start & _LAST] + trie.log10_unknown + score)
            scores[start & _LAST] = score
        best[end & _LAST], least = highest, highest - words.margin - trie.log10_unknown
        for start in range(unknown, end):
            score = scores[start & _LAST]
            if best[start & _LAST] + score > least:
                count = edges.add(
                    count, origin + start, origin + end, UNK, trie.log10_raise + score
                )
    return count
