"""What comes next under an ensemble: the whole distribution, samples from it, and states."""

import random
from collections.abc import Iterator
from typing import Any

import numpy as np

from ngram_lm.errors import InputError, whole_number
from ngram_lm.runtime.kernels import F64, I64, U32
from ngram_lm.scoring.ensemble.cache import CONTEXT_LENGTHS, Cache, SentenceIds, is_written_unk
from ngram_lm.scoring.ensemble.counter import WINDOW
from ngram_lm.scoring.ensemble.gate import mixed
from ngram_lm.scoring.ensemble.parts import Predictions, columns
from ngram_lm.scoring.ensemble.scoring import Ensemble
from ngram_lm.scoring.generator import Generator, Sampling
from ngram_lm.scoring.passages import word_ids
from ngram_lm.scoring.predictor import Predictor
from ngram_lm.scoring.states import States
from ngram_lm.storage.ensemble.storage import EnsembleStorage
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import BOS, EOS, UNK
from ngram_lm.text.reading.phrases import context_row, one_token
from ngram_lm.text.reading.reader import Sentence
from ngram_lm.text.spans import PADDING, Spans

_ONE_DOCUMENT = np.zeros(1, np.int64)
_NO_WORD = 1 << 32  # Added to a token of a history that the cache must not learn.


class EnsemblePredictor(Predictor):
    """A state here is the history itself: its tokens, as `SentenceIds` has them."""

    def __init__(self, storage: EnsembleStorage) -> None:
        super().__init__(storage.word_model.described(**vars(storage.description)))
        self.ensemble, self._checksum = Ensemble.of(storage), storage.checksum
        self._predictors = list(map(Predictor, self.ensemble.models))
        lengths = [model.order - 1 for model in self.ensemble.models]
        self._width = max(*lengths, *CONTEXT_LENGTHS)  # The longest context of any part.

    def state_after(self, context: Sentence, word: int = UNK) -> I64:
        spans = Spans.of(context_row(context, self.tokenizer).removesuffix(PADDING))
        ids, description = word_ids(self.storage.lookups, spans), self.storage.description
        framed = Framed.of_context(ids, word)
        is_unk_word = is_written_unk(spans, framed.tokens, framed.origins)
        is_unk_word &= self.ensemble.parts.frequencies[UNK] > 0
        markers = description.has_bos, description.has_eos
        tokens, is_word, _ = SentenceIds.of(framed.tokens, is_unk_word, _ONE_DOCUMENT, *markers)
        is_word[0] = False
        return tokens + _NO_WORD * ~is_word

    def _read(self, state: I64) -> tuple[U32, Cache | None]:
        """The last few tokens, and a cache that has read all that it would remember."""
        parts, state = self.ensemble.parts, state[-WINDOW - self._width :]
        tokens, cache = state.astype(np.uint32), None
        if parts.has_cache:
            cache = Cache(parts.classes, len(tokens))
            cache.read(SentenceIds(tokens, state < _NO_WORD, _ONE_DOCUMENT))
        return tokens[-self._width :], cache

    def _predict(self, recent: U32, word: int) -> Predictions:
        predictions, _ = self.ensemble.predict(np.append(recent, np.uint32(word)))
        return columns(predictions, slice(-1, None))

    def distribution(self, state: I64) -> F64:
        ensemble, parts, words = self.ensemble, self.ensemble.parts, self.unigrams.words
        recent, cache = self._read(state)
        history = self._predict(recent, UNK)
        word_probs, *class_probs = (
            _distribution_after(predictor, ids)
            for predictor, ids in zip(self._predictors, [recent, *parts.classes[:, recent]])
        )
        by_word = [probs.take(classes) for probs, classes in zip(class_probs, parts.classes)]
        predictions = history._replace(
            words=words,
            word_probs=ensemble.split(word_probs, history.unigram_share, words),
            class_probs=np.array(by_word, np.float32).reshape(parts.classes.shape),
        )
        recalled = cache.peek(recent, words) if cache else None
        probs = mixed(*ensemble.weigh(predictions, recalled))
        probs[BOS] = 0
        return probs

    @property
    def prob_kernel(self) -> None:
        return None

    def prob(self, word: str, context: Sentence) -> float:
        id_of = self.storage.vocabulary.id_of
        token = word if word in id_of else one_token(self.tokenizer, word)
        recent, cache = self._read(self.state_after(context, id_of.get(token, UNK)))
        predictions = self._predict(recent, id_of.get(token, UNK))
        recalled = cache.peek(recent, predictions.words) if cache else None
        return mixed(*self.ensemble.weigh(predictions, recalled)).item()

    def start(self, count: int, bos: bool) -> States:
        """These states are just the last few tokens, with `</s>` for those before the sentence."""
        if self.ensemble.parts.has_cache:
            raise InputError(
                "a model with a cache remembers the whole document, which a state cannot hold;"
                " train without --cache to use start and advance"
            )
        rows = np.full((whole_number(count, "count", 0), self._width), EOS)
        rows[:, -1] = BOS if bos and self.storage.description.has_bos else EOS
        return States(rows.ravel(), len(rows), self._checksum)

    def advance(self, states: States, words: Any) -> tuple[F64, States]:
        states.require_model(self._checksum)
        ids, size = self.ids(words, states.count)[0], len(self.storage.vocabulary)
        if not ((ids >= 0) & (ids < size)).all():
            raise InputError(f"a word's id must be from 0 to {size - 1:,}")
        rows = np.column_stack([states.nodes.reshape(-1, self._width), ids])
        predictions, _ = self.ensemble.predict(rows.astype(np.uint32).ravel())
        last = columns(predictions, slice(self._width, None, self._width + 1))
        rows[np.isin(ids, [BOS, EOS]), 1:] = self.start(1, True).nodes
        after = States(rows[:, 1:].flatten(), states.count, states.checksum)
        return self.ensemble.log10_probs(last, None), after


def _distribution_after(predictor: Predictor, tokens: U32) -> F64:
    state = predictor.empty_state()
    for token in tokens.tolist():
        predictor.step.call(state, token, state)
    return np.fmin(predictor.distribution(state), 1)


class EnsembleGenerator(Generator):
    def _words_after(self, state: I64, sampling: Sampling, rng: random.Random) -> Iterator[int]:
        while True:
            yield (word := self._draw(state, sampling, rng))
            state = np.append(state, word)
