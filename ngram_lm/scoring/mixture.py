"""The exact mixture: for each token, the weighted sum of its parts' probabilities."""

import math
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.logarithms import LN_10
from ngram_lm.runtime.kernels import F64, I64, U8, U32, U64, Address, Out, callee, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.compiled import CompiledModel, Scores, TokenRun
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.scoring.members import Members
from ngram_lm.scoring.stepper import Stepper
from ngram_lm.scoring.steps import Place, Step, StepsOf, Trace
from ngram_lm.storage.mixture.storage import MixtureStorage
from ngram_lm.text.lexicon import UNK, find_ids
from ngram_lm.text.spans import Spans


class _Weights(NamedTuple):
    """For each part."""

    known: F64
    unknown: F64  # For a word that it reads as `<unk>`.


class Mixture(LanguageModel):
    storage: MixtureStorage

    def __init__(self, storage: MixtureStorage, parts: list[LanguageModel]) -> None:
        self.storage, self.parts = storage, parts
        self.reach = max(part.reach for part in parts)

    @cached_property
    def _ids(self) -> U32:
        """By part and word."""
        words = Spans.of_lines(self.storage.vocabulary.lines)
        return np.array([part.storage.vocabulary.ids(words) for part in self.parts])

    @cached_property
    def _weights(self) -> _Weights:
        weights = self.storage.weights
        return _Weights(weights, weights * 10**self.storage.log10_unk_shares)

    @cached_property
    def compiled(self) -> CompiledModel:
        vocabulary = self.storage.vocabulary
        members = Members.scoring(self._ids, [part.compiled.scorer for part in self.parts])
        finder = Address.of(_find_words, vocabulary.table, vocabulary.spelling)
        return CompiledModel(finder, Address.of(_score, members, self._weights))

    @cached_property
    def stepper(self) -> Stepper:
        members = Members.stepping(self._ids, [part.stepper for part in self.parts])
        return Stepper(Address.of(_advance, members, self._weights), members.offsets.item(-1))

    @cached_property
    def unigrams(self) -> F64:
        return self._sum([part.unigrams for part in self.parts])

    def distribution(self, context: TokenRun) -> F64:
        return self._sum([part.distribution(own) for part, own in self._by_part(context)])

    def _sum(self, distributions: list[F64]) -> F64:
        total = np.zeros(len(self.storage.vocabulary))
        for probs, ids, known, unknown in zip(distributions, self._ids, *self._weights):
            weighted = probs * known
            weighted[UNK] = probs[UNK] * unknown
            total += weighted.take(ids)
        return total

    def _by_part(self, run: TokenRun) -> list[tuple[LanguageModel, TokenRun]]:
        own = (run._replace(tokens=ids.take(run.tokens)) for ids in self._ids)
        return list(zip(self.parts, own))

    def log10_probs_by_part(self, run: TokenRun) -> F64:
        """By part and token, without the history."""
        rows = [
            part.score(own)[0] + log10_share * (own.tokens[own.first :] == UNK)
            for (part, own), log10_share in zip(self._by_part(run), self.storage.log10_unk_shares)
        ]
        return np.array(rows)

    def steps(self, run: TokenRun, places: list[Place], steps_of: StepsOf) -> list[list[Step]]:
        """One step for each token, as if its whole n-gram were listed."""
        log10_probs, by_part = self.score(run)[0], 10 ** self.log10_probs_by_part(run)

        def step(place: Place) -> Step:
            order, log10_prob = len(place.words), log10_probs.item(place.number)
            [listed] = steps_of(Trace(*place[1:], order, [log10_prob] * order, [0.0] * order))
            parts = zip(by_part[:, place.number].tolist(), self.storage.weights.tolist())
            details = tuple(place.part(f"model {i}", *part) for i, part in enumerate(parts, 1))
            return replace(listed, step="mixture", details=details)

        return [[step(place)] for place in places]


@callee
def _find_words(
    table: U64, spelling: U8, /, text: bytes, starts: U32, ends: U32, keys: U64, ids: Out[U32]
) -> None:
    find_ids(table, spelling, text, starts, ends, keys, ids)


@routine
def _room(memory: U32) -> tuple[U32, Scores]:
    """For a part's ids and scores."""
    size = len(memory) // 4
    log10_probs = memory[: 2 * size].view(np.float64)
    return memory[3 * size :], Scores(log10_probs, memory[2 * size :], log10_probs[:0])


@routine
def _add(weights: _Weights, part: int, first: int, ids: U32, own: Scores, sums: Scores) -> None:
    """Until the last part has been added, `sums` holds probabilities."""
    for i in range(first, len(ids)):
        weight = weights.unknown[part] if ids[i] == UNK else weights.known[part]
        prob, order = weight * math.exp(LN_10 * own.log10_probs[i]), own.orders[i]
        sums.log10_probs[i] = prob + (sums.log10_probs[i] if part else 0.0)
        sums.orders[i] = max(order, sums.orders[i]) if part else order
    for i in range(first, len(ids) if part == len(weights.known) - 1 else 0):
        sums.log10_probs[i] = min(math.log(sums.log10_probs[i]) / LN_10, 0.0)


@callee
def _score(members: Members, weights: _Weights, /, run: TokenRun, scores: Scores) -> None:
    memory = borrow(4 * len(run.tokens))
    ids, own = _room(memory)
    for part in range(members.size):
        members.score(part, run, ids, own)
        _add(weights, part, run.first, ids, own, scores)
    give_back(memory)


@callee
def _advance(
    members: Members,
    weights: _Weights,
    /,
    states: I64,
    words: U32,
    floor: float,
    after: Out[I64],
    scores: Scores,
) -> None:
    memory = borrow(4 * len(words))
    ids, own = _room(memory)
    for part in range(members.size):
        members.translate(part, words, ids)
        members.advance(part, states, ids, floor, after, own)
        _add(weights, part, 0, ids, own, scores)
    give_back(memory)
