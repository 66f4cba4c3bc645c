"""A back-off model, on any storage of n-grams."""

import random
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from ngram_lm.runtime.kernels import F64, U32, Address
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.backoff.matching import find_words, score_run
from ngram_lm.scoring.backoff.stepping import advance_states, log10_backoffs
from ngram_lm.scoring.compiled import CompiledModel, TokenRun
from ngram_lm.scoring.language_model import LanguageModel, LogFiller
from ngram_lm.scoring.stepper import Stepper, advance, states_before
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.trie.tables import require_usable_weight

if TYPE_CHECKING:
    from ngram_lm.scoring.backoff.entropy import Entropies
    from ngram_lm.scoring.backoff.followers import FollowerLists
    from ngram_lm.scoring.backoff.sampler import Sampler
    from ngram_lm.scoring.sampling import Sampling
    from ngram_lm.scoring.steps import Place, Step, StepsOf


class BackoffModel(LanguageModel):
    storage: NgramStorage

    def __init__(self, storage: NgramStorage) -> None:
        self.storage, self.reach = storage, storage.order - 1

    @cached_property
    def finder(self) -> Address:
        return Address.of(find_words, self.storage.lookups)

    @cached_property
    def compiled(self) -> CompiledModel:
        return CompiledModel(self.finder, Address.of(score_run, self.storage.lookups))

    @cached_property
    def stepper(self) -> Stepper:
        return Stepper(Address.of(advance_states, self.storage.lookups), self.reach)

    @cached_property
    def followers(self) -> "FollowerLists":
        from ngram_lm.scoring.backoff.followers import FollowerLists

        return FollowerLists(self.storage)

    @cached_property
    def unigrams(self) -> F64:
        return self.followers.unigrams.probs

    def distribution(self, context: TokenRun) -> F64:
        return self.followers.distribution(self.state_after(context))

    def log_distributions(self, words: U32) -> LogFiller:
        from ngram_lm.scoring.backoff.log_distributions import LogDistributions

        if not self.storage.lists_followers:
            return super().log_distributions(words)
        return LogDistributions(self.storage, self.stepper, self.unigrams, words)

    def steps(
        self, run: TokenRun, places: "list[Place]", steps_of: "StepsOf"
    ) -> "list[list[Step]]":
        """The back-off rule is not repeated here. The model is asked for each token's probability
        after its whole context, then after one word less, and so on, and for their weights.
        """
        from ngram_lm.scoring.steps import Trace

        chosen, order = np.array([place.number for place in places]), self.storage.order
        states = np.concatenate(list(states_before(self.stepper, run)))[run.first + chosen]
        words = run.tokens[run.first + chosen]
        shortened = (states * (np.arange(order - 1) < length) for length in range(order))
        log10_probs = np.transpose([advance(self.stepper, each, words)[0] for each in shortened])
        backoffs = np.pad(log10_backoffs(self.storage.lookups, states), ((0, 0), (1, 0)))
        require_usable_weight(max(log10_probs.max(), backoffs.max()), self.storage.origin.name)
        columns = self.score(run)[1][chosen], log10_probs, backoffs
        return [
            steps_of(Trace(place.position, place.token, place.words[-order:], *figures))
            for place, *figures in zip(places, *map(np.ndarray.tolist, columns))
        ]

    @cached_property
    def _entropies(self) -> "Entropies":
        from ngram_lm.scoring.backoff.entropy import Entropies

        return Entropies(self.followers, self.stepper)

    def entropies(self, run: TokenRun) -> F64:
        blocks = map(self._entropies, states_before(self.stepper, run))
        return np.concatenate([np.empty(0), *blocks])[run.first :]

    @cached_property
    def _sampler(self) -> "Sampler":
        from ngram_lm.scoring.backoff.sampler import Sampler

        return Sampler(self.followers, self.stepper)

    def samples(self, context: TokenRun, sampling: "Sampling", rng: random.Random) -> Iterator[int]:
        return self._sampler.words_after(self.state_after(context), sampling, rng)
