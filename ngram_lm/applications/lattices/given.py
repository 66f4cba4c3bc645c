"""The best path through a lattice that the user gives."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ngram_lm.applications.lattices.alternatives import Alternatives, Candidate, Group, tokens_of
from ngram_lm.applications.lattices.back_pointers import nbest_count
from ngram_lm.applications.lattices.units import Units, is_unspaced
from ngram_lm.errors import InputError, OptionError, real_number, whole_number
from ngram_lm.scoring.language_model import LanguageModel

Slot: TypeAlias = str | Iterable[str] | Mapping[str, float]
_Offer: TypeAlias = tuple[Any, ...]  # Of words, or of pairs of a word and its score.
_REMEMBERED = 1 << 12


class BestPath(NamedTuple):
    words: list[str]
    log10_prob: float  # The model's, plus the scores of the path's candidates.


class PathFinder:
    """Remembers the latest lists of candidates, since a converter offers the same ones again."""

    def __init__(self, lm: LanguageModel) -> None:
        self._lm, self._units = lm, Units.of(lm)
        self._group = lru_cache(_REMEMBERED)(partial(_group, self._units))
        self._has_words = lru_cache(_REMEMBERED)(partial(_has_words, self._units))

    def __call__(
        self, slots: Iterable[Slot] | None, edges: Any, nbest: int | None, bos: bool, eos: bool
    ) -> list[BestPath]:
        if (slots is None) == (edges is None):
            raise OptionError("give either a list with each position's candidates, or edges=")
        count = nbest_count(nbest)
        offers = _of_edges(edges) if slots is None else _of_slots(slots)
        alternatives = Alternatives(self._lm, bos, eos)
        has_spaces = not self._units.are_characters or any(map(self._has_words, offers.values()))
        listed = [
            (start, end, alternatives.number(self._group, offer, has_spaces and start > 0))
            for (start, end), offer in offers.items()
        ]
        if not (found := alternatives.best(listed, count)):
            raise InputError("no path of edges leads from the first position to the last")
        return [BestPath(list(filter(None, words)), log10_prob) for words, log10_prob in found]


def _group(units: Units, offer: _Offer, follows_space: bool) -> Group:
    candidates = (Candidate(x, tokens_of(x, units, follows_space), y) for x, y in _scored(offer))
    return Group.of(candidates, units, are_joined=False)


def _has_words(units: Units, offer: _Offer) -> bool:
    """For a model of characters, candidates are either its tokens, or words with spaces between."""
    longer = (word for word, _ in _scored(offer) if len(word) > 1)
    return any(not is_unspaced(word[0]) and word not in units.vocabulary for word in longer)


def _of_slots(slots: Iterable[Slot]) -> dict[tuple[int, int], _Offer]:
    if isinstance(slots, str) or not np.iterable(slots):
        raise InputError("best_path takes a list with each position's candidates")
    offers = {}
    for i, slot in enumerate(slots):
        is_one = isinstance(slot, str) or not np.iterable(slot)
        offers[i, i + 1] = _offer(
            slot.items() if isinstance(slot, Mapping) else [slot] if is_one else slot
        )
        if not offers[i, i + 1]:
            raise InputError(f'position {i} has no candidate; one that writes nothing is ""')
    return offers


def _of_edges(edges: Any) -> dict[tuple[int, int], _Offer]:
    """The positions are numbered anew, so they may be frames or offsets of any size."""
    spans = defaultdict(list)
    for edge in edges if np.iterable(edges) else [edges]:
        if not (isinstance(edge, tuple | list) and len(edge) in (3, 4)):
            raise InputError(f"an edge is (start, end, word, log10 score), not {edge!r:.60}")
        start, end = (whole_number(x, "an edge's position") for x in edge[:2])
        if start >= end:
            raise InputError(f"the edge {edge!r:.60} does not end after it starts")
        spans[end, start].append((*edge[2:], 0.0)[:2])
    nodes = {x: i for i, x in enumerate(sorted({x for span in spans for x in span}))}
    return {(nodes[start], nodes[end]): _offer(spans[end, start]) for end, start in sorted(spans)}


def _offer(candidates: Iterable[Any]) -> _Offer:
    try:
        hash(offer := tuple(candidates))
    except TypeError:
        raise InputError("a candidate must be a str, and its score a number") from None
    return offer


def _scored(offer: _Offer) -> list[tuple[str, float]]:
    pairs = [x if isinstance(x, tuple) and len(x) == 2 else (x, 0.0) for x in offer]
    for word, score in pairs:
        if not isinstance(word, str):
            raise InputError(f"a candidate must be a str, not {word!r:.40}")
        if score != 0 and real_number(score, f"the score of {word!r:.40}") == math.inf:
            raise InputError(f"the score of {word!r:.40} is infinite")
    return [(word, float(score)) for word, score in pairs]
