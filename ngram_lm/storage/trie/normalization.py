"""Checks that every context sums to 1, and finds the back-off weights that make it so."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ngram_lm.runtime.arrays.groups import owners
from ngram_lm.runtime.arrays.indexing import sum_by, take
from ngram_lm.runtime.arrays.logarithms import from_log10, log10_of
from ngram_lm.runtime.kernels import F64, U32, Bools
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.completion import checked_suffix_links, with_suffixes
from ngram_lm.storage.trie.level import Run
from ngram_lm.storage.trie.tables import NOTHING, TableLevel, Tables, require_usable_weight
from ngram_lm.text.lexicon import BOS, EOS

_ROUNDING = 1e-6  # A sum of stored probabilities is no more exact than this.


class FollowerMasses(NamedTuple):
    """A run of contexts h and their followers w."""

    contexts: U32  # For each n-gram, counted from the run's first context.
    probs: F64  # p(w|h)
    lower: F64  # p(w|h')
    listed_mass: F64  # For each context, the sum of `probs`,
    lower_mass: F64  # and of `lower`.


def require_usable_backoffs(tables: Tables) -> None:
    require_usable_weight(max(level.log10_backoffs[:].max(initial=0) for level in tables.levels))


@dataclass(frozen=True)
class Linked:
    """Tables that list every suffix, with the link to it."""

    tables: Tables
    links: list[U32]
    workspace: Workspace

    @classmethod
    def of(cls, tables: Tables, workspace: Workspace) -> "Linked":
        tables = with_suffixes(tables, workspace).contiguous(workspace)
        return cls(tables, checked_suffix_links(tables.levels, workspace), workspace)

    def followers(self, order: int, run: Run) -> FollowerMasses:
        level, below = self.tables.levels[order - 1], self.tables.levels[order - 2]
        contexts, size = (
            owners(level.starts_in(run.contexts)),
            run.contexts.stop - run.contexts.start,
        )
        is_predicted = level.words[run.ngrams] != BOS
        probs = from_log10(level.log10_probs[run.ngrams]) * is_predicted
        lower = (
            from_log10(take(below.log10_probs[:], self.links[order - 1][run.ngrams])) * is_predicted
        )
        masses = (sum_by(contexts, values, size) for values in (probs, lower))
        return FollowerMasses(contexts, probs, lower, *masses)

    def context_sums(self, mend: bool = False) -> Iterator[F64]:
        """For each order, the total probability after each context.

        With `mend`, the tables are first changed, in place, so that the totals are 1.
        """
        unigrams = from_log10(self.tables.levels[0].log10_probs[:])
        sums = np.array([np.delete(unigrams, BOS).sum()])
        for order in range(2, self.tables.order + 1):
            yield sums
            sums = self._sums_of_order(order, sums, mend)
        yield sums

    def _sums_of_order(self, order: int, sums_below: F64, mend: bool) -> F64:
        level = self.tables.levels[order - 1]
        sums = np.empty(len(level.starts) - 1)

        def add_up(run: Run) -> None:
            followers = self.followers(order, run)
            # Taking the room from the true sum below, and not from 1, cancels its rounding errors.
            room = take(sums_below, self.links[order - 2][run.contexts]) - followers.lower_mass
            listed = _mend(level, run, followers, room) if mend else followers.listed_mass
            sums[run.contexts] = listed + from_log10(level.log10_backoffs[run.contexts]) * room

        self.workspace.run(add_up, level.runs(self.workspace), f"normalising order {order}")
        return sums


def _mend(level: TableLevel, run: Run, followers: FollowerMasses, room: F64) -> F64:
    """Set b(h), and return the mass of the listed followers."""
    spare, is_full = 1 - followers.listed_mass, room < NOTHING
    room = np.maximum(room, NOTHING)
    # A spare mass that is lost in rounding cannot tell "little" from "none". The old weight can.
    old = np.minimum(from_log10(level.log10_backoffs[run.contexts]), _ROUNDING / room)
    backoffs = np.where(spare > _ROUNDING, spare / room, old)
    is_leaf = np.diff(level.starts_in(run.contexts)) == 0
    level.log10_backoffs[run.contexts] = log10_of(np.where(is_full | is_leaf, 1, backoffs))
    is_scaled = (is_full | (spare < -_ROUNDING)) & (followers.listed_mass > 0)
    if is_scaled.any():
        scale = np.where(is_scaled, followers.listed_mass, 1).take(followers.contexts)
        level.log10_probs[run.ngrams] = log10_of(followers.probs / scale, ceiling=0)
    return np.where(is_scaled, 1, followers.listed_mass)


def normalized(linked: Linked) -> Tables:
    """Recompute the back-off weights, short contexts first. The tables must be ours to change."""
    for _ in linked.context_sums(mend=True):
        pass
    return linked.tables


def rescaled(linked: Linked) -> Tables:
    """Like `normalized`, but first divide each context's probabilities by their sum.

    That keeps the ratios between the words that are left, after others have been dropped.
    """
    unigrams = linked.tables.levels[0].log10_probs[:]
    totals = next(linked.context_sums())
    np.minimum(unigrams - log10_of(totals), 0, out=unigrams)
    sums = next(linked.context_sums())
    for order in range(2, linked.tables.order + 1):
        totals, sums = _rescale_order(linked, order, totals, sums)
    return linked.tables


def _rescale_order(linked: Linked, order: int, totals_below: F64, below: F64) -> tuple[F64, F64]:
    """Returns each context's sum before and after the change, given those of the order below."""
    level = linked.tables.levels[order - 1]
    totals, sums = np.empty((2, len(level.starts) - 1))

    def rescale(run: Run) -> None:
        followers, shorter = linked.followers(order, run), linked.links[order - 2][run.contexts]
        room = take(below, shorter) - followers.lower_mass
        weights = from_log10(level.log10_backoffs[run.contexts]) * take(totals_below, shorter)
        totals[run.contexts] = total = followers.listed_mass + weights * np.maximum(room, 0)
        divisors = take(np.where(total > 0, total, 1), followers.contexts)
        level.log10_probs[run.ngrams] = log10_probs = log10_of(followers.probs / divisors, 0)
        probs = from_log10(log10_probs)  # As they are stored.
        mass = sum_by(followers.contexts, probs, len(total))
        listed = _mend(level, run, followers._replace(probs=probs, listed_mass=mass), room)
        sums[run.contexts] = listed + from_log10(level.log10_backoffs[run.contexts]) * room

    linked.workspace.run(rescale, level.runs(linked.workspace), f"normalising order {order}")
    return totals, sums


def max_normalization_error(tables: Tables, workspace: Workspace) -> float:
    """Over all contexts without `</s>`."""
    linked, worst = Linked.of(tables, workspace), 0.0
    is_open: Bools = np.ones(1, np.bool_)
    with np.errstate(over="ignore", invalid="ignore"):
        for level, sums in zip(linked.tables.levels, linked.context_sums()):
            errors = np.nan_to_num(np.abs(sums - 1), nan=np.inf, posinf=np.inf)
            worst = max(worst, float(errors.max(where=is_open, initial=0)))
            is_open = is_open.take(owners(level.starts[:])) & (level.words[:] != EOS)
    return worst
