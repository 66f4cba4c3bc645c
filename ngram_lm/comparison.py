"""Ranks smoothing methods and orders on one reading of the text, with one vocabulary."""

import os
import time
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ngram_lm import smoothing as methods
from ngram_lm.comparing.ranking import Comparison, Result, train_command
from ngram_lm.counting.corpus import Corpus, WordChoice, set_aside
from ngram_lm.counting.held_out import blocks_to_set_aside
from ngram_lm.counting.statistics import Statistics
from ngram_lm.errors import InputError, OptionError, warn
from ngram_lm.evaluator import Sentences, Tally, hash_sentences
from ngram_lm.reading.options import TextOptions
from ngram_lm.reading.reader import Text, paths_in, read
from ngram_lm.scorer import scorer_for, warn_if_mostly_unknown
from ngram_lm.smoothing.estimation import estimate
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.tasks.workspace import Workspace
from ngram_lm.text.framing import Framed
from ngram_lm.text.lexicon import EOS, UNK
from ngram_lm.text.spans import MIXER, Spans
from ngram_lm.trainer import CountOptions
from ngram_lm.writing.output import refuse_overwriting, writing

_DEFAULT_ORDERS = range(1, 6)
_MOST_HELD_OUT = 1_000_000
_MUCH_OVERLAP = 0.2
_SMALL_CORPUS = 3_000_000  # Tokens. Below this, threads take whole models and not blocks of one.


def compare(
    corpus: Text,
    test: Text | None = None,
    *,
    orders: Iterable[int] | int | None = None,
    smoothing: Iterable[str] | str | None = None,
    report: str | os.PathLike[str] | None = None,
    threads: int | None = None,
    progress: bool = False,
    **options: Any,
) -> Comparison:
    """Every method at every order, best first. The options are `train`'s for counting and text.

    Without `test`, blocks of the corpus are held out. `report` names an HTML page to write.
    """
    names, orders = _names(smoothing), _orders(orders)
    counting, workspace = (
        CountOptions.of(order=orders[-1], **options),
        Workspace.local(threads, progress),
    )
    if paths_in(test) and paths_in(test) == paths_in(counting.dev):
        raise OptionError(
            "--dev and --test are the same text; parameters must be fitted on another"
        )
    refuse_overwriting([report], [corpus, test, counting.dev, counting.vocab])
    with ExitStack() as stack:
        page = None if report is None else stack.enter_context(writing(Path(report)))
        comparison = _compare(corpus, test, counting, names, orders, workspace)
        if page is not None:
            page.write(comparison.to_html().encode())
    return comparison


def _compare(
    corpus: Text,
    test: Text | None,
    counting: CountOptions,
    names: list[str],
    orders: list[int],
    workspace: Workspace,
) -> Comparison:
    notes = []
    if test is None:
        training, passages = _hold_out(corpus, counting, workspace)
        notes.append("No test text was given, so contiguous blocks of the corpus were held out.")
    else:
        training = counting.read(corpus, workspace)
        passages = [passage.spans(training.tokenizer) for passage in read(test, counting.text)]
    if (overlap := _overlap(training, passages)) > _MUCH_OVERLAP:
        warn(
            overlap_note
            := f"{overlap:.0%} of the test text also occurs in the training text, which"
            " flatters high orders and light smoothing"
        )
        notes.append(f"{overlap_note}.")

    statistics = counting.count(training, workspace)
    outer, inner = workspace, Workspace()
    if len(training.tokens) > _SMALL_CORPUS:
        outer, inner = Workspace(progress=workspace.progress), Workspace(workspace.threads)
    trial = partial(
        _try, replace(statistics, workspace=inner), passages, counting.text.keep_empty_lines
    )
    trials = outer.run(trial, [(name, n) for n in reversed(orders) for name in names], "comparing")
    trials.sort(key=lambda each: (each[0].perplexity_excluding_oov, each[0].order))
    best, best_tally = trials[0]
    warn_if_mostly_unknown(best.oov, best.words)
    for name in sorted(set(methods.METHODS) - {*_names(None), *names}):
        notes.append(f"Not tried, as it is slower, but often better: --smoothing {name}.")
    results = [replace(result, p_value=tally.p_value(best_tally)) for result, tally in trials]
    return Comparison(results, train_command(corpus, counting, best), notes)


def _names(smoothing: Iterable[str] | str | None) -> list[str]:
    given = smoothing.split(",") if isinstance(smoothing, str) else smoothing
    smoothers = map(methods.smoother_for, methods.METHODS if given is None else given)
    names = [str(each) for each in smoothers if given is not None or each.compared_by_default]
    if not names:
        raise OptionError("--smoothing names no method")
    return list(dict.fromkeys(names))


def _orders(orders: Iterable[int] | int | None) -> list[int]:
    given = _DEFAULT_ORDERS if orders is None else orders
    chosen = sorted(
        {CountOptions(order).order for order in ([given] if isinstance(given, int) else given)}
    )
    if not chosen:
        raise OptionError("--orders names no order")
    return chosen


def _hold_out(
    text: Text, counting: CountOptions, workspace: Workspace
) -> tuple[Corpus, list[Spans]]:
    """Words that occur only in the held-out blocks are unknown, as they would be in new text."""
    corpus = replace(counting, min_count=None, max_vocab=None).read(text, workspace)
    blocks = blocks_to_set_aside(corpus.tokens, min(len(corpus.tokens) // 10, _MOST_HELD_OUT))
    if not 0 < sum(block.stop - block.start for block in blocks) < len(corpus.tokens) / 2:
        raise InputError("the corpus has too few lines to hold some out; give a --test text")
    fewest = 0 if counting.vocab is not None else counting.min_count
    rest, held_out = set_aside(corpus, blocks, WordChoice(None, fewest, counting.max_vocab))
    return rest, [Spans.of(held_out)]


def _overlap(corpus: Corpus, passages: Sequence[Spans]) -> float:
    """The share of the test tokens that are in sentences which the corpus has too."""
    framed = (Framed.of(corpus.vocabulary.ids(spans), False).tokens for spans in passages)
    tokens = np.concatenate([np.empty(0, np.uint32), *framed])
    if not len(tokens):
        raise InputError("there are no words in the --test text")
    keys = np.arange(1, len(corpus.vocabulary) + 1, dtype=np.uint64) * MIXER
    known, tested = (hash_sentences(each, each, keys) for each in (corpus.tokens[:], tokens))
    known.sort()
    is_known = known.take(np.searchsorted(known, tested), mode="clip") == tested
    lengths = np.diff(np.flatnonzero(tokens == EOS), prepend=-1)
    return float(lengths[is_known].sum() / len(tokens))


def _try(
    statistics: Statistics, passages: Sequence[Spans], keep_empty: bool, choice: tuple[str, int]
) -> tuple[Result, Tally]:
    """Only the figures outlive this call, so memory does not grow with the number of models."""
    name, order = choice
    start = time.perf_counter()
    tables = estimate(methods.smoother_for(name), statistics.up_to(order))
    storage = in_memory(pack(tables, statistics.workspace), statistics.workspace)
    scorer = scorer_for(storage, TextOptions(keep_empty_lines=keep_empty))

    def measure(spans: Spans) -> tuple[Sentences, Any]:
        scored = scorer.score(spans)
        is_known = scored.predicted & (scored.framed.tokens != UNK)
        return Sentences.of(scored), np.bincount(scored.orders[is_known], minlength=order + 1)

    sentences, matched = zip(*statistics.workspace.run(measure, passages))
    tally = Tally(sentences)
    result = Result(
        **vars(tally.evaluation(scorer)),
        smoothing=name,
        order=order,
        ngrams=sum(tables.ngrams),
        bytes=storage.data.nbytes,
        seconds=time.perf_counter() - start,
        p_value=1.0,
        matched_orders=np.sum(matched, axis=0)[1:].tolist(),
    )
    return result, tally
