"""What the document so far says of each token: how often it, its contexts and its classes came."""

from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F32, I64, U32, U64, Bools, Out, kernel
from ngram_lm.scoring.ensemble.counter import HALF_LIVES, SUMS, WINDOW, Clock, FadingCounter
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.spans import MIXER, Spans

CONTEXT_LENGTHS = 0, 1, 2, 4
CACHED_CLASS_MODELS = 3  # In the first so many, the cache also picks the word within its class.

_LONGEST_LIFE = len(HALF_LIVES) - 1
_SHIFT = np.uint64(32)


class SentenceIds(NamedTuple):
    """Whole sentences. One that has no `<s>` opens with `</s>`, which is no context at all."""

    tokens: U32
    is_word: Bools  # False for what opens a sentence, and for OOV words, which no cache may learn.
    document_starts: I64  # Positions. Tokens before the first go on with the document before.

    @classmethod
    def of(
        cls, tokens: U32, is_unk_word: Bools, document_starts: I64, bos: bool, has_eos: bool
    ) -> "SentenceIds":
        """From framed tokens. `is_unk_word` tells the `<unk>` that is a word from OOV words."""
        is_word = (tokens != BOS) & ((tokens != UNK) | is_unk_word) & (has_eos | (tokens != EOS))
        opened = tokens if bos else np.where(tokens == BOS, np.uint32(EOS), tokens)
        return cls(opened, is_word, document_starts)


def is_written_unk(spans: Spans, tokens: U32, origins: U32) -> Bools:
    """Where the text itself says `<unk>`."""
    found = tokens == UNK
    found[found] = spans.keys[origins[found]] == Spans.of(b"<unk>\n").keys[0]
    return found


class Recalled(NamedTuple):
    """Fading counts, by kind, by half-life and by token."""

    contexts: F32  # For each length. One more row counts the times that a new word followed.
    ngrams: F32  # Of each context with the token after it.
    classes: F32  # Of the token's class, in each cached class model.


class Cache:
    """Give it a text's sentences in order. Nothing depends on how they are cut into calls."""

    def __init__(self, classes: U32, longest_document: int = WINDOW) -> None:
        self._classes, self._now, self._document_start = classes[:CACHED_CLASS_MODELS], 1, 1
        self._contexts, self._ngrams = (
            [FadingCounter.with_room(longest_document) for _ in CONTEXT_LENGTHS] for _ in range(2)
        )
        self._of_classes = [
            FadingCounter.with_room(min(longest_document, int(each.max()) + 1))
            for each in self._classes
        ]

    def read(self, sentences: SentenceIds) -> Recalled:
        """The counts before each token. The cache then knows these sentences too."""
        tokens, is_word, starts = sentences
        times, horizons = self._now + np.arange(len(tokens)), np.zeros(len(tokens) + 1, np.int64)
        horizons[0], horizons[starts] = self._document_start, self._now + starts
        np.maximum.accumulate(horizons, out=horizons)
        self._now, self._document_start = self._now + len(tokens), horizons.item(-1)
        clock = Clock(times, np.maximum(horizons[:-1], times - WINDOW + 1), is_word)
        return self._count(_context_keys(tokens), tokens, clock)

    def peek(self, history: U32, words: U32) -> Recalled:
        """The counts for each of some words, if it came next after the tokens just read.

        The contexts are the same for all of them, and so have a single column.
        """
        contexts = _context_keys(np.append(history, np.uint32(UNK)))[:, -1:].repeat(len(words), 1)
        horizon = max(self._document_start, self._now - WINDOW + 1)
        times, horizons = (np.full(len(words), time) for time in (self._now, horizon))
        clock = Clock(times, horizons, np.zeros(len(words), np.bool_))
        recalled = self._count(contexts, words, clock)
        return recalled._replace(contexts=recalled.contexts[..., :1])

    def _count(self, contexts: U64, words: U32, clock: Clock) -> Recalled:
        kinds = len(contexts), len(contexts), len(self._classes)
        recalled = Recalled(*(np.empty((x, SUMS, len(words)), np.float32) for x in kinds))
        nothing = np.zeros(len(words), np.float32)
        for kind, keys in enumerate(contexts):
            self._ngrams[kind].add(_joined(keys, words), clock, nothing, recalled.ngrams[kind])
            is_new = np.maximum(1 - 4 * recalled.ngrams[kind, _LONGEST_LIFE], 0)
            self._contexts[kind].add(keys, clock, is_new, recalled.contexts[kind])
        for counter, classes, sums in zip(self._of_classes, self._classes, recalled.classes):
            counter.add(classes.take(words) * MIXER, clock, nothing, sums)
        return recalled._replace(ngrams=recalled.ngrams[:, :-1], classes=recalled.classes[:, :-1])


def _context_keys(tokens: U32) -> U64:
    """For each length, a hash of the words before each token, as far back as its sentence goes."""
    keys = [np.zeros(len(tokens), np.uint64)]
    for _ in range(CONTEXT_LENGTHS[-1]):
        keys.append(np.zeros(len(tokens), np.uint64))
        _join(keys[-2][:-1], tokens[:-1], True, keys[-1][1:])
    return np.array([keys[length] for length in CONTEXT_LENGTHS])


def _joined(contexts: U64, words: U32) -> U64:
    keys = np.empty(len(words), np.uint64)
    _join(contexts, words, False, keys)
    return keys


@kernel
def _join(contexts: U64, words: U32, stops_at_markers: bool, keys: Out[U64]) -> None:
    for i in range(len(words)):
        is_cut = stops_at_markers & ((words[i] == BOS) | (words[i] == EOS))
        context = np.uint64(0) if is_cut else contexts[i]
        keys[i] = ((context ^ context >> _SHIFT) + np.uint64(words[i]) + MIXER) * MIXER
