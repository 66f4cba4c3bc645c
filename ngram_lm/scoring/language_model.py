"""What every kind of model can do."""

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, Address
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.passages import word_ids
from ngram_lm.scoring.predictor import Predictor
from ngram_lm.scoring.stepper import Stepper, advance
from ngram_lm.scoring.stepping import advance_states
from ngram_lm.storage.base import Storage
from ngram_lm.text.lexicon import BOS
from ngram_lm.text.spans import Spans


class LanguageModel:
    def __init__(self, storage: Storage) -> None:
        self.storage = storage

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(Address.of(advance_states, self.storage.lookups), self.storage.order - 1)

    def start(self, bos: bool = True) -> I64:
        """The state after `<s>`, or that with no context."""
        empty = np.zeros(self.stepper.width, np.int64)
        return advance(self.stepper, empty, np.array([BOS], np.uint32))[1] if bos else empty

    @cached_property
    def unigrams(self) -> F64:
        """Each word's probability with no context."""
        return Predictor(self.storage.word_model).unigrams.probs

    def word_ids(self, spans: Spans) -> U32:
        return word_ids(self.storage.word_model.lookups, spans)
