"""Fits the gate to held-out text, and finds out whether the classes and the cache help there."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, Bools
from ngram_lm.scoring.compiled import WRITTEN_UNK, Rules, TokenRun
from ngram_lm.scoring.ensemble.gate import forward, mixed
from ngram_lm.scoring.ensemble.gate_fitting import fit_gate
from ngram_lm.scoring.ensemble.parts import Examples, PartScorer
from ngram_lm.scoring.ensemble.tiles import WORD_PARTS
from ngram_lm.storage.base import NgramStorage
from ngram_lm.storage.ensemble.parts import Gate, Parts
from ngram_lm.text.lexicon import BOS, UNK
from ngram_lm.training.counting.corpus import Corpus
from ngram_lm.training.counting.folds import clear_gain, predicted, reserve

_MOST_FITTED, _MOST_FITTED_TO_CHECK = 300_000, 30_000
_FEWEST_CHECKED = 300
_RECUT = 4  # One example in so many comes again, as part of a short document.


class GateText(NamedTuple):
    """The held-out text that the gate is fitted on."""

    tokens: U32  # Framed. A word that the corpus lacks is `<unk>`.
    is_unk_word: Bools
    document_starts: I64


class Fit(NamedTuple):
    gate: Gate
    has_classes: bool
    has_cache: bool


class Fitter:
    def __init__(
        self, corpus: Corpus, held_out: GateText, groups: U32, absent: tuple[int, ...]
    ) -> None:
        self._groups, tokens, counted = groups, held_out.tokens, corpus.tokens[:]
        marks = held_out.is_unk_word * np.uint8(WRITTEN_UNK)
        run = TokenRun(tokens, marks, 0, Rules.usual(True))
        self._run = run.with_documents(held_out.document_starts)
        is_word = ~np.isin(tokens, [BOS, UNK, *absent]) | held_out.is_unk_word
        is_fitted = is_word.copy()
        is_fitted[predicted(tokens, counted, absent)] = True
        self._positions = np.flatnonzero(is_fitted)
        self._trained, checked = reserve(self._positions, tokens, counted)
        self._checked = checked[is_word[checked]]

    def fit(self, parts: Parts[NgramStorage]) -> Fit | None:
        """Leaves out the classes or the cache if they show no gain; None if neither is left."""
        while len(self._checked) >= _FEWEST_CHECKED and (parts.class_models or parts.has_cache):
            scorer = PartScorer(parts)
            fitted, trained, checked = self._examples(scorer)
            gains = self._gains(scorer.names, trained, checked)
            if min(gains.values()) > 0:
                gate = fit_gate(fitted, self._groups)
                return Fit(gate, bool(parts.class_models), parts.has_cache)
            if gains.get("cache", np.inf) < gains.get("classes", np.inf):
                parts = replace(parts, has_cache=False)
            else:
                parts = parts.without_classes()
        return None

    def _gains(self, names: list[str], trained: Examples, checked: Examples) -> dict[str, float]:
        """The gains of all the parts: over the word model, and over those that are left without
        the classes or without the cache. A part's name says which of the two it draws on.
        """

        def trial(is_used: list[bool]) -> F64:
            own = trained._replace(masses=trained.masses[is_used], probs=trained.probs[is_used])
            _, odds = forward(fit_gate(own, self._groups), checked.previous, checked.features)
            return mixed(odds, checked.masses[is_used], checked.probs[is_used])

        probs, plain = trial([True] * len(names)), checked.probs[:WORD_PARTS].sum(0, np.float64)
        gains = {"all": clear_gain(probs, plain)}
        for kind in ("classes", "cache"):
            if not all(is_used := [kind not in name for name in names]):
                gains[kind] = clear_gain(probs, trial(is_used), errors=1)
        return gains

    def _examples(self, scorer: PartScorer) -> list[Examples]:
        """Those for the gate itself, those for a trial gate, and those to check that one on."""
        chosen = [
            np.sort(np.random.default_rng(0).permutation(places)[:most])
            for places, most in (
                (self._positions, _MOST_FITTED),
                (self._trained, _MOST_FITTED_TO_CHECK),
                (self._checked, len(self._checked)),
            )
        ]
        found = _each_of(scorer, self._run, chosen)
        if scorer.parts.has_cache:
            few = [places[::_RECUT] for places in chosen[:2]]
            for i, recut in enumerate(_each_of(scorer, _in_short_documents(self._run), few)):
                found[i] = Examples(*(np.concatenate(x, axis=-1) for x in zip(found[i], recut)))
        return found


def _each_of(scorer: PartScorer, run: TokenRun, chosen: list[I64]) -> list[Examples]:
    """For several sets of places, in one pass over the text."""
    every = np.unique(np.concatenate(chosen))
    examples = scorer.examples(run, every)
    columns = (np.searchsorted(every, places) for places in chosen)
    return [Examples._make(array.take(own, axis=-1) for array in examples) for own in columns]


def _in_short_documents(run: TokenRun) -> TokenRun:
    """The gate must also know what a cache is worth that has seen just a sentence or a few."""
    starts = np.flatnonzero(run.tokens == BOS)[1:]
    chances = 0.5 ** (np.arange(len(starts)) // 32 % 6)
    return run.with_documents(starts[np.random.default_rng(0).random(len(starts)) < chances])
