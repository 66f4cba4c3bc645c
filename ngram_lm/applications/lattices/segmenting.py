"""Cuts text without spaces into a model's words, and into unknown words that it spells."""

from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.applications.lattices.units import Units
from ngram_lm.applications.lattices.viterbi import Candidates, Edges, best_paths
from ngram_lm.applications.lattices.word_trie import (
    FIRST_BYTE,
    OUTSIDE,
    ROOT,
    WordTrie,
    word_trie,
)
from ngram_lm.errors import InputError
from ngram_lm.runtime.kernels import F64, I64, U8, U32, Out, kernel, routine
from ngram_lm.runtime.kernels.instructions import on_stack
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.passage import encode_lines
from ngram_lm.text.spans import LF, SPACE, is_separator
from ngram_lm.text.tokenizing import unicode

_LONGEST = 40  # Characters in a word.
_RING = 64  # Holds that many.
_BLOCK = 1 << 13  # Characters at a time.
_SPELLED_SHARE = 0.995  # An unknown word is no longer than this share of the known ones are.
_MARKS = r"[\p{M}\p{Emoji_Modifier}\u200d\u0e33\u0eb3]"
_ALPHANUMERIC = r"[\p{Latin}\p{Cyrillic}\p{Greek}\d]"
_LETTER, _MARK = 1, 2
_NOTHING = BOS  # The group of an edge that only adds its score.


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


class WordSegmenter:
    """A character is taken with its marks. A number, or a Latin word in Chinese, counts as one."""

    def __init__(self, lm: LanguageModel) -> None:
        units, description = Units.of(lm), lm.storage.description
        if units.are_pieces or description.tokenizer.name == "chars":
            raise InputError(
                "segmenting needs a model of words; train one on text that has spaces between them,"
                " without --tokenizer"
            )
        self._stepper, self._start = lm.stepper, lm.start(description.has_bos)
        self._trie, self._tokenizer = word_trie(lm), description.tokenizer
        is_letter = unicode.table_of(_ALPHANUMERIC if units.are_unspaced else r"\d")
        self._kinds = np.where(unicode.table_of(_MARKS), _MARK, is_letter).astype(np.uint8)
        lengths = sorted(map(len, lm.storage.vocabulary.words[EOS + 1 :])) or [1]
        self._longest_unknown = min(lengths[int(_SPELLED_SHARE * len(lengths))], _LONGEST)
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
        codes = np.frombuffer(lines.encode("utf-32-le"), np.uint32)
        starts, offsets = np.empty((2, len(codes) + 1), np.int64)
        count = _find_characters(codes, self._kinds, starts, offsets)
        starts, offsets = starts[: count + 1], offsets[: count + 1]
        if self._fold(lines) != lines:
            folded = [self._fold(lines[a:b]).encode() for a, b in pairwise(starts.tolist())]
            text, offsets = b"".join(folded), np.cumsum([0, *map(len, folded)])
        blocks = [self._edges(text, offsets, first) for first in range(0, count, _BLOCK)]
        edges = Edges(*map(np.concatenate, zip(*blocks))) if blocks[1:] else blocks[0]
        del blocks
        [path] = best_paths(self._stepper, self._start, self._candidates, edges)
        cuts = starts[path.nodes[path.nodes & 1 == 0] >> 1].tolist()
        return " ".join([lines[a:b] for a, b in zip([0, *cuts], cuts)])

    def _fold(self, text: str) -> str:
        text = unicode.normalize(text)
        return unicode.lower_normalized(text) if self._tokenizer.lowercase else text

    def _edges(self, text: bytes, offsets: I64, first: int) -> Edges:
        """Those that end in a block. They may start before it."""
        origin = max(first - _LONGEST, 0)
        offsets = offsets[origin : first + _BLOCK + 1]
        size = len(offsets) * (min(_LONGEST, len(offsets)) + 2)
        starts, ends, groups = np.empty((3, size), np.uint32)
        edges = _NewEdges(starts, ends, groups, np.empty(size))
        states, after = np.empty((2, len(offsets) * self._trie.speller.width), np.int64)
        longest = self._longest_unknown
        count = _list_edges(self._trie, text, offsets, origin, first, longest, states, after, edges)
        return Edges._make(column[:count].copy() for column in edges)


@kernel
def _find_characters(codes: U32, kinds: U8, starts: Out[I64], offsets: Out[I64]) -> int:
    """Where each starts, in code points and in bytes, and where the last ends."""
    count, offset, last = 0, 0, np.int64(-1)
    for i, code in enumerate(codes):
        kind = np.int64(kinds[code]) if code < len(kinds) else np.int64(0)
        starts[count], offsets[count] = i, offset
        is_joined = (kind == _MARK and last >= 0) or kind == last == _LETTER
        count += not is_joined
        last = last if is_joined else kind if code > SPACE else np.int64(-1)
        offset += 1 + (code >= 0x80) + (code >= 0x800) + (code >= 0x10000)
    starts[count], offsets[count] = len(codes), offset
    return count


@kernel
def _list_edges(
    trie: WordTrie,
    text: bytes,
    offsets: I64,
    origin: int,
    first: int,
    longest: int,
    states: Out[I64],
    after: Out[I64],
    edges: _NewEdges,
) -> int:
    """Node 2i is before character i. Node 2i + 1 is after the `<unk>` of a word that starts there.

    A word is begun at each character. Once two have the same state of the spelling model, which
    soon happens, only the later one is advanced.
    """
    nodes, spelled = on_stack(_RING), on_stack(_RING).view(np.float64)
    tokens, log10_probs = on_stack(_RING).view(np.uint32), on_stack(_RING).view(np.float64)
    speller, width = trie.speller, trie.speller.width
    count = known = unknown = distinct = 0  # The earliest starts of each kind that are still open.
    for i in range(len(offsets) - 1):
        node, count = 2 * (origin + i), count if origin + i > first else 0
        if is_separator(text[offsets[i]]):
            count = edges.add(
                count, node, node + 2, EOS if text[offsets[i]] == LF else _NOTHING, 0.0
            )
            known = unknown = distinct = i + 1
            continue
        nodes[i % _RING], spelled[i % _RING] = ROOT, 0.0
        for cell in range(width):
            states[i * width + cell] = trie.spelling_states[cell]
        known, unknown = max(known, i + 1 - _LONGEST), max(unknown, i + 1 - longest)
        distinct = max(distinct, unknown)
        for at in range(offsets[i], offsets[i + 1] + 1):
            is_end, size = at == offsets[i + 1], i + 1 - distinct
            for j in range(size):
                tokens[j] = EOS if is_end else FIRST_BYTE + text[at]
            speller.advance(states[distinct * width :], tokens[:size], after, log10_probs)
            if is_end:
                break
            for start in range(known, i + 1):
                if nodes[start % _RING] != OUTSIDE:
                    nodes[start % _RING] = trie.child(nodes[start % _RING], text[at])
            for start in range(unknown, i + 1):
                spelled[start % _RING] += log10_probs[max(start - distinct, 0)]
            for cell in range(size * width):
                states[distinct * width + cell] = after[cell]
            while distinct < i and _are_equal(states, distinct * width, width):
                distinct += 1
        while known <= i and nodes[known % _RING] == OUTSIDE:
            known += 1
        count = edges.add(count, node, node + 1, UNK, trie.log10_raise)
        for start in range(min(known, unknown), i + 1):
            is_inside = start >= known and nodes[start % _RING] != OUTSIDE
            word = np.int64(trie.words[nodes[start % _RING]]) if is_inside else UNK
            if word != UNK:
                count = edges.add(count, 2 * (origin + start), node + 2, word, 0.0)
            elif start >= unknown:
                log10_prob = spelled[start % _RING] + log10_probs[max(start - distinct, 0)]
                count = edges.add(count, 2 * (origin + start) + 1, node + 2, _NOTHING, log10_prob)
    return count


@routine
def _are_equal(states: I64, first: int, width: int) -> bool:
    """Whether a state equals the next."""
    differences = 0
    for cell in range(first, first + width):
        differences |= states[cell] ^ states[cell + width]
    return differences == 0
