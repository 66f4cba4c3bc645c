"""An ensemble: a mixture whose weights a gate chooses anew after each history."""

import math
from dataclasses import replace

import numpy as np

from ngram_lm.errors import InputError, option
from ngram_lm.runtime.arrays.logarithms import LN_10
from ngram_lm.runtime.kernels import F64, I64, U32, Address, Out, callee, kernel, routine
from ngram_lm.runtime.kernels.instructions import borrow, give_back
from ngram_lm.runtime.tasks.caching import cached_property
from ngram_lm.scoring.compiled import CompiledModel, Scores, TokenRun
from ngram_lm.scoring.ensemble.counter import WINDOW
from ngram_lm.scoring.ensemble.gate import flat, forward, hidden_units, mix, weigh
from ngram_lm.scoring.ensemble.parts import PartScorer
from ngram_lm.scoring.ensemble.reading import is_marker, reader_cells, reader_in
from ngram_lm.scoring.ensemble.tiles import TILE, CompiledParts, Tile, fill_in, tile_cells, tile_in
from ngram_lm.scoring.language_model import LanguageModel
from ngram_lm.scoring.members import Members
from ngram_lm.scoring.stepper import Stepper
from ngram_lm.scoring.steps import Place, Step, StepsOf
from ngram_lm.storage.ensemble.parts import Gate
from ngram_lm.storage.ensemble.storage import EnsembleStorage
from ngram_lm.text.lexicon import BOS, EOS

_OWN_CELLS = 2  # A state begins with the last two tokens, less `</s>`, and then has each member's.


class Ensemble(LanguageModel):
    storage: EnsembleStorage

    def __init__(self, storage: EnsembleStorage) -> None:
        self.storage, orders = storage, [each.order for each in storage.ngram_storages]
        self.reach = WINDOW if storage.has_cache else max(*orders, _OWN_CELLS)

    @cached_property
    def _parts(self) -> PartScorer:
        scorer, gate = PartScorer(self.storage.parts), self.storage.gate
        shape = len(gate.input_weights), len(gate.output_biases)
        if shape != (scorer.compiled.feature_count, scorer.compiled.part_count):
            raise self.storage.damaged("its gate is not that of its parts")
        return scorer

    @cached_property
    def compiled(self) -> CompiledModel:
        scorer = Address.of(_score, self._parts.compiled, flat(self.storage.gate))
        return CompiledModel(self._parts.models[0].finder, scorer)

    @cached_property
    def stepper(self) -> Stepper:
        if self.storage.has_cache:
            raise InputError(
                "a model with a cache remembers the whole document, which a state cannot hold;"
                f" train without {option(cache=True)} to go word by word"
            )
        steppers = [model.stepper for model in self._parts.models]
        members = Members.stepping(self._parts.ids, steppers, _OWN_CELLS)
        parts = self._parts.compiled._replace(members=members)
        return Stepper(
            Address.of(_advance, parts, flat(self.storage.gate)), members.offsets.item(-1)
        )

    @cached_property
    def unigrams(self) -> F64:
        return self._parts.models[0].unigrams

    def distribution(self, context: TokenRun) -> F64:
        parts, probs = self._parts, np.empty(len(self.unigrams))
        recent = context.part(context.first, context.first + 1, parts.compiled.reach)
        log10_probs = np.empty(parts.ids.shape)
        for model, ids, row in zip(parts.models, parts.ids, log10_probs):
            own = model.distribution(recent._replace(tokens=ids.take(recent.tokens)))
            with np.errstate(divide="ignore"):
                np.log10(own).take(ids, out=row, mode="clip")
        _distribute(parts.compiled, flat(self.storage.gate), context, log10_probs.ravel(), probs)
        probs[BOS] = 0
        return probs

    def steps(self, run: TokenRun, places: list[Place], steps_of: StepsOf) -> list[list[Step]]:
        """Those of the word model, and then one for the change that the other parts make."""
        chosen, parts = np.array([place.number for place in places]), self._parts
        previous, features, masses, probs = parts.examples(run, run.first + chosen)
        weights = forward(self.storage.gate, previous, features)[1] * masses.astype(np.float64)
        weights /= weights.sum(axis=0)
        probs = np.divide(probs, masses, out=np.zeros(probs.shape), where=masses > 0)
        steps, log10_probs = parts.models[0].steps(run, places, steps_of), self.score(run)[0]
        for own, place, *by_part in zip(steps, places, probs.T.tolist(), weights.T.tolist()):
            words, log10_prob = sum(x.log10 or 0 for x in own), log10_probs.item(place.number)
            if words == -math.inf:  # Then its steps can be no terms of the score.
                own[:], words = [replace(step, log10=None) for step in own], 0
            details = tuple(place.part(*part) for part in zip(parts.names, *by_part) if part[-1])
            figures = log10_prob - words, 10**log10_prob
            own.append(Step(place.position, place.token, "", "ensemble", *figures, details=details))
        return steps


@routine
def _gate_cells(gate: Gate, size: int) -> int:
    return size * (hidden_units(gate) + len(gate.output_biases))


@routine
def _weigh(gate: Gate, tile: Tile, memory: U32) -> None:
    """The odds are left at the start of the memory."""
    size, floats = len(tile.words), memory.view(np.float32)
    weigh(gate, tile.previous[:size], tile.features, floats[len(tile.probs) :], floats)


@routine
def _score_tile(
    parts: CompiledParts, gate: Gate, tile: Tile, words: U32, floor: float, results: F64
) -> None:
    """`words` are the tokens as they were given, since `<s>` is never predicted."""
    size = len(tile.words)
    memory = borrow(_gate_cells(gate, size))
    fill_in(parts, tile)
    _weigh(gate, tile, memory)
    mix(memory.view(np.float32), size, tile.masses, tile.probs, results[:size])
    for i in range(size):
        prob = 0.0 if words[i] == BOS else min(results[i], 1.0)
        results[i] = max(math.log(prob) / LN_10, floor)
    give_back(memory)


@callee
def _score(parts: CompiledParts, gate: Gate, /, run: TokenRun, scores: Scores) -> None:
    most = max(min(TILE, len(run.tokens)), 1)
    memory = borrow(reader_cells(parts, run, most))
    reader = reader_in(memory, parts, run, most)
    for start in range(run.first, len(run.tokens), most):
        tile, results = reader.tile(min(most, len(run.tokens) - start)), scores.log10_probs[start:]
        reader.read(start, tile)
        orders = reader.orders[reader.place_in_block(start) :]
        for i in range(len(tile.words)):
            scores.orders[start + i] = orders[i]
        _score_tile(parts, gate, tile, run.tokens[start:], run.rules.floor, results)
    give_back(memory)


@callee
def _advance(
    parts: CompiledParts,
    gate: Gate,
    /,
    states: I64,
    words: U32,
    floor: float,
    after: Out[I64],
    scores: Scores,
) -> None:
    size, members, last_word = len(words), parts.members, len(parts.unigrams) - 1
    memory, width = borrow(tile_cells(parts, size) + size), members.offsets[members.size]
    tile, ids = tile_in(memory, parts, size), memory[len(memory) - size :]
    for i in range(size):
        word = parts.opener if words[i] == BOS else min(int(words[i]), last_word)
        for cell in range(_OWN_CELLS):
            tile.previous[cell * size + i] = min(max(states[i * width + cell] + EOS, 0), last_word)
        tile.words[i], after[i * width] = word, word - EOS
        after[i * width + 1] = word - EOS if is_marker(word) else states[i * width]
    for member in range(members.size - 1, -1, -1):
        first, end = member * size, (member + 1) * size
        own = Scores(tile.log10_probs[first:end], scores.orders, tile.log10_backoffs[first:end])
        members.translate(member, tile.words, ids)
        members.advance(member, states, ids, floor, after, own)
    _score_tile(parts, gate, tile, words, floor, scores.log10_probs)
    give_back(memory)


@kernel
def _distribute(
    parts: CompiledParts, gate: Gate, context: TokenRun, log10_probs: F64, probs: Out[F64]
) -> None:
    """`log10_probs` has each member's for each word. The gate's odds are the same for all words."""
    most, models = min(TILE, len(probs)), parts.members.size
    memory, odds = borrow(reader_cells(parts, context, most)), borrow(_gate_cells(gate, most))
    history_memory = borrow(tile_cells(parts, 1))
    reader, history = reader_in(memory, parts, context, most), tile_in(history_memory, parts, 1)
    reader.predict(context.first)
    reader.take_predictions(context.first, history)
    for start in range(0, len(probs), most):
        size = min(most, len(probs) - start)
        tile = reader.tile(size)
        for i in range(size):
            tile.words[i] = start + i
        tile.previous[:size], tile.previous[size:] = history.previous[0], history.previous[1]
        for member in range(models):
            tile.log10_backoffs[member * size : (member + 1) * size] = history.log10_backoffs[
                member
            ]
            for i in range(size):
                tile.log10_probs[member * size + i] = log10_probs[member * len(probs) + start + i]
        reader.recall(context.first, 0, tile)
        fill_in(parts, tile)
        if start == 0:
            _weigh(gate, tile, odds)
        mix(odds.view(np.float32), most, tile.masses, tile.probs, probs[start : start + size])
    give_back(history_memory)
    give_back(odds)
    give_back(memory)
