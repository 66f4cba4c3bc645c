"""Fits the gate to held-out text, and finds out whether the classes and the cache help there."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.kernels import F64, I64, U32, Bools
from ngram_lm.scoring.ensemble.cache import Cache, SentenceIds
from ngram_lm.scoring.ensemble.gate import mixed, odds
from ngram_lm.scoring.ensemble.gate_fitting import Examples, fit_gate
from ngram_lm.scoring.ensemble.parts import WORD_PARTS, PartScorer, Terms, columns
from ngram_lm.storage.base import Storage
from ngram_lm.storage.ensemble.parts import Gate, Parts
from ngram_lm.text.lexicon import BOS, EOS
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
        self._sentences = SentenceIds.of(*held_out, BOS not in absent, EOS not in absent)
        is_word, is_fitted = self._sentences.is_word, self._sentences.is_word.copy()
        is_fitted[predicted(tokens, counted, absent)] = True
        self._positions = np.flatnonzero(is_fitted)
        self._trained, checked = reserve(self._positions, tokens, counted)
        self._checked = checked[is_word[checked]]

    def fit(self, parts: Parts[Storage]) -> Fit | None:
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
            weights = odds(fit_gate(own, self._groups), checked.previous, checked.features)
            return mixed(weights, Terms(checked.masses[is_used], checked.probs[is_used]))

        probs, plain = trial([True] * len(names)), checked.probs[:WORD_PARTS].sum(0, np.float64)
        gains = {"all": clear_gain(probs, plain)}
        for kind in ("classes", "cache"):
            if not all(is_used := [kind not in name for name in names]):
                gains[kind] = clear_gain(probs, trial(is_used), errors=1)
        return gains

    def _examples(self, scorer: PartScorer) -> list[Examples]:
        """Those for the gate itself, those for a trial gate, and those to check that one on."""
        predictions, _ = scorer.predict(self._sentences.tokens)
        whole = recut = None
        if scorer.parts.has_cache:
            texts = self._sentences, _in_short_documents(self._sentences)
            whole, recut = (Cache(scorer.parts.classes).read(text) for text in texts)

        def examples(positions: I64, most: int, is_recut_too: bool = True) -> Examples:
            positions = np.sort(np.random.default_rng(0).permutation(positions)[:most])
            sources = [(whole, positions), (recut, positions[::_RECUT])]
            found = []
            for recalled, chosen in sources[: 1 + (is_recut_too and recut is not None)]:
                own = columns(predictions, chosen), recalled and columns(recalled, chosen)
                found.append((own[0].previous[0], scorer.features(*own), *scorer.terms(*own)))
            return Examples(*(np.concatenate(arrays, axis=-1) for arrays in zip(*found)))

        return [
            examples(self._positions, _MOST_FITTED),
            examples(self._trained, _MOST_FITTED_TO_CHECK),
            examples(self._checked, len(self._checked), is_recut_too=False),
        ]


def _in_short_documents(sentences: SentenceIds) -> SentenceIds:
    """The gate must also know what a cache is worth that has seen just a sentence or a few."""
    starts = np.flatnonzero(sentences.tokens[:-1] == EOS) + 1
    starts = starts[~sentences.is_word[starts]]
    chances = 0.5 ** (np.arange(len(starts)) // 32 % 6)
    cuts = starts[np.random.default_rng(0).random(len(starts)) < chances]
    return sentences._replace(document_starts=np.union1d(cuts, sentences.document_starts))
