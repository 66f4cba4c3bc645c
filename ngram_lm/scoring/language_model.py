"""What every kind of model can do. Its storage holds its bytes, and describes it."""

import random
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np

from ngram_lm.runtime.kernels import F32, F64, I64, U32
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.compiled import CompiledModel, Rules, TokenRun, scores_of, word_ids
from ngram_lm.scoring.stepper import Stepper, advance, states_before
from ngram_lm.storage.base import Storage
from ngram_lm.text.lexicon import BOS, UNK
from ngram_lm.text.spans import Spans

if TYPE_CHECKING:
    from ngram_lm.scoring.sampling import Sampling
    from ngram_lm.scoring.steps import Place, Step, StepsOf

LogFiller = Callable[[TokenRun, I64, F32], None]


class LanguageModel(ABC):
    """A context is a `TokenRun` whose last token only keeps the place of the word to come."""

    storage: Storage
    reach: int  # No token further back than this changes a score.

    @cached_property
    @abstractmethod
    def compiled(self) -> CompiledModel: ...

    @cached_property
    @abstractmethod
    def stepper(self) -> Stepper:
        """Raises an error, with the reason, if the model has no states."""

    @cached_property
    @abstractmethod
    def unigrams(self) -> F64:
        """Each word's probability with no context."""

    @abstractmethod
    def distribution(self, context: TokenRun) -> F64:
        """Each word's probability, in a new array. That of `<s>` is 0."""

    @abstractmethod
    def steps(
        self, run: TokenRun, places: "list[Place]", steps_of: "StepsOf"
    ) -> "list[list[Step]]":
        """For some of the tokens, the terms of their log10 probability."""

    @property
    def rules(self) -> Rules:
        return Rules.usual(self.storage.description.has_bos)

    def word_ids(self, spans: Spans) -> U32:
        return word_ids(self.compiled, spans)

    def score(self, run: TokenRun) -> tuple[F64, U32]:
        """Each token's log10 probability and matched order, without the history's."""
        return scores_of(self.compiled, run, self.reach)

    def start(self, bos: bool = True) -> I64:
        """The state after `<s>`, or that with no context."""
        empty = np.zeros(self.stepper.width, np.int64)
        is_opened = bos and self.storage.description.has_bos
        return advance(self.stepper, empty, np.array([BOS], np.uint32))[1] if is_opened else empty

    def state_after(self, context: TokenRun) -> I64:
        [states] = states_before(self.stepper, self.context_of(context, len(context.tokens) - 1))
        return states[-1]

    def context_of(self, run: TokenRun, token: int) -> TokenRun:
        return run.part(token, token + 1, self.reach)

    # The next three visit every word for every token. A kind of model may know a quicker way.

    def entropies(self, run: TokenRun) -> F64:
        """In bits, of the distribution that each token was drawn from, without the history's."""
        from ngram_lm.information import entropy

        tokens = range(run.first, len(run.tokens))
        distributions = (self.distribution(self.context_of(run, i)) for i in tokens)
        return np.array([entropy(probs / probs.sum()) for probs in distributions])

    def log_distributions(self, words: U32) -> LogFiller:
        """What fills a row for each chosen token of a run, with ln p of these words there."""

        def fill(run: TokenRun, tokens: I64, rows: F32) -> None:
            with np.errstate(divide="ignore"):
                for token, row in zip(tokens.tolist(), rows):
                    np.log(self.distribution(self.context_of(run, token)).take(words), out=row)

        return fill

    def samples(self, context: TokenRun, sampling: "Sampling", rng: random.Random) -> Iterator[int]:
        """Words that go on from the context, and from each other, without end."""
        while True:
            yield (word := sampling.draw(self.distribution(context), rng))
            tokens = np.append(context.tokens[:-1], np.array([word, UNK], np.uint32))
            marks = np.pad(context.marks, (0, int(self.storage.has_cache)))
            context = context._replace(tokens=tokens, marks=marks, first=len(tokens) - 1)
