"""The best path through a lattice that the user gives."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ngram_lm.applications.lattices.alternatives import Alternatives, Candidate, tokens_of
from ngram_lm.applications.lattices.units import Units, is_unspaced
from ngram_lm.errors import InputError, OptionError, real_number, whole_number
from ngram_lm.scoring.language_model import LanguageModel

Slot: TypeAlias = str | Iterable[str] | Mapping[str, float]
_Offer: TypeAlias = tuple[Any, ...]  # Of words, or of pairs of a word and its score.


class BestPath(NamedTuple):
    words: list[str]
    log10_prob: float  # The model's, plus the scores of the path's candidates.


class _Words(Alternatives):
    def spellings(self, text: str, tokens: Sequence[str]) -> Iterable[int]:
        """Paths differ if their lists of words do."""
        return [hash(text)] * len(tokens)


def best_path(
    lm: LanguageModel,
    slots: Iterable[Slot] | None,
    edges: Any,
    nbest: int | None,
    bos: bool,
    eos: bool,
) -> list[BestPath]:
    if (slots is None) == (edges is None):
        raise OptionError("give either a list with each position's candidates, or edges=")
    count = 1 if nbest is None else whole_number(nbest, "--nbest", 1, 2**40)
    offers = _of_edges(edges) if slots is None else _of_slots(slots)
    units, alternatives = Units.of(lm), _Words(lm, bos, eos)
    distinct = {offer: _scored(offer) for offer in offers.values()}
    # For a model of characters, candidates are either its tokens, or words with spaces between.
    are_words = not units.are_characters or any(
        len(word) > 1 and not is_unspaced(word[0]) and word not in units.vocabulary
        for scored in distinct.values()
        for word, _ in scored
    )

    def group(offer: _Offer, follows_space: bool) -> int:
        return alternatives.group(
            (offer, follows_space),
            lambda: (
                Candidate(x, tokens_of(x, units, follows_space), y) for x, y in distinct[offer]
            ),
        )

    listed = [(start, end, group(x, are_words and start > 0)) for (start, end), x in offers.items()]
    if not (found := alternatives.best(listed, count)):
        raise InputError("no path of edges leads from the first position to the last")
    return [BestPath([word for word in words if word], log10_prob) for words, log10_prob in found]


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
