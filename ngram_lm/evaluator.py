"""Entropy and perplexity of held-out text, with an interval and a test of significance."""

import math
from collections.abc import Iterable
from dataclasses import asdict, dataclass
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np
import xxhash

from ngram_lm.errors import InputError
from ngram_lm.kernels import F64, U32, U64, Out, kernel
from ngram_lm.querying.scoring import Scored, Scorer
from ngram_lm.querying.sentence import BITS_PER_LOG10
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.passage import Passage
from ngram_lm.reading.reader import Text
from ngram_lm.reading.shards import map_passages
from ngram_lm.scorer import warn_if_mostly_unknown
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.lexicon import BOS, EOS
from ngram_lm.text.spans import MIXER

_BLOCKS = 256  # The bootstrap resamples between half this many blocks of sentences and this many.
_RESAMPLES = 2000
_LOG10_PROB, _KNOWN_LOG10_PROB, _TOKENS, _WORDS, _OOV, _ZEROS = range(6)  # As in `Totals`.


@dataclass(frozen=True)
class Evaluation:
    sentences: int
    words: int
    tokens: int
    oov: int
    zero_probability: int
    log10_prob: float
    entropy: float  # Bits per token.
    perplexity: float
    perplexity_excluding_oov: float
    perplexity_interval: tuple[float, float]  # 95%
    signature: str

    def as_dict(self) -> dict[str, Any]:
        return asdict(self)


def evaluate(scorer: Scorer, text: Text, options: TextOptions, workspace: Workspace) -> Evaluation:
    tally = Tally(map_passages(partial(scorer.stream, _measure), text, options, workspace))
    evaluation = tally.evaluation(scorer)
    warn_if_mostly_unknown(evaluation.oov, evaluation.words)
    return evaluation


def _measure(passage: Passage, scored: Scored) -> "Sentences":
    return Sentences.of(scored)


class Sentences(NamedTuple):
    """What an evaluation keeps of a passage."""

    totals: F64  # The columns of `Totals`, with one entry for each sentence.
    hashes: U64

    @classmethod
    def of(cls, scored: Scored) -> "Sentences":
        tokens = scored.framed.tokens
        ends = (np.flatnonzero(tokens == EOS) + 1).astype(np.uint32)
        hashes = hash_sentences(tokens, scored.framed.origins, scored.spans.keys)
        return cls(np.array(scored.totals(ends), np.float64), hashes)


class Tally:
    """Sums over blocks of consecutive sentences, in constant memory.

    Blocks double in length as the text goes on. Sentences are added strictly in turn, so no
    figure depends on how the text was cut into passages.
    """

    def __init__(self, passages: Iterable[Sentences]) -> None:
        self.sentences, self._length = 0, 1
        self._blocks = np.zeros((_ZEROS + 1, _BLOCKS))
        self._text_hash = xxhash.xxh3_64()
        for totals, hashes in passages:
            self._text_hash.update(hashes.data)
            while totals.size:
                totals = totals[:, self._add(totals) :]
        self._blocks = self._blocks[:, : -(-self.sentences // self._length)]

    def _add(self, totals: F64) -> int:
        """Add as many sentences as fit before the blocks must double."""
        if self.sentences == _BLOCKS * self._length:
            doubled = self._blocks[:, ::2] + self._blocks[:, 1::2]
            self._blocks, self._length = (
                np.pad(doubled, ((0, 0), (0, _BLOCKS // 2))),
                2 * self._length,
            )
        count = min(totals.shape[1], _BLOCKS * self._length - self.sentences)
        blocks = np.arange(self.sentences, self.sentences + count) // self._length
        for sums, values in zip(self._blocks, totals):
            np.add.at(sums, blocks, values[:count])
        self.sentences += count
        return count

    def evaluation(self, scorer: Scorer) -> Evaluation:
        log10_prob, known, tokens, words, oov, zeros = self._blocks.sum(axis=1).tolist()
        if not tokens:
            raise InputError("there are no words in the text to evaluate")
        interval = math.inf, math.inf
        if not zeros:
            means = self._resampled(self._blocks[_LOG10_PROB], self._blocks[_TOKENS])
            low, high = np.sort(means)[[_RESAMPLES // 40, -1 - _RESAMPLES // 40]]
            mean = log10_prob / tokens
            interval = _perplexity(max(high, mean)), _perplexity(min(low, mean))
        return Evaluation(
            sentences=self.sentences,
            words=int(words),
            tokens=int(tokens),
            oov=int(oov),
            zero_probability=int(zeros),
            log10_prob=log10_prob,
            entropy=0 - log10_prob / tokens * BITS_PER_LOG10,
            perplexity=_perplexity(log10_prob / tokens),
            perplexity_excluding_oov=_perplexity(
                known / (tokens - oov) if tokens > oov else math.nan
            ),
            perplexity_interval=interval,
            signature=f"{_describe(scorer)}|text:{self._text_hash.hexdigest()}",
        )

    def p_value(self, other: "Tally") -> float:
        """A two-sided paired bootstrap on the same text, without its OOV words."""
        with np.errstate(invalid="ignore"):
            gaps = self._blocks[_KNOWN_LOG10_PROB] - other._blocks[_KNOWN_LOG10_PROB]
        if self is other or np.isnan(gaps).any() or len(gaps) < 2:
            return 1.0
        if np.isinf(gaps).any():
            return 1 / (_RESAMPLES + 1)
        known = self._blocks[_TOKENS] - self._blocks[_OOV]
        # Gaps below the precision of the stored probabilities are no gaps.
        observed = gaps.sum() / known.sum()
        as_extreme = np.abs(self._resampled(gaps, known) - observed) >= abs(observed) - 1e-7
        return (int(as_extreme.sum()) + 1) / (_RESAMPLES + 1)

    @staticmethod
    def _resampled(values: F64, tokens: F64) -> F64:
        """The mean for each token, in each resampling of the blocks."""
        draws = _draws(len(values))
        return np.einsum("ij,j", draws, values) / np.maximum(np.einsum("ij,j", draws, tokens), 1)


@lru_cache(maxsize=2)
def _draws(blocks: int) -> F64:
    """How often each resampling takes each block."""
    chosen = np.random.default_rng(0).integers(blocks, size=(_RESAMPLES, blocks))
    chosen += blocks * np.arange(_RESAMPLES)[:, None]
    return np.bincount(chosen.ravel(), minlength=chosen.size).reshape(chosen.shape).astype(float)


def _perplexity(mean_log10_prob: float) -> float:
    return math.inf if mean_log10_prob < -308 else float(10**-mean_log10_prob)


def _describe(scorer: Scorer) -> str:
    tokenizer, keep_empty, bos, eos, spell_oov = scorer.settings
    switches = {
        "lowercase": tokenizer.lowercase,
        "split": tokenizer.split_sentences,
        "empty": keep_empty,
        "bos": bos,
        "eos": eos,
    } | ({"spelled": True} if spell_oov else {})
    settings = "|".join(f"{name}:{'yes' if on else 'no'}" for name, on in switches.items())
    return f"tokenizer:{tokenizer.signature}|{settings}|vocab:{scorer.storage.vocabulary_digest}"


def hash_sentences(tokens: U32, origins: U32, keys: U64) -> U64:
    """One hash for each sentence, from `keys[origins[i]]` of its words."""
    hashes = np.empty(np.count_nonzero(tokens == EOS), np.uint64)
    _hash_sentences(tokens, origins, keys, hashes)
    return hashes


@kernel
def _hash_sentences(tokens: U32, origins: U32, keys: U64, hashes: Out[U64]) -> None:
    sentence, state = 0, MIXER
    for i in range(len(tokens)):
        if tokens[i] == EOS:
            hashes[sentence], sentence, state = state, sentence + 1, MIXER
        elif tokens[i] != BOS:
            state = ((state << np.uint64(23) | state >> np.uint64(41)) ^ keys[origins[i]]) * MIXER
