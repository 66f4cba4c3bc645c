"""Counts a phrase, lists its followers and finds its occurrences."""

import re
from typing import Any, NamedTuple

import numpy as np

from ngram_lm.applications.indexing.index_file import IndexFile
from ngram_lm.applications.indexing.shards import ABSENT, LANES, RANGE_CELLS, Shards, find_phrase
from ngram_lm.applications.indexing.sources import locate, positions_at
from ngram_lm.errors import InputError
from ngram_lm.runtime.arrays.limits import MAX_COUNT
from ngram_lm.runtime.kernels import (
    I64,
    U32,
    U64,
    Binding,
    Out,
    PyObject,
    brief_kernel,
    kernel,
    routine,
)
from ngram_lm.runtime.kernels.instructions import choose, on_stack, python
from ngram_lm.runtime.kernels.objects import call, is_instance, release
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.runtime.tasks.columns import spans_in
from ngram_lm.storage.compact.bits import prefetch_bit
from ngram_lm.text.lexicon import BOS, EOS, SENTENCE_END
from ngram_lm.text.reading.phrases import phrase_row
from ngram_lm.text.reading.reader import Sentence
from ngram_lm.text.spans import PADDING, Spans

_SURROUNDING = 10  # Tokens that are shown on each side of an occurrence.
_PHRASE_CELLS = 128  # Of two tokens each. A longer phrase is left to Python.
_NUMBER = re.compile("0|[1-9][0-9]{0,8}")
_BATCH = 64  # Ranges that are halved side by side.
_BATCH_CELLS = 4 * _BATCH
_STACK_CELLS = 2 * 33 * _BATCH_CELLS  # For two batches at each depth of halving.


class Occurrence(NamedTuple):
    file: str | None  # None if the corpus was given as Python objects.
    line: int  # Where its document starts.
    text: str  # The phrase, with some of the document on each side.


class _Tokens(NamedTuple):
    """What a kernel needs to read a phrase whose tokens are all words of the index."""

    ids: PyObject  # A dict, from tokens and from their ids to words.
    list: PyObject
    tuple: PyObject
    array: PyObject
    text: PyObject
    space: PyObject
    goes_by_spaces: bool


class Phrases:
    def __init__(self, index: IndexFile) -> None:
        self._index, self._shards = index, index.shards

    def words_of(self, phrase: Sentence) -> U32:
        """`<s>` may open a phrase, and `</s>` close it. They stand for a document's edges."""
        tokenizer = self._index.tokenizer
        lines = re.split("[\r\n]", phrase) if isinstance(phrase, str) else [phrase]
        rows = (phrase_row(line, tokenizer).removesuffix(PADDING) for line in lines)
        words = self._index.word_ids(Spans.of(b"".join(rows)))
        if not isinstance(phrase, str):  # Then a sentence can only end at a written edge.
            words[words == SENTENCE_END] = BOS
        words = words[words < SENTENCE_END]
        if not len(words):
            raise InputError("the phrase has no tokens")
        opens, closes = words[0] == BOS, words[-1] == EOS
        words[(words == EOS) | (words == len(self._index.vocabulary))] = ABSENT
        words[: int(opens)] = words[len(words) - closes :] = EOS
        return words

    def ranges(self, words: U32) -> tuple[I64, int]:
        """The phrase's first slot in each shard and the one after its last; and its count."""
        ranges = np.empty(2 * len(self._shards.sizes), np.int64)
        return ranges, _find_everywhere(self._shards, words, ranges)

    def count(self, phrase: Sentence) -> int:
        return self.ranges(self.words_of(phrase))[1]

    @cached_property
    def _tokens(self) -> _Tokens:
        vocabulary, tokenizer = self._index.vocabulary, self._index.tokenizer
        words = dict(zip(vocabulary.words, range(len(vocabulary))))
        del words["<s>"], words["</s>"]
        if tokenizer.file:
            pieces = enumerate(tokenizer.token_table.lines.decode().split("\n"))
            ids = {id_: words.get(x, ABSENT) for id_, x in pieces if x not in ("", "<s>", "</s>")}
        else:
            numbers = filter(_NUMBER.fullmatch, words)
            ids = {int(number): words[number] for number in numbers}
        return _Tokens(words | ids, list, tuple, np.ndarray, str, " ", tokenizer.goes_by_spaces)

    def quick_count(self) -> Binding:
        """`count`, as one compiled call."""
        return Binding(_count, self._shards, self._tokens, Phrases(self._index).count)

    def quick_words_of(self, phrase: Sentence) -> U32:
        """The same as `words_of`, and worth it for many calls."""
        words = np.empty(2 * _PHRASE_CELLS, np.uint32)
        size = _quick_words(self._tokens, phrase, words)
        return words[:size] if size else self.words_of(phrase)

    def followers(self, words: U32, k: int) -> list[tuple[str, int]]:
        if words[-1] == EOS and len(words) > 1:
            return []
        counts = np.zeros(self._shards.words, np.uint32)
        seen = np.empty(self._shards.words + 1, np.uint64)
        ranges, stack = self.ranges(words)[0], np.empty(_STACK_CELLS, np.int64)
        seen = seen[: _count_followers(self._shards, ranges, len(words), stack, counts, seen)]
        seen.sort()
        spelled = self._index.vocabulary.words
        return [(spelled[x & MAX_COUNT], MAX_COUNT - (x >> 32)) for x in seen[:k].tolist()]

    def find(self, words: U32, k: int) -> list[Occurrence]:
        """The first k in the corpus."""
        found = list[Occurrence]()
        for shard, (low, high) in enumerate(self.ranges(words)[0].reshape(-1, 2).tolist()):
            if len(found) == k:
                break
            first = np.empty(0, np.int64)
            for span in spans_in(slice(low, high), max(1 << 20, k)):
                slots = np.arange(span.start, span.stop)
                positions = positions_at(self._index, np.full_like(slots, shard), slots)
                first = np.sort(np.append(first, positions))[: k - len(found)]
            sources = locate(self._index, np.full(len(first), shard), first)
            starts = np.maximum(first - _SURROUNDING, sources.starts)
            ends = np.minimum(first + len(words) + _SURROUNDING, sources.ends)
            texts = [self._text(shard, *each) for each in zip(starts.tolist(), ends.tolist())]
            found += map(Occurrence, sources.files, sources.lines.tolist(), texts)
        return found

    def _text(self, shard: int, start: int, end: int) -> str:
        words = np.empty(max(end - start, 0), np.uint32)
        _read_tokens(self._shards, shard, start, words)
        return self._index.tokenizer.join([self._index.vocabulary[x] for x in words.tolist()])


@kernel
def _find_everywhere(shards: Shards, phrase: U32, ranges: Out[I64]) -> int:
    total = 0
    for first in range(0, len(shards.sizes), LANES):
        count = min(LANES, len(shards.sizes) - first)
        total += find_phrase(shards, phrase, first, count, ranges[2 * first :])
    return total


@routine
def _read_sequence(tokens: _Tokens, phrase: PyObject, words: U32) -> Any:
    """Returns how many there are; or 0 if the tokenizer must be asked."""
    size = np.int64(python("PySequence_Size", phrase))
    if size > len(words):
        return 0
    for i in range(size):
        token = python("PySequence_GetItem", phrase, i)
        word = python("PyDict_GetItemWithError", tokens.ids, token) if token else token
        release(token)
        if not word:
            return 0
        words[i] = python("PyLong_AsLongLong", word)
    return size


@routine
def _read_words(tokens: _Tokens, phrase: PyObject, words: U32) -> Any:
    """A word of the index has been through the tokenizer, so it can be taken as it stands."""
    size = 0
    is_list = is_instance(phrase, tokens.list) or is_instance(phrase, tokens.tuple)
    if is_list or is_instance(phrase, tokens.array):
        size = _read_sequence(tokens, phrase, words)
    elif tokens.goes_by_spaces and is_instance(phrase, tokens.text):
        parts = python("PyUnicode_Split", phrase, tokens.space, -1)
        size = _read_sequence(tokens, parts, words) if parts else 0
        release(parts)
    if size <= 0:
        python("PyErr_Clear")
    return max(size, 0)


@brief_kernel
def _quick_words(tokens: _Tokens, phrase: PyObject, words: Out[U32]) -> int:
    return _read_words(tokens, phrase, words)


@brief_kernel
def _count(shards: Shards, tokens: _Tokens, in_python: PyObject, /, phrase: PyObject) -> PyObject:
    words, ranges = on_stack(_PHRASE_CELLS).view(np.uint32), on_stack(RANGE_CELLS)
    size, total = _read_words(tokens, phrase, words), 0
    if not size:
        return call(in_python, phrase)
    for first in range(0, len(shards.sizes), LANES):
        count = min(LANES, len(shards.sizes) - first)
        total += find_phrase(shards, words[:size], first, count, ranges)
    return python("PyLong_FromLongLong", total)


@kernel
def _count_followers(
    shards: Shards, ranges: I64, length: int, stack: Out[I64], counts: Out[U32], seen: Out[U64]
) -> int:
    """Returns how many words it has seen. Each is left as a key that sorts the commonest first."""
    distinct = 0
    for shard in range(len(shards.sizes)):
        low, high = ranges[2 * shard], ranges[2 * shard + 1]
        if low < high:
            first = shards.token(shard, shards.number(shards.positions[shard], low) + length)
            _push(stack, 0, low, high, first, -1)
            distinct = _tally_ranges(shards, shard, length, stack, counts, seen, distinct)
    for i in range(distinct):
        seen[i] |= np.uint64(MAX_COUNT - counts[seen[i]]) << np.uint64(32)
    return distinct


@routine
def _push(stack: I64, top: Any, low: Any, high: Any, first: Any, after: Any) -> Any:
    """A range, its first follower and the one after it. Returns whether it may have several."""
    own = stack[4 * top :]
    own[0], own[1], own[2], own[3] = low, high, first, after
    return (first != after) & (high - low > 1)


@routine
def _tally_ranges(
    shards: Shards, shard: int, length: int, stack: I64, counts: U32, seen: U64, distinct: int
) -> int:
    """Followers are in order, so ranges are halved until each has one. A batch goes at a time."""
    column, batch, positions = shards.positions[shard], on_stack(_BATCH_CELLS), on_stack(_BATCH)
    top = 1
    while top:
        size = min(top, _BATCH)
        top -= size
        for i in range(4 * size):
            batch[i] = stack[np.uint64(4 * top + i)]
        for i in range(size):
            positions[i] = shards.number(column, batch[4 * i] + batch[4 * i + 1] >> 1) + length
            prefetch_bit(shards.data, shards.token_bit(shard, positions[i]))
        for i in range(size):
            low, high, first, after = (
                batch[4 * i],
                batch[4 * i + 1],
                batch[4 * i + 2],
                batch[4 * i + 3],
            )
            middle, between = low + high >> 1, shards.token(shard, positions[i])
            for start, end, word, following in (
                (low, middle, first, between),
                (middle, high, between, after),
            ):
                is_mixed = _push(stack, top, start, end, word, following)
                prefetch_bit(shards.data, column + (start + end >> 1) * shards.position_bits)
                top, count = top + is_mixed, choose(is_mixed, 0, end - start)
                seen[np.uint64(distinct)], before = word, counts[np.uint64(word)]
                counts[np.uint64(word)] = before + count
                distinct = min(distinct + ((before == 0) & (count > 0)), len(counts))
    return distinct


@kernel
def _read_tokens(shards: Shards, shard: int, start: int, words: Out[U32]) -> None:
    for i in range(len(words)):
        words[i] = shards.token(shard, start + i)
