"""Ranks smoothing methods, orders and sizes on one reading of the text, with one vocabulary."""

import math
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from ngram_lm.errors import OptionError, as_list, option, real_number, warn, whole_number
from ngram_lm.evaluation.bootstrap import FEWEST_SENTENCES, p_value
from ngram_lm.evaluation.comparing.command import train_command
from ngram_lm.evaluation.comparing.leaks import describe_leak
from ngram_lm.evaluation.comparing.ranking import Comparison
from ngram_lm.evaluation.comparing.result import Measures, Result, add_up
from ngram_lm.evaluation.comparing.texts import Texts, beginning, hold_out, read_both
from ngram_lm.evaluation.tally import Tally
from ngram_lm.runtime.arrays.limits import MAX_ORDER
from ngram_lm.runtime.tasks.columns import Column
from ngram_lm.runtime.tasks.workspace import Workspace
from ngram_lm.scoring.scorer import scorer_for, warn_if_mostly_unknown
from ngram_lm.storage.ensemble.parts import EnsembleTables
from ngram_lm.storage.layouts import pack
from ngram_lm.storage.loading import in_memory
from ngram_lm.text.reading.options import TextOptions
from ngram_lm.text.reading.reader import Text, paths_in
from ngram_lm.training.counting.statistics import Statistics
from ngram_lm.training.gathering import (
    count_statistics,
)
from ngram_lm.training.options import (
    TrainOptions,
)
from ngram_lm.training.smoothing import METHODS, smoother_for
from ngram_lm.training.smoothing.estimation import estimate

if TYPE_CHECKING:
    from ngram_lm.scoring.ensemble.training import EnsembleTrainer

_DEFAULT_ORDERS = range(1, 6)
_BETWEEN_METHODS = re.compile(r",(?!\s*[-+.\d])")  # Not between the weights of one.
_SMALL_CORPUS = 3_000_000  # Tokens. Below this, threads take whole models and not blocks of one.


class Choices(NamedTuple):
    """Every combination of these is tried."""

    methods: list[str]  # As they were typed.
    orders: list[int]  # From the highest, as are the sizes.
    sizes: list[float] | None

    @classmethod
    def of(cls, smoothing: Any, orders: Any, sizes: Any) -> "Choices":
        """Each is one value, several, or None for the default."""
        if smoothing is None:
            smoothing = [name for name in METHODS if smoother_for(name).compared_by_default]
        names = _BETWEEN_METHODS.split(smoothing) if isinstance(smoothing, str) else smoothing
        methods: dict[str, str] = {}
        for name in _several(names, option("smoothing")):
            methods.setdefault(str(smoother_for(name)), str(name).strip())
        orders = _several(_DEFAULT_ORDERS if orders is None else orders, option("orders"))
        orders = {
            whole_number(each, f"each of {option('orders')}", 1, MAX_ORDER) for each in orders
        }
        for smoother in map(smoother_for, methods):
            if not any(map(smoother.suits, orders)):
                raise OptionError(
                    f"the weights of {smoother} are for none of the {option('orders')}"
                )
        if sizes is not None:
            sizes = {
                real_number(each, f"each of {option('sizes')}")
                for each in _several(sizes, option("sizes"))
            }
            if not 0 < min(sizes) <= max(sizes) <= 1:
                raise OptionError(
                    f"{option('sizes')} takes shares of the corpus, above 0 and at most 1"
                )
        return cls([*methods.values()], sorted(orders, reverse=True), sizes and sorted(sizes)[::-1])

    @property
    def pairs(self) -> list[tuple[str, int]]:
        """Of method and order. Given weights are only for the orders that they suit."""
        pairs = ((name, order) for order in self.orders for name in self.methods)
        return [(name, order) for name, order in pairs if smoother_for(name).suits(order)]


def _several(values: Any, name: str) -> list[Any]:
    if not (listed := as_list(values)):
        raise OptionError(f"{name} is empty")
    return listed


def compare_methods(
    corpus: Text, test: Text | None, choices: Choices, counting: TrainOptions, workspace: Workspace
) -> Comparison:
    _check(test, choices, counting)
    notes = []
    if test is None:
        texts = hold_out(corpus, counting, workspace)
        notes.append("No test text was given, so contiguous blocks of the corpus were held out.")
    else:
        texts = read_both(corpus, test, counting, workspace)
    if doubt := describe_leak(texts):
        warn(doubt)
        notes.append(f"{doubt}.")
    results = _ranked(_trials(texts, choices, counting, workspace))
    if test is None:  # Only the tokens of the held-out blocks were kept, and not their text.
        results = [replace(each, bytes=0, bits_per_byte=math.nan) for each in results]
    best = results[0]
    warn_if_mostly_unknown(best.oov, best.words)
    counting = replace(counting.up_to(best.order), classes=best.classes, cache=best.cache)
    command = train_command(corpus, replace(counting, smoothing=str(best.smoothing)))
    return Comparison(results, command, [*notes, *_notes(best, choices)])


def _check(test: Text | None, choices: Choices, counting: TrainOptions) -> None:
    if paths_in(test) and paths_in(test) == paths_in(counting.dev):
        raise OptionError(
            f"{option('dev')} and {option('test')} are the same text; fit the parameters on"
            " another one"
        )
    if choices.sizes and counting.thresholds[0]:
        raise OptionError(
            f"{option('sizes')} keeps one vocabulary, but a first threshold above 0 in"
            f" {option('prune')} would drop other words at each size; use {option('min_count')}"
            " instead"
        )


def _trials(
    texts: Texts, choices: Choices, counting: TrainOptions, workspace: Workspace
) -> Iterator[tuple[Result, Tally]]:
    dev: Column | None = None
    trainer = None
    if counting.ensemble_flag:
        from ngram_lm.scoring.ensemble.training import EnsembleTrainer

        trainer = EnsembleTrainer(texts.corpus, counting, workspace)
    if trainer and trainer.dev:
        counting, dev = replace(counting, dev=None), trainer.dev.tokens
    for size in choices.sizes or [1]:
        corpus = beginning(texts.corpus, size)
        statistics = count_statistics(counting, corpus, workspace)
        if statistics.dev is not None:  # It may be a stream, so it is read only once.
            counting, dev = replace(counting, dev=None), statistics.dev
        outer, inner = workspace, Workspace()
        if len(corpus.tokens) > _SMALL_CORPUS:
            outer, inner = Workspace(progress=workspace.progress), Workspace(workspace.threads)
        statistics = replace(statistics, workspace=inner, dev=dev)
        trial = partial(_try, statistics, texts, counting.text.keep_empty_lines)
        trials = outer.run(trial, choices.pairs, "comparing")
        del statistics, trial
        if trainer:
            best = _ranked(trials)[0]
            trials += _try_ensemble(
                trainer, texts._replace(corpus=corpus), best, counting, workspace
            )
        for result, tally in trials:
            yield replace(result, size=size if choices.sizes else None), tally


def _try(
    statistics: Statistics, texts: Texts, keep_empty: bool, choice: tuple[str, int]
) -> tuple[Result, Tally]:
    """Only the figures outlive this call, so memory does not grow with the number of models."""
    (name, order), start, workspace = choice, time.perf_counter(), statistics.workspace
    tables = estimate(smoother_for(name), statistics.up_to(order))
    storage = in_memory(pack(tables, workspace), workspace)
    scorer = scorer_for(storage, TextOptions(keep_empty_lines=keep_empty))
    measures = workspace.run(lambda x: Measures.of(scorer, x[0], scorer.score(x[1])), texts.test)
    result, tally = add_up(scorer, measures, start)
    return replace(result, smoothing=name), tally


def _try_ensemble(
    trainer: "EnsembleTrainer",
    texts: Texts,
    plain: Result,
    counting: TrainOptions,
    workspace: Workspace,
) -> Iterator[tuple[Result, Tally]]:
    """On the method and order of a plain model. There is none if its parts show no gain."""
    start = time.perf_counter()
    contents = trainer.train(texts.corpus, smoother_for(str(plain.smoothing)), plain.order)
    if isinstance(contents, EnsembleTables):
        storage = in_memory(pack(contents, workspace), workspace)
        scorer = scorer_for(storage, TextOptions(keep_empty_lines=counting.text.keep_empty_lines))
        passages = [passage for passage, _ in texts.test]
        measures = scorer.stream(partial(Measures.of, scorer), passages, workspace)
        result, tally = add_up(scorer, measures, start)
        yield replace(result, smoothing=plain.smoothing), tally


def _ranked(trials: Iterable[tuple[Result, Tally]]) -> list[Result]:
    """The ranking and its test both leave out the OOV words."""
    ranked = sorted(trials, key=lambda each: (each[0].perplexity_excluding_oov, each[0].order))
    best = ranked[0][1].blocks
    against_best = partial(
        p_value, other_sums=best.known_log10_prob, weights=best.tokens - best.oov
    )
    return [
        replace(result, p_value=against_best(tally.blocks.known_log10_prob))
        for result, tally in ranked
    ]


def _notes(best: Result, choices: Choices) -> Iterator[str]:
    if best.sentences < FEWEST_SENTENCES:
        yield (
            f"Intervals and tests of significance need {FEWEST_SENTENCES} test sentences, and this"
            f" text has {best.sentences}."
        )
    if best.size and best.size < 1:
        yield f"The best used {100 * best.size:g}% of the corpus, but the command uses all of it."
    for name in METHODS:
        if not (name in choices.methods or smoother_for(name).compared_by_default):
            yield f"Not tried, as it is slower, but often better: {option(smoothing=name)}."
