"""Makes the orders of count files agree, where they lack some orders or their rare n-grams."""

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from ngram_lm.errors import InputError, option, warn
from ngram_lm.runtime.arrays.exchange import histogram
from ngram_lm.runtime.kernels import I64
from ngram_lm.runtime.tasks.columns import Column, item, spans, spans_in
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.storage.trie.level import Run, opening, padded
from ngram_lm.text.lexicon import BOS, EOS
from ngram_lm.training.counting.counter import CountLevel


class _Findings(NamedTuple):
    raised: int  # N-grams whose count was missing, or lower than the longer ones imply.
    followed: int  # Occurrences that a word must have followed,
    unexplained: int  # and those of them that no longer n-gram accounts for.
    unpreceded: int  # Occurrences after no listed word.


def reconcile(levels: list[CountLevel], order: int, name: str, workspace: Workspace) -> bool:
    """Raise each count to the sum over the words that follow it, or that precede it, if higher.

    Tells what that assumes of the orders up to `order`, and returns whether some were cut off.
    """
    findings: dict[int, _Findings] = {}
    for n in range(len(levels) - 1, 0, -1):
        level, above = levels[n - 1], levels[n]
        preceded = histogram(above.suffixes, len(level), workspace, above.counts)
        counts = workspace.allocator.column(len(level), level.counts.dtype)
        found = workspace.run(
            partial(_raise, level, above, preceded, counts), above.runs(workspace)
        )
        findings[n] = _Findings(*map(sum, zip(_Findings(0, 0, 0, 0), *found)))
        level.counts = counts

    if raised := sum(each.raised for n, each in findings.items() if n <= order):
        warn(
            f"{name}: {raised:,} shorter n-gram(s) had no count or too low a one, and were given"
            " the sum of the longer n-grams that contain them"
        )
    cut = [n for n in range(1, order) if _is_cut_off(levels[: n + 1], findings[n], workspace)]
    if not cut:
        return False
    shares = ", ".join(
        f"{100 * findings[n].unexplained / findings[n].followed:.3g}% at order {n + 1}" for n in cut
    )
    warn(
        f"{name}: rare n-grams seem to be cut off, since some occurrences are not listed"
        f" ({shares}); their probability goes to the lower orders"
    )
    return True


def _is_cut_off(levels: list[CountLevel], below: _Findings, workspace: Workspace) -> bool:
    """Whether the last level was. A sentence's end without `</s>` looks just like a cut-off.

    But in whole counts a word precedes every n-gram that does not begin with `<s>`. With neither
    marker, all that shows a cut-off is that no n-gram occurs just once.
    """
    if not below.unexplained or item(levels[0].counts, EOS):
        return below.unexplained > 0

    def blocks(column: Column, span: slice) -> Iterator[I64]:
        return (column[each] for each in spans_in(span, workspace.part))

    if item(levels[0].counts, BOS):
        opened = blocks(levels[-2].counts, opening(levels[:-1]))
        return below.unpreceded > sum(int(counts.sum()) for counts in opened)
    top = levels[-1]
    return min((int(x.min()) for x in blocks(top.counts, slice(0, len(top)))), default=1) > 1


def _raise(
    level: CountLevel, above: CountLevel, preceded: Column, counts: Column, run: Run
) -> _Findings:
    given, followed = level.counts[run.contexts], follower_totals(above, run)
    counts[run.contexts] = raised = np.maximum(np.maximum(given, followed), preceded[run.contexts])
    goes_on = raised * (level.words[run.contexts] != EOS)
    total = int(goes_on.sum())
    unexplained, unpreceded = total - int(followed.sum()), raised - preceded[run.contexts]
    return _Findings(
        int(np.count_nonzero(raised > given)), total, unexplained, int(unpreceded.sum())
    )


def follower_totals(level: CountLevel, run: Run) -> I64:
    """C(h) for each context of a run."""
    before = np.zeros(run.ngrams.stop - run.ngrams.start + 1, np.int64)
    np.cumsum(level.counts[run.ngrams], dtype=np.int64, out=before[1:])
    return np.diff(before.take(level.starts_in(run.contexts) - np.uint32(run.ngrams.start)))


def of_order(
    levels: list[CountLevel], order: int, name: str, workspace: Workspace
) -> list[CountLevel]:
    """Add empty levels up to an order, which is right only if no sentence was that long."""
    if order > len(levels) and not _holds_whole_sentences(levels, workspace):
        raise InputError(
            f"the n-grams of {name} go only up to order {len(levels)}, not {order}; use"
            f" {option(order=len(levels))}, or count the text again"
        )
    return padded(levels, order, workspace.allocator)


def _holds_whole_sentences(levels: list[CountLevel], workspace: Workspace) -> bool:
    """Whether the longest n-grams all begin with `<s>`, or all end in `</s>`."""
    top, opened = levels[-1], opening(levels)
    is_closed = ((top.words[block] == EOS).all() for block in spans(len(top), workspace.part))
    return opened.stop - opened.start == len(top) or all(is_closed)
